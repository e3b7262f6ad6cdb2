//! The life of a task: `submit`, `start_next`, and then `ending.rs`. `fire` ends a state that has lasted
//! too long.
//!
//! Much of this is inlined, so that for `TaskOptions::PLAIN` the compiler drops the tests of options.

use super::{Admission, Event, Permit, Scheduler};
use crate::policies::fair::Turn;
use crate::sharing::MAX_SLOTS;
use crate::slots::Mode;
use crate::task::{Priority, Source, State, Task, TaskOptions, Ticket, Weight};
use crate::time::{Now, Span, Time};
use crate::timers::Timer;

impl Scheduler {
    #[inline(always)]
    pub fn submit(&mut self, source: Source, options: &TaskOptions, now: impl Now) -> Admission {
        let mut task = self.new_task(source, options);
        match self.slots.mode() {
            _ if self.is_closed() => return Admission::Closed,
            Mode::Limited if task.weight.slots() > self.slots.ceiling() => {
                return Admission::TooHeavy;
            }
            Mode::Limited if task.weight.slots() > MAX_SLOTS && self.account.is_some() => {
                return Admission::TooHeavy;
            }
            Mode::Invalid => return Admission::InvalidLimit,
            // As in the original, a push that takes no slot has no timeout.
            Mode::Unmetered if source == Source::Push => task.timeout = Span::FOREVER,
            Mode::Zero if source == Source::Push => {
                (task.timeout, task.priority) = (Span::FOREVER, Priority::UNMETERED);
            }
            _ => {}
        }
        task.key = options.key.map(|name| self.join_key(name, source, options.overrides, now));
        if self.has_rate
            && let Some(limit) = self.quota_below(&task)
        {
            self.leave_key(&task);
            return Admission::TooCostly(limit);
        }
        let weight = self.slots.weight_of(&task);
        let is_next = self.slots.fit(weight) && self.would_be_next(&task, now);
        let can_start = is_next && self.gates_allow(weight, task.cost, now);
        // A shared pipe has to queue a task to learn whether it can start.
        let must_ask = self.account.is_some()
            && !can_start
            && self.lacks_only_credit(&task, weight, is_next, now);
        if self.refuses(&task, can_start || must_ask) || self.table.is_full() {
            self.leave_key(&task);
            Admission::Refused
        } else if must_ask {
            Admission::Queued(self.enqueue_asker(task, options.max_wait, now))
        } else if !can_start && self.may_not_wait(source, options) {
            self.leave_key(&task);
            Admission::Expired
        } else if !can_start {
            Admission::Queued(self.enqueue(task, options.max_wait, now))
        } else if source == Source::MapProbe {
            self.leave_key(&task);
            Admission::Ready
        } else {
            Admission::Start(self.start(task, None, now))
        }
    }

    #[inline(always)]
    pub(super) fn new_task(&mut self, source: Source, options: &TaskOptions) -> Task {
        self.last_arrival.0 += 1;
        Task::new(source, options, options.arrival.unwrap_or(self.last_arrival))
    }

    #[inline(always)]
    fn would_be_next(&self, task: &Task, now: impl Now) -> bool {
        task.key.is_none_or(|id| self.key_has_room(id, task.cost, now))
            && (self.queue.len() == 0 || self.queue.would_lead(&self.table, task))
    }

    #[inline(always)]
    pub(super) fn refuses(&self, task: &Task, can_start: bool) -> bool {
        let is_full = match (task.source, can_start) {
            (Source::Push | Source::Add, false) => !self.settings.has_room_behind(self.backlog()),
            // The original refuses every push if no task at all may wait.
            (Source::Push, true) => !self.settings.has_room_behind(0),
            _ => false,
        };
        let is_key_full =
            |id| task.source == Source::Add && !can_start && self.is_key_queue_full(id);
        (is_full && self.slots.weight_of(task) != Weight::UNMETERED)
            || task.key.is_some_and(is_key_full)
    }

