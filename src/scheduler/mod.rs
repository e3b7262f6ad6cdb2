//! Every decision of a pipe: who starts, who waits, who is refused, and what has expired.
//!
//! The scheduler has no clock, no thread and no JavaScript in it. Time is an argument, and
//! `next_deadline` says when to wake it. Each call starts at most one task, because the task runs
//! before the next decision is made, and may call back in.
//!
//! `lifecycle` is the life of a task, and the place to begin reading. `control` has what acts on a
//! pipe from outside, and `gauges` what can be read from it.

mod control;
mod deadlines;
mod gates;
mod gauges;
mod lifecycle;
mod line;
mod policies;
mod queue;
mod settings;
mod slots;
mod table;
mod terms;
#[cfg(test)]
mod tests;

pub use gauges::Totals;
pub use policies::rate::{Starts, Window};
pub use policies::retry::Retry;
pub use policies::sharing::{Claim, Credit};
pub use policies::weight::Weight;
pub use settings::Settings;
pub use table::Ticket;
pub use terms::{Limit, Origin, Priority, Terms};

#[derive(Default)]
pub struct Scheduler {
    settings: Settings,
    slots: slots::Slots,
    gates: gates::Gates,
    table: table::Table,
    queue: queue::Queue,
    deadlines: deadlines::Deadlines,
    backing_off: usize,
    totals: Totals,
    /// Set by `overwrite_active`: as in the original, each call then starts only one task.
    is_stepping: bool,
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

/// What becomes of a task that arrives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    Start(Hold),
    Queued(Ticket),
    Refused,
    TooHeavy,
    LimitIsNaN,
}

/// What becomes of a task that the scheduler remembers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Start(Ticket, Hold),
    /// It has waited too long, and is forgotten.
    Overdue(Ticket),
    /// It has run too long. It keeps its slot until `finish` or `back_off`.
    TimedOut(Ticket),
}
