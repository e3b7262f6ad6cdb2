//! Applies the `Limits` of the pipe and of a task's key, and says when time alone will change something.

use std::mem;
use std::rc::Rc;

use super::Scheduler;
use crate::attempt::{Attempt, Outcome, Serial};
use crate::cost::{Cost, Receipt};
use crate::limits::{LimitOptions, Limits};
use crate::task::{KeyId, Source, Task, Ticket, Weight};
use crate::time::{Now, Time};

impl Scheduler {
    /// Acts on the limits of the pipe, and then on those of the key. Call `review_key` afterwards.
    fn for_each_limits(&mut self, key: Option<KeyId>, mut act: impl FnMut(&mut Limits)) {
        act(&mut self.limits);
        key.inspect(|&id| act(&mut self.queue.keys[id].limits));
    }

    /// Whether the pipe lets a task start now, given that its weight fits.
    #[inline(always)]
    pub(super) fn limits_allow(&self, weight: Weight, cost: f64, now: impl Now) -> bool {
        self.limits.are_plain()
            || (self.limits.are_open(cost, now) && self.limits.have_credit(weight, cost))
    }

    /// The limit of a quota that this task could never fit in.
    #[inline(always)]
    pub(super) fn max_cost_below(&self, task: &Task) -> Option<Cost> {
        if task.key.is_none() && !self.limits.hear_attempts() {
            return None;
        }
        let of_key = task.key.map(|id| &self.queue.keys[id].limits);
        let maxima = of_key
            .into_iter()
            .chain([&self.limits])
            .filter_map(|limits| limits.options().max_cost());
        maxima.min().filter(|&most| most < Cost::new(task.cost))
    }

    #[inline(always)]
    pub(super) fn refuses(&self, task: &Task, can_start: bool) -> bool {
        let is_full = |limits: &Limits| !limits.has_room_behind(limits.backlog());
        let is_metered = || self.weight_of(task) != Weight::UNMETERED;
        match (task.source, can_start) {
            // The original refuses every push if no task at all may wait.
            (Source::Push, true) => !self.limits.has_room_behind(0) && is_metered(),
            (Source::Push | Source::Add, false) => {
                (is_full(&self.limits) && is_metered())
                    || task.key.is_some_and(|id| is_full(&self.queue.keys[id].limits))
            }
            _ => false,
        }
    }

    /// Whether a queued task counts toward the refusal of others. That of a map never does.
    #[inline]
    pub(super) fn set_backlog(&mut self, ticket: Ticket, is_backlog: bool) {
        let task = &mut self.table[ticket];
        if !task.source.is_of_map() && mem::replace(&mut task.is_backlog, is_backlog) != is_backlog
        {
            let (key, change) = (task.key, if is_backlog { 1 } else { -1 });
            self.for_each_limits(key, |limits| limits.count_backlog(change));
        }
    }

    /// Returns the serial of the attempt, if any limits have heard of it.
    #[inline(never)]
    pub(super) fn report_start(
        &mut self,
        ticket: Ticket,
        weight: Weight,
        now: impl Now,
    ) -> Option<Serial> {
        let task = &mut self.table[ticket];
        let mut key = task.key.map(|id| &mut self.queue.keys[id]);
        if let Some(key) = key.as_mut().filter(|_| !mem::replace(&mut task.holds_key, true)) {
            key.limits.take(1);
        }
        let is_heard = self.limits.hear_attempts()
            || key.as_ref().is_some_and(|key| key.limits.hear_attempts());
        if is_heard {
            task.attempt = Attempt { serial: self.last_serial.advance(), started_at: now.read() };
            self.limits.on_start(task.attempt, weight, task.cost);
            if let Some(key) = key {
                key.limits.on_start(task.attempt, Weight::ONE, task.cost);
                key.references += 1;
            }
            self.unconfirmed.push(task.key);
        }
        self.table[ticket].key.inspect(|&id| self.review_key(id, now));
        is_heard.then_some(self.last_serial)
    }

    /// Dates the innermost start that is unconfirmed. Its function has returned, so any clock that it
    /// read on starting showed an earlier time than `now`.
    pub fn confirm_start(&mut self, now: impl Now) -> Option<()> {
        let key = self.unconfirmed.pop()?;
        self.for_each_limits(key, |limits| limits.on_confirm(now.read()));
        if let Some(id) = key {
            self.queue.keys[id].references -= 1;
            self.review_key(id, now);
        }
        Some(())
    }

    /// Call `review_key` afterwards.
    #[inline(always)]
    pub(super) fn report_end(&mut self, ticket: Ticket, outcome: Outcome, now: impl Now) {
        let task = &mut self.table[ticket];
        if task.attempt.serial != Serial::default() {
            let (key, attempt) = (task.key, mem::take(&mut task.attempt));
            self.for_each_limits(key, |limits| limits.on_end(attempt, outcome, now.read()));
        }
    }

    /// Right after a start, the time for its `Receipt`.
    pub fn granted_at(&self) -> f64 {
        self.limits.granted_at()
    }

    /// Corrects the cost of an attempt, which may have ended. A key that has been forgotten meanwhile gets
    /// `key_limits`.
    pub fn set_cost(
        &mut self,
        name: Option<&[u8]>,
        key_limits: Option<&Rc<LimitOptions>>,
        old: Receipt,
        cost: Cost,
        now: Time,
    ) -> Receipt {
        let options = self.key_options(key_limits);
        let key = name.map(|name| self.queue.keys.find_or_add(name, &options));
        let new = Receipt { correction: self.last_serial.advance(), cost, ..old };
        self.for_each_limits(key, |limits| limits.on_correction(&old, &new, now));
        key.inspect(|&id| self.review_key(id, now));
        new
    }

    /// When to call `fire_due` and `start_next`, if nothing else happens first.
    pub fn next_deadline(&self, now: impl Now) -> Option<Time> {
        self.timers.earliest().map(|(time, _)| time).into_iter().chain(self.opening(now)).min()
    }

    /// False only if there is no deadline.
    pub fn uses_time(&self) -> bool {
        !(self.timers.is_empty() && self.limits.are_plain())
    }

    /// Whether some task depends on a deadline. A key's history is no reason for a process to stay alive.
    pub fn has_awaited_deadline(&self, now: impl Now) -> bool {
        self.timers.has_awaited() || self.opening(now).is_some()
    }

    /// Whether the next task could start now, or on a shared pipe could ask to.
    pub fn is_open(&self, now: impl Now) -> bool {
        let front = self.front_that_fits();
        front.is_some_and(|(ticket, _)| self.limits.are_open(self.table[ticket].cost, now))
    }

    /// When the pipe's limits will open for a task that waits for nothing else.
    fn opening(&self, now: impl Now) -> Option<Time> {
        let (ticket, _) = self.front_that_fits()?;
        let opening = self.limits.opening(self.table[ticket].cost);
        (opening != Time::ORIGIN && opening != Time::NEVER && opening > now.read())
            .then_some(opening)
    }
}