    /// A push expires by its timer instead, so that its callback is not called before `push` returns.
    #[inline(always)]
    fn may_not_wait(&self, source: Source, options: &TaskOptions) -> bool {
        source == Source::Add && options.max_wait.unwrap_or(self.settings.max_wait) == Span::ZERO
    }

    #[inline(always)]
    pub(super) fn enqueue(&mut self, task: Task, max_wait: Option<Span>, now: impl Now) -> Ticket {
        self.was_busy = true;
        self.has_queued_promises |= task.source != Source::Push;
        let ticket = self.table.insert(task);
        self.insert_in_queue(ticket, now);
        self.set_timer(ticket, self.max_wait_of(task.source, max_wait), now);
        ticket
    }

    #[inline(always)]
    pub(super) fn max_wait_of(&self, source: Source, own: Option<Span>) -> Span {
        let is_of_map = matches!(source, Source::MapItem | Source::MapProbe);
        own.unwrap_or(if is_of_map { Span::FOREVER } else { self.settings.max_wait })
    }

    #[inline(always)]
    pub(super) fn insert_in_queue(&mut self, ticket: Ticket, now: impl Now) {
        self.queue.insert(&mut self.table, ticket);
        if let Some(id) = self.table[ticket].key {
            self.review_key(id, now);
        }
    }

    /// Starts the next task, if it may start.
    #[inline(always)]
    pub fn start_next(&mut self, now: impl Now) -> Option<Event> {
        let Some(ticket) = self.startable(now) else {
            return self.account.is_some().then(|| self.next_denial(now))?;
        };
        let task = self.table[ticket];
        // After a blocked event loop, a free slot can come before the timer does.
        if task.deadline != Time::NEVER && task.deadline <= now.read() {
            return self.fire(ticket, now);
        }
        if task.source == Source::MapProbe {
            self.remove_waiting(ticket, now);
            return Some(Event::Ready(ticket));
        }
        self.cancel_timer(ticket);
        Some(Event::Start(ticket, self.start(task, Some(ticket), now)))
    }

    /// Whether `start_next` has something to do.
    #[inline(always)]
    pub fn can_start(&mut self, now: impl Now) -> bool {
        self.startable(now).is_some()
    }

    #[inline(always)]
    pub fn only_a_probe_can_start(&mut self, now: impl Now) -> bool {
        self.queue.len() == 1 && self.probes() == 1 && self.can_start(now)
    }

    /// The next task, if it may start now.
    #[inline(always)]
    pub(super) fn startable(&mut self, now: impl Now) -> Option<Ticket> {
        let (ticket, weight) = self.front_that_fits()?;
        self.gates_allow(weight, self.table[ticket].cost, now).then_some(ticket)
    }

    #[inline(always)]
    pub(super) fn front_that_fits(&self) -> Option<(Ticket, Weight)> {
        if self.queue.len() == 0 || self.slots.are_full() {
            return None;
        }
        let ticket = self.queue.front(&self.table)?;
        let weight = self.slots.weight_of(&self.table[ticket]);
        self.slots.fit(weight).then_some((ticket, weight))
    }

    /// `queued` is the ticket of a task that has waited.
    #[inline(always)]
    pub(super) fn start(&mut self, task: Task, queued: Option<Ticket>, now: impl Now) -> Permit {
        let weight = self.slots.weight_of(&task);
        self.slots.take(weight);
        self.totals.started += 1;
        self.was_busy = true;
        if let Some(ticket) = queued {
            self.queue.remove(&mut self.table, ticket);
        }
        if self.has_start_policy {
            self.tell_policies(&task, weight);
        }
        if let Some(id) = task.key {
            self.queue.keys[id].running += 1;
            self.review_key(id, now);
        }

        let timeout = if task.timeout == Span::ZERO { self.settings.timeout } else { task.timeout };
        if timeout != Span::FOREVER || self.must_track(&task) {
            let ticket = queued.unwrap_or_else(|| self.table.insert(task));
            self.track(ticket, weight, timeout, now);
            return Permit::Tracked(ticket);
        }
        if let Some(ticket) = queued {
            self.table.remove(ticket);
        }
        if weight == Weight::UNMETERED { Permit::Unmetered } else { Permit::Slot }
    }

