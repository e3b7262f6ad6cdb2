//! The keys that are in use, by name. A key lasts while it has a task, or its limits remember one.

use std::hash::{BuildHasher, Hasher, RandomState};
use std::ops::{Index, IndexMut};
use std::rc::Rc;

use hashbrown::HashTable;
use slab::Slab;
use smallvec::SmallVec;

use super::ranked::Ranked;
use super::{Rank, Standing};
use crate::limits::{LimitOptions, Limits};
use crate::table::{List, SPARE_ROOM, Table};
use crate::task::{KeyId, Task, Ticket};
use crate::timers::{Deadline, Timer};

pub struct Key {
    name: SmallVec<[u8; 24]>,
    hash: u64,
    pub limits: Limits,
    /// Those that are queued, running or backing off. Placeholders do not count.
    pub tasks: u32,
    /// Its tasks and placeholders, and its starts that are not confirmed.
    pub references: u32,
    pub standing: Standing,
    /// The queued tasks that need a slot of the key, and those that have kept theirs for a retry.
    pub fresh: Ranked,
    pub retrying: Ranked,
    pub backing_off: List,
    /// The one queued task that the pipe's queue knows of.
    pub offer: Option<(Rank, Ticket)>,
    /// How many of its queued tasks it has slots for.
    pub depth: u32,
    pub timer: Timer,
    pub deadline: Deadline,
}

impl Key {
    /// The next of its tasks to start, among those that it has a slot for.
    pub fn first(&self, table: &Table) -> Option<Ticket> {
        let fresh = self.fresh.first(table).filter(|_| self.limits.free_slots() > 0);
        // The limit may have been lowered since the retries took their slots.
        let may_retry = u64::from(self.standing.running) < self.limits.capacity();
        let retry = self.retrying.first(table).filter(|_| may_retry);
        retry.into_iter().chain(fresh).min_by_key(|&ticket| table[ticket].rank())
    }

    /// Its tasks and placeholders that are queued or back off, in no order.
    pub fn waiting(&self, table: &Table) -> impl Iterator<Item = Ticket> {
        let lanes = [&self.fresh, &self.retrying].into_iter();
        lanes.flat_map(|lane| lane.leading(table, usize::MAX)).chain(self.backing_off.iter(table))
    }

    pub(super) fn lane_for(&mut self, task: &Task) -> &mut Ranked {
        if task.holds_key { &mut self.retrying } else { &mut self.fresh }
    }
}

#[derive(Default)]
pub struct Keys {
    keys: Slab<Key>,
    by_name: HashTable<KeyId>,
    /// Names can come from a service's clients, so the hash has to resist collisions.
    hasher: RandomState,
}

impl Keys {
    /// A key that is new gets these options.
    pub fn find_or_add(&mut self, name: &[u8], options: &Rc<LimitOptions>) -> KeyId {
        let hash = self.hash(name);
        let Self { keys, by_name, .. } = self;
        let has_name = |id: &KeyId| *keys[id.index()].name == *name;
        let entry = by_name.entry(hash, has_name, |id| keys[id.index()].hash);
        let add = || {
            let id = KeyId::new(keys.vacant_key());
            keys.insert(Key {
                name: SmallVec::from_slice(name),
                hash,
                limits: Limits::new(Rc::clone(options), None),
                tasks: 0,
                references: 0,
                standing: Standing::default(),
                fresh: Ranked::default(),
                retrying: Ranked::default(),
                backing_off: List::default(),
                offer: None,
                depth: 0,
                timer: Timer::KeyExpiry(id),
                deadline: Deadline::NONE,
            });
            id
        };
        *entry.or_insert_with(add).get()
    }

    pub fn find(&self, name: &[u8]) -> Option<KeyId> {
        self.by_name.find(self.hash(name), |&id| *self[id].name == *name).copied()
    }

    fn hash(&self, name: &[u8]) -> u64 {
        let mut state = self.hasher.build_hasher();
        state.write(name);
        state.finish()
    }

    pub fn remove(&mut self, id: KeyId) {
        let hash = self.keys.remove(id.index()).hash;
        if let Ok(entry) = self.by_name.find_entry(hash, |&other| other == id) {
            entry.remove();
        }
        if self.is_empty() && self.keys.capacity() > SPARE_ROOM {
            *self = Self::default();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    pub fn ids(&self) -> Vec<KeyId> {
        self.keys.iter().map(|(index, _)| KeyId::new(index)).collect()
    }
}

impl Index<KeyId> for Keys {
    type Output = Key;

    fn index(&self, id: KeyId) -> &Key {
        &self.keys[id.index()]
    }
}

impl IndexMut<KeyId> for Keys {
    fn index_mut(&mut self, id: KeyId) -> &mut Key {
        &mut self.keys[id.index()]
    }
}
