//! The monotonic clock, which is the same for every thread of the process.

use std::sync::LazyLock;
use std::time::Instant;

use bagpipe_core::{Now, Time};

#[derive(Clone, Copy)]
pub struct RealClock;

impl Now for RealClock {
    fn read(self) -> Time {
        // A time since boot could be too large to pass through JavaScript unchanged.
        static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
        Time::ORIGIN + ORIGIN.elapsed().into()
    }
}
