//! What acts on a pipe from outside. None of it starts a task: call `start_next` afterwards.
//!
//! A method that takes a ticket returns `None`, and changes nothing, if it is not a waiting task's.

use super::gates::Gates;
use super::table::State;
use super::{Scheduler, Settings, Ticket};
use crate::time::Time;

impl Scheduler {
    /// A scheduler that starts tasks only on credit, and leaves its rate to whoever grants that.
    pub fn shared() -> Self {
        Self { gates: Gates::shared(), ..Self::default() }
    }

    pub fn configure(&mut self, settings: Settings) {
        self.is_stepping &= settings.limit <= self.settings.limit;
        self.slots.set_limit(settings.limit);
        self.gates.set_rate(&settings.rate);
        self.queue.set_per_key(settings.per_key.unwrap_or(u64::MAX));
        self.settings = settings;
    }

    pub fn overwrite_active(&mut self, active: u64) {
        self.slots.overwrite(active);
        self.is_stepping = self.queue.len() > 0;
    }

    pub fn pause(&mut self, until: Time) {
        self.is_stepping = false;
        self.gates.pause().extend(until);
    }

    pub fn resume(&mut self) {
        self.gates.pause().resume();
    }

    /// Forgets a waiting task, or with no ticket only counts that some other was aborted.
    pub fn abort(&mut self, ticket: Option<Ticket>) -> Option<()> {
        if let Some(ticket) = ticket {
            self.table.state(ticket).filter(|state| state.is_waiting())?;
            self.forget_waiting(ticket);
        }
        self.totals.aborted += 1;
        Some(())
    }

    /// Forgets every waiting task, and returns them, oldest first.
    pub fn clear(&mut self) -> Vec<Ticket> {
        let tickets = self.forget_all_waiting();
        self.totals.aborted += tickets.len() as u64;
        tickets
    }

    pub(super) fn forget_all_waiting(&mut self) -> Vec<Ticket> {
        let waiting = self.table.iter().filter(|(_, task)| task.state.is_waiting());
        let mut tickets: Vec<_> = waiting.map(|(ticket, _)| ticket).collect();
        tickets.sort_by_key(|&ticket| self.table[ticket].arrival);
        tickets.iter().for_each(|&ticket| self.forget_waiting(ticket));
        tickets
    }

    pub(super) fn forget_waiting(&mut self, ticket: Ticket) {
        if self.table[ticket].state == State::BackingOff {
            self.end_backoff(ticket);
        }
        self.dequeue(ticket);
        self.forget(ticket);
    }

    /// Makes a queued task the youngest.
    pub fn move_to_back(&mut self, ticket: Ticket) -> Option<()> {
        self.table.state(ticket).filter(|&state| state == State::Queued)?;
        let deadline = self.table[ticket].deadline;
        self.dequeue(ticket);
        self.table.renew_arrival(ticket);
        self.queue.insert(&mut self.table, ticket);
        self.deadlines.set(&mut self.table, ticket, deadline);
        Some(())
    }
}
