//! Every decision of a pipe: who starts, who waits, who is refused, and what has expired.
//!
//! The scheduler has no clock, no thread and no JavaScript in it. Time is an argument, and
//! `next_deadline` says when to call `expire`. Each call starts at most one task, because the task
//! runs before the next decision is made, and may call back in.

mod deadlines;
mod line;
mod slots;
mod table;

use deadlines::Deadlines;
use line::Line;
use slots::Slots;
use table::{State, Table};

pub use table::Ticket;

use crate::time::{Now, Span, Time};

/// The fields and options of the original, all of which can change at any moment.
#[derive(Clone, Debug)]
pub struct Settings {
    pub limit: f64,
    pub disabled: bool,
    /// Refuse a task once this many wait.
    pub refuse_at: Option<f64>,
    pub timeout: Option<Span>,
}

/// What a running task holds, and hands back to `finish`.
///
/// The scheduler remembers a running task only if it has to, so one that never ends leaks nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hold {
    Slot,
    /// The pipe had no limit when the task started.
    Nothing,
    Ticket(Ticket),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    Start(Hold),
    Queued(Ticket),
    Refused,
    LimitIsNaN,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Start {
    pub ticket: Ticket,
    pub hold: Hold,
}

pub struct Scheduler {
    settings: Settings,
    slots: Slots,
    table: Table,
    line: Line,
    deadlines: Deadlines,
    /// Set by `overwrite_active`: as in the original, each call then starts only one task.
    is_stepping: bool,
    /// Changes whenever the queue does.
    revision: u32,
}

impl Scheduler {
    pub fn new(settings: Settings) -> Self {
        Self {
            slots: Slots::new(settings.limit),
            settings,
            table: Table::default(),
            line: Line::default(),
            deadlines: Deadlines::default(),
            is_stepping: false,
            revision: 0,
        }
    }

    pub fn configure(&mut self, settings: Settings) {
        self.is_stepping &= settings.limit <= self.settings.limit;
        self.slots.limit = settings.limit;
        self.settings = settings;
    }

    #[inline]
    pub fn push(&mut self, now: impl Now) -> Admission {
        let settings = &self.settings;
        if settings.disabled || settings.limit < 1.0 {
            self.slots.take(0);
            return Admission::Start(Hold::Nothing);
        }
        if settings.limit.is_nan() {
            return Admission::LimitIsNaN;
        }
        let has_place = |length| (self.line.len() as f64) < length;
        if !settings.refuse_at.is_none_or(has_place) {
            return Admission::Refused;
        }
        if self.line.len() == 0 && self.slots.has_room() {
            return self.force(now);
        }
        self.enqueue()
    }

    /// Starts a task whatever the limit.
    #[inline]
    pub fn force(&mut self, now: impl Now) -> Admission {
        if self.table.is_full() {
            return Admission::Refused;
        }
        self.slots.take(1);
        let Some(timeout) = self.settings.timeout else {
            return Admission::Start(Hold::Slot);
        };
        let ticket = self.table.insert(State::Running);
        self.deadlines.set(&mut self.table, ticket, now.read() + timeout);
        Admission::Start(Hold::Ticket(ticket))
    }

    /// Puts a task at the back of the queue, whatever the limit.
    #[inline]
    pub fn enqueue(&mut self) -> Admission {
        if self.table.is_full() {
            return Admission::Refused;
        }
        let ticket = self.table.insert(State::Waiting);
        self.line.push(&mut self.table, ticket);
        self.revision = self.revision.wrapping_add(1);
        Admission::Queued(ticket)
    }

    #[inline]
    pub fn start_next(&mut self, now: impl Now) -> Option<Start> {
        let ticket = self.line.front().filter(|_| self.slots.has_room())?;
        self.dequeue(ticket);
        self.slots.take(1);
        let Some(timeout) = self.settings.timeout else {
            self.table.remove(ticket);
            return Some(Start { ticket, hold: Hold::Slot });
        };
        self.table[ticket].state = State::Running;
        self.deadlines.set(&mut self.table, ticket, now.read() + timeout);
        Some(Start { ticket, hold: Hold::Ticket(ticket) })
    }

    pub fn can_start(&self) -> bool {
        self.line.len() > 0 && self.slots.has_room()
    }

    /// Whether to call `start_next` again after a start.
    pub fn has_more(&self) -> bool {
        !self.is_stepping && self.can_start()
    }

    /// `None` if the hold is not that of a running task.
    #[inline]
    pub fn finish(&mut self, hold: Hold) -> Option<()> {
        if let Hold::Ticket(ticket) = hold {
            self.table.state(ticket).filter(|&state| state == State::Running)?;
            self.deadlines.cancel(&mut self.table, ticket);
            self.table.remove(ticket);
        }
        self.slots.release(u32::from(hold != Hold::Nothing));
        Some(())
    }

    /// Forgets a waiting task. `None` if it is not one.
    pub fn remove(&mut self, ticket: Ticket) -> Option<()> {
        self.table.state(ticket).filter(|&state| state == State::Waiting)?;
        self.dequeue(ticket);
        self.table.remove(ticket);
        Some(())
    }

    /// Makes a waiting task the youngest. `None` if it is not one.
    pub fn move_to_back(&mut self, ticket: Ticket) -> Option<()> {
        self.table.state(ticket).filter(|&state| state == State::Waiting)?;
        self.dequeue(ticket);
        self.line.push(&mut self.table, ticket);
        Some(())
    }

    #[inline]
    fn dequeue(&mut self, ticket: Ticket) {
        self.line.remove(&mut self.table, ticket);
        self.is_stepping &= self.line.len() > 0;
        self.revision = self.revision.wrapping_add(1);
    }

    /// The next running task whose time is up. It keeps its slot until `finish`.
    pub fn expire(&mut self, now: Time) -> Option<Ticket> {
        self.deadlines.pop_due(&mut self.table, now)
    }

    #[inline]
    pub fn next_deadline(&self) -> Option<Time> {
        self.deadlines.earliest()
    }

    pub fn overwrite_active(&mut self, active: u32) {
        self.slots.overwrite(active);
        self.is_stepping = self.line.len() > 0;
    }

    pub fn active(&self) -> u32 {
        self.slots.taken()
    }

    pub fn running(&self) -> u32 {
        self.slots.running()
    }

    pub fn queue_length(&self) -> usize {
        self.line.len()
    }

    /// The length of the queue if that calls for a 'full' event, and otherwise 0.
    pub fn overflow(&self) -> usize {
        Some(self.queue_length()).filter(|&length| length > 1).unwrap_or(0)
    }

    pub fn revision(&self) -> u32 {
        self.revision
    }

    pub fn queue(&self) -> impl Iterator<Item = Ticket> {
        self.line.iter(&self.table)
    }
}
