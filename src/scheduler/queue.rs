//! The waiting tasks, in order of rank.
//!
//! Tasks with plain terms arrive in order of rank, so they stand in a `Line` at O(1) each. The rest
//! are sorted, at O(log n): those without a key, and the one that each key offers.

use super::line::Line;
use super::policies::keys::{Group, Key, Keys, Ranking};
use super::table::{Table, Ticket};

#[derive(Default)]
pub struct Queue {
    line: Line,
    sorted: Ranking,
    pub keys: Keys,
    len: usize,
    /// Changes whenever the queue does.
    revision: u32,
}

impl Queue {
    pub fn len(&self) -> usize {
        self.len
    }

    /// How many of the tasks are known to have room under their keys.
    pub fn eligible(&self) -> usize {
        self.line.len() + self.sorted.len()
    }

    pub fn revision(&self) -> u32 {
        self.revision
    }

    #[inline(always)]
    pub fn insert(&mut self, table: &mut Table, ticket: Ticket) {
        if table[ticket].is_plain() {
            self.line.push(table, ticket);
        } else {
            self.change_ranking(table, ticket, |tasks| {
                _ = tasks.insert(table.rank(ticket), ticket)
            });
        }
        self.len += 1;
        self.revision = self.revision.wrapping_add(1);
    }

    #[inline(always)]
    pub fn remove(&mut self, table: &mut Table, ticket: Ticket) {
        if table[ticket].is_plain() {
            self.line.remove(table, ticket);
        } else {
            self.change_ranking(table, ticket, |tasks| _ = tasks.remove(&table.rank(ticket)));
        }
        self.len -= 1;
        self.revision = self.revision.wrapping_add(1);
    }

    #[inline(never)]
    fn change_ranking(&mut self, table: &Table, ticket: Ticket, change: impl FnOnce(&mut Ranking)) {
        match table.terms(ticket).key {
            Some(key) => self.change_group(key, |group| change(&mut group.waiting)),
            None => change(&mut self.sorted),
        }
    }

    pub fn change_group(&mut self, key: Key, change: impl FnOnce(&mut Group)) {
        self.keys.update(key, &mut self.sorted, change);
    }

    pub fn set_per_key(&mut self, per_key: u64) {
        self.keys.set_per_key(per_key, &mut self.sorted);
    }

    /// The task that is next to start.
    #[inline(always)]
    pub fn front(&self, table: &Table) -> Option<Ticket> {
        if self.sorted.is_empty() { self.line.front() } else { self.best_of_both(table) }
    }

    #[inline(never)]
    fn best_of_both(&self, table: &Table) -> Option<Ticket> {
        let (&rank, &sorted) = self.sorted.first_key_value()?;
        Some(self.line.front().filter(|&plain| table.rank(plain) < rank).unwrap_or(sorted))
    }

    /// The first `count` tasks by rank, whether or not their keys have room.
    pub fn first(&self, table: &Table, count: usize) -> Vec<Ticket> {
        let rankings = self.keys.groups().map(|group| &group.waiting).chain([&self.sorted]);
        let sorted = rankings.flat_map(|tasks| tasks.values().copied().take(count));
        let mut tickets: Vec<_> = self.line.iter(table).take(count).chain(sorted).collect();
        tickets.sort_by_key(|&ticket| table.rank(ticket));
        tickets.dedup();
        tickets.truncate(count);
        tickets
    }
}
