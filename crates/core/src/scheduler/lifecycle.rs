//! The life of a task: `submit`, `start_next`, and then `ending.rs`. `fire_due` ends a state that has
//! lasted too long.

use super::{Admission, Event, Reason, Scheduler, Start};
use crate::settings::Mode;
use crate::sharing::MAX_SLOTS;
use crate::task::{Priority, Source, State, Task, TaskOptions, Ticket, Weight};
use crate::time::{Now, Span, Time};
use crate::timers::Timer;

impl Scheduler {
    /// It is inlined so that, for `TaskOptions::PLAIN`, the compiler drops the tests of options.
    #[inline(always)]
    pub fn submit(&mut self, source: Source, options: &TaskOptions, now: impl Now) -> Admission {
        let most = if self.limits.account.is_some() { MAX_SLOTS } else { u64::MAX };
        let is_too_heavy = options.weight.slots() > self.limits.ceiling().min(most);
        match self.mode {
            _ if self.is_closed() => return Admission::Rejected(Reason::Closed),
            Mode::Limited if is_too_heavy => return Admission::Rejected(Reason::TooHeavy),
            Mode::Invalid => return Admission::Rejected(Reason::InvalidLimit),
            _ if self.table.is_full() => return Admission::Rejected(Reason::QueueFull),
            _ => {}
        }
        let ticket = self.add_task(source, options, now);
        let task = &mut self.table[ticket];
        if source == Source::Push && self.mode != Mode::Limited {
            // As in the original, a push that takes no slot has no timeout.
            task.timeout = Span::FOREVER;
            task.priority =
                if self.mode == Mode::Zero { Priority::UNMETERED } else { task.priority };
        }

        let task = &self.table[ticket];
        let weight = self.weight_of(task);
        let is_next = self.limits.fit(weight) && self.would_be_next(task, now);
        let can_start = is_next && self.limits_allow(weight, task.cost, now);
        // A shared pipe has to queue a task to learn whether it can start.
        let must_ask = self.limits.account.is_some()
            && !can_start
            && self.lacks_only_credit(task, weight, is_next, now);
        let default_wait = if source.is_of_map() { Span::FOREVER } else { self.settings.max_wait };
        let max_wait = options.max_wait.unwrap_or(default_wait);

        let admission = if let Some(limit) = self.max_cost_below(task) {
            Admission::TooCostly(limit)
        } else if self.refuses(task, can_start || must_ask) {
            Admission::Rejected(Reason::QueueFull)
        } else if must_ask {
            return self.enqueue_asker(ticket, max_wait, now);
        } else if !can_start && source == Source::Add && max_wait == Span::ZERO {
            // A push expires by its timer instead, so that its callback is not called before `push` returns.
            Admission::Rejected(Reason::Expired)
        } else if !can_start {
            return self.enqueue(ticket, max_wait, now);
        } else if source == Source::Placeholder {
            Admission::Ready
        } else {
            return Admission::Start(self.start(ticket, now));
        };
        self.forget(ticket, now);
        admission
    }

    #[inline(always)]
    pub(super) fn add_task(
        &mut self,
        source: Source,
        options: &TaskOptions,
        now: impl Now,
    ) -> Ticket {
        let key = options.key.map(|name| self.join_key(name, source, options.key_limits, now));
        let ticket = self.table.insert_blank();
        let task = &mut self.table[ticket];
        self.last_arrival.0 += 1;
        (task.source, task.key, task.arrival) =
            (source, key, options.arrival.unwrap_or(self.last_arrival));
        (task.priority, task.weight) = (options.priority, options.weight);
        task.timeout = options.timeout.unwrap_or(Span::ZERO);
        // There may be no next item, so a placeholder must never hold up a cheaper task.
        task.cost = if source == Source::Placeholder { 0.0 } else { options.cost };
        ticket
    }

    #[inline(always)]
    fn would_be_next(&self, task: &Task, now: impl Now) -> bool {
        task.key.is_none_or(|id| self.key_has_room(id, task.cost, now))
            && (self.queue.len() == 0 || self.queue.would_lead(&self.table, task))
    }

    #[inline(always)]
    pub(super) fn enqueue(&mut self, ticket: Ticket, max_wait: Span, now: impl Now) -> Admission {
        self.was_busy = true;
        self.join_queue(ticket, now);
        self.set_timer(ticket, max_wait, now);
        Admission::Queued(ticket)
    }

    #[inline(always)]
    pub(super) fn join_queue(&mut self, ticket: Ticket, now: impl Now) {
        self.queue.insert(&mut self.table, ticket);
        self.set_backlog(ticket, true);
        self.table[ticket].key.inspect(|&id| self.review_key(id, now));
    }

