//! The keys that are in use, by name. A key lasts while a task or its gates need it.

use std::hash::{BuildHasher, Hasher, RandomState};
use std::ops::{Index, IndexMut};

use hashbrown::HashTable;
use slab::Slab;
use smallvec::SmallVec;

use super::ranked::Ranked;
use crate::policies::gates::Gates;
use crate::table::is_sparse;
use crate::task::{KeyId, Ticket};
use crate::time::Time;

pub struct Key {
    name: SmallVec<[u8; 24]>,
    hash: u64,
    references: u32,
    pub running: u32,
    pub waiting: Ranked,
    /// The one task of `waiting` that the pipe's queue knows of.
    pub offer: Option<Ticket>,
    pub timed: Option<Box<TimedGates>>,
}

/// A key's gates, with their state when they were last looked at.
pub struct TimedGates {
    pub gates: Gates,
    pub are_open: bool,
    /// When to look again.
    pub deadline: Time,
}

impl Key {
    pub fn has_room(&self, limit: u64) -> bool {
        u64::from(self.running) < limit && self.timed.as_ref().is_none_or(|timed| timed.are_open)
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
    /// Each call needs a `release`, as does each call of `retain`.
    #[inline(never)]
    pub fn acquire(&mut self, name: &[u8]) -> KeyId {
        let Self { keys, by_name, hasher } = self;
        let mut state = hasher.build_hasher();
        state.write(name);
        let hash = state.finish();
        let has_name = |id: &KeyId| *keys[id.index()].name == *name;
        let entry = by_name.entry(hash, has_name, |id| keys[id.index()].hash);
        let create = || {
            let (name, waiting) = (SmallVec::from_slice(name), Ranked::default());
            let key =
                Key { name, hash, references: 0, running: 0, waiting, offer: None, timed: None };
            KeyId::new(keys.insert(key))
        };
        let id = *entry.or_insert_with(create).get();
        self.retain(id)
    }

    pub fn retain(&mut self, id: KeyId) -> KeyId {
        self[id].references += 1;
        id
    }

    #[inline(never)]
    pub fn release(&mut self, id: KeyId) {
        self[id].references -= 1;
        if self[id].references > 0 {
            return;
        }
        let hash = self.keys.remove(id.index()).hash;
        if let Ok(entry) = self.by_name.find_entry(hash, |&other| other == id) {
            entry.remove();
        }
        if self.is_empty() && self.is_sparse() {
            *self = Self::default();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    pub fn is_sparse(&self) -> bool {
        is_sparse(self.keys.len(), self.keys.capacity())
    }

    pub fn ids(&self) -> Vec<KeyId> {
        self.keys.iter().map(|(index, _)| KeyId::new(index)).collect()
    }

    /// Numbers the keys from 0, in the order of `ids`, and empties their queues.
    pub fn compact(&mut self) {
        let keys =
            self.keys.drain().map(|key| Key { waiting: Ranked::default(), offer: None, ..key });
        self.keys = keys.enumerate().collect();
        self.by_name = HashTable::with_capacity(self.keys.len());
        for (index, key) in &self.keys {
            let hash_of = |id: &KeyId| self.keys[id.index()].hash;
            self.by_name.insert_unique(key.hash, KeyId::new(index), hash_of);
        }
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
