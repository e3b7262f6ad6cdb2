//! Waiting tasks in order of rank.
//!
//! Most tasks have the normal priority and come in order of age. Those are in a FIFO that is linked
//! through the table, at O(1) for each operation. The rest are in a B-tree.

use std::collections::BTreeSet;
use std::iter;

use crate::table::Table;
use crate::task::{Links, Priority, Rank, Ticket};

#[derive(Default)]
pub struct Ranked {
    /// Meaningless while the FIFO is empty, as is `tail`.
    head: Ticket,
    tail: Ticket,
    linked: u32,
    /// `None` while it is empty. It is boxed because every key has one, and few keys need it.
    #[allow(clippy::box_collection)]
    sorted: Option<Box<BTreeSet<(Rank, Ticket)>>>,
}

impl Ranked {
    pub fn len(&self) -> usize {
        self.linked as usize + self.sorted.as_ref().map_or(0, |sorted| sorted.len())
    }

    pub fn is_fifo(&self) -> bool {
        self.sorted.is_none()
    }

    #[inline(always)]
    pub fn insert(&mut self, table: &mut Table, ticket: Ticket) {
        let (priority, arrival) = table[ticket].rank();
        let is_youngest = self.linked == 0 || table[self.tail].arrival <= arrival;
        let is_linked = priority == Priority::NORMAL && is_youngest;
        table[ticket].links = Links { previous: self.tail, next: ticket };
        table[ticket].is_linked = is_linked;
        if !is_linked {
            return self.insert_sorted(((priority, arrival), ticket));
        }
        if self.linked == 0 {
            self.head = ticket;
        } else {
            table[self.tail].links.next = ticket;
        }
        self.tail = ticket;
        self.linked += 1;
    }

    /// Links a task in ahead of `next`, which must be in the FIFO.
    pub fn insert_before(&mut self, table: &mut Table, ticket: Ticket, next: Ticket) {
        let previous = table[next].links.previous;
        table[ticket].links = Links { previous, next };
        table[ticket].is_linked = true;
        table[next].links.previous = ticket;
        if next == self.head {
            self.head = ticket;
        } else {
            table[previous].links.next = ticket;
        }
        self.linked += 1;
    }

    #[inline(always)]
    pub fn remove(&mut self, table: &mut Table, ticket: Ticket) {
        let Links { previous, next } = table[ticket].links;
        if !table[ticket].is_linked {
            return self.remove_sorted((table[ticket].rank(), ticket));
        }
        if ticket == self.head {
            self.head = next;
        } else if ticket == self.tail {
            self.tail = previous;
        } else {
            table[previous].links.next = next;
            table[next].links.previous = previous;
        }
        self.linked -= 1;
    }

    #[inline(never)]
    fn insert_sorted(&mut self, entry: (Rank, Ticket)) {
        self.sorted.get_or_insert_default().insert(entry);
    }

    #[inline(never)]
    fn remove_sorted(&mut self, entry: (Rank, Ticket)) {
        self.sorted.take_if(|sorted| sorted.remove(&entry) && sorted.is_empty());
    }

    #[inline(always)]
    pub fn first(&self, table: &Table) -> Option<Ticket> {
        let head = (self.linked > 0).then_some(self.head);
        let Some(sorted) = &self.sorted else { return head };
        let &(rank, first) = sorted.first()?;
        Some(head.filter(|&ticket| table[ticket].rank() < rank).unwrap_or(first))
    }

    /// At least the first `count` tasks, in no order but that of the FIFO.
    pub fn leading(&self, table: &Table, count: usize) -> impl Iterator<Item = Ticket> {
        let linked = iter::successors(Some(self.head), |&ticket| {
            table.get(ticket).map(|task| task.links.next)
        });
        let sorted = self.sorted.iter().flat_map(|sorted| sorted.iter()).map(|&(_, ticket)| ticket);
        linked.take(count.min(self.linked as usize)).chain(sorted.take(count))
    }

    /// The FIFO, from its tail.
    pub fn trailing(&self, table: &Table) -> impl Iterator<Item = Ticket> {
        let previous = |&ticket: &Ticket| table.get(ticket).map(|task| task.links.previous);
        iter::successors(Some(self.tail), previous).take(self.linked as usize)
    }
}
