//! What exists only to match bagpipe 0.3.5, where `active` and `queue` are plain fields and `run`
//! ignores the limit.

use std::ops::Range;

use super::{Admission, Scheduler};
use crate::task::{Source, State, TaskOptions, Ticket};
use crate::time::Now;

impl Scheduler {
    /// In the original this starts nothing, and each later call starts one task however many slots are
    /// free. See `should_continue`.
    pub fn overwrite_active(&mut self, active: u64) {
        self.slots.overwrite(active);
        self.was_busy |= active > 0;
        self.single_step_until = self.last_arrival;
    }

    /// `can_start`, except for a push that must wait for a call of its own after `overwrite_active`.
    #[inline(always)]
    pub fn should_continue(&mut self, now: impl Now) -> bool {
        let task = self.startable(now).map(|ticket| &self.table[ticket]);
        task.is_some_and(|task| {
            task.arrival > self.single_step_until || task.source != Source::Push
        })
    }

    /// Starts a pushed task, or else queues it, whatever the limits.
    pub fn force(&mut self, should_start: bool, now: impl Now) -> Admission {
        let task = self.new_task(Source::Push, &TaskOptions::PLAIN);
        if self.is_closed() {
            Admission::Closed
        } else if self.table.is_full() {
            Admission::Refused
        } else if should_start {
            Admission::Start(self.start(task, None, now))
        } else {
            Admission::Queued(self.enqueue(task, None, now))
        }
    }

    /// Whether the order of the queue is that of age alone, with no priority or key.
    pub fn is_fifo(&self) -> bool {
        self.queue.is_fifo()
    }

    pub fn queue_revision(&self) -> u32 {
        self.queue.revision()
    }

    /// The queued tasks at these positions. It costs their distance from the nearer end of a FIFO.
    pub fn queued_tickets(&self, positions: Range<usize>) -> Vec<Ticket> {
        let (length, end) = (self.queued(), positions.end.min(self.queued()));
        let count = end.saturating_sub(positions.start);
        let is_task = |&ticket: &Ticket| self.table[ticket].source != Source::MapProbe;
        if self.is_fifo() && positions.start > length - end {
            let trailing = self.queue.trailing(&self.table).filter(is_task);
            let mut tickets: Vec<_> = trailing.skip(length - end).take(count).collect();
            tickets.reverse();
            return tickets;
        }
        let leading = self.queue.leading(&self.table, end + self.probes()).into_iter();
        leading.filter(is_task).skip(positions.start).take(count).collect()
    }

    /// Moves a queued task ahead of `next`, which needs a FIFO, or with `None` makes it the youngest.
    pub fn move_before(
        &mut self,
        ticket: Ticket,
        next: Option<Ticket>,
        now: impl Now,
    ) -> Option<()> {
        let is_queued = |ticket| self.table.get(ticket).is_some_and(|t| t.state == State::Queued);
        let can_precede = |next| next != ticket && is_queued(next) && self.is_fifo();
        (is_queued(ticket) && next.is_none_or(can_precede)).then_some(())?;
        self.queue.remove(&mut self.table, ticket);
        if let Some(next) = next {
            self.table[ticket].arrival = self.table[next].arrival;
            self.queue.insert_before(&mut self.table, ticket, next);
        } else {
            self.last_arrival.0 += 1;
            self.table[ticket].arrival = self.last_arrival;
            self.insert_in_queue(ticket, now);
        }
        Some(())
    }
}
