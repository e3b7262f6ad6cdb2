//! Every decision of a pipe: who starts, who waits, who is refused, and what has expired.
//!
//! The scheduler has no clock, no thread and no JavaScript in it. Time is an argument, and
//! `next_deadline` says when to wake it. Each call starts at most one task, because the task runs
//! before the next decision is made, and may call back in.
//!
//! This file is the life of a task: `admit`, `start_next`, `finish`. `control` has what acts on a
//! pipe from outside, and `gauges` what can be read from it.

mod control;
mod deadlines;
mod gauges;
mod line;
mod pause;
mod queue;
mod settings;
mod slots;
mod table;
mod terms;

use deadlines::Deadlines;
use pause::Pause;
use queue::Queue;
use slots::Slots;
use table::{State, Table};

pub use gauges::Totals;
pub use settings::Settings;
pub use table::Ticket;
pub use terms::{Limit, Origin, Priority, Terms};

use crate::time::{Now, Time};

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

#[derive(Default)]
pub struct Scheduler {
    settings: Settings,
    slots: Slots,
    pause: Pause,
    table: Table,
    queue: Queue,
    deadlines: Deadlines,
    totals: Totals,
    /// Set by `overwrite_active`: as in the original, each call then starts only one task.
    is_stepping: bool,
}

impl Scheduler {
    pub fn new(settings: Settings) -> Self {
        let mut scheduler = Self::default();
        scheduler.configure(settings);
        scheduler
    }

    /// A task arrives.
    #[inline(always)]
    pub fn admit(&mut self, origin: Origin, terms: &Terms, now: impl Now) -> Admission {
        if self.settings.is_unlimited() {
            return self.admit_outsider(origin, terms, now);
        }
        if self.settings.limit.is_nan() {
            return Admission::LimitIsNaN;
        }
        if origin != Origin::Map && self.settings.refuses_at(self.queue.len()) {
            return self.refuse();
        }
        self.start_or_enqueue(terms, now)
    }

    #[inline(never)]
    fn admit_outsider(&mut self, origin: Origin, terms: &Terms, now: impl Now) -> Admission {
        let timeout = if origin == Origin::Push { Limit::Own(None) } else { terms.timeout };
        self.start_or_enqueue(&Terms { is_outsider: true, timeout, ..*terms }, now)
    }

    #[inline(always)]
    fn start_or_enqueue(&mut self, terms: &Terms, now: impl Now) -> Admission {
        if self.may_start(terms, now) && self.would_be_next(terms) {
            self.start_new(terms, now)
        } else {
            self.enqueue(terms)
        }
    }

    #[inline(always)]
    fn would_be_next(&self, terms: &Terms) -> bool {
        let front = self.queue.front(&self.table);
        front.is_none_or(|front| terms.rank(u64::MAX) < self.table.rank(front))
    }

    /// Whether the task that is next may start now.
    #[inline(always)]
    fn may_start(&mut self, terms: &Terms, now: impl Now) -> bool {
        self.slots.fits(self.weight_of(terms)) && !self.pause.holds(now)
    }

    #[inline(always)]
    fn weight_of(&self, terms: &Terms) -> u64 {
        u64::from(!(terms.is_outsider && self.settings.is_unlimited()))
    }

    /// Starts a task that has just arrived, whatever the limits.
    #[inline(always)]
    pub fn start_new(&mut self, terms: &Terms, now: impl Now) -> Admission {
        if self.table.is_full() {
            return self.refuse();
        }
        Admission::Start(self.begin(None, terms, now))
    }

    /// Queues a task that has just arrived, whatever the limits.
    #[inline(always)]
    pub fn enqueue(&mut self, terms: &Terms) -> Admission {
        if self.table.is_full() {
            return self.refuse();
        }
        let ticket = self.table.insert(terms);
        self.queue.insert(&mut self.table, ticket);
        Admission::Queued(ticket)
    }

    fn refuse(&mut self) -> Admission {
        self.totals.refused += 1;
        Admission::Refused
    }

    #[inline(always)]
    pub fn start_next(&mut self, now: impl Now) -> Option<Start> {
        let ticket = self.queue.front(&self.table)?;
        if self.table[ticket].is_plain() {
            self.try_start(ticket, &Terms::PLAIN, now)
        } else {
            self.try_start_with_terms(ticket, now)
        }
    }

