//! How attempts end, and the totals of that.

use crate::time::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Fulfilled,
    Failed,
    TimedOut,
}

/// One attempt that has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Completion {
    pub started_at: Time,
    pub ended_at: Time,
    pub outcome: Outcome,
}

/// Hears of the end of each attempt. Only a pipe that has one reads the clock for every task.
pub trait Observer {
    fn on_complete(&mut self, completion: Completion);
}

/// Counts since the pipe was made. Each only ever rises.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub started: u64,
    /// Attempts that ended in time, well or not.
    pub finished: u64,
    pub timed_out: u64,
    /// Tasks that waited longer than `max_wait`.
    pub expired: u64,
    pub refused: u64,
    pub aborted: u64,
}
