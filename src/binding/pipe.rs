//! The class that `lib/dispatcher.js` talks to. It converts and delegates. `hot.rs` adds four methods.

use std::rc::Rc;

use napi::bindgen_prelude::Object;
use napi::{Env, Error, Result, Status};
use napi_derive::napi;

use super::answer::Answer;
use super::driver::Driver;
use super::host::{Anchor, Host};
use super::pipes::Stuck;
use super::sys::host_of;
use crate::scheduler::{Scheduler, Settings, Ticket};
use crate::time::{Now, Span};

#[napi(object)]
pub struct PipeOptions {
    pub disabled: bool,
    pub refuse: bool,
    pub queue_length: f64,
    /// In milliseconds, or `Infinity`.
    pub timeout: f64,
}

impl PipeOptions {
    fn into_settings(self, limit: f64) -> Settings {
        Settings {
            limit,
            disabled: self.disabled,
            refuse_at: self.refuse.then_some(self.queue_length),
            timeout: Span::finite(self.timeout),
        }
    }
}

#[napi]
pub struct Pipe {
    host: Rc<Host>,
    id: u32,
}

#[napi]
impl Pipe {
    /// `owner.wake()` is called from the event loop when something may have come due.
    #[napi(constructor, catch_unwind)]
    pub fn new(env: &Env, limit: f64, options: PipeOptions, owner: Object) -> Result<Self> {
        let host = host_of(env)?;
        let scheduler = Scheduler::new(options.into_settings(limit));
        let id = host.pipes.insert(Driver::new(scheduler, Anchor::new(env, &owner)?));
        Ok(Self { host, id })
    }

    /// The first operand of the hot calls.
    #[napi(getter)]
    pub fn id(&self) -> u32 {
        self.id
    }

    /// Returns whether to call `next`.
    #[napi(catch_unwind)]
    pub fn configure(&self, limit: f64, options: PipeOptions) -> Result<bool> {
        self.with(|driver| {
            driver.scheduler.configure(options.into_settings(limit));
            Some(driver.scheduler.has_more())
        })
    }

    #[napi(catch_unwind)]
    pub fn set_active(&self, active: f64) -> Result<()> {
        self.always(|driver| driver.scheduler.overwrite_active(active.min(i32::MAX.into()) as u32))
    }

    /// Starts a task whatever the limit.
    #[napi(catch_unwind)]
    pub fn run(&self) -> Result<u32> {
        self.always(|driver| Answer::from(driver.scheduler.force(&driver.clock)).0)
    }

    /// Queues a task whatever the limit.
    #[napi(catch_unwind)]
    pub fn enqueue(&self) -> Result<u32> {
        self.always(|driver| Answer::from(driver.scheduler.enqueue()).0)
    }

    /// Forgets waiting tasks.
    #[napi(catch_unwind)]
    pub fn remove(&self, tickets: Vec<u32>) -> Result<()> {
        self.with(|driver| tickets.into_iter().try_for_each(|t| driver.scheduler.remove(Ticket(t))))
    }

    /// Makes a waiting task the youngest.
    #[napi(catch_unwind)]
    pub fn move_to_back(&self, ticket: u32) -> Result<()> {
        self.with(|driver| driver.scheduler.move_to_back(Ticket(ticket)))
    }

    /// The tickets of the first `count` waiting tasks, in order.
    #[napi(catch_unwind)]
    pub fn queue(&self, count: u32) -> Result<Vec<u32>> {
        self.always(|driver| driver.scheduler.queue().take(count as usize).map(|t| t.0).collect())
    }

    /// Begins a round of calls to `expire`.
    #[napi(catch_unwind)]
    pub fn wake(&self) -> Result<()> {
        self.always(Driver::wake)
    }

    #[napi(catch_unwind)]
    pub fn expire(&self) -> Result<u32> {
        self.always(|driver| driver.expire().0)
    }

    /// Stops following real time, and moves the clock forward.
    #[napi(catch_unwind)]
    pub fn advance_fake_clock(&self, millis: f64) -> Result<()> {
        self.always(|driver| driver.clock.advance(Span::from_millis(millis)))
    }

    #[napi(catch_unwind)]
    pub fn use_real_clock(&self) -> Result<()> {
        self.always(Driver::use_real_clock)
    }

    /// Milliseconds until `wake` is due, or `Infinity`.
    #[napi(catch_unwind)]
    pub fn time_to_wake(&self) -> Result<f64> {
        self.always(|driver| {
            let deadline = driver.scheduler.next_deadline();
            deadline.map_or(f64::INFINITY, |deadline| (deadline - driver.clock.read()).as_millis())
        })
    }

    fn with<T>(&self, operation: impl FnOnce(&mut Driver) -> Option<T>) -> Result<T> {
        let outcome = self.host.pipes.with(self.id, operation);
        outcome.ok_or_else(|| Error::new(Status::InvalidArg, "The ticket is not valid here"))
    }

    fn always<T>(&self, operation: impl FnOnce(&mut Driver) -> T) -> Result<T> {
        self.with(|driver| Some(operation(driver)))
    }
}

impl Drop for Pipe {
    fn drop(&mut self) {
        self.host.pipes.remove(self.id);
    }
}

/// What would be left undone if this thread ended now.
#[napi(catch_unwind)]
pub fn count_stuck(env: &Env) -> Result<Stuck> {
    Ok(host_of(env)?.pipes.stuck())
}
