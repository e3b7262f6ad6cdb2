//! The pipes of one thread, by id, so that a hot call finds its pipe without unwrapping an object.

use std::cell::{Cell, RefCell};

use slab::Slab;

use super::driver::Driver;

#[derive(Default)]
pub struct Pipes {
    drivers: RefCell<Slab<Driver>>,
    /// The tasks that were left in pipes which have been collected.
    abandoned: Cell<Stuck>,
}

/// Tasks that wait, and the running tasks of the same pipes.
#[napi_derive::napi(object)]
#[derive(Clone, Copy, Default)]
pub struct Stuck {
    pub waiting: f64,
    pub running: f64,
}

impl Stuck {
    fn plus(mut self, driver: &Driver) -> Self {
        let waiting = driver.scheduler.waiting();
        if waiting > 0 {
            self.waiting += waiting as f64;
            self.running += driver.scheduler.running() as f64;
        }
        self
    }
}

impl Pipes {
    pub fn insert(&self, driver: Driver) -> u32 {
        self.drivers.borrow_mut().insert(driver) as u32
    }

    pub fn remove(&self, id: u32) {
        let removed = self.drivers.borrow_mut().try_remove(id as usize);
        if let Some(driver) = removed {
            self.abandoned.set(self.abandoned.get().plus(&driver));
        }
    }

    pub fn remove_all(&self) {
        self.drivers.take();
    }

    /// Runs `operation`, and then sees to the pipe's alarm. `None` if there is no such pipe.
    #[inline(always)]
    pub fn with<T>(&self, id: u32, operation: impl FnOnce(&mut Driver) -> Option<T>) -> Option<T> {
        let mut drivers = self.drivers.borrow_mut();
        let driver = drivers.get_mut(id as usize)?;
        let outcome = operation(driver);
        driver.keep_watch();
        outcome
    }

    pub fn stuck(&self) -> Stuck {
        let drivers = self.drivers.borrow();
        drivers.iter().fold(self.abandoned.get(), |stuck, (_, driver)| stuck.plus(driver))
    }
}
