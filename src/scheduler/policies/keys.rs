//! At most `per_key` tasks of one key run at once.
//!
//! Each key keeps its own waiting tasks, and offers the queue only the first of them, and only while
//! it has room. So a busy key holds up no other, however long its backlog. A key lasts as long as
//! some task bears it.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use slab::Slab;

use crate::scheduler::table::Ticket;
use crate::scheduler::terms::Rank;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key(u32);

/// Tasks in the order in which they may start.
pub type Ranking = BTreeMap<Rank, Ticket>;

pub struct Group {
    name: Rc<str>,
    bearers: usize,
    pub running: u64,
    pub waiting: Ranking,
}

impl Group {
    fn offer(&self, per_key: u64) -> Option<(Rank, Ticket)> {
        let (&rank, &ticket) = self.waiting.first_key_value()?;
        (self.running < per_key).then_some((rank, ticket))
    }
}

#[derive(Default)]
pub struct Keys {
    per_key: u64,
    by_name: HashMap<Rc<str>, Key>,
    groups: Slab<Group>,
}

impl Keys {
    /// Each call needs a `release`.
    pub fn acquire(&mut self, name: &str) -> Key {
        if let Some(&key) = self.by_name.get(name) {
            self.groups[key.0 as usize].bearers += 1;
            return key;
        }
        let name = Rc::<str>::from(name);
        let group =
            Group { name: Rc::clone(&name), bearers: 1, running: 0, waiting: Ranking::new() };
        let key = Key(self.groups.insert(group) as u32);
        self.by_name.insert(name, key);
        key
    }

    pub fn release(&mut self, key: Key) {
        let group = &mut self.groups[key.0 as usize];
        group.bearers -= 1;
        if group.bearers == 0 {
            self.by_name.remove(&self.groups.remove(key.0 as usize).name);
            if self.groups.is_empty()
                && self.groups.capacity() > crate::scheduler::table::SPARE_ROOM
            {
                *self = Self { per_key: self.per_key, ..Self::default() };
            }
        }
    }

    pub fn has_room(&self, key: Key) -> bool {
        self.groups[key.0 as usize].running < self.per_key
    }

    /// Changes a key's group, and keeps its offer in `offers` true.
    pub fn update(&mut self, key: Key, offers: &mut Ranking, change: impl FnOnce(&mut Group)) {
        let group = &mut self.groups[key.0 as usize];
        let before = group.offer(self.per_key);
        change(group);
        replace_offer(offers, before, group.offer(self.per_key));
    }

    pub fn set_per_key(&mut self, per_key: u64, offers: &mut Ranking) {
        if per_key != self.per_key {
            for (_, group) in &self.groups {
                replace_offer(offers, group.offer(self.per_key), group.offer(per_key));
            }
            self.per_key = per_key;
        }
    }

    pub fn groups(&self) -> impl Iterator<Item = &Group> {
        self.groups.iter().map(|(_, group)| group)
    }
}

fn replace_offer(offers: &mut Ranking, old: Option<(Rank, Ticket)>, new: Option<(Rank, Ticket)>) {
    if old != new {
        if let Some((rank, _)) = old {
            offers.remove(&rank);
        }
        offers.extend(new);
    }
}
