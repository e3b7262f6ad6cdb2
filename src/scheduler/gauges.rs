//! What can be read from a pipe.

use super::{Scheduler, Ticket, Window};
use crate::time::Now;

/// Counts since the pipe was made.
#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    pub started: u64,
    /// Attempts that gave their slots back, in time or not.
    pub ended: u64,
    pub timed_out: u64,
    /// Tasks that waited longer than `max_wait`.
    pub overdue: u64,
    pub refused: u64,
    pub aborted: u64,
}

impl Scheduler {
    /// Slots in use.
    pub fn active(&self) -> u64 {
        self.slots.taken()
    }

    /// How many slots there are, and the rate.
    pub fn limits(&self) -> (u64, &[Window]) {
        (self.slots.capacity(), &self.settings.rate)
    }

    pub fn running(&self) -> u64 {
        self.slots.running()
    }

    /// Tasks that are queued or backing off.
    pub fn waiting(&self) -> usize {
        self.queue.len() + self.backing_off
    }

    pub fn is_idle(&self) -> bool {
        self.slots.is_empty() && self.waiting() == 0
    }

    pub fn is_paused(&self, now: impl Now) -> bool {
        self.gates.pause_end().is_some_and(|end| end > now.read())
    }

    pub fn totals(&self) -> Totals {
        self.totals
    }

    pub fn queue_length(&self) -> usize {
        self.queue.len()
    }

    /// The length of the queue if that calls for a 'full' event, and otherwise 0.
    pub fn overflow(&self) -> usize {
        Some(self.queue.len()).filter(|&length| length > 1).unwrap_or(0)
    }

    pub fn revision(&self) -> u32 {
        self.queue.revision()
    }

    /// The first `count` tasks of the queue, in order.
    pub fn queue(&self, count: usize) -> Vec<Ticket> {
        self.queue.first(&self.table, count)
    }
}
