//! The tasks that the scheduler has to remember, each under a ticket.
//!
//! Tickets are small, dense integers that are used again, so JavaScript can index an array by them.
//! A task with plain terms takes 32 bytes.

use std::ops::{Index, IndexMut};

use slab::Slab;

use super::terms::{Rank, Terms};
use crate::time::Time;

/// The most tasks that one pipe remembers at once. A ticket and a verdict share a 30-bit integer.
const MAX_TASKS: usize = 1 << 24;

/// An empty table with more room than this gives its memory back.
pub const SPARE_ROOM: usize = 1024;

const PLAIN: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ticket(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Queued,
    BackingOff,
    Running { takes_slots: bool },
}

impl State {
    pub fn is_waiting(self) -> bool {
        !matches!(self, Self::Running { .. })
    }
}

pub struct Task {
    pub state: State,
    /// Rises with each task, and so orders them by age.
    pub arrival: u64,
    /// Belongs to `Deadlines`. `Time::NEVER` for none, which is half the size of an `Option`.
    pub deadline: Time,
    /// The neighbours in `Line`, which owns them. Meaningless past either end.
    pub ahead: Ticket,
    pub behind: Ticket,
    /// An index into `Table::terms`, or `PLAIN`.
    terms: u32,
}

impl Task {
    pub fn is_plain(&self) -> bool {
        self.terms == PLAIN
    }
}

#[derive(Default)]
pub struct Table {
    tasks: Slab<Task>,
    terms: Slab<Terms>,
    arrivals: u64,
}

impl Table {
    pub fn is_full(&self) -> bool {
        self.tasks.len() >= MAX_TASKS
    }

    #[inline(always)]
    pub fn insert(&mut self, terms: &Terms) -> Ticket {
        let terms = if *terms == Terms::PLAIN { PLAIN } else { self.terms.insert(*terms) as u32 };
        self.arrivals += 1;
        let task = Task {
            state: State::Queued,
            arrival: self.arrivals,
            deadline: Time::NEVER,
            ahead: Ticket(0),
            behind: Ticket(0),
            terms,
        };
        Ticket(self.tasks.insert(task) as u32)
    }

    #[inline(always)]
    pub fn remove(&mut self, ticket: Ticket) {
        let task = self.tasks.remove(ticket.0 as usize);
        if !task.is_plain() {
            self.terms.remove(task.terms as usize);
        }
        if self.tasks.is_empty() && self.tasks.capacity() > SPARE_ROOM {
            self.release_memory();
        }
    }

    #[cold]
    fn release_memory(&mut self) {
        (self.tasks, self.terms) = (Slab::new(), Slab::new());
    }

    /// Makes the task the youngest. It must have no deadline, and be out of the queue.
    pub fn renew_arrival(&mut self, ticket: Ticket) {
        self.arrivals += 1;
        self[ticket].arrival = self.arrivals;
    }

    /// The one way to look at a ticket that came from outside.
    pub fn state(&self, ticket: Ticket) -> Option<State> {
        self.tasks.get(ticket.0 as usize).map(|task| task.state)
    }

    #[inline]
    pub fn terms(&self, ticket: Ticket) -> &Terms {
        self.terms.get(self[ticket].terms as usize).unwrap_or(&Terms::PLAIN)
    }

    /// `None` for plain terms.
    pub fn terms_mut(&mut self, ticket: Ticket) -> Option<&mut Terms> {
        let index = self[ticket].terms;
        self.terms.get_mut(index as usize)
    }

    pub fn rank(&self, ticket: Ticket) -> Rank {
        self.terms(ticket).rank(self[ticket].arrival)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Ticket, &Task)> {
        self.tasks.iter().map(|(index, task)| (Ticket(index as u32), task))
    }
}

impl Index<Ticket> for Table {
    type Output = Task;

    fn index(&self, ticket: Ticket) -> &Task {
        &self.tasks[ticket.0 as usize]
    }
}

impl IndexMut<Ticket> for Table {
    fn index_mut(&mut self, ticket: Ticket) -> &mut Task {
        &mut self.tasks[ticket.0 as usize]
    }
}
