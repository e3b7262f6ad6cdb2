//! The pending timers of a pipe: at most one for each task, one for each key, and one for a shutdown.

use std::collections::BTreeSet;
use std::mem;

use crate::task::{KeyId, Ticket};
use crate::time::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Timer {
    Task(Ticket),
    /// The limits of a key open to its first task.
    KeyOpening(KeyId),
    /// A key without tasks may have nothing left to remember.
    KeyExpiry(KeyId),
    /// A shutdown stops waiting for the tasks that run.
    Shutdown,
}

/// When a timer fires. Its owner keeps this, to cancel the timer with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Deadline {
    pub time: Time,
    /// Timers of equal time fire in the order that they were set, as those of `setTimeout` do.
    order: u32,
}

impl Deadline {
    pub const NONE: Self = Self { time: Time::NEVER, order: 0 };

    pub fn is_set(self) -> bool {
        self.time != Time::NEVER
    }
}

#[derive(Default)]
pub struct Timers {
    pending: BTreeSet<(Deadline, Timer)>,
    /// How many of `pending` no task depends on.
    expiries: usize,
    last_order: u32,
}

impl Timers {
    pub fn set(&mut self, timer: Timer, time: Time) -> Deadline {
        self.last_order = self.last_order.wrapping_add(1);
        let deadline = Deadline { time, order: self.last_order };
        if deadline.is_set() {
            self.pending.insert((deadline, timer));
            self.expiries += usize::from(matches!(timer, Timer::KeyExpiry(_)));
        }
        deadline
    }

    /// Does nothing unless `deadline` is set. It is unset afterwards.
    #[inline]
    pub fn cancel(&mut self, timer: Timer, deadline: &mut Deadline) {
        if deadline.is_set() {
            self.pending.remove(&(mem::replace(deadline, Deadline::NONE), timer));
            self.expiries -= usize::from(matches!(timer, Timer::KeyExpiry(_)));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.pending.is_empty()
    }

    pub fn has_awaited(&self) -> bool {
        self.pending.len() > self.expiries
    }

    pub fn earliest(&self) -> Option<(Time, Timer)> {
        self.pending.first().map(|&(deadline, timer)| (deadline.time, timer))
    }
}