    /// Kept apart so that, for a plain task, the compiler can drop every test of its terms.
    #[inline(never)]
    fn try_start_with_terms(&mut self, ticket: Ticket, now: impl Now) -> Option<Start> {
        let terms = *self.table.terms(ticket);
        self.try_start(ticket, &terms, now)
    }

    #[inline(always)]
    fn try_start(&mut self, ticket: Ticket, terms: &Terms, now: impl Now) -> Option<Start> {
        if !self.may_start(terms, now) {
            return None;
        }
        self.dequeue(ticket);
        Some(Start { ticket, hold: self.begin(Some(ticket), terms, now) })
    }

    /// Whether `start_next` would start a task.
    #[inline(always)]
    pub fn can_start(&mut self, now: impl Now) -> bool {
        self.queue.front(&self.table).is_some_and(|ticket| {
            let terms = *self.table.terms(ticket);
            self.may_start(&terms, now)
        })
    }

    /// Whether to call `start_next` again after a start.
    #[inline(always)]
    pub fn has_more(&mut self, now: impl Now) -> bool {
        !self.is_stepping && self.can_start(now)
    }

    #[inline(always)]
    fn dequeue(&mut self, ticket: Ticket) {
        self.queue.remove(&mut self.table, ticket);
        self.is_stepping &= self.queue.len() > 0;
    }

    #[inline(always)]
    fn begin(&mut self, ticket: Option<Ticket>, terms: &Terms, now: impl Now) -> Hold {
        let weight = self.weight_of(terms);
        self.slots.take(weight);
        self.totals.started += 1;
        if terms.timeout.or(self.settings.timeout).is_some() {
            return Hold::Ticket(self.track(ticket, terms, now));
        }
        if let Some(ticket) = ticket {
            self.table.remove(ticket);
        }
        if weight == 0 { Hold::Nothing } else { Hold::Slot }
    }

    #[inline(never)]
    fn track(&mut self, ticket: Option<Ticket>, terms: &Terms, now: impl Now) -> Ticket {
        let ticket = ticket.unwrap_or_else(|| self.table.insert(terms));
        self.table[ticket].state = State::Running { takes_slots: self.weight_of(terms) > 0 };
        if let Some(timeout) = terms.timeout.or(self.settings.timeout) {
            self.deadlines.set(&mut self.table, ticket, now.read() + timeout);
        }
        ticket
    }

    /// A task has ended. `None` if the hold is not that of a running task.
    #[inline(always)]
    pub fn finish(&mut self, hold: Hold) -> Option<()> {
        match hold {
            Hold::Slot => self.slots.release(1),
            Hold::Nothing => self.slots.release(0),
            Hold::Ticket(ticket) => self.finish_tracked(ticket)?,
        }
        self.totals.ended += 1;
        Some(())
    }

    #[inline(never)]
    fn finish_tracked(&mut self, ticket: Ticket) -> Option<()> {
        let State::Running { takes_slots } = self.table.state(ticket)? else {
            return None;
        };
        self.slots.release(takes_slots.into());
        self.deadlines.cancel(&mut self.table, ticket);
        self.table.remove(ticket);
        Some(())
    }

    /// The next running task whose time is up. It keeps its slot until `finish`.
    pub fn expire(&mut self, now: Time) -> Option<Ticket> {
        let ticket = self.deadlines.pop_due(&mut self.table, now)?;
        self.totals.timed_out += 1;
        Some(ticket)
    }

    #[inline(never)]
    fn front_fits(&self) -> bool {
        let front = self.queue.front(&self.table);
        front.is_some_and(|ticket| self.slots.fits(self.weight_of(self.table.terms(ticket))))
    }

    /// When to call `expire` and `start_next`, if nothing else happens first.
    #[inline(always)]
    pub fn next_deadline(&self) -> Option<Time> {
        let reopening = self.pause.end().filter(|&end| end != Time::NEVER && self.front_fits());
        match (self.deadlines.earliest(), reopening) {
            (Some(first), Some(second)) => Some(first.min(second)),
            (first, second) => first.or(second),
        }
    }
}
