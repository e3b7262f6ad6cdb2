//! The end of an attempt, and of a task. Each method answers `None` for a ticket in the wrong state.

use super::Scheduler;
use crate::attempt::Outcome;
use crate::retry::Retry;
use crate::task::{State, Task, Ticket};
use crate::time::Now;

impl Scheduler {
    /// Ends a running task for good.
    #[inline(always)]
    pub fn end(&mut self, ticket: Ticket, outcome: Outcome, now: impl Now) -> Option<()> {
        self.end_at_once(ticket).or_else(|| self.end_in_full(ticket, outcome, now))
    }

    #[inline(never)]
    fn end_in_full(&mut self, ticket: Ticket, outcome: Outcome, now: impl Now) -> Option<()> {
        self.end_attempt(ticket, outcome, now)?;
        self.forget(ticket, now);
        Some(())
    }

    /// Ends a failed attempt, and returns whether a retry follows. If so, the task backs off, and then joins
    /// the queue at its old age. Meanwhile it holds no slot of the pipe, but keeps that of its key, so that a
    /// key whose limit is 1 is served in order. `jitter` is from 0 to 1.
    pub fn end_or_retry(
        &mut self,
        ticket: Ticket,
        outcome: Outcome,
        retry: &Retry,
        jitter: f64,
        now: impl Now,
    ) -> Option<bool> {
        if retry.spent >= retry.retries || self.is_closed() {
            return self.end(ticket, outcome, now).map(|()| false);
        }
        self.end_attempt(ticket, outcome, now)?;
        self.table[ticket].state = State::BackingOff;
        self.backing_off += 1;
        self.set_timer(ticket, retry.backoff(jitter), now);
        if let Some(id) = self.table[ticket].key {
            self.queue.keys[id].backing_off.push(&mut self.table, ticket);
            self.review_key(id, now);
        }
        Some(true)
    }

    pub(super) fn stop_backing_off(&mut self, ticket: Ticket) {
        self.backing_off -= 1;
        if let Some(id) = self.table[ticket].key {
            self.queue.keys[id].backing_off.remove(&mut self.table, ticket);
        }
    }

    /// For a task that has timed out, and keeps its slots until it is ended.
    pub fn hold(&mut self, ticket: Ticket, now: impl Now) -> Option<()> {
        let key = self.table.get(ticket).filter(|task| task.state == State::Running)?.key;
        self.report_end(ticket, Outcome::TimedOut, now);
        key.inspect(|&id| self.review_key(id, now));
        Some(())
    }

    /// Forgets a task that does not run.
    pub fn cancel(&mut self, ticket: Ticket, now: impl Now) -> Option<()> {
        match self.table.get(ticket)?.state {
            State::Running => return None,
            State::Queued => self.leave_queue(ticket),
            State::BackingOff => self.stop_backing_off(ticket),
            State::Untracked => {}
        }
        self.cancel_timer(ticket);
        self.forget(ticket, now);
        Some(())
    }

    fn end_attempt(&mut self, ticket: Ticket, outcome: Outcome, now: impl Now) -> Option<()> {
        let task = self.table.get(ticket).filter(|task| task.state == State::Running)?;
        self.limits.release(if task.is_metered { task.weight.slots() } else { 0 });
        self.cancel_timer(ticket);
        self.stop_running(ticket, outcome, now);
        Some(())
    }

    pub(super) fn stop_running(&mut self, ticket: Ticket, outcome: Outcome, now: impl Now) {
        self.running.remove(&mut self.table, ticket);
        self.queue.standing_of(self.table[ticket].key).running -= 1;
        self.report_end(ticket, outcome, now);
    }

    pub(super) fn forget(&mut self, ticket: Ticket, now: impl Now) {
        let Task { key, holds_key, source, .. } = self.table[ticket];
        if let Some(id) = key {
            self.queue.keys[id].limits.release(holds_key.into());
            self.leave_key(id, source, now);
        }
        self.table.remove(ticket);
    }
}
