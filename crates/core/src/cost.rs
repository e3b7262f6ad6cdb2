//! What a task uses of a quota, and how that is corrected once it is known.

use std::ops::{Add, AddAssign, Sub, SubAssign};

use crate::attempt::Serial;

const SCALE: u128 = 1_000_000_000;

/// In billionths, so that ten costs of 0.1 make exactly 1. Subtraction stops at zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cost(u128);

impl Cost {
    pub const ZERO: Self = Self(0);
    pub const ONE: Self = Self(SCALE);
    pub const MAX: Self = Self(u64::MAX as u128 * SCALE);

    /// NaN and negative values give `ZERO`. The bound of 2^64 keeps every sum from overflowing.
    pub fn new(cost: f64) -> Self {
        let fraction = (cost.fract() * SCALE as f64 + 0.5) as u64;
        Self(u128::from(cost as u64) * SCALE + u128::from(fraction))
    }

    pub fn as_number(self) -> f64 {
        self.0 as f64 / SCALE as f64
    }

    pub(crate) fn as_billionths(self) -> f64 {
        self.0 as f64
    }

    /// `span * self / whole`.
    pub(crate) fn scale(self, span: f64, whole: Self) -> f64 {
        span * self.0 as f64 / whole.0 as f64
    }
}

impl Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl Sub for Cost {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Cost {
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

/// What one attempt has cost so far. Whoever runs the attempt keeps it, so that a cost can still be
/// corrected after a timeout.
#[derive(Clone, Copy, Debug)]
pub struct Receipt {
    pub attempt: Serial,
    /// The last correction, or 0 if there has been none.
    pub correction: Serial,
    pub estimate: Cost,
    pub cost: Cost,
    /// For a shared limit, when the credit for the start was granted.
    pub granted_at: f64,
}