    /// Call `review_key` afterwards.
    #[inline(always)]
    pub(super) fn leave_queue(&mut self, ticket: Ticket) {
        self.queue.remove(&mut self.table, ticket);
        self.set_backlog(ticket, false);
        self.table[ticket].is_asking = false;
    }

    /// Starts the next task, if it may start.
    #[inline(always)]
    pub fn start_next(&mut self, now: impl Now) -> Option<Event> {
        let Some(ticket) = self.startable(now) else {
            return self.limits.account.is_some().then(|| self.next_denial(now))?;
        };
        let Task { deadline, source, .. } = self.table[ticket];
        // After a blocked event loop, a free slot can come before the timer does.
        if deadline.is_set() && deadline.time <= now.read() {
            return self.fire(ticket, now);
        } else if source == Source::Placeholder {
            return Some(Event::Ready(ticket));
        }
        self.cancel_timer(ticket);
        self.leave_queue(ticket);
        Some(Event::Start(self.start(ticket, now)))
    }

    /// Whether `start_next` has something to do.
    #[inline]
    pub fn can_start(&self, now: impl Now) -> bool {
        self.startable(now).is_some()
    }

    /// The next task, if it may start now.
    #[inline(always)]
    pub(super) fn startable(&self, now: impl Now) -> Option<Ticket> {
        let (ticket, weight) = self.front_that_fits()?;
        self.limits_allow(weight, self.table[ticket].cost, now).then_some(ticket)
    }

    #[inline(always)]
    pub(super) fn front_that_fits(&self) -> Option<(Ticket, Weight)> {
        if self.queue.len() == 0 || (self.mode == Mode::Limited && self.limits.free_slots() == 0) {
            return None;
        }
        let ticket = self.queue.front(&self.table)?;
        let weight = self.weight_of(&self.table[ticket]);
        self.limits.fit(weight).then_some((ticket, weight))
    }

    /// The slots that a task would take if it started now.
    pub(super) fn weight_of(&self, task: &Task) -> Weight {
        match self.mode {
            Mode::Unmetered => Weight::UNMETERED,
            Mode::Zero if task.priority == Priority::UNMETERED => Weight::UNMETERED,
            _ => task.weight,
        }
    }

    #[inline(always)]
    pub(super) fn start(&mut self, ticket: Ticket, now: impl Now) -> Start {
        let weight = self.weight_of(&self.table[ticket]);
        let task = &mut self.table[ticket];
        (task.state, task.is_metered) = (State::Running, weight != Weight::UNMETERED);
        let Task { source, key, timeout, .. } = *task;
        self.limits.take(weight.slots());
        self.running.push(&mut self.table, ticket);
        self.was_busy = true;

        self.last_arrival.0 += 1;
        let standing = self.queue.standing_of(key);
        (standing.running, standing.last_start) = (standing.running + 1, self.last_arrival);
        let is_limited = key.is_some() || self.limits.hear_attempts();
        let serial = is_limited.then(|| self.report_start(ticket, weight, now)).flatten();
        self.set_timer(
            ticket,
            if timeout == Span::ZERO { self.settings.timeout } else { timeout },
            now,
        );
        Start { ticket, source, serial }
    }

    /// The next event of a timer that was due by `due_by`. Call `start_next` once there is none.
    pub fn fire_due(&mut self, due_by: Time, now: impl Now) -> Option<Event> {
        loop {
            match self.timers.earliest().filter(|&(time, _)| time <= due_by.min(now.read()))?.1 {
                Timer::KeyOpening(id) | Timer::KeyExpiry(id) => self.fire_key(id, now),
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

    #[cold]
    fn fire(&mut self, ticket: Ticket, now: impl Now) -> Option<Event> {
        self.cancel_timer(ticket);
        match self.table[ticket].state {
            State::Running | State::Untracked => Some(Event::TimedOut(ticket)),
            State::Queued => self.cancel(ticket, now).map(|()| Event::Expired(ticket)),
            State::BackingOff => {
                self.stop_backing_off(ticket);
                self.table[ticket].state = State::Queued;
                self.join_queue(ticket, now);
                None
            }
        }
    }

    #[inline(always)]
    pub(super) fn set_timer(&mut self, ticket: Ticket, delay: Span, now: impl Now) {
        if delay != Span::FOREVER {
            self.table[ticket].deadline = self.timers.set(Timer::Task(ticket), now.read() + delay);
        }
    }

    pub(super) fn cancel_timer(&mut self, ticket: Ticket) {
        self.timers.cancel(Timer::Task(ticket), &mut self.table[ticket].deadline);
    }
}
