//! What `submit` and `end` come to for most tasks, which meet nothing but a count of slots. Each function
//! returns `None`, and changes nothing, if anything else might matter.

use super::Scheduler;
use crate::settings::Mode;
use crate::task::{Arrival, Source, State, Ticket, Weight};
use crate::time::Span;

impl Scheduler {
    /// For a task with plain options. No other task can start after it, and it has no deadline.
    #[inline(always)]
    pub fn start_at_once(&mut self, source: Source, arrival: Option<Arrival>) -> Option<Ticket> {
        let is_next = match self.queue.as_fifo()?.first() {
            None => self.limits.free_slots() > 0,
            // A map's item takes the place of its placeholder, and the slot of the item before it.
            Some(first) => {
                arrival == Some(self.table[first].arrival) && self.limits.free_slots() == 1
            }
        };
        let is_plain =
            (self.mode == Mode::Limited && self.limits.are_plain() && !self.queue.is_fair)
                && (self.settings.timeout == Span::FOREVER && self.limits.has_room_behind(0))
                && !(source == Source::Placeholder || self.is_closed() || self.table.is_full());
        (is_next && is_plain).then_some(())?;
        let ticket = self.table.insert_blank();
        let task = &mut self.table[ticket];
        (task.source, task.state, task.is_metered) = (source, State::Running, true);
        self.last_arrival.0 += 1;
        task.arrival = arrival.unwrap_or(self.last_arrival);
        self.running.push(&mut self.table, ticket);
        self.limits.take(1);
        self.queue.standing_of(None).running += 1;
        self.was_busy = true;
        Some(ticket)
    }

    #[inline(always)]
    pub(super) fn end_at_once(&mut self, ticket: Ticket) -> Option<()> {
        let task = self.table.get(ticket)?;
        let is_plain =
            (task.state == State::Running && task.is_metered && task.weight == Weight::ONE)
                && (task.key.is_none() && !task.deadline.is_set() && task.attempt.serial.0 == 0);
        is_plain.then_some(())?;
        self.running.remove(&mut self.table, ticket);
        self.table.remove(ticket);
        self.limits.release(1);
        self.queue.standing_of(None).running -= 1;
        Some(())
    }
}
