//! The state of one pipe. Each file beside this one has a group of its methods.
//!
//! One rule picks the next task. It is the one of highest priority, and then the oldest, among those
//! that are first in a key which has room for them. It starts when its weight fits and the pipe's gates
//! are open to its cost. Until then nothing else starts, so it is never starved.

mod control;
mod counts;
mod ending;
mod gating;
mod keys;
mod lifecycle;
mod memory;
mod original;
mod sharing;
mod shutdown;

use crate::completion::Totals;
use crate::policies::adaptive::Adaptive;
use crate::policies::cost::{Charge, Cost};
use crate::policies::gates::Gates;
use crate::queue::Queue;
use crate::settings::Settings;
use crate::sharing::account::Account;
use crate::slots::Slots;
use crate::table::Table;
use crate::task::{Arrival, KeyId, Ticket};
use crate::time::Time;
use crate::timers::Timers;

/// Call `configure` before anything else.
#[derive(Default)]
pub struct Scheduler {
    settings: Settings,
    slots: Slots,
    table: Table,
    queue: Queue,
    timers: Timers,
    /// Made by the first rate or pause.
    gates: Option<Box<Gates>>,
    /// Only on a pipe that shares its limit.
    account: Option<Box<Account>>,
    adaptive: Option<Box<Adaptive>>,
    /// Whether the pipe has a rate, or any key may.
    has_rate: bool,
    /// Whether any policy has to hear of each start. A plain start tests only this.
    has_start_policy: bool,
    last_charge: Charge,
    /// The key of each start that waits for `confirm_start`. Starts nest, so it is a stack.
    unconfirmed: Vec<Option<KeyId>>,
    last_arrival: Arrival,
    has_queued_promises: bool,
    backing_off: usize,
    totals: Totals,
    /// Whether it has had a task since `take_idle` last returned true.
    was_busy: bool,
    /// Set by a shutdown: when that stops waiting for the tasks that run.
    shutdown_deadline: Option<Time>,
    /// Tasks up to this one were waiting when `active` was overwritten. See `original.rs`.
    single_step_until: Arrival,
}

/// What a running task holds, and gives back to `complete`.
///
/// The scheduler remembers a running task only if it has to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Permit {
    Slot,
    Unmetered,
    Tracked(Ticket),
}

/// What becomes of a task that arrives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    Start(Permit),
    /// It is a probe, and a task could start now.
    Ready,
    Queued(Ticket),
    Refused,
    /// The pipe has been shut down.
    Closed,
    /// It cannot start now, and may not wait.
    Expired,
    TooHeavy,
    /// Its cost is above this limit of a quota.
    TooCostly(Cost),
    InvalidLimit,
}

/// What becomes of a task that has a ticket, or of them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Start(Ticket, Permit),
    /// It is a probe, and a task could start now. The probe is forgotten.
    Ready(Ticket),
    /// It has waited too long, and is forgotten.
    Expired(Ticket),
    /// A shared limit has no room for it, nor has the queue. It is forgotten.
    Refused(Ticket),
    /// It has run too long. It keeps its slot until `complete` or `retry`.
    TimedOut(Ticket),
    /// The deadline of a shutdown has come.
    Overdue,
}
