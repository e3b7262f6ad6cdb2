//! The state of one pipe. Each file beside this one has a group of its methods.
//!
//! One rule picks the next task. It is the one of highest priority, and then the oldest, among those
//! that are first in a key whose limits allow them. It starts when the pipe's limits allow it too. Until
//! then nothing else starts, so it is never starved.

mod control;
mod counts;
mod ending;
mod keys;
mod lifecycle;
mod limiting;
mod original;
mod sharing;
mod short_cut;

use std::rc::Rc;

use crate::attempt::Serial;
use crate::cost::Cost;
use crate::limits::Limits;
use crate::queue::Queue;
use crate::settings::{Mode, Settings};
use crate::table::{List, Table};
use crate::task::{Arrival, KeyId, Source, Ticket};
use crate::timers::{Deadline, Timers};

pub struct Scheduler {
    settings: Settings,
    mode: Mode,
    has_had_limit: bool,
    limits: Limits,
    table: Table,
    queue: Queue,
    /// Oldest first.
    running: List,
    /// How many more tasks run than `running` has. See `original.rs`.
    untracked: u64,
    backing_off: usize,
    timers: Timers,
    last_arrival: Arrival,
    last_serial: Serial,
    /// The key of each start that waits for `confirm_start`. Starts nest, so it is a stack.
    unconfirmed: Vec<Option<KeyId>>,
    /// Whether it has had a task since `take_idle` last returned true.
    was_busy: bool,
    /// Set by a shutdown: when that stops waiting for the tasks that run.
    shutdown: Option<Deadline>,
    /// Tasks up to this one were waiting when `active` was overwritten. See `original.rs`.
    single_step_until: Arrival,
}

impl Scheduler {
    pub fn new(settings: Settings, is_shared: bool) -> Self {
        let (has_had_limit, mut queue) = (settings.pipe.limit > 0.0, Queue::default());
        queue.is_fair = settings.is_fair;
        Self {
            mode: settings.mode(has_had_limit),
            has_had_limit,
            limits: Limits::new(Rc::clone(&settings.pipe), is_shared.then(Box::default)),
            settings,
            table: Table::default(),
            queue,
            running: List::default(),
            untracked: 0,
            backing_off: 0,
            timers: Timers::default(),
            last_arrival: Arrival::default(),
            last_serial: Serial::default(),
            unconfirmed: Vec::new(),
            was_busy: false,
            shutdown: None,
            single_step_until: Arrival::default(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Start {
    pub ticket: Ticket,
    pub source: Source,
    /// Set if any limits hear of the attempt. Call `confirm_start` when its function returns.
    pub serial: Option<Serial>,
}

codes! {
    /// Why a task will never start.
    Reason {
        QueueFull,
        /// The pipe has been shut down.
        Closed,
        /// It has waited for as long as it may, which can be not at all.
        Expired,
        TooHeavy,
        /// Its cost is above the limit of a quota.
        TooCostly,
        InvalidLimit,
    }
}

/// What becomes of a task that arrives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    Start(Start),
    /// It is a placeholder, and a task could start now.
    Ready,
    Queued(Ticket),
    Rejected(Reason),
    /// `Reason::TooCostly`, with the limit that the cost is above.
    TooCostly(Cost),
}

/// What becomes of a task that has a ticket, or of them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Start(Start),
    /// It is a placeholder, and a task could start now. Submit an item with its arrival, or cancel it.
    Ready(Ticket),
    /// It has waited too long, and is forgotten.
    Expired(Ticket),
    /// A shared limit has no room for it, nor has the queue. It is forgotten.
    Refused(Ticket),
    /// It has run too long. It keeps its slot until its attempt is ended.
    TimedOut(Ticket),
    /// The deadline of a shutdown has come.
    Overdue,
}
