//! The tasks that the scheduler has to remember, by ticket.
//!
//! It is a vector with a free list. The `slab` crate does the same, but builds each entry on the stack
//! and then copies it, which was a fifth of the scheduler's time for a push.

use std::ops::{Index, IndexMut};

use crate::task::{State, Task, Ticket};

/// A ticket has 24 bits in an answer.
const MAX_TASKS: usize = 1 << 24;

/// Whether so few entries of a table are in use that they are worth moving to a new one.
#[inline(always)]
pub fn is_sparse(len: usize, room: usize) -> bool {
    room > 1024 && len < room / 32
}

#[derive(Default)]
pub struct Table {
    tasks: Vec<Task>,
    len: usize,
    /// The first vacant entry, whose `links.next` is the second. Past the end if there is none.
    vacant: Ticket,
}

impl Table {
    pub fn is_full(&self) -> bool {
        self.len >= MAX_TASKS
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn room(&self) -> usize {
        self.tasks.len()
    }

    #[inline(always)]
    pub fn insert(&mut self, task: Task) -> Ticket {
        let ticket = self.vacant;
        if ticket.0 as usize == self.tasks.len() {
            self.grow();
        }
        self.vacant = self[ticket].links.next;
        self[ticket] = task;
        self.len += 1;
        ticket
    }

    #[cold]
    fn grow(&mut self) {
        let mut task = Task::VACANT;
        task.links.next = Ticket(self.tasks.len() as u32 + 1);
        self.tasks.push(task);
    }

    #[inline(always)]
    pub fn remove(&mut self, ticket: Ticket) {
        let next = std::mem::replace(&mut self.vacant, ticket);
        (self[ticket].state, self[ticket].links.next) = (State::Vacant, next);
        self.len -= 1;
        if self.is_empty() && is_sparse(0, self.room()) {
            *self = Self::default();
        }
    }

    /// For a ticket that came from outside, and so may be wrong.
    pub fn get(&self, ticket: Ticket) -> Option<&Task> {
        self.tasks.get(ticket.0 as usize).filter(|task| task.state != State::Vacant)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Ticket, &Task)> {
        (0..).map(Ticket).zip(&self.tasks).filter(|(_, task)| task.state != State::Vacant)
    }
}

impl Index<Ticket> for Table {
    type Output = Task;

    #[inline(always)]
    fn index(&self, ticket: Ticket) -> &Task {
        &self.tasks[ticket.0 as usize]
    }
}

impl IndexMut<Ticket> for Table {
    #[inline(always)]
    fn index_mut(&mut self, ticket: Ticket) -> &mut Task {
        &mut self.tasks[ticket.0 as usize]
    }
}
