//! One call of a task's function, as the limits hear of it.

use crate::time::Time;

/// Names an attempt, or a correction of its cost. Each is higher than the last, and none is 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Serial(pub u64);

impl Serial {
    pub(crate) fn advance(&mut self) -> Self {
        self.0 += 1;
        *self
    }
}

#[derive(Clone, Copy, Default)]
pub struct Attempt {
    pub serial: Serial,
    pub started_at: Time,
}

codes! {
    Outcome {
        Fulfilled,
        Failed,
        /// It failed in a way that shows the service to be overloaded.
        Overloaded,
        TimedOut,
        /// Its caller or a shutdown gave it up, which says nothing about the service.
        Aborted,
    }
}
