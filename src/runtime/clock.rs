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

    pub fn advance(&mut self, span: Span) {
        let (Self::Running { base, .. } | Self::Frozen { base }) = self;
        *base = *base + span;
    }
}

impl Now for &Clock {
    #[inline(never)]
    fn read(self) -> Time {
        match *self {
            Clock::Running { base, since } => base + (real_time() - since),
            Clock::Frozen { base } => base,
        }
    }
}
