//! The scheduler for where the addon cannot be loaded. `lib/backend/wasm.js` is its other half.
#![cfg(target_arch = "wasm32")]

use std::arch::wasm32::memory_size;
use std::cell::RefCell;
use std::hint::black_box;

use bagpipe_core::Time;
use bagpipe_core::protocol::{self, Pipes, Registers};

// SAFETY: `lib/backend/wasm.js` supplies these. They return only numbers, and do not call back in.
#[link(wasm_import_module = "host")]
unsafe extern "C" {
    /// In milliseconds.
    safe fn real_time() -> f64;
    safe fn random() -> f64;
}

const PAGE: usize = 64 << 10;
const LARGE_MEMORY_PAGES: usize = (32 << 20) / PAGE;

static REGISTERS: Registers = Registers::blank();

thread_local! {
    static PIPES: RefCell<Pipes<Host>> = RefCell::new(Pipes::new(random().to_bits()));
}

struct Host;

impl protocol::Host for Host {
    fn real_time() -> Time {
        Time::from_millis(real_time())
    }

    /// A failed allocation would break every pipe of the thread, so a large memory keeps a quarter spare.
    fn has_memory() -> bool {
        let (pages, mut spare) = (memory_size::<0>(), Vec::<u8>::new());
        pages < LARGE_MEMORY_PAGES || black_box(&mut spare).try_reserve(pages * (PAGE / 4)).is_ok()
    }
}

// SAFETY: nothing else in the module has the names of these exports.

#[unsafe(no_mangle)]
pub extern "C" fn registers_address() -> *const Registers {
    &REGISTERS
}

/// False if an operand is wrong or stale.
#[unsafe(no_mangle)]
pub extern "C" fn call(is_deep: bool) -> bool {
    PIPES.with_borrow_mut(|pipes| pipes.call(&REGISTERS, is_deep)).is_some()
}

#[unsafe(no_mangle)]
pub extern "C" fn open_pipe() -> u32 {
    PIPES.with_borrow_mut(|pipes| pipes.open(&REGISTERS, Host, false)).unwrap_or(u32::MAX)
}

#[unsafe(no_mangle)]
pub extern "C" fn remove_pipe(id: u32) {
    PIPES.with_borrow_mut(|pipes| pipes.remove(id));
}
