//! What exists only to match bagpipe 0.3.5, where `active` and `queue` are plain fields and `run`
//! ignores the limit.
//!
//! There a slot is only a count, which a program may change by hand without saying whose slot it means.
//! So a pushed task can be *untracked*: it still counts as running, but is not listed.

use std::ops::Range;

use super::{Admission, Reason, Scheduler};
use crate::attempt::Outcome;
use crate::settings::Mode;
use crate::task::{Source, State, Task, TaskOptions, Ticket};
use crate::time::Now;

impl Scheduler {
    /// Returns the slots that the task holds, or `None` unless it is a running push. The task keeps its ticket,
    /// and so its timeout, until it is cancelled.
    pub fn untrack(&mut self, ticket: Ticket, now: impl Now) -> Option<u64> {
        let task = self.table.get(ticket).filter(|task| task.source == Source::Push)?;
        let slots = (task.state == State::Running).then_some(task.is_metered.into())?;
        self.stop_running(ticket, Outcome::Aborted, now);
        self.table[ticket].state = State::Untracked;
        self.untracked = self.untracked.saturating_add(1);
        Some(slots)
    }

    /// Takes up to `count` pushed tasks to have ended: the untracked ones, and then the oldest. Returns those
    /// that were tracked until now.
    fn end_pushes(&mut self, count: u64, now: impl Now) -> Vec<Ticket> {
        // Under a limit, the slot that was freed cannot be that of a task which took none.
        let is_limited = self.mode == Mode::Limited;
        let fits = |task: &Task| task.source == Source::Push && (task.is_metered || !is_limited);
        let pushes = self.running.iter(&self.table).filter(|&each| fits(&self.table[each]));
        let lack = usize::try_from(count.saturating_sub(self.untracked)).unwrap_or(usize::MAX);
        let oldest: Vec<_> = pushes.take(lack).collect();
        oldest.iter().for_each(|&ticket| _ = self.untrack(ticket, now));
        self.untracked = self.untracked.saturating_sub(count);
        oldest
    }

    /// Ends one pushed task that nobody names, as `_next()` does. Returns that task, if it was tracked.
    pub fn free_slot(&mut self, slots: u64, now: impl Now) -> Vec<Ticket> {
        self.limits.release(slots);
        self.end_pushes(1, now)
    }

    /// In the original this starts nothing, and each later call starts one task however many slots are
    /// free. See `should_continue`. Returns the tasks that are taken to have ended.
    pub fn overwrite_active(&mut self, active: u64, now: impl Now) -> Vec<Ticket> {
        let taken = self.limits.taken();
        self.limits.release(taken);
        self.limits.take(active);
        self.untracked = self.untracked.saturating_add(active.saturating_sub(taken));
        self.was_busy |= active > 0;
        self.single_step_until = self.last_arrival;
        self.end_pushes(if active == 0 { u64::MAX } else { taken.saturating_sub(active) }, now)
    }

    /// `can_start`, except for a push that must wait for a call of its own after `overwrite_active`.
    #[inline]
    pub fn should_continue(&self, now: impl Now) -> bool {
        let task = self.startable(now).map(|ticket| &self.table[ticket]);
        task.is_some_and(|task| {
            task.arrival > self.single_step_until || task.source != Source::Push
        })
    }

    /// Starts a pushed task, or else queues it, whatever the limits.
    pub fn force(&mut self, should_start: bool, now: impl Now) -> Admission {
        if self.is_closed() || self.table.is_full() {
            return Admission::Rejected(if self.is_closed() {
                Reason::Closed
            } else {
                Reason::QueueFull
            });
        }
        let ticket = self.add_task(Source::Push, &TaskOptions::PLAIN, now);
        if should_start {
            Admission::Start(self.start(ticket, now))
        } else {
            self.enqueue(ticket, self.settings.max_wait, now)
        }
    }

    /// Whether the order of the queue is that of age alone, with no priority or key.
    pub fn is_fifo(&self) -> bool {
        self.queue.as_fifo().is_some()
    }

    /// The queued tasks at these positions. It costs their distance from the nearer end of a FIFO.
    pub fn queued_tickets(&self, positions: Range<usize>) -> Vec<Ticket> {
        let (length, end) = (self.queued(), positions.end.min(self.queued()));
        let count = end.saturating_sub(positions.start);
        let is_task = |&ticket: &Ticket| self.table[ticket].source != Source::Placeholder;
        if let Some(fifo) = self.queue.as_fifo().filter(|_| positions.start > length - end) {
            let trailing = fifo.iter_back(&self.table).filter(is_task);
            let mut tickets: Vec<_> = trailing.skip(length - end).take(count).collect();
            tickets.reverse();
            return tickets;
        }
        let leading = self.queue.leading(&self.table, end + self.placeholders()).into_iter();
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
        if let Some(next) = next {
            self.queue.move_before(&mut self.table, ticket, next);
        } else {
            self.leave_queue(ticket);
            self.last_arrival.0 += 1;
            self.table[ticket].arrival = self.last_arrival;
            self.join_queue(ticket, now);
        }
        Some(())
    }
}
