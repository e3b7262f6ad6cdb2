//! The tasks that the scheduler has to remember, each under a ticket.
//!
//! Tickets are small, dense integers that are used again, so JavaScript can index an array by them.

use std::ops::{Index, IndexMut};

use slab::Slab;

use crate::time::Time;

/// The most tasks that one pipe remembers at once. A ticket and a verdict share a 30-bit integer.
pub const MAX_TASKS: usize = 1 << 24;

/// An empty table with more room than this gives its memory back.
const SPARE_ROOM: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ticket(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Waiting,
    Running,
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
}

#[derive(Default)]
pub struct Table {
    tasks: Slab<Task>,
    arrivals: u64,
}

impl Table {
    pub fn is_full(&self) -> bool {
        self.tasks.len() >= MAX_TASKS
    }

    #[inline]
    pub fn insert(&mut self, state: State) -> Ticket {
        let entry = self.tasks.vacant_entry();
        let ticket = Ticket(entry.key() as u32);
        self.arrivals += 1;
        let arrival = self.arrivals;
        entry.insert(Task { state, arrival, deadline: Time::NEVER, ahead: ticket, behind: ticket });
        ticket
    }

    #[inline]
    pub fn remove(&mut self, ticket: Ticket) {
        self.tasks.remove(ticket.0 as usize);
        if self.tasks.is_empty() && self.tasks.capacity() > SPARE_ROOM {
            self.tasks = Slab::new();
        }
    }

    /// The one way to look at a ticket that came from outside.
    pub fn state(&self, ticket: Ticket) -> Option<State> {
        self.tasks.get(ticket.0 as usize).map(|task| task.state)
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
