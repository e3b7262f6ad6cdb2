//! The tasks that wait to start, in order of rank.
//!
//! Each key keeps its own waiting tasks, and offers the queue only the first of them, and only while
//! the key has room. So a key that is held back holds up no other, however long its backlog.

pub mod keys;
mod ranked;

use std::collections::BTreeSet;

use crate::policies::fair::Turn;
use crate::table::Table;
use crate::task::{KeyId, Rank, Source, Task, Ticket};
use keys::Keys;
use ranked::Ranked;

/// After any change to the tasks of a key, call `update_offer`.
#[derive(Default)]
pub struct Queue {
    unkeyed: Ranked,
    unkeyed_turn: Turn,
    offers: BTreeSet<(Rank, Ticket)>,
    pub keys: Keys,
    len: usize,
    len_by_source: [usize; 4],
    /// The sum of the keys' `depth`.
    keyed_eligible: usize,
    /// The pushed and added tasks that are asking for credit.
    askers: usize,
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
        self.unkeyed.len() + self.keyed_eligible
    }

    /// The tasks that count toward refusal and the 'full' event.
    #[inline(always)]
    pub fn backlog(&self) -> usize {
        self.count(Source::Push) + self.count(Source::Add) - self.askers
    }

    /// `change` is 1 when a task that is in the queue begins to ask for credit, and -1 when it stops.
    #[inline(never)]
    fn count_asker(&mut self, &Task { source, key, .. }: &Task, change: i32) {
        if matches!(source, Source::Push | Source::Add) {
            self.askers = self.askers.wrapping_add_signed(change as isize);
            key.inspect(|&id| {
                self.keys[id].backlog = self.keys[id].backlog.wrapping_add_signed(-change)
            });
        }
    }

    pub fn begin_asking(&mut self, table: &mut Table, ticket: Ticket) {
        table[ticket].is_asking = true;
        self.count_asker(&table[ticket], 1);
    }

    #[inline(always)]
    pub fn end_asking(&mut self, table: &mut Table, ticket: Ticket) {
        if table[ticket].is_asking {
            table[ticket].is_asking = false;
            self.count_asker(&table[ticket], -1);
        }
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
        let Task { source, key, .. } = table[ticket];
        self.note_change(source, 1);
        let Some(id) = key else { return self.unkeyed.insert(table, ticket) };
        self.keys[id].backlog += u32::from(source == Source::Add);
        self.keys[id].waiting.insert(table, ticket);
    }

    /// Only for a queue that `is_fifo`.
    pub fn insert_before(&mut self, table: &mut Table, ticket: Ticket, next: Ticket) {
        self.note_change(table[ticket].source, 1);
        self.unkeyed.insert_before(table, ticket, next);
    }

    #[inline(always)]
    pub fn remove(&mut self, table: &mut Table, ticket: Ticket) {
        let Task { source, key, .. } = table[ticket];
        self.note_change(source, -1);
        self.end_asking(table, ticket);
        let Some(id) = key else { return self.unkeyed.remove(table, ticket) };
        if self.keys[id].offer == Some(ticket) {
            self.update_offer(table, id, 0);
        }
        self.keys[id].backlog -= u32::from(source == Source::Add);
        self.keys[id].waiting.remove(table, ticket);
    }

    #[inline(always)]
    fn note_change(&mut self, source: Source, change: isize) {
        self.len = self.len.wrapping_add_signed(change);
        let count = &mut self.len_by_source[source as usize];
        *count = count.wrapping_add_signed(change);
        self.revision = self.revision.wrapping_add(u32::from(source != Source::MapProbe));
    }

    /// `room` is how many more tasks the key would let start.
    #[inline(never)]
    pub fn update_offer(&mut self, table: &Table, id: KeyId, room: u64) {
        let key = &mut self.keys[id];
        let depth = room.min(key.waiting.len() as u64) as u32;
        self.keyed_eligible = self.keyed_eligible + depth as usize
            - std::mem::replace(&mut key.depth, depth) as usize;
        let offer = (room > 0).then(|| key.waiting.first(table)).flatten();
        let old = std::mem::replace(&mut key.offer, offer);
        if old != offer {
            let entry = |ticket: Ticket| (key.turn.rank_of(&table[ticket]), ticket);
            old.map(|ticket| self.offers.remove(&entry(ticket)));
            offer.map(|ticket| self.offers.insert(entry(ticket)));
        }
    }

    pub fn set_turn(&mut self, table: &Table, key: Option<KeyId>, turn: Turn) {
        let Some(id) = key else { return self.unkeyed_turn = turn };
        self.update_offer(table, id, 0);
        self.keys[id].turn = turn;
    }

    /// The next task to start.
    #[inline(always)]
    pub fn front(&self, table: &Table) -> Option<Ticket> {
        let unkeyed = self.unkeyed.first(table);
        if self.offers.is_empty() {
            return unkeyed;
        }
        let &(rank, offer) = self.offers.first()?;
        let is_ahead = |&ticket: &Ticket| self.unkeyed_turn.rank_of(&table[ticket]) < rank;
        Some(unkeyed.filter(is_ahead).unwrap_or(offer))
    }

    /// Whether a newcomer would be the front, if its key had room. A map's item has the same rank as
    /// its probe, and goes first.
    #[inline(never)]
    pub fn would_lead(&self, table: &Table, task: &Task) -> bool {
        let lane_of = |task: &Task| match task.key {
            Some(id) => (&self.keys[id].waiting, self.keys[id].turn),
            None => (&self.unkeyed, self.unkeyed_turn),
        };
        let rank_of = |task: &Task| lane_of(task).1.rank_of(task);
        lane_of(task).0.first(table).is_none_or(|first| task.rank() <= table[first].rank())
            && self.front(table).is_none_or(|front| rank_of(task) <= rank_of(&table[front]))
    }

    /// The first `count` tasks by priority and age, whether or not their keys have room.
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
