//! The end of an attempt: `complete` or `retry`.

use super::{Permit, Scheduler};
use crate::completion::Outcome;
use crate::policies::retry::Retry;
use crate::task::{State, Task, Ticket, Weight};
use crate::time::Now;

impl Scheduler {
    /// A task has ended. `None` if the permit is not that of a running task.
    #[inline(always)]
    pub fn complete(&mut self, permit: Permit, outcome: Outcome, now: impl Now) -> Option<()> {
        let weight = match permit {
            Permit::Slot => Weight::ONE,
            Permit::Unmetered => Weight::UNMETERED,
            Permit::Tracked(ticket) => {
                self.end_tracked_attempt(ticket, outcome, now)?;
                self.forget(ticket);
                return Some(());
            }
        };
        self.slots.release(weight);
        self.totals.count(outcome);
        Some(())
    }

    #[inline(never)]
    fn end_tracked_attempt(
        &mut self,
        ticket: Ticket,
        outcome: Outcome,
        now: impl Now,
    ) -> Option<()> {
        let &Task { state, weight, key, .. } = self.table.get(ticket)?;
        let State::Running { is_metered } = state else { return None };
        self.cancel_timer(ticket);
        self.slots.release(if is_metered { weight } else { Weight::UNMETERED });
        if let Some(id) = key {
            self.queue.keys[id].running -= 1;
            self.review_key(id, now);
        }
        self.on_complete(ticket, outcome, now);
        Some(())
    }

    /// For a task that has timed out, and keeps its slot until it ends with `Outcome::Late`. `None` for
    /// one that does not run.
    pub fn count_timeout(&mut self, ticket: Ticket, now: impl Now) -> Option<()> {
        self.table.get(ticket).filter(|task| !task.is_waiting())?;
        self.on_complete(ticket, Outcome::TimedOut, now);
        Some(())
    }

    /// The one hook for whatever learns from attempts. It needs every task to be tracked.
    #[inline(always)]
    fn on_complete(&mut self, ticket: Ticket, outcome: Outcome, now: impl Now) {
        self.totals.count(outcome);
        if let Some(adaptive) = self.adaptive.as_mut().filter(|_| outcome != Outcome::Late) {
            adaptive.on_complete(ticket, outcome, now.read());
            self.slots.restrict(adaptive.limit());
        }
    }

    /// Whether this is a running task that has a retry left.
    pub fn can_retry(&self, ticket: Ticket, retries: u32) -> bool {
        let task = self.table.get(ticket);
        task.is_some_and(|task| !task.is_waiting() && task.retries_spent < retries)
            && !self.is_closed()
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
        self.can_retry(ticket, retry.retries).then_some(())?;
        self.end_tracked_attempt(ticket, outcome, now)?;
        let task = &mut self.table[ticket];
        let backoff = retry.backoff(task.retries_spent, jitter);
        (task.state, task.retries_spent) = (State::BackingOff, task.retries_spent + 1);
        self.backing_off += 1;
        (self.was_busy, self.has_queued_promises) = (true, true);
        self.set_timer(ticket, backoff, now);
        Some(())
    }
}
