//! A task takes as many slots as it weighs.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Weight(u64);

impl Weight {
    /// Of a task on a pipe that has no limit.
    pub const NONE: Self = Self(0);
    pub const ONE: Self = Self(1);

    pub fn new(slots: u64) -> Option<Self> {
        (slots > 0).then_some(Self(slots))
    }

    pub fn slots(self) -> u64 {
        self.0
    }

    /// A task that is heavier than the limit, which must have dropped since it came, runs alone.
    #[inline]
    pub fn fits(self, taken: u64, capacity: u64) -> bool {
        self == Self::NONE || (taken < capacity && (taken == 0 || self.0 <= capacity - taken))
    }
}
