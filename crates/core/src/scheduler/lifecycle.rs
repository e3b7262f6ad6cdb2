//! The life of a task: `submit`, `start_next`, and then `complete` or `retry`. `fire` ends a state
//! that has lasted too long.
//!
//! Much of this is inlined, so that for `TaskOptions::PLAIN` the compiler drops the tests of options.

use super::{Admission, Event, Permit, Scheduler};
use crate::completion::{Completion, Outcome};
use crate::policies::retry::Retry;
use crate::slots::Mode;
use crate::task::{Priority, Source, State, Task, TaskOptions, Ticket, Weight};
use crate::time::{Now, Span, Time};
use crate::timers::Timer;

impl Scheduler {
    #[inline(always)]
    pub fn submit(&mut self, source: Source, options: &TaskOptions, now: impl Now) -> Admission {
        let mut task = self.new_task(source, options);
        match self.slots.mode() {
            Mode::Limited if task.weight.slots() > self.slots.capacity() => {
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
        task.key = options.key.map(|name| self.queue.keys.acquire(name));
        let weight = self.slots.weight_of(&task);
        let is_next = self.slots.fit(weight) && self.would_be_next(&task);
        let can_start = is_next && self.gates_allow(weight, now);
        // A shared pipe has to queue a task to learn whether it can start.
        let may_get_credit = is_next && self.account.is_some() && !self.is_paused(now);
        if self.refuses(&task, can_start || may_get_credit) {
            self.release_key(&task);
            self.totals.refused += 1;
            Admission::Refused
        } else if !can_start {
            Admission::Queued(self.enqueue(task, options.max_wait, now))
        } else if source == Source::MapProbe {
            self.release_key(&task);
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
    fn would_be_next(&self, task: &Task) -> bool {
        // A map item has the same rank as its probe, and goes first.
        let outranks = |front| task.rank() <= self.table[front].rank();
        task.key.is_none_or(|key| self.queue.key_has_room(key))
            && (self.queue.len() == 0 || self.queue.front(&self.table).is_none_or(outranks))
    }

    #[inline(always)]
    fn refuses(&self, task: &Task, can_start: bool) -> bool {
        let is_full = match (task.source, can_start) {
            (Source::Push | Source::Add, false) => !self.settings.has_room_behind(self.backlog()),
            // The original refuses every push if no task at all may wait.
            (Source::Push, true) => !self.settings.has_room_behind(0),
            _ => false,
        };
        (is_full && self.slots.weight_of(task) != Weight::UNMETERED) || self.table.is_full()
    }

    #[inline(always)]
    pub(super) fn enqueue(&mut self, task: Task, max_wait: Option<Span>, now: impl Now) -> Ticket {
        self.was_busy = true;
        let ticket = self.table.insert(task);
        self.queue.insert(&mut self.table, ticket);
        let is_of_map = matches!(task.source, Source::MapItem | Source::MapProbe);
        let default = if is_of_map { Span::FOREVER } else { self.settings.max_wait };
        self.set_timer(ticket, max_wait.unwrap_or(default), now);
        ticket
    }

    /// Starts the next task, if it may start.
    #[inline(always)]
    pub fn start_next(&mut self, now: impl Now) -> Option<Event> {
        let ticket = self.startable(now)?;
        let task = self.table[ticket];
        // After a blocked event loop, a free slot can come before the timer does.
        if task.deadline != Time::NEVER && task.deadline <= now.read() {
            return self.fire(ticket);
        }
        if task.source == Source::MapProbe {
            self.remove_waiting(ticket);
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
        self.gates_allow(weight, now).then_some(ticket)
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
        if let Some(key) = task.key {
            self.queue.keys[key].running += 1;
        }
        match (queued, task.key) {
            (Some(ticket), _) => self.queue.remove(&mut self.table, ticket),
            (None, Some(key)) => self.queue.update_offer(&self.table, key),
            (None, None) => {}
        }
        self.charge_gates(weight, task.key, now);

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

    /// The promise tasks of a shared pipe are tracked so that a lost lease can abort their signals.
    #[inline(always)]
    fn must_track(&self, task: &Task) -> bool {
        (task.weight != Weight::ONE || task.key.is_some() || task.may_retry)
            || self.observer.is_some()
            || (self.account.is_some() && task.source != Source::Push)
    }

    #[inline(never)]
    fn track(&mut self, ticket: Ticket, weight: Weight, timeout: Span, now: impl Now) {
        self.table[ticket].state = State::Running { is_metered: weight != Weight::UNMETERED };
        if self.observer.is_some() {
            self.table[ticket].started_at = now.read();
        }
        self.set_timer(ticket, timeout, now);
    }

    /// A task has ended. `None` if the permit is not that of a running task.
    #[inline(always)]
    pub fn complete(&mut self, permit: Permit, outcome: Outcome, now: impl Now) -> Option<()> {
        match permit {
            Permit::Slot => self.end_attempt(Weight::ONE, None, outcome, now),
            Permit::Unmetered => self.end_attempt(Weight::UNMETERED, None, outcome, now),
            Permit::Tracked(ticket) => {
                self.end_tracked_attempt(ticket, outcome, now)?;
                self.forget(ticket);
            }
        }
        Some(())
    }

    #[inline(never)]
    fn end_tracked_attempt(
        &mut self,
        ticket: Ticket,
        outcome: Outcome,
        now: impl Now,
    ) -> Option<()> {
        let &Task { state, weight, key, started_at, .. } = self.table.get(ticket)?;
        let State::Running { is_metered } = state else { return None };
        self.cancel_timer(ticket);
        if let Some(key) = key {
            self.queue.keys[key].running -= 1;
            self.queue.update_offer(&self.table, key);
        }
        let weight = if is_metered { weight } else { Weight::UNMETERED };
        self.end_attempt(weight, Some(started_at), outcome, now);
        Some(())
    }

    /// Every attempt ends here. With an observer every task is tracked, and so has a start time.
    #[inline(always)]
    fn end_attempt(
        &mut self,
        weight: Weight,
        start: Option<Time>,
        outcome: Outcome,
        now: impl Now,
    ) {
        self.slots.release(weight);
        match outcome {
            Outcome::Fulfilled | Outcome::Failed => self.totals.finished += 1,
            Outcome::TimedOut => self.totals.timed_out += 1,
        }
        if let (Some(started_at), Some(observer)) = (start, &mut self.observer) {
            observer.on_complete(Completion { started_at, ended_at: now.read(), outcome });
        }
    }

    /// Whether this is a running task that has a retry left.
    pub fn can_retry(&self, ticket: Ticket, retry: &Retry) -> bool {
        let task = self.table.get(ticket);
        task.is_some_and(|task| !task.is_waiting() && task.retries_spent < retry.retries)
    }

    /// Ends a failed attempt in place of `complete`. The task backs off, holding no slot, and then joins
    /// the queue at its old age. `jitter` is from 0 to 1. `None` unless `can_retry`.
    pub fn retry(
        &mut self,
        ticket: Ticket,
        outcome: Outcome,
        retry: &Retry,
        jitter: f64,
        now: impl Now,
    ) -> Option<()> {
        self.can_retry(ticket, retry).then_some(())?;
        self.end_tracked_attempt(ticket, outcome, now)?;
        let task = &mut self.table[ticket];
        let backoff = retry.backoff(task.retries_spent, jitter);
        (task.state, task.retries_spent) = (State::BackingOff, task.retries_spent + 1);
        self.backing_off += 1;
        self.was_busy = true;
        self.set_timer(ticket, backoff, now);
        Some(())
    }

    /// The next event of a timer that was due by `now`. Call `start_next` once there is none.
    pub fn fire_due(&mut self, now: Time) -> Option<Event> {
        loop {
            match self.timers.earliest().filter(|&(deadline, _)| deadline <= now)?.1 {
                Timer::Key(key) => self.review_key_gates(key, now),
                Timer::Task(ticket) => {
                    if let Some(event) = self.fire(ticket) {
                        return Some(event);
                    }
                }
            }
        }
    }

    /// Fires a task's timer, if it has one, whether or not it is due.
    #[inline(never)]
    pub fn fire(&mut self, ticket: Ticket) -> Option<Event> {
        let state = self.table.get(ticket).filter(|task| task.deadline != Time::NEVER)?.state;
        self.cancel_timer(ticket);
        match state {
            State::Running { .. } => Some(Event::TimedOut(ticket)),
            State::Vacant => None,
            State::Queued => {
                self.remove_waiting(ticket);
                self.totals.expired += 1;
                Some(Event::Expired(ticket))
            }
            State::BackingOff => {
                self.backing_off -= 1;
                self.table[ticket].state = State::Queued;
                self.queue.insert(&mut self.table, ticket);
                None
            }
        }
    }

    #[inline(always)]
    fn set_timer(&mut self, ticket: Ticket, delay: Span, now: impl Now) {
        if delay != Span::FOREVER {
            let now = now.read();
            self.table[ticket].deadline = now + delay;
            self.timers.set(Timer::Task(ticket), now + delay, now);
        }
    }

    #[inline(always)]
    fn cancel_timer(&mut self, ticket: Ticket) {
        self.timers.cancel(Timer::Task(ticket), &mut self.table[ticket].deadline);
    }

    pub(super) fn remove_waiting(&mut self, ticket: Ticket) {
        self.cancel_timer(ticket);
        match self.table[ticket].state {
            State::BackingOff => self.backing_off -= 1,
            _ => self.queue.remove(&mut self.table, ticket),
        }
        self.forget(ticket);
    }

    #[inline(always)]
    fn forget(&mut self, ticket: Ticket) {
        let task = self.table[ticket];
        self.release_key(&task);
        self.table.remove(ticket);
    }

    #[inline(always)]
    fn release_key(&mut self, task: &Task) {
        if let Some(key) = task.key {
            self.queue.keys.release(key);
        }
    }
}
