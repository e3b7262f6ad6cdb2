//! Keys take turns: when a task starts, the others of its key go behind every task that waits.
//!
//! No task is moved for that. The key notes its turn, and its tasks count as having arrived no earlier.

use crate::task::{Arrival, Rank, Task};

/// When a key last started a task, in the order of arrivals. It stays at 0 unless the pipe is fair.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Turn(pub Arrival);

impl Turn {
    /// The rank of a task among those of other keys.
    #[inline(always)]
    pub fn rank_of(self, task: &Task) -> Rank {
        (task.priority, task.arrival.max(self.0))
    }
}
