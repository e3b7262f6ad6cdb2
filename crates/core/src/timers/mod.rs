//! The pending timers of a pipe: at most one for each task, one for each key, and one for a shutdown.
//!
//! Under a test's fake timers, a task's timer must fire exactly when a `setTimeout` would. So task
//! timers can be exported: the host then sets one timer for each, and reports each that fires.

mod sorted;

use std::mem;

use sorted::SortedSet;

use crate::task::{KeyId, Ticket};
use crate::time::{Span, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Timer {
    Task(Ticket),
    /// The gates of a key open to its first task.
    KeyOpening(KeyId),
    /// The gates of a key may have nothing left to remember.
    KeyExpiry(KeyId),
    /// A shutdown stops waiting for the tasks that run.
    Shutdown,
}

impl Timer {
    /// The same kind of timer, for a key that has been renumbered.
    pub fn with_key(self, renumber: impl FnOnce(KeyId) -> KeyId) -> Self {
        match self {
            Self::Task(_) | Self::Shutdown => self,
            Self::KeyOpening(id) => Self::KeyOpening(renumber(id)),
            Self::KeyExpiry(id) => Self::KeyExpiry(renumber(id)),
        }
    }
}

/// What the host must do about an exported timer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimerChange {
    Set { ticket: Ticket, delay: Span, deadline: Time },
    Clear(Ticket),
}

#[derive(Default)]
pub struct Timers {
    pending: SortedSet<(Time, Timer)>,
    /// How many of `pending` no task depends on.
    expiries: usize,
    is_exporting: bool,
    changes: Vec<TimerChange>,
}

impl Timers {
    pub fn set(&mut self, timer: Timer, deadline: Time, now: Time) {
        match timer {
            _ if deadline == Time::NEVER => {}
            Timer::Task(ticket) if self.is_exporting => {
                self.changes.push(TimerChange::Set { ticket, delay: deadline - now, deadline });
            }
            _ => {
                self.pending.insert((deadline, timer));
                self.expiries += usize::from(matches!(timer, Timer::KeyExpiry(_)));
            }
        }
    }

    /// Resets `deadline`, which must be the one that the timer was set with, to `Time::NEVER`.
    #[inline(always)]
    pub fn cancel(&mut self, timer: Timer, deadline: &mut Time) {
        if *deadline != Time::NEVER {
            self.remove(timer, mem::replace(deadline, Time::NEVER));
        }
    }

    #[inline(never)]
    fn remove(&mut self, timer: Timer, deadline: Time) {
        match (self.pending.remove((deadline, timer)), timer) {
            (true, Timer::KeyExpiry(_)) => self.expiries -= 1,
            (false, Timer::Task(ticket)) => self.changes.push(TimerChange::Clear(ticket)),
            _ => {}
        }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.pending.is_empty() && self.changes.is_empty()
    }

    pub fn has_awaited(&self) -> bool {
        self.pending.len() > self.expiries
    }

    pub fn earliest(&self) -> Option<(Time, Timer)> {
        self.pending.first()
    }

    /// Turning it on exports the pending task timers too. Those that were exported stay so.
    pub fn set_exporting(&mut self, is_exporting: bool, now: Time) {
        self.is_exporting = is_exporting;
        self.expiries = 0;
        for (deadline, timer) in mem::take(&mut self.pending).into_sorted() {
            self.set(timer, deadline, now);
        }
    }

    pub fn has_changes(&self) -> bool {
        !self.changes.is_empty()
    }

    pub fn take_changes(&mut self) -> Vec<TimerChange> {
        mem::take(&mut self.changes)
    }

    pub fn renumber(&mut self, renumber: impl Fn(Timer) -> Timer) {
        for (deadline, timer) in mem::take(&mut self.pending).into_sorted() {
            self.pending.insert((deadline, renumber(timer)));
        }
    }
}
