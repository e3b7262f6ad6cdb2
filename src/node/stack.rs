//! How deep the JavaScript stack is. V8 runs on the thread's own stack, which grows downward on every
//! platform that Node supports, so the address of a local variable tells.

use std::cell::Cell;
use std::hint::black_box;

use bagpipe_core::protocol::{self, TEST_REACH};

/// A waiting task is not started on a stack that is deeper than this. V8 allows about 1 MB.
const MAX_START_DEPTH: usize = 96 << 10;

pub struct Stack {
    /// The shallowest position that has been seen.
    top: Cell<usize>,
    /// Down to here, JavaScript is known to have room to carry out an answer.
    tested_to: Cell<usize>,
}

pub struct Position<'a>(&'a Stack, usize);

#[inline(always)]
fn address() -> usize {
    let local = 0_u8;
    std::ptr::from_ref(black_box(&local)).addr()
}

impl Stack {
    /// Loading a module takes more room than carrying out an answer, so it counts as a test.
    pub fn new() -> Self {
        Self { top: Cell::new(address()), tested_to: Cell::new(address()) }
    }

    #[inline(always)]
    pub fn here(&self) -> Position<'_> {
        let address = address();
        self.top.set(self.top.get().max(address));
        Position(self, address)
    }
}

impl protocol::Stack for Position<'_> {
    #[inline(always)]
    fn needs_test(&self, extra: u32, was_tested: bool) -> bool {
        let (tested_to, needed_to) = (&self.0.tested_to, self.1.saturating_sub(extra as usize));
        if was_tested {
            tested_to.set(needed_to.saturating_sub(TEST_REACH as usize));
        }
        needed_to < tested_to.get()
    }

    #[inline(always)]
    fn is_too_deep(&self) -> bool {
        self.0.top.get() - self.1 > MAX_START_DEPTH
    }
}
