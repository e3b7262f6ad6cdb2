//! The keys that are in use, by name. A key lasts while a task or its gates need it.

use std::hash::{BuildHasher, Hasher, RandomState};
use std::ops::{Index, IndexMut};

use hashbrown::HashTable;
use slab::Slab;
use smallvec::SmallVec;

use super::ranked::Ranked;
use crate::policies::fair::Turn;
use crate::policies::gates::Gates;
use crate::policies::per_key::Overrides;
use crate::table::is_sparse;
use crate::task::{KeyId, Ticket};
use crate::time::Time;
use crate::timers::Timer;

#[derive(Default)]
pub struct Key {
    name: SmallVec<[u8; 24]>,
    hash: u32,
    references: u32,
    /// Those that are queued, running or backing off. Probes do not count.
    pub tasks: u32,
    pub running: u32,
    /// The queued tasks that count toward refusal.
    pub backlog: u32,
    pub waiting: Ranked,
    /// The one task of `waiting` that the pipe's queue knows of.
    pub offer: Option<Ticket>,
    /// How many of `waiting` it has room for.
    pub depth: u32,
    pub turn: Turn,
    pub overrides: Option<Box<Overrides>>,
    pub timed: Option<Box<TimedGates>>,
}

impl Key {
    pub fn name(&self) -> &[u8] {
        &self.name
    }
}

/// A key's gates, and the timer that says when to look at them again.
pub struct TimedGates {
    pub gates: Gates,
    pub timer: Timer,
    pub deadline: Time,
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
        let hash = self.hash(name);
        let Self { keys, by_name, .. } = self;
        let has_name = |id: &KeyId| *keys[id.index()].name == *name;
        let entry = by_name.entry(widen(hash), has_name, |id| widen(keys[id.index()].hash));
        let create = || {
            KeyId::new(keys.insert(Key {
                name: SmallVec::from_slice(name),
                hash,
                ..Key::default()
            }))
        };
        let id = *entry.or_insert_with(create).get();
        self.retain(id)
    }

    pub fn find(&self, name: &[u8]) -> Option<KeyId> {
        self.by_name.find(widen(self.hash(name)), |&id| *self[id].name == *name).copied()
    }

    fn hash(&self, name: &[u8]) -> u32 {
        let mut state = self.hasher.build_hasher();
        state.write(name);
        state.finish() as u32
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
        if let Ok(entry) = self.by_name.find_entry(widen(hash), |&other| other == id) {
            entry.remove();
        }
        // A larger table is left to `compact`, after which its memory goes back to the system.
        if self.is_empty() && is_sparse(0, self.room()) && self.room() < 1 << 16 {
            *self = Self::default();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    pub fn len(&self) -> usize {
        self.keys.len()
    }

    pub fn room(&self) -> usize {
        self.keys.capacity()
    }

    pub fn ids(&self) -> Vec<KeyId> {
        self.keys.iter().map(|(index, _)| KeyId::new(index)).collect()
    }

    /// Numbers the keys from 0, in the order of `ids`, and empties their queues.
    pub fn compact(&mut self) {
        let emptied = |(index, mut key): (usize, Key)| {
            if let Some(timed) = &mut key.timed {
                timed.timer = timed.timer.with_key(|_| KeyId::new(index));
            }
            (index, Key { waiting: Ranked::default(), offer: None, backlog: 0, ..key })
        };
        self.keys = self.keys.drain().enumerate().map(emptied).collect();
        self.by_name = HashTable::with_capacity(self.keys.len());
        for (index, key) in &self.keys {
            let hash_of = |id: &KeyId| widen(self.keys[id.index()].hash);
            self.by_name.insert_unique(widen(key.hash), KeyId::new(index), hash_of);
        }
    }
}

/// The table uses both the low bits of a hash and the highest.
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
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
