//! Time as plain numbers, so that a real, a fake and a simulated clock look alike.

use std::ops::{Add, Div, Sub};
use std::time::Duration;

const NANOS_PER_MILLI: f64 = 1e6;

/// A moment, in nanoseconds since some clock's origin. Arithmetic saturates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(u64);

/// A length of time, in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span(u64);

impl Time {
    pub const ORIGIN: Self = Self(0);
    pub const NEVER: Self = Self(u64::MAX);

    pub fn from_millis(millis: f64) -> Self {
        Self::ORIGIN + Span::from_millis(millis)
    }

    pub fn from_nanos(nanos: u64) -> Self {
        Self(nanos)
    }

    /// Quicker than `as_millis`, and may differ in the last bit.
    pub fn as_rough_millis(self) -> f64 {
        self.0 as i64 as f64 * NANOS_PER_MILLI.recip()
    }

    pub fn as_millis(self) -> f64 {
        (self - Self::ORIGIN).as_millis()
    }
}

impl Span {
    pub const ZERO: Self = Self(0);
    pub const FOREVER: Self = Self(u64::MAX);

    /// NaN and negative values give `ZERO`, and infinity gives `FOREVER`.
    pub fn from_millis(millis: f64) -> Self {
        Self((millis * NANOS_PER_MILLI + 0.5) as u64)
    }

    pub fn as_millis(self) -> f64 {
        self.0 as f64 / NANOS_PER_MILLI
    }

    pub(crate) fn from_nanos(nanos: f64) -> Self {
        Self(nanos.round() as u64)
    }

    pub(crate) fn as_nanos(self) -> f64 {
        self.0 as f64
    }
}

impl Add<Span> for Time {
    type Output = Self;

    fn add(self, span: Span) -> Self {
        Self(self.0.saturating_add(span.0))
    }
}

impl Sub for Time {
    type Output = Span;

    fn sub(self, earlier: Self) -> Span {
        Span(self.0.saturating_sub(earlier.0))
    }
}

impl Div<u64> for Span {
    type Output = Self;

    fn div(self, divisor: u64) -> Self {
        Self(self.0 / divisor)
    }
}

impl From<Duration> for Span {
    fn from(duration: Duration) -> Self {
        Self(u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX))
    }
}

impl From<Span> for Duration {
    fn from(span: Span) -> Self {
        Self::from_nanos(span.0)
    }
}

/// The present, read only when it is needed: reading a real clock costs more than most decisions.
pub trait Now: Copy {
    fn read(self) -> Time;
}

impl Now for Time {
    fn read(self) -> Time {
        self
    }
}
