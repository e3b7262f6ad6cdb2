//! Exponential backoff with jitter.
//!
//! A task that backs off holds no slot and is not in the queue. When its deadline comes it joins the
//! queue at its old age, and obeys every limit again.

use crate::scheduler::table::State;
use crate::scheduler::{Scheduler, Ticket};
use crate::time::{Now, Span};

/// The longest wait that is drawn is this many times the shortest.
const SPREAD: f64 = 1.5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Retry {
    pub retries: u32,
    pub delay: Span,
    pub max_delay: Span,
    /// How many of the retries are spent.
    pub spent: u32,
}

impl Retry {
    /// Doubles from `delay`. It stays between `delay` and `max_delay`, and keeps its spread at the
    /// top. `jitter` is from 0 to 1.
    fn wait(&self, jitter: f64) -> Span {
        let (first, most) = (self.delay.as_millis(), self.max_delay.as_millis());
        let longest = (first * f64::from(self.spent.min(64)).exp2() * SPREAD).min(most);
        let shortest = (longest / SPREAD).max(first).min(longest);
        Span::from_millis(shortest + (longest - shortest) * jitter)
    }
}

impl Scheduler {
    /// Whether this is a running task that has a retry left.
    pub fn can_retry(&self, ticket: Ticket) -> bool {
        matches!(self.table.state(ticket), Some(State::Running { .. }))
            && self.table.terms(ticket).retry.is_some_and(|retry| retry.spent < retry.retries)
    }

    /// Ends an attempt that failed, in place of `finish`. `None` unless `can_retry`.
    pub fn back_off(&mut self, ticket: Ticket, jitter: f64, now: impl Now) -> Option<()> {
        self.can_retry(ticket).then_some(())?;
        self.end_attempt(ticket)?;
        self.totals.ended += 1;
        let retry = self.table.terms_mut(ticket)?.retry.as_mut()?;
        let wait = retry.wait(jitter);
        retry.spent += 1;
        self.table[ticket].state = State::BackingOff;
        self.backing_off += 1;
        self.deadlines.set(&mut self.table, ticket, now.read() + wait);
        Some(())
    }

    pub(in crate::scheduler) fn end_backoff(&mut self, ticket: Ticket) {
        self.backing_off -= 1;
        self.table[ticket].state = State::Queued;
        self.queue.insert(&mut self.table, ticket);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_double_and_stay_within_their_bounds() {
        let (delay, max_delay) = (Span::from_millis(100.0), Span::from_millis(900.0));
        let bounds = |spent| {
            let retry = Retry { retries: u32::MAX, delay, max_delay, spent };
            [0.0, 1.0].map(|jitter| retry.wait(jitter).as_millis())
        };
        let expected =
            [[100.0, 150.0], [200.0, 300.0], [400.0, 600.0], [600.0, 900.0], [600.0, 900.0]];
        assert_eq!([0, 1, 2, 3, u32::MAX].map(bounds), expected);
    }
}
