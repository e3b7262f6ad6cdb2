//! What can be read from a pipe.

use super::Scheduler;
use crate::completion::Totals;
use crate::slots::Mode;
use crate::task::{Arrival, Source, Ticket};

impl Scheduler {
    /// Slots in use.
    pub fn active(&self) -> u64 {
        self.slots.taken()
    }

    /// How many slots there are now. `None` if there is no limit.
    pub fn limit(&self) -> Option<u64> {
        let capacity = self.slots.capacity();
        (self.slots.mode() != Mode::Unmetered && capacity < u64::MAX).then_some(capacity)
    }

    pub fn running(&self) -> u64 {
        self.slots.running()
    }

    /// Tasks in the queue. Probes are not tasks.
    pub fn queued(&self) -> usize {
        self.queue.len() - self.probes()
    }

    /// Whether any task or probe is in the queue.
    #[inline(always)]
    pub fn has_queue(&self) -> bool {
        self.queue.len() > 0
    }

    pub fn probes(&self) -> usize {
        self.queue.count(Source::MapProbe)
    }

    /// Tasks that are queued or backing off.
    pub fn waiting(&self) -> usize {
        self.queued() + self.backing_off
    }

    #[inline(always)]
    pub fn backlog(&self) -> usize {
        self.queue.backlog()
    }

    #[inline(always)]
    pub fn is_idle(&self) -> bool {
        self.slots.is_empty() && self.queue.len() == 0 && self.backing_off == 0
    }

    /// True once for each time that the pipe goes from busy to idle.
    #[inline(always)]
    pub fn take_idle(&mut self) -> bool {
        self.is_idle() && std::mem::take(&mut self.was_busy)
    }

    /// If not, every task that has waited was pushed.
    #[inline(always)]
    pub fn has_queued_promises(&self) -> bool {
        self.has_queued_promises
    }

    pub fn totals(&self) -> Totals {
        self.totals
    }

    /// The arrival of the task that was submitted last.
    pub fn last_arrival(&self) -> Arrival {
        self.last_arrival
    }

    /// Every task that is queued or backing off, oldest first.
    pub fn waiting_tickets(&self) -> Vec<Ticket> {
        let tasks = self.table.iter();
        let waiting =
            tasks.filter(|(_, task)| task.is_waiting() && task.source != Source::MapProbe);
        let mut tickets: Vec<_> = waiting.map(|(ticket, _)| ticket).collect();
        tickets.sort_by_key(|&ticket| self.table[ticket].arrival);
        tickets
    }
}
