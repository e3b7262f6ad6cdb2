//! How attempts end, and the totals of that.

/// The order matters: `Totals` counts each variant before `TimedOut` as finished.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd)]
pub enum Outcome {
    Fulfilled,
    Failed,
    /// It failed in a way that shows the service to be overloaded.
    Overloaded,
    TimedOut,
    /// It adds to no total: its timeout was counted by `count_timeout`, or a shutdown gave it up.
    Late,
}

/// Attempts since the pipe was made. Each only ever rises.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub started: u64,
    /// The part of `started` that were not a task's first attempt.
    pub retried: u64,
    /// Attempts that ended in time, well or not.
    pub finished: u64,
    pub timed_out: u64,
}

impl Totals {
    #[inline(always)]
    pub(crate) fn count(&mut self, outcome: Outcome) {
        self.finished += u64::from(outcome < Outcome::TimedOut);
        self.timed_out += u64::from(outcome == Outcome::TimedOut);
    }
}
