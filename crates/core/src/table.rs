//! Every task that waits or runs, by ticket, and lists that are linked through those tasks.

use std::iter;
use std::ops::{Index, IndexMut};

use slab::Slab;

use crate::task::{Links, Task, Ticket};

/// A ticket has 24 bits in an answer.
const MAX_TASKS: usize = 1 << 24;

/// A table that has become empty keeps room for at most this many entries.
pub const SPARE_ROOM: usize = 1024;

#[derive(Default)]
pub struct Table(Slab<Task>);

impl Table {
    pub fn is_full(&self) -> bool {
        self.0.len() >= MAX_TASKS
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A task that was built on the stack would stall the processor as it is copied, so it is filled in here.
    #[inline]
    pub fn insert_blank(&mut self) -> Ticket {
        Ticket(self.0.insert(Task::BLANK) as u32)
    }

    #[inline]
    pub fn remove(&mut self, ticket: Ticket) {
        self.0.remove(ticket.0 as usize);
        if self.is_empty() && self.0.capacity() > SPARE_ROOM {
            self.0 = Slab::new();
        }
    }

    /// For a ticket that came from outside, and so may be wrong.
    pub fn get(&self, ticket: Ticket) -> Option<&Task> {
        self.0.get(ticket.0 as usize)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Ticket, &Task)> {
        self.0.iter().map(|(index, task)| (Ticket(index as u32), task))
    }
}

impl Index<Ticket> for Table {
    type Output = Task;

    fn index(&self, ticket: Ticket) -> &Task {
        &self.0[ticket.0 as usize]
    }
}

impl IndexMut<Ticket> for Table {
    fn index_mut(&mut self, ticket: Ticket) -> &mut Task {
        &mut self.0[ticket.0 as usize]
    }
}

/// A doubly linked list, at O(1) for each change. A task is in at most one list at a time.
#[derive(Default)]
pub struct List {
    /// Meaningless while the list is empty, as is `tail`.
    head: Ticket,
    tail: Ticket,
    len: u32,
}

impl List {
    pub fn len(&self) -> usize {
        self.len as usize
    }

    pub fn first(&self) -> Option<Ticket> {
        (self.len > 0).then_some(self.head)
    }

    pub fn last(&self) -> Option<Ticket> {
        (self.len > 0).then_some(self.tail)
    }

    #[inline(always)]
    pub fn push(&mut self, table: &mut Table, ticket: Ticket) {
        table[ticket].links.previous = self.tail;
        match self.last() {
            Some(last) => table[last].links.next = ticket,
            None => self.head = ticket,
        }
        (self.tail, self.len) = (ticket, self.len + 1);
    }

    pub fn insert_before(&mut self, table: &mut Table, ticket: Ticket, next: Ticket) {
        let previous = std::mem::replace(&mut table[next].links.previous, ticket);
        table[ticket].links = Links { previous, next };
        if next == self.head {
            self.head = ticket;
        } else {
            table[previous].links.next = ticket;
        }
        self.len += 1;
    }

    #[inline(always)]
    pub fn remove(&mut self, table: &mut Table, ticket: Ticket) {
        let Links { previous, next } = table[ticket].links;
        if ticket == self.head {
            self.head = next;
        } else if ticket == self.tail {
            self.tail = previous;
        } else {
            table[previous].links.next = next;
            table[next].links.previous = previous;
        }
        self.len -= 1;
    }

    pub fn iter(&self, table: &Table) -> impl Iterator<Item = Ticket> {
        let next = |&ticket: &Ticket| (ticket != self.tail).then(|| table[ticket].links.next);
        iter::successors(self.first(), next)
    }

    pub fn iter_back(&self, table: &Table) -> impl Iterator<Item = Ticket> {
        let before = |&ticket: &Ticket| (ticket != self.head).then(|| table[ticket].links.previous);
        iter::successors(self.last(), before)
    }
}
