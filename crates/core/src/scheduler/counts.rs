//! What can be read from a pipe.

use super::Scheduler;
use crate::settings::Mode;
use crate::task::{Arrival, Source, Ticket};
use crate::time::Now;

impl Scheduler {
    /// Slots in use.
    pub fn active(&self) -> u64 {
        self.limits.taken()
    }

    /// How many slots there are now. `None` if there is no limit.
    pub fn limit(&self) -> Option<u64> {
        Some(self.limits.capacity())
            .filter(|&slots| self.mode != Mode::Unmetered && slots < u64::MAX)
    }

    pub fn running(&self) -> u64 {
        self.untracked.saturating_add(self.running.len() as u64)
    }

    /// Tasks in the queue. Placeholders are not tasks.
    pub fn queued(&self) -> usize {
        self.queue.len() - self.placeholders()
    }

    pub fn placeholders(&self) -> usize {
        self.queue.placeholders()
    }

    /// Tasks that are queued or backing off.
    pub fn waiting(&self) -> usize {
        self.queued() + self.backing_off
    }

    /// The queued tasks that count toward refusal and the 'full' event.
    pub fn backlog(&self) -> u32 {
        self.limits.backlog()
    }

    pub fn is_paused(&self, now: impl Now) -> bool {
        self.limits.is_paused(now)
    }

    pub fn is_closed(&self) -> bool {
        self.shutdown.is_some()
    }

    pub fn is_idle(&self) -> bool {
        self.running() == 0 && self.active() == 0 && self.queue.len() == 0 && self.backing_off == 0
    }

    /// True once for each time that the pipe goes from busy to idle.
    pub fn take_idle(&mut self) -> bool {
        self.is_idle() && std::mem::take(&mut self.was_busy)
    }

    /// Whether a new scheduler with the same settings would behave in the same way.
    #[inline(always)]
    pub fn is_blank(&self) -> bool {
        (self.table.is_empty() && self.queue.keys.is_empty() && self.is_idle())
            && (self.limits.are_plain() && !self.settings.has_policies())
            && (self.unconfirmed.is_empty() && !self.was_busy && !self.is_closed())
            && self.has_had_limit == (self.settings.pipe.limit > 0.0)
    }

    /// The arrival of the task that has just been submitted.
    pub fn last_arrival(&self) -> Arrival {
        self.last_arrival
    }

    /// Oldest first.
    pub fn running_tickets(&self) -> Vec<Ticket> {
        self.running.iter(&self.table).collect()
    }

    /// The tasks that are queued or backing off, oldest first: those of one key, or with `None` all.
    pub fn waiting_tickets(&self, name: Option<&[u8]>) -> Vec<Ticket> {
        let mut tickets: Vec<_> = match name.map(|name| self.queue.keys.find(name)) {
            Some(None) => Vec::new(),
            Some(Some(id)) => self.queue.keys[id].waiting(&self.table).collect(),
            None => self
                .table
                .iter()
                .filter(|(_, task)| task.is_waiting())
                .map(|(ticket, _)| ticket)
                .collect(),
        };
        tickets.retain(|&ticket| self.table[ticket].source != Source::Placeholder);
        tickets.sort_by_key(|&ticket| self.table[ticket].arrival);
        tickets
    }
}
