//! What JavaScript gives a pipe, through the imports of the module.

use std::arch::wasm32::memory_size;
use std::hint::black_box;

use bagpipe_core::protocol::{self, Deadline};
use bagpipe_core::{Now, Time};

use crate::clock::RealClock;

// SAFETY: `lib/backend/wasm.js` supplies these. They take and return only numbers, and none calls back in.
#[link(wasm_import_module = "host")]
unsafe extern "C" {
    /// In milliseconds, as is `delay`.
    pub safe fn real_time() -> f64;
    /// Has `expire_coarse_time` called in a millisecond. False if it cannot.
    pub safe fn set_clock_timer() -> bool;
    /// Makes sure that the pipe is woken by then.
    safe fn set_alarm(pipe: u32, delay: f64);
    safe fn keep_alive(pipe: u32, is_awaited: bool);
    safe fn is_too_deep() -> bool;
    /// Throws unless the stack has room for one large frame, and this many more.
    pub safe fn probe(more: u32);
}

const PAGE: usize = 64 << 10;
const LARGE_MEMORY_PAGES: usize = (32 << 20) / PAGE;

pub struct Host {
    id: u32,
    /// It is only ever moved to an earlier time, since most deadlines are cancelled.
    alarm: Time,
    is_awaited: bool,
}

impl Host {
    pub fn new(id: u32) -> Self {
        Self { id, alarm: Time::NEVER, is_awaited: false }
    }

    fn wake_by(&mut self, time: Time, now: impl Now) {
        if time < self.alarm {
            self.alarm = time;
            set_alarm(self.id, (time - now.read()).as_millis());
        }
    }

    #[inline(always)]
    fn set_awaited(&mut self, is_awaited: bool) {
        if is_awaited != self.is_awaited {
            self.is_awaited = is_awaited;
            keep_alive(self.id, is_awaited);
        }
    }
}

impl protocol::Host for Host {
    type RealClock = RealClock;

    fn wake_soon(&mut self) {
        self.wake_by(Time::ORIGIN, Time::ORIGIN);
    }

    fn watch(&mut self, deadline: Option<Deadline>, now: impl Now) {
        self.wake_by(deadline.map_or(Time::NEVER, |deadline| deadline.time), now);
        self.set_awaited(deadline.is_some_and(|deadline| deadline.is_awaited));
    }

    #[inline(always)]
    fn rest(&mut self) {
        self.set_awaited(false);
    }

    /// A timer can be early, and the alarm is then set again.
    fn on_wake(&mut self, _now: Time) {
        self.forget_alarm();
    }

    fn forget_alarm(&mut self) {
        self.alarm = Time::NEVER;
    }

    /// A failed allocation would break every pipe of the thread, so a large memory keeps a quarter spare.
    fn has_memory(&self) -> bool {
        let (pages, mut spare) = (memory_size::<0>(), Vec::<u8>::new());
        pages < LARGE_MEMORY_PAGES || black_box(&mut spare).try_reserve(pages * (PAGE / 4)).is_ok()
    }
}

/// WebAssembly cannot see the engine's stack, so it is probed before each op.
pub struct Stack {
    pub has_room: bool,
    /// Whether a task that has waited is on the stack.
    pub is_nested: bool,
}

impl protocol::Stack for Stack {
    #[inline(always)]
    fn needs_test(&self, _extra: u32, was_tested: bool) -> bool {
        !(self.has_room || was_tested)
    }

    /// Probing the whole stack is slow, and only tasks that start inside one another use it up bit by bit.
    #[inline(always)]
    fn is_too_deep(&self) -> bool {
        self.is_nested && is_too_deep()
    }
}
