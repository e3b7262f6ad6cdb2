//! A monotonic clock that a test's fake timers can take over, and hand back, without a jump.

use std::time::Instant;

use crate::time::{Now, Span, Time};

#[derive(Clone, Copy)]
pub enum Clock {
    /// Read `base` at the instant `since`.
    Real { base: Time, since: Instant },
    /// Moves only when told to.
    Fake { now: Time },
}

impl Clock {
    pub fn real(base: Time) -> Self {
        let since = Instant::now();
        Self::Real { base, since }
    }

    pub fn is_fake(&self) -> bool {
        matches!(self, Self::Fake { .. })
    }

    /// Stops following real time, and moves forward by `span`.
    pub fn advance(&mut self, span: Span) {
        let now = self.read() + span;
        *self = Self::Fake { now };
    }
}

impl Now for &Clock {
    fn read(self) -> Time {
        match *self {
            Clock::Real { base, since } => base + since.elapsed().into(),
            Clock::Fake { now } => now,
        }
    }
}
