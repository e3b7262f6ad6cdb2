//! A monotonic clock that a test's fake timers can take over, and hand back, without a jump.

use bagpipe_core::{Now, Span, Time};
use system::{coarse_time, real_time};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Clock {
    /// It read `base` when the real clock read `since`.
    Running { base: Time, since: Time },
    /// It moves only when told to.
    Frozen { base: Time },
}

/// Linux also keeps the time of its last tick, 1 to 10 ms ago, which is several times as quick to read.
#[cfg(target_os = "linux")]
mod system {
    use std::sync::LazyLock;

    use bagpipe_core::Time;
    use rustix::time::{ClockId, clock_gettime};

    #[inline(always)]
    fn read(clock: ClockId) -> Time {
        // A time since boot could be too large to pass through JavaScript unchanged.
        static FIRST_SECOND: LazyLock<i64> =
            LazyLock::new(|| clock_gettime(ClockId::MonotonicCoarse).tv_sec);
        let (origin, time) = (*FIRST_SECOND, clock_gettime(clock));
        Time::from_nanos((time.tv_sec - origin) as u64 * 1_000_000_000 + time.tv_nsec as u64)
    }

    pub fn real_time() -> Time {
        read(ClockId::Monotonic)
    }

    #[inline(always)]
    pub fn coarse_time() -> Time {
        read(ClockId::MonotonicCoarse)
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::sync::LazyLock;
    use std::time::Instant;

    use bagpipe_core::Time;
    pub use real_time as coarse_time;

    pub fn real_time() -> Time {
        static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
        Time::ORIGIN + ORIGIN.elapsed().into()
    }
}

impl Clock {
    /// The same for every thread of the process.
    pub const REAL: Self = Self::Running { base: Time::ORIGIN, since: Time::ORIGIN };

    pub fn freeze(&mut self, is_frozen: bool) {
        *self = match (*self, is_frozen) {
            (_, true) => Self::Frozen { base: self.read() },
            (Self::Frozen { base }, false) => Self::Running { base, since: real_time() },
            (running, false) => running,
        };
    }

    #[inline(always)]
    fn at(&self, real_time: fn() -> Time) -> Time {
        match *self {
            Self::Running { base, since } => base + (real_time() - since),
            Self::Frozen { base } => base,
        }
    }

    pub fn advance(&mut self, span: Span) {
        let (Self::Running { base, .. } | Self::Frozen { base }) = self;
        *base = *base + span;
    }
}

impl Now for &Clock {
    #[inline(never)]
    fn read(self) -> Time {
        self.at(real_time)
    }

    #[inline(always)]
    fn read_coarse(self) -> Time {
        self.at(coarse_time)
    }
}
