//! What acts on a pipe from outside. None of it starts a task: call `start_next` afterwards.
//!
//! A method that takes a ticket returns `None`, and changes nothing, if it is not a waiting task's.

use super::table::State;
use super::{Scheduler, Settings, Ticket};
use crate::time::Time;

impl Scheduler {
    pub fn configure(&mut self, settings: Settings) {
        self.is_stepping &= settings.limit <= self.settings.limit;
        self.slots.set_limit(settings.limit);
        self.settings = settings;
    }

    pub fn overwrite_active(&mut self, active: u64) {
        self.slots.overwrite(active);
        self.is_stepping = self.queue.len() > 0;
    }

    pub fn pause(&mut self, until: Time) {
        self.is_stepping = false;
        self.pause.extend(until);
    }

    pub fn resume(&mut self) {
        self.pause.resume();
    }

    /// Forgets a waiting task, or with no ticket only counts that a running one was aborted.
    pub fn abort(&mut self, ticket: Option<Ticket>) -> Option<()> {
        if let Some(ticket) = ticket {
            self.table.state(ticket).filter(|&state| state == State::Queued)?;
            self.dequeue(ticket);
            self.table.remove(ticket);
        }
        self.totals.aborted += 1;
        Some(())
    }

    /// Forgets every waiting task, and returns them, oldest first.
    pub fn clear(&mut self) -> Vec<Ticket> {
        let waiting = self.table.iter().filter(|(_, task)| task.state == State::Queued);
        let mut tickets: Vec<_> = waiting.map(|(ticket, _)| ticket).collect();
        tickets.sort_by_key(|&ticket| self.table[ticket].arrival);
        for &ticket in &tickets {
            self.abort(Some(ticket));
        }
        tickets
    }

    /// Makes a waiting task the youngest.
    pub fn move_to_back(&mut self, ticket: Ticket) -> Option<()> {
        self.table.state(ticket).filter(|&state| state == State::Queued)?;
        self.dequeue(ticket);
        self.table.renew_arrival(ticket);
        self.queue.insert(&mut self.table, ticket);
        Some(())
    }
}
