//! The tasks that wait to start, in order of rank.
//!
//! Each key keeps its own waiting tasks, and offers the queue only the first of them, and only while
//! the key has room. So a key that is held back holds up no other, however long its backlog.

pub mod keys;
mod ranked;

use std::collections::BTreeSet;
use std::mem;

use crate::table::{List, Table};
use crate::task::{Arrival, KeyId, Priority, Source, Task, Ticket};
use keys::Keys;
use ranked::Ranked;

/// Among keys, the task of least rank is the next to start. The number is 0 unless the pipe is fair.
pub type Rank = (Priority, u32, Arrival);

/// What a fair pipe ranks a key by. The tasks without a key count as one key.
#[derive(Clone, Copy, Default)]
pub struct Standing {
    pub running: u32,
    /// The key's tasks count as having arrived no earlier, so keys that are level start in rotation.
    pub last_start: Arrival,
}

/// After any change to a key or its tasks, call `update_offer`.
#[derive(Default)]
pub struct Queue {
    unkeyed: Ranked,
    unkeyed_standing: Standing,
    offers: BTreeSet<(Rank, Ticket)>,
    pub keys: Keys,
    pub is_fair: bool,
    len: usize,
    placeholders: usize,
    /// The sum of the keys' `depth`.
    keyed_eligible: usize,
}

impl Queue {
    /// Placeholders included.
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn placeholders(&self) -> usize {
        self.placeholders
    }

    /// How many of the tasks are known to have room under their keys.
    pub fn eligible(&self) -> usize {
        self.unkeyed.len() + self.keyed_eligible
    }

    /// All the tasks, if each is younger than the one ahead of it, and has no key.
    #[inline]
    pub fn as_fifo(&self) -> Option<&List> {
        self.unkeyed.as_fifo().filter(|fifo| fifo.len() == self.len)
    }

    #[inline]
    pub fn insert(&mut self, table: &mut Table, ticket: Ticket) {
        self.len += 1;
        self.placeholders += usize::from(table[ticket].source == Source::Placeholder);
        self.lane_for(&table[ticket]).insert(table, ticket);
    }

    #[inline]
    pub fn remove(&mut self, table: &mut Table, ticket: Ticket) {
        self.len -= 1;
        self.placeholders -= usize::from(table[ticket].source == Source::Placeholder);
        self.lane_for(&table[ticket]).remove(table, ticket);
    }

    /// Only for a queue that is a FIFO.
    pub fn move_before(&mut self, table: &mut Table, ticket: Ticket, next: Ticket) {
        self.unkeyed.move_before(table, ticket, next);
    }

    #[inline]
    fn lane_for(&mut self, task: &Task) -> &mut Ranked {
        task.key.map_or(&mut self.unkeyed, |id| self.keys[id].lane_for(task))
    }

    #[inline]
    pub fn standing_of(&mut self, key: Option<KeyId>) -> &mut Standing {
        key.map_or(&mut self.unkeyed_standing, |id| &mut self.keys[id].standing)
    }

    fn rank_of(&self, task: &Task) -> Rank {
        let Standing { running, last_start } = match task.key {
            _ if !self.is_fair => Standing::default(),
            Some(id) => self.keys[id].standing,
            None => self.unkeyed_standing,
        };
        (task.priority, running, task.arrival.max(last_start))
    }

    /// `first` is the task that the key would let start now, if any.
    pub fn update_offer(&mut self, table: &Table, id: KeyId, first: Option<Ticket>) {
        let offer = first.map(|ticket| (self.rank_of(&table[ticket]), ticket));
        let key = &mut self.keys[id];
        let depth =
            key.limits.free_slots().min(key.fresh.len() as u64) as usize + key.retrying.len();
        let depth = if first.is_some() { depth } else { 0 };
        self.keyed_eligible += depth;
        self.keyed_eligible -= mem::replace(&mut key.depth, depth as u32) as usize;
        let old = mem::replace(&mut key.offer, offer);
        if old != offer {
            old.map(|old| self.offers.remove(&old));
            self.offers.extend(offer);
        }
    }

    /// The next task to start.
    #[inline]
    pub fn front(&self, table: &Table) -> Option<Ticket> {
        let unkeyed = self.unkeyed.first(table);
        if self.offers.is_empty() {
            return unkeyed;
        }
        let &(rank, offer) = self.offers.first()?;
        Some(unkeyed.filter(|&ticket| self.rank_of(&table[ticket]) < rank).unwrap_or(offer))
    }

    /// Whether a newcomer would be the front, if its key had room. A map's item has the same rank as
    /// its placeholder, and goes first.
    pub fn would_lead(&self, table: &Table, task: &Task) -> bool {
        let first = task.key.map_or(self.unkeyed.first(table), |id| self.keys[id].first(table));
        first.is_none_or(|first| task.rank() <= table[first].rank())
            && self
                .front(table)
                .is_none_or(|front| self.rank_of(task) <= self.rank_of(&table[front]))
    }

    /// The first `count` tasks by priority and age, whether or not their keys have room.
    pub fn leading(&self, table: &Table, count: usize) -> Vec<Ticket> {
        let keys = self.keys.ids().into_iter().map(|id| &self.keys[id]);
        let lanes = keys.flat_map(|key| [&key.retrying, &key.fresh]).chain([&self.unkeyed]);
        let mut tickets: Vec<_> = lanes.flat_map(|lane| lane.leading(table, count)).collect();
        tickets.sort_by_key(|&ticket| table[ticket].rank());
        tickets.truncate(count);
        tickets
    }
}
