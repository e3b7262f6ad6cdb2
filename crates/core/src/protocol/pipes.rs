//! The pipes of one JavaScript thread, by id, and the one function through which ops reach them.

use slab::Slab;

use super::answer::Answer;
use super::codes::{Flag, Op, STACK_TO_FINISH, Verdict};
use super::driver::{Driver, Host};
use super::registers::Registers;
use crate::task::Ticket;

/// The bytes of stack that an op needs to begin a change.
const ROOM: u32 = STACK_TO_FINISH + (12 << 10);

/// The end of a task needs this much more, and is deferred without it. So a chain of callbacks that each
/// push the next task unwinds before any push fails.
const EXTRA_TO_END_TASK: u32 = 32 << 10;

/// A test of the stack also vouches for this much below it, so that few calls need one.
pub const TEST_REACH: u32 = 16 << 10;

/// What a back end knows of the JavaScript stack.
pub trait Stack {
    /// Whether JavaScript has to test the stack before an op that needs `extra` bytes beyond the usual.
    fn needs_test(&self, extra: u32, was_tested: bool) -> bool;

    /// Whether a waiting task should not start here, since much of the stack is in use.
    fn is_too_deep(&self) -> bool;
}

/// Tasks that wait, and the running tasks of the same pipes. A map that waits counts as one task.
#[derive(Clone, Copy, Default)]
pub struct Stuck {
    pub waiting: f64,
    pub running: f64,
}

impl Stuck {
    fn plus(mut self, driver: &Driver<impl Host>) -> Self {
        let scheduler = driver.scheduler();
        let waiting = scheduler.waiting() + scheduler.probes();
        if waiting > 0 {
            self.waiting += waiting as f64;
            self.running += scheduler.running() as f64;
        }
        self
    }
}

pub struct Pipes<H: Host> {
    pub drivers: Slab<Driver<H>>,
    /// The tasks that were left in pipes which have been collected.
    abandoned: Stuck,
}

impl<H: Host> Pipes<H> {
    pub const EMPTY: Self =
        Self { drivers: Slab::new(), abandoned: Stuck { waiting: 0.0, running: 0.0 } };

    pub fn remove(&mut self, id: u32) -> Option<Driver<H>> {
        let driver = self.drivers.try_remove(id as usize)?;
        self.abandoned = self.abandoned.plus(&driver);
        Some(driver)
    }

    /// What would be left undone if the thread ended now.
    pub fn stuck(&self) -> Stuck {
        self.drivers.iter().fold(self.abandoned, |stuck, (_, driver)| stuck.plus(driver))
    }

    /// An op that begins a change is refused while the stack may be too short for JavaScript to carry
    /// out the answer. So a stack overflow never leaves the two sides in disagreement.
    #[inline(always)]
    pub fn call(&mut self, registers: &Registers, stack: &impl Stack) -> Option<Answer> {
        let [code, id, ..] = registers.integers();
        let tested = code & Flag::StackTested as u32;
        let op = Op::decode(code ^ tested)?;
        let extra = if op.starts_next() { EXTRA_TO_END_TASK } else { 0 };
        if op.checks_stack() && stack.needs_test(extra, tested != 0) {
            return Some(Answer::new(Verdict::TestStack, Ticket(ROOM + extra + TEST_REACH)));
        } else if op == Op::CheckStack {
            return Some(Verdict::None.into());
        }
        let driver = self.drivers.get_mut(id as usize)?;
        if op.starts_next() && driver.scheduler().has_queue() && stack.is_too_deep() {
            return Some(Verdict::TooDeep.into());
        }
        driver.execute(op, registers)
    }
}
