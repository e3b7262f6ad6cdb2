//! The pipes of one JavaScript thread, by id, and the one function through which ops reach them.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use bagpipe_core::Ticket;
use bagpipe_core::protocol::{Answer, Flag, Op, Registers, Verdict};
use napi::bindgen_prelude::Object;
use napi::{Env, Result};
use slab::Slab;

use super::driver::Driver;
use super::stack::{self, Stack};
use super::sys;

pub struct Pipes {
    drivers: RefCell<Slab<Driver>>,
    stack: Stack,
    /// The tasks that were left in pipes which have been collected.
    abandoned: Cell<Stuck>,
}

/// Tasks that wait, and the running tasks of the same pipes. A map that waits counts as one task.
#[napi_derive::napi(object, object_from_js = false)]
#[derive(Clone, Copy, Default)]
pub struct Stuck {
    pub waiting: f64,
    pub running: f64,
}

impl Stuck {
    fn plus(mut self, driver: &Driver) -> Self {
        let scheduler = driver.scheduler();
        let waiting = scheduler.waiting() + scheduler.probes();
        if waiting > 0 {
            self.waiting += waiting as f64;
            self.running += scheduler.running() as f64;
        }
        self
    }
}

impl Pipes {
    pub fn install(env: &Env, exports: &mut Object) -> Result<()> {
        let (drivers, abandoned) = Default::default();
        let pipes = Rc::new(Self { drivers, stack: Stack::new(), abandoned });
        env.add_env_cleanup_hook(Rc::clone(&pipes), |pipes| drop(pipes.drivers.take()))?;
        sys::store(env, Rc::clone(&pipes))?;
        sys::export_register_call(env, exports, pipes)
    }

    pub fn insert(&self, driver: Driver) -> u32 {
        self.drivers.borrow_mut().insert(driver) as u32
    }

    pub fn remove(&self, id: u32) {
        let removed = self.drivers.borrow_mut().try_remove(id as usize);
        if let Some(driver) = removed {
            self.abandoned.set(self.abandoned.get().plus(&driver));
        }
    }

    /// `None` if there is no such pipe.
    pub fn with<T>(&self, id: u32, operation: impl FnOnce(&mut Driver) -> T) -> Option<T> {
        self.drivers.borrow_mut().get_mut(id as usize).map(operation)
    }

    pub fn for_each(&self, operation: impl FnMut(&mut Driver)) {
        self.drivers.borrow_mut().iter_mut().map(|(_, driver)| driver).for_each(operation);
    }

    pub fn stuck(&self) -> Stuck {
        let drivers = self.drivers.borrow();
        drivers.iter().fold(self.abandoned.get(), |stuck, (_, driver)| stuck.plus(driver))
    }
}

impl sys::RegisterCall for Pipes {
    /// An op that begins a change is refused while the stack may be too short for JavaScript to carry
    /// out the answer. So a stack overflow never leaves the two sides in disagreement.
    #[inline(always)]
    fn call(&self, registers: &Registers) -> Option<Answer> {
        let [code, id, ..] = registers.integers();
        let tested = code & Flag::StackTested as u32;
        let (op, position) = (Op::decode(code ^ tested)?, stack::position());
        let is_too_deep = self.stack.is_too_deep(position);
        if op.checks_stack()
            && let Some(room) = self.stack.needs_test(position, op.starts_next(), tested != 0)
        {
            return Some(Answer::new(Verdict::TestStack, Ticket(room as u32)));
        } else if op == Op::CheckStack {
            return Some(Verdict::None.into());
        }
        let mut drivers = self.drivers.borrow_mut();
        let driver = drivers.get_mut(id as usize)?;
        if is_too_deep && op.starts_next() && driver.has_queue() {
            return Some(Verdict::TooDeep.into());
        }
        driver.execute(op, registers)
    }
}
