//! How deep the JavaScript stack is. V8 runs on the thread's own stack, which grows downward on every
//! platform that Node supports, so the address of a local variable tells.

use std::cell::Cell;
use std::hint::black_box;

use bagpipe_core::protocol::STACK_TO_FINISH;

/// A waiting task is not started on a stack that is deeper than this. V8 allows about 1 MB.
const MAX_START_DEPTH: usize = 96 << 10;

/// The room that an op needs to begin a change.
const ROOM: usize = STACK_TO_FINISH as usize + (12 << 10);

/// The end of a task needs this much more, and is deferred without it. So a chain of callbacks that each
/// push the next task unwinds before any push fails.
const EXTRA_TO_END_TASK: usize = 32 << 10;

/// A test of the stack also vouches for this much below it, so that few calls need one.
const TEST_REACH: usize = 16 << 10;

pub struct Stack {
    /// The shallowest position that has been seen.
    top: Cell<usize>,
    /// Down to here, JavaScript is known to have room to carry out an answer.
    tested_to: Cell<usize>,
}

#[inline(always)]
pub fn position() -> usize {
    let local = 0_u8;
    std::ptr::from_ref(black_box(&local)).addr()
}

impl Stack {
    /// Loading a module takes more room than carrying out an answer, so it counts as a test.
    pub fn new() -> Self {
        Self { top: Cell::new(position()), tested_to: Cell::new(position()) }
    }

    /// How many bytes of room JavaScript must test for, unless it is known to have them.
    #[inline(always)]
    pub fn needs_test(&self, position: usize, ends_task: bool, was_tested: bool) -> Option<usize> {
        let extra = if ends_task { EXTRA_TO_END_TASK } else { 0 };
        if was_tested {
            self.tested_to.set(position.saturating_sub(extra + TEST_REACH));
        }
        (position.saturating_sub(extra) < self.tested_to.get()).then_some(ROOM + extra + TEST_REACH)
    }

    #[inline(always)]
    pub fn is_too_deep(&self, position: usize) -> bool {
        self.top.set(self.top.get().max(position));
        self.top.get() - position > MAX_START_DEPTH
    }
}
