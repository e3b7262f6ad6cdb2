//! Counts the running tasks against the limit. No count goes below zero, whatever the caller does.

use crate::task::{Priority, Task, Weight};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    Limited,
    /// The pipe is disabled, or its limit has never been above 0. Tasks take no slot.
    #[default]
    Unmetered,
    /// The limit was lowered to 0 or less. New pushes take no slot, and every other task waits.
    Zero,
    /// The limit is not a number.
    Invalid,
}

#[derive(Default)]
pub struct Slots {
    mode: Mode,
    has_had_limit: bool,
    /// The limit as it was set.
    ceiling: u64,
    /// Less than `ceiling` only under an adaptive limit.
    capacity: u64,
    taken: u64,
    /// The slots that heavy tasks take beyond one each.
    extra: u64,
    /// Running tasks that take no slot.
    unmetered: u64,
}

impl Slots {
    /// A limit is rounded up, so 0.5 lets one task run and 2.5 lets three.
    pub fn set_limit(&mut self, limit: f64, is_disabled: bool) {
        self.has_had_limit |= limit > 0.0;
        self.ceiling = limit.ceil() as u64;
        self.capacity = self.ceiling;
        self.mode = match limit {
            _ if is_disabled => Mode::Unmetered,
            _ if limit.is_nan() => Mode::Invalid,
            ..=0.0 if self.has_had_limit => Mode::Zero,
            ..=0.0 => Mode::Unmetered,
            _ => Mode::Limited,
        };
    }

    pub fn mode(&self) -> Mode {
        self.mode
    }

    pub fn restrict(&mut self, capacity: u64) {
        self.capacity = capacity.min(self.ceiling);
    }

    pub fn ceiling(&self) -> u64 {
        self.ceiling
    }

    pub fn capacity(&self) -> u64 {
        self.capacity
    }

    pub fn taken(&self) -> u64 {
        self.taken
    }

    pub fn is_empty(&self) -> bool {
        self.taken == 0 && self.unmetered == 0
    }

    pub fn running(&self) -> u64 {
        self.taken.saturating_sub(self.extra).saturating_add(self.unmetered)
    }

    /// What the task would take if it started now.
    #[inline(always)]
    pub fn weight_of(&self, task: &Task) -> Weight {
        match self.mode {
            Mode::Unmetered => Weight::UNMETERED,
            Mode::Zero if task.priority == Priority::UNMETERED => Weight::UNMETERED,
            _ => task.weight,
        }
    }

    /// Whether no task at all would fit.
    #[inline(always)]
    pub fn are_full(&self) -> bool {
        self.mode == Mode::Limited && self.taken >= self.capacity
    }

    #[inline(always)]
    pub fn fit(&self, weight: Weight) -> bool {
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
        if weight == Weight::UNMETERED {
            self.unmetered = change(self.unmetered, 1);
        } else {
            self.taken = change(self.taken, weight.slots());
            self.extra = change(self.extra, weight.slots() - 1);
        }
    }

    /// All its state beyond the limit, while no heavy task runs.
    pub fn save(&self) -> [u64; 3] {
        [self.has_had_limit.into(), self.taken, self.unmetered]
    }

    pub fn restore([has_had_limit, taken, unmetered]: [u64; 3]) -> Self {
        Self { has_had_limit: has_had_limit > 0, taken, unmetered, ..Self::default() }
    }

    pub fn overwrite(&mut self, taken: u64) {
        self.taken = taken;
        if taken == 0 {
            (self.extra, self.unmetered) = (0, 0);
        }
    }
}
