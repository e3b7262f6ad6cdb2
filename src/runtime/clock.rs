//! The monotonic clock, which is the same for every thread of the process.

use bagpipe_core::{Now, Time};

#[derive(Clone, Copy, Default)]
pub struct RealClock;

impl Now for RealClock {
    fn read(self) -> Time {
        system::real_time()
    }

    #[inline(always)]
    fn read_coarse(self) -> Time {
        system::coarse_time()
    }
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
