//! Counts what runs against the limit. No count goes below zero, whatever the caller does.

#[derive(Default)]
pub struct Slots {
    capacity: u64,
    taken: u64,
    /// Tasks that run on a pipe without a limit, and take no slot.
    outsiders: u64,
}

impl Slots {
    /// A limit of 2.5 lets three run, and NaN lets none.
    pub fn set_limit(&mut self, limit: f64) {
        self.capacity = limit.ceil() as u64;
    }

    pub fn taken(&self) -> u64 {
        self.taken
    }

    pub fn running(&self) -> u64 {
        self.taken.saturating_add(self.outsiders)
    }

    #[inline]
    pub fn fits(&self, weight: u64) -> bool {
        weight == 0 || self.taken < self.capacity
    }

    #[inline]
    pub fn take(&mut self, weight: u64) {
        let count = if weight == 0 { &mut self.outsiders } else { &mut self.taken };
        *count = count.saturating_add(1);
    }

    #[inline]
    pub fn release(&mut self, weight: u64) {
        let count = if weight == 0 { &mut self.outsiders } else { &mut self.taken };
        *count = count.saturating_sub(1);
    }

    pub fn overwrite(&mut self, taken: u64) {
        self.taken = taken;
    }
}
