//! A monotonic clock that a test's fake timers can take over, and hand back, without a jump.

use std::sync::LazyLock;
use std::time::Instant;

use bagpipe_core::{Now, Span, Time};

static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Clock {
    /// It read `base` when the real clock read `since`.
    Running { base: Time, since: Time },
    /// It moves only when told to.
    Frozen { base: Time },
}

fn real_time() -> Time {
    Time::ORIGIN + ORIGIN.elapsed().into()
}

/// Linux keeps the time of its last tick, 1 to 10 ms ago, which is several times as quick to read.
#[cfg(target_os = "linux")]
#[inline(always)]
fn coarse_time() -> Time {
    use rustix::time::{ClockId, clock_gettime};

    fn read(clock: ClockId) -> Time {
        let time = clock_gettime(clock);
        Time::ORIGIN + std::time::Duration::new(time.tv_sec as u64, time.tv_nsec as u32).into()
    }
    // `Instant` is on the same clock, but does not show its reading.
    static OFFSET: LazyLock<Span> = LazyLock::new(|| {
        let elapsed = real_time();
        read(ClockId::Monotonic) - elapsed
    });
    Time::ORIGIN + (read(ClockId::MonotonicCoarse) - (Time::ORIGIN + *OFFSET))
}

#[cfg(not(target_os = "linux"))]
use real_time as coarse_time;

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
