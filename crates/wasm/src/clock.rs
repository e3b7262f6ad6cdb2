//! The clock, which is read through JavaScript. That is slow, so while tasks start in quick succession one
//! coarse reading serves several of them, until a timer expires it.

use std::cell::Cell;

use bagpipe_core::{Now, Span, Time};

use crate::host::{real_time, set_clock_timer};

/// The most uses of one reading.
const MAX_STRIDE: u32 = 32;
/// Readings that are closer together than this are in quick succession.
const QUICK_MILLIS: f64 = 0.1;

thread_local! {
    static READING: Cell<Time> = const { Cell::new(Time::ORIGIN) };
    static STRIDE: Cell<u32> = const { Cell::new(1) };
    static USES_LEFT: Cell<u32> = const { Cell::new(0) };
    static HAS_TIMER: Cell<bool> = const { Cell::new(false) };
}

#[derive(Clone, Copy, Default)]
pub struct RealClock;

impl Now for RealClock {
    fn read(self) -> Time {
        Time::from_millis(real_time())
    }

    #[inline(always)]
    fn read_coarse(self) -> Time {
        if USES_LEFT.get() == 0 {
            renew();
        }
        USES_LEFT.set(USES_LEFT.get() - 1);
        READING.get()
    }
}

#[inline(never)]
fn renew() {
    let now = RealClock.read();
    let is_quick = now - READING.replace(now) < Span::from_millis(QUICK_MILLIS);
    HAS_TIMER.set(HAS_TIMER.get() || is_quick && set_clock_timer());
    STRIDE.set(if is_quick && HAS_TIMER.get() { MAX_STRIDE.min(2 * STRIDE.get()) } else { 1 });
    USES_LEFT.set(STRIDE.get());
}

pub fn expire() {
    HAS_TIMER.set(false);
    USES_LEFT.set(0);
}
