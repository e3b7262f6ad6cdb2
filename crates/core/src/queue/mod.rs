//! The tasks that wait to start, in order of rank.
//!
//! Each key keeps its own waiting tasks, and offers the queue only the first of them, and only while
//! the key has room. So a key that is held back holds up no other, however long its backlog.

pub mod keys;
mod ranked;

use std::collections::BTreeSet;

use crate::table::Table;
use crate::task::{KeyId, Rank, Source, Ticket};
use keys::Keys;
use ranked::{Ranked, first_of};

#[derive(Default)]
pub struct Queue {
    unkeyed: Ranked,
    offers: BTreeSet<(Rank, Ticket)>,
    pub keys: Keys,
    key_limit: u64,
    len: usize,
    len_by_source: [usize; 4],
    revision: u32,
}

impl Queue {
    /// Probes included.
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn count(&self, source: Source) -> usize {
        self.len_by_source[source as usize]
    }

    /// How many of the tasks are known to have room under their keys.
    pub fn eligible(&self) -> usize {
        self.unkeyed.len() + self.offers.len()
    }

    /// Whether each task is younger than the one ahead of it, and has no key.
    pub fn is_fifo(&self) -> bool {
        self.unkeyed.is_fifo() && self.unkeyed.len() == self.len
    }

    /// Rises by one, and wraps, for each task that joins or leaves. Probes do not count.
    pub fn revision(&self) -> u32 {
        self.revision
    }

    pub fn restore_revision(&mut self, revision: u32) {
        self.revision = revision;
    }

    #[inline(always)]
    pub fn insert(&mut self, table: &mut Table, ticket: Ticket) {
        self.note_change(table[ticket].source, 1);
        match table[ticket].key {
            None => self.unkeyed.insert(table, ticket),
            Some(id) => {
                self.keys[id].waiting.insert(table, ticket);
                self.update_offer(table, id);
            }
        }
    }

    /// Only for a queue that `is_fifo`.
    pub fn insert_before(&mut self, table: &mut Table, ticket: Ticket, next: Ticket) {
        self.note_change(table[ticket].source, 1);
        self.unkeyed.insert_before(table, ticket, next);
    }

    #[inline(always)]
    pub fn remove(&mut self, table: &mut Table, ticket: Ticket) {
        self.note_change(table[ticket].source, -1);
        match table[ticket].key {
            None => self.unkeyed.remove(table, ticket),
            Some(id) => {
                self.keys[id].waiting.remove(table, ticket);
                self.update_offer(table, id);
            }
        }
    }

    #[inline(always)]
    fn note_change(&mut self, source: Source, change: isize) {
        self.len = self.len.wrapping_add_signed(change);
        let count = &mut self.len_by_source[source as usize];
        *count = count.wrapping_add_signed(change);
        self.revision = self.revision.wrapping_add(u32::from(source != Source::MapProbe));
    }

    pub fn key_has_room(&self, id: KeyId) -> bool {
        self.keys[id].has_room(self.key_limit)
    }

    /// Call it after any change to a key.
    #[inline(never)]
    pub fn update_offer(&mut self, table: &Table, id: KeyId) {
        let offer = self.key_has_room(id).then(|| self.keys[id].waiting.first(table)).flatten();
        let old = std::mem::replace(&mut self.keys[id].offer, offer);
        if old != offer {
            let entry = |ticket: Ticket| (table[ticket].rank(), ticket);
            old.map(|ticket| self.offers.remove(&entry(ticket)));
            offer.map(|ticket| self.offers.insert(entry(ticket)));
        }
    }

    /// Call `update_offer` for every key afterwards.
    pub fn set_key_limit(&mut self, limit: u64) {
        self.key_limit = limit;
    }

    /// The next task to start.
    #[inline(always)]
    pub fn front(&self, table: &Table) -> Option<Ticket> {
        first_of(table, self.unkeyed.first(table), &self.offers)
    }

    /// The first `count` tasks by rank, whether or not their keys have room.
    pub fn leading(&self, table: &Table, count: usize) -> Vec<Ticket> {
        let keyed = self.keys.ids().into_iter().map(|id| &self.keys[id].waiting);
        let mut tickets: Vec<_> =
            keyed.chain([&self.unkeyed]).flat_map(|tasks| tasks.leading(table, count)).collect();
        tickets.sort_by_key(|&ticket| table[ticket].rank());
        tickets.truncate(count);
        tickets
    }

    /// The tasks from the last to the first. Only for a queue that `is_fifo`.
    pub fn trailing(&self, table: &Table) -> impl Iterator<Item = Ticket> {
        self.unkeyed.trailing(table)
    }

    /// Empties the queue, and numbers the keys from 0. The caller inserts the tasks again.
    pub fn reset(&mut self) {
        self.keys.compact();
        (self.unkeyed, self.offers, self.len, self.len_by_source) = Default::default();
    }
}
