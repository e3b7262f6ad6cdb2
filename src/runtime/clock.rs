//! The monotonic clock, which is the same for every thread of the process.

use std::sync::LazyLock;

use bagpipe_core::{Now, Time};

/// It counts from its first use, since a time since boot could be too large to pass through JavaScript unchanged.
#[derive(Clone, Copy)]
pub struct RealClock;

impl Now for RealClock {
    /// Each promise task reads it, and `Instant` would add a fifth to the cost of that.
    #[cfg(target_os = "linux")]
    fn read(self) -> Time {
        use rustix::time::{ClockId, clock_gettime};
        static FIRST_SECOND: LazyLock<i64> =
            LazyLock::new(|| clock_gettime(ClockId::Monotonic).tv_sec);
        let (origin, time) = (*FIRST_SECOND, clock_gettime(ClockId::Monotonic));
        Time::from_nanos((time.tv_sec - origin) as u64 * 1_000_000_000 + time.tv_nsec as u64)
    }

    #[cfg(not(target_os = "linux"))]
    fn read(self) -> Time {
        static ORIGIN: LazyLock<std::time::Instant> = LazyLock::new(std::time::Instant::now);
        Time::ORIGIN + ORIGIN.elapsed().into()
    }
}
