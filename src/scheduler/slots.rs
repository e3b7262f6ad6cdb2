//! Counts what runs against the limit. No count goes below zero, whatever the caller does.

use super::Weight;

#[derive(Default)]
pub struct Slots {
    capacity: u64,
    taken: u64,
    /// The slots that heavy tasks take beyond one each.
    extra: u64,
    /// Tasks that run on a pipe without a limit, and take no slot.
    outsiders: u64,
}

impl Slots {
    /// A limit of 2.5 lets three run, and NaN lets none.
    pub fn set_limit(&mut self, limit: f64) {
        self.capacity = limit.ceil() as u64;
    }

    pub fn capacity(&self) -> u64 {
        self.capacity
    }

    pub fn taken(&self) -> u64 {
        self.taken
    }

    pub fn is_empty(&self) -> bool {
        self.taken == 0 && self.outsiders == 0
    }

    /// How many tasks run.
    pub fn running(&self) -> u64 {
        self.taken.saturating_sub(self.extra).saturating_add(self.outsiders)
    }

    #[inline(always)]
    pub fn fits(&self, weight: Weight) -> bool {
        weight.fits(self.taken, self.capacity)
    }

    #[inline(always)]
    pub fn take(&mut self, weight: Weight) {
        self.count(weight, u64::saturating_add);
    }

    #[inline(always)]
    pub fn release(&mut self, weight: Weight) {
        self.count(weight, u64::saturating_sub);
    }

    #[inline(always)]
    fn count(&mut self, weight: Weight, change: fn(u64, u64) -> u64) {
        if weight == Weight::NONE {
            self.outsiders = change(self.outsiders, 1);
        } else {
            self.taken = change(self.taken, weight.slots());
            self.extra = change(self.extra, weight.slots() - 1);
        }
    }

    pub fn overwrite(&mut self, taken: u64) {
        self.taken = taken;
        if taken == 0 {
            (self.extra, self.outsiders) = (0, 0);
        }
    }
}
