//! The waiting tasks, in order of rank.
//!
//! Tasks with plain terms arrive in order of rank, so they stand in a `Line` at O(1) each. The rest
//! are sorted, at O(log n).

use std::collections::BTreeMap;

use super::line::Line;
use super::table::{Table, Ticket};
use super::terms::Rank;

#[derive(Default)]
pub struct Queue {
    line: Line,
    sorted: BTreeMap<Rank, Ticket>,
    len: usize,
    /// Changes whenever the queue does.
    revision: u32,
}

impl Queue {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn revision(&self) -> u32 {
        self.revision
    }

    #[inline(always)]
    pub fn insert(&mut self, table: &mut Table, ticket: Ticket) {
        if table[ticket].is_plain() {
            self.line.push(table, ticket);
        } else {
            self.insert_sorted(table, ticket);
        }
        self.len += 1;
        self.revision = self.revision.wrapping_add(1);
    }

    #[inline(never)]
    fn insert_sorted(&mut self, table: &Table, ticket: Ticket) {
        self.sorted.insert(table.rank(ticket), ticket);
    }

    #[inline(always)]
    pub fn remove(&mut self, table: &mut Table, ticket: Ticket) {
        if table[ticket].is_plain() {
            self.line.remove(table, ticket);
        } else {
            self.remove_sorted(table, ticket);
        }
        self.len -= 1;
        self.revision = self.revision.wrapping_add(1);
    }

    #[inline(never)]
    fn remove_sorted(&mut self, table: &Table, ticket: Ticket) {
        self.sorted.remove(&table.rank(ticket));
    }

    /// The task that is next to start.
    #[inline(always)]
    pub fn front(&self, table: &Table) -> Option<Ticket> {
        if self.sorted.is_empty() { self.line.front() } else { self.best_of_both(table) }
    }

    #[inline(never)]
    fn best_of_both(&self, table: &Table) -> Option<Ticket> {
        let first_sorted = self.sorted.values().next().copied();
        self.line.front().into_iter().chain(first_sorted).min_by_key(|&ticket| table.rank(ticket))
    }

    /// The first `count` tasks.
    pub fn first(&self, table: &Table, count: usize) -> Vec<Ticket> {
        let sorted = self.sorted.values().copied().take(count);
        let mut tickets: Vec<_> = self.line.iter(table).take(count).chain(sorted).collect();
        tickets.sort_by_key(|&ticket| table.rank(ticket));
        tickets.truncate(count);
        tickets
    }
}