    #[inline(never)]
    fn tell_policies(&mut self, task: &Task, weight: Weight) {
        if let Some(account) = &mut self.account {
            account.spend(weight, task.cost);
        }
        if self.has_rate {
            self.reserve_start(task);
        }
        if self.settings.per_key.is_fair {
            self.last_arrival.0 += 1;
            self.queue.set_turn(&self.table, task.key, Turn(self.last_arrival));
        }
    }

    #[inline(always)]
    fn must_track(&self, task: &Task) -> bool {
        (task.weight != Weight::ONE || task.key.is_some() || task.may_retry)
            || (self.has_start_policy && self.adaptive.is_some())
    }

    #[inline(never)]
    fn track(&mut self, ticket: Ticket, weight: Weight, timeout: Span, now: impl Now) {
        let is_metered = weight != Weight::UNMETERED;
        self.table[ticket].state = State::Running { is_metered };
        self.totals.retried += u64::from(self.table[ticket].retries_spent > 0);
        if let Some(adaptive) = self.adaptive.as_mut().filter(|_| is_metered) {
            adaptive.on_start(ticket, !self.slots.fit(weight), now.read());
        }
        self.set_timer(ticket, timeout, now);
    }

    /// The next event of a timer that was due by `now`. Call `start_next` once there is none.
    pub fn fire_due(&mut self, now: Time) -> Option<Event> {
        loop {
            match self.timers.earliest().filter(|&(deadline, _)| deadline <= now)?.1 {
                Timer::KeyOpening(id) | Timer::KeyExpiry(id) => self.review_key(id, now),
                Timer::Shutdown => {
                    self.cancel_shutdown_deadline();
                    return Some(Event::Overdue);
                }
                Timer::Task(ticket) => {
                    if let Some(event) = self.fire(ticket, now) {
                        return Some(event);
                    }
                }
            }
        }
    }

    /// Fires a task's timer, if it has one, whether or not it is due.
    #[inline(never)]
    pub fn fire(&mut self, ticket: Ticket, now: impl Now) -> Option<Event> {
        let state = self.table.get(ticket).filter(|task| task.deadline != Time::NEVER)?.state;
        self.cancel_timer(ticket);
        match state {
            State::Running { .. } => Some(Event::TimedOut(ticket)),
            State::Vacant => None,
            State::Queued => {
                self.remove_waiting(ticket, now);
                Some(Event::Expired(ticket))
            }
            State::BackingOff => {
                self.backing_off -= 1;
                self.table[ticket].state = State::Queued;
                self.insert_in_queue(ticket, now);
                None
            }
        }
    }

    #[inline(always)]
    pub(super) fn set_timer(&mut self, ticket: Ticket, delay: Span, now: impl Now) {
        if delay != Span::FOREVER {
            let now = now.read();
            self.table[ticket].deadline = now + delay;
            self.timers.set(Timer::Task(ticket), now + delay, now);
        }
    }

    #[inline(always)]
    pub(super) fn cancel_timer(&mut self, ticket: Ticket) {
        self.timers.cancel(Timer::Task(ticket), &mut self.table[ticket].deadline);
    }

    pub(super) fn remove_waiting(&mut self, ticket: Ticket, now: impl Now) {
        self.cancel_timer(ticket);
        match self.table[ticket].state {
            State::BackingOff => self.backing_off -= 1,
            _ => self.queue.remove(&mut self.table, ticket),
        }
        if let Some(id) = self.table[ticket].key {
            self.review_key(id, now);
        }
        self.forget(ticket);
    }

    #[inline(always)]
    pub(super) fn forget(&mut self, ticket: Ticket) {
        let task = self.table[ticket];
        self.leave_key(&task);
        self.table.remove(ticket);
    }
}
