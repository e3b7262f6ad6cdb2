//! The life of a task: `admit`, `start_next`, `finish`, and `expire` if it is late.
//!
//! Most of this is inlined into callers that pass `Terms::PLAIN`, so the compiler drops every test of
//! a plain task's terms. What only other tasks need is kept out of line.

use super::table::State;
use super::{Admission, Event, Hold, Limit, Origin, Scheduler, Terms, Ticket, Weight};
use crate::time::{Now, Time};

impl Scheduler {
    /// A task without a key arrives.
    #[inline(always)]
    pub fn admit(&mut self, origin: Origin, terms: &Terms, now: impl Now) -> Admission {
        if self.settings.is_unlimited() {
            return self.admit_outsider(origin, terms, now);
        }
        if terms.weight.slots() > self.slots.capacity() {
            let is_nan = self.settings.limit.is_nan();
            return if is_nan { Admission::LimitIsNaN } else { Admission::TooHeavy };
        }
        if origin != Origin::Map && self.settings.refuses_at(self.queue.len()) {
            return self.refuse();
        }
        self.start_or_enqueue(terms, now)
    }

    /// A task that may have a key arrives.
    pub fn admit_keyed(
        &mut self,
        origin: Origin,
        terms: &Terms,
        key: Option<&str>,
        now: impl Now,
    ) -> Admission {
        let key = key.map(|name| self.queue.keys.acquire(name));
        let admission = self.admit(origin, &Terms { key, ..*terms }, now);
        if let (Some(key), false) =
            (key, matches!(admission, Admission::Start(_) | Admission::Queued(_)))
        {
            self.queue.keys.release(key);
        }
        admission
    }

    #[inline(never)]
    fn admit_outsider(&mut self, origin: Origin, terms: &Terms, now: impl Now) -> Admission {
        let timeout = if origin == Origin::Push { Limit::Own(None) } else { terms.timeout };
        self.start_or_enqueue(&Terms { is_outsider: true, timeout, ..*terms }, now)
    }

    #[inline(always)]
    fn start_or_enqueue(&mut self, terms: &Terms, now: impl Now) -> Admission {
        if self.may_start(terms, now) && self.would_be_next(terms) {
            self.start_new(terms, now)
        } else {
            self.enqueue(terms, now)
        }
    }

    #[inline(always)]
    fn would_be_next(&self, terms: &Terms) -> bool {
        let outranks = |front| terms.rank(u64::MAX) < self.table.rank(front);
        terms.key.is_none_or(|key| self.queue.keys.has_room(key))
            && (self.queue.len() == 0 || self.queue.front(&self.table).is_none_or(outranks))
    }

    /// Whether the task that is next may start now.
    #[inline(always)]
    fn may_start(&mut self, terms: &Terms, now: impl Now) -> bool {
        let weight = self.weight_of(terms);
        self.slots.fits(weight) && self.gates.are_open(weight, now)
    }

    #[inline(always)]
    fn weight_of(&self, terms: &Terms) -> Weight {
        if terms.is_outsider && self.settings.is_unlimited() { Weight::NONE } else { terms.weight }
    }

    /// Starts a task that has just arrived, whatever the limits.
    #[inline(always)]
    pub fn start_new(&mut self, terms: &Terms, now: impl Now) -> Admission {
        if self.table.is_full() {
            return self.refuse();
        }
        Admission::Start(self.begin(None, terms, now))
    }

    /// Queues a task that has just arrived, whatever the limits.
    #[inline(always)]
    pub fn enqueue(&mut self, terms: &Terms, now: impl Now) -> Admission {
        if self.table.is_full() {
            return self.refuse();
        }
        let ticket = self.table.insert(terms);
        self.queue.insert(&mut self.table, ticket);
        self.limit_wait(ticket, terms, now);
        Admission::Queued(ticket)
    }

    fn refuse(&mut self) -> Admission {
        self.totals.refused += 1;
        Admission::Refused
    }

    /// Starts the next task if it may start, unless it turns out to be overdue.
    #[inline(always)]
    pub fn start_next(&mut self, now: impl Now) -> Option<Event> {
        self.gates.confirm_start(now);
        let ticket = self.queue.front(&self.table)?;
        if self.table[ticket].is_plain() {
            self.try_start(ticket, &Terms::PLAIN, now)
        } else {
            self.try_start_with_terms(ticket, now)
        }
    }

    #[inline(never)]
    fn try_start_with_terms(&mut self, ticket: Ticket, now: impl Now) -> Option<Event> {
        let terms = *self.table.terms(ticket);
        self.try_start(ticket, &terms, now)
    }

    #[inline(always)]
    fn try_start(&mut self, ticket: Ticket, terms: &Terms, now: impl Now) -> Option<Event> {
        if !self.may_start(terms, now) {
            return None;
        }
        if self.is_overdue(ticket, now) {
            self.give_up_on(ticket);
            return Some(Event::Overdue(ticket));
        }
        self.dequeue(ticket);
        Some(Event::Start(ticket, self.begin(Some(ticket), terms, now)))
    }

