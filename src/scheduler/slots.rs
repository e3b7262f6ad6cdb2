//! Counts what runs against the limit. No count goes below zero, whatever the caller does.

pub struct Slots {
    /// As the user gave it: 2.5 lets three run, and NaN lets none.
    pub limit: f64,
    taken: u32,
    /// Tasks that run on a pipe without a limit, and take no slot.
    outsiders: u32,
}

impl Slots {
    pub fn new(limit: f64) -> Self {
        Self { limit, taken: 0, outsiders: 0 }
    }

    pub fn taken(&self) -> u32 {
        self.taken
    }

    pub fn running(&self) -> u32 {
        self.taken.saturating_add(self.outsiders)
    }

    pub fn has_room(&self) -> bool {
        f64::from(self.taken) < self.limit
    }

    pub fn take(&mut self, weight: u32) {
        let count = if weight == 0 { &mut self.outsiders } else { &mut self.taken };
        *count = count.saturating_add(1);
    }

    pub fn release(&mut self, weight: u32) {
        let count = if weight == 0 { &mut self.outsiders } else { &mut self.taken };
        *count = count.saturating_sub(1);
    }

    pub fn overwrite(&mut self, taken: u32) {
        self.taken = taken;
    }
}
