//! Waiting tasks in order of rank.
//!
//! Most tasks have the normal priority and come in order of age. Those are in a FIFO, at O(1) for each
//! operation. The rest are in a B-tree.

use std::collections::BTreeSet;

use crate::table::{List, Table};
use crate::task::{Arrival, Priority, Ticket};

#[derive(Default)]
pub struct Ranked {
    fifo: List,
    sorted: BTreeSet<((Priority, Arrival), Ticket)>,
}

impl Ranked {
    pub fn len(&self) -> usize {
        self.fifo.len() + self.sorted.len()
    }

    /// All the tasks, if each is younger than the one ahead of it.
    pub fn as_fifo(&self) -> Option<&List> {
        self.sorted.is_empty().then_some(&self.fifo)
    }

    #[inline]
    pub fn insert(&mut self, table: &mut Table, ticket: Ticket) {
        let (priority, arrival) = table[ticket].rank();
        let is_youngest = self.fifo.last().is_none_or(|last| table[last].arrival <= arrival);
        table[ticket].is_linked = priority == Priority::NORMAL && is_youngest;
        if table[ticket].is_linked {
            self.fifo.push(table, ticket);
        } else {
            self.sorted.insert(((priority, arrival), ticket));
        }
    }

    /// Both tasks must be in the FIFO.
    pub fn move_before(&mut self, table: &mut Table, ticket: Ticket, next: Ticket) {
        table[ticket].arrival = table[next].arrival;
        self.fifo.remove(table, ticket);
        self.fifo.insert_before(table, ticket, next);
    }

    #[inline]
    pub fn remove(&mut self, table: &mut Table, ticket: Ticket) {
        if table[ticket].is_linked {
            self.fifo.remove(table, ticket);
        } else {
            self.sorted.remove(&(table[ticket].rank(), ticket));
        }
    }

    #[inline]
    pub fn first(&self, table: &Table) -> Option<Ticket> {
        if self.sorted.is_empty() {
            return self.fifo.first();
        }
        let &(rank, sorted) = self.sorted.first()?;
        Some(self.fifo.first().filter(|&ticket| table[ticket].rank() < rank).unwrap_or(sorted))
    }

    /// At least the first `count` tasks, in no order but that of the FIFO.
    pub fn leading(&self, table: &Table, count: usize) -> impl Iterator<Item = Ticket> {
        let sorted = self.sorted.iter().map(|&(_, ticket)| ticket);
        self.fifo.iter(table).take(count).chain(sorted.take(count))
    }
}