    /// Whether `start_next` has something to do.
    #[inline(always)]
    pub fn can_start(&mut self, now: impl Now) -> bool {
        self.front_weight().is_some_and(|weight| self.gates.are_open(weight, now))
    }

    /// The weight of the next task, if it fits.
    #[inline(always)]
    pub(super) fn front_weight(&self) -> Option<Weight> {
        if !self.slots.fits(Weight::ONE) && !self.settings.is_unlimited() {
            return None;
        }
        let weight = self.weight_of(self.table.terms(self.queue.front(&self.table)?));
        self.slots.fits(weight).then_some(weight)
    }

    /// Whether to call `start_next` as soon as the task that just started has been called.
    #[inline(always)]
    pub fn has_more(&mut self, now: impl Now) -> bool {
        self.awaits_confirmation() || (!self.is_stepping && self.can_start(now))
    }

    /// Whether a gate needs to hear, from `start_next`, that the task which just started has run.
    #[inline(always)]
    pub fn awaits_confirmation(&self) -> bool {
        self.gates.await_confirmation()
    }

    #[inline(always)]
    pub(super) fn dequeue(&mut self, ticket: Ticket) {
        self.deadlines.cancel(&mut self.table, ticket);
        self.queue.remove(&mut self.table, ticket);
        self.is_stepping &= self.queue.len() > 0;
    }

    #[inline(always)]
    fn begin(&mut self, ticket: Option<Ticket>, terms: &Terms, now: impl Now) -> Hold {
        let weight = self.weight_of(terms);
        self.slots.take(weight);
        self.gates.note_start(weight, now);
        self.totals.started += 1;
        if terms.outlast_start() || terms.timeout.or(self.settings.timeout).is_some() {
            return Hold::Ticket(self.track(ticket, terms, now));
        }
        if let Some(ticket) = ticket {
            self.table.remove(ticket);
        }
        if weight == Weight::NONE { Hold::Nothing } else { Hold::Slot }
    }

    #[inline(never)]
    fn track(&mut self, ticket: Option<Ticket>, terms: &Terms, now: impl Now) -> Ticket {
        let ticket = ticket.unwrap_or_else(|| self.table.insert(terms));
        let takes_slots = self.weight_of(terms) != Weight::NONE;
        self.table[ticket].state = State::Running { takes_slots };
        if let Some(key) = terms.key {
            self.queue.change_group(key, |group| group.running += 1);
        }
        if let Some(timeout) = terms.timeout.or(self.settings.timeout) {
            self.deadlines.set(&mut self.table, ticket, now.read() + timeout);
        }
        ticket
    }

    /// A task has ended. `None` if the hold is not that of a running task.
    #[inline(always)]
    pub fn finish(&mut self, hold: Hold) -> Option<()> {
        match hold {
            Hold::Slot => self.slots.release(Weight::ONE),
            Hold::Nothing => self.slots.release(Weight::NONE),
            Hold::Ticket(ticket) => {
                self.end_attempt(ticket)?;
                self.forget(ticket);
            }
        }
        self.totals.ended += 1;
        Some(())
    }

    /// Gives back all that a tracked task took when it started.
    #[inline(never)]
    pub(super) fn end_attempt(&mut self, ticket: Ticket) -> Option<()> {
        let State::Running { takes_slots } = self.table.state(ticket)? else {
            return None;
        };
        let &Terms { weight, key, .. } = self.table.terms(ticket);
        self.slots.release(if takes_slots { weight } else { Weight::NONE });
        if let Some(key) = key {
            self.queue.change_group(key, |group| group.running -= 1);
        }
        self.deadlines.cancel(&mut self.table, ticket);
        Some(())
    }

    #[inline(never)]
    pub(super) fn forget(&mut self, ticket: Ticket) {
        if let Some(key) = self.table.terms(ticket).key {
            self.queue.keys.release(key);
        }
        self.table.remove(ticket);
    }

    /// The next task whose time is up. Call `start_next` once there is none.
    pub fn expire(&mut self, now: Time) -> Option<Event> {
        loop {
            let ticket = self.deadlines.pop_due(&mut self.table, now)?;
            match self.table[ticket].state {
                State::BackingOff => self.end_backoff(ticket),
                State::Queued => {
                    self.give_up_on(ticket);
                    return Some(Event::Overdue(ticket));
                }
                State::Running { .. } => {
                    self.totals.timed_out += 1;
                    return Some(Event::TimedOut(ticket));
                }
            }
        }
    }

    /// Whether `next_deadline` can be anything but `None`.
    #[inline(always)]
    pub fn keeps_time(&self) -> bool {
        !self.deadlines.is_empty() || self.gates.are_in_use()
    }

    /// When to call `expire` and `start_next`, if nothing else happens first.
    pub fn next_deadline(&self) -> Option<Time> {
        let opening = self.gates.opening().filter(|_| self.front_weight().is_some());
        self.deadlines.earliest().into_iter().chain(opening).min()
    }
}
