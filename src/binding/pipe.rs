//! The class that `lib/dispatcher.js` talks to. It converts and delegates. `hot.rs` adds four methods.

use std::rc::Rc;

use napi::bindgen_prelude::Object;
use napi::{Env, Error, Result, Status};
use napi_derive::napi;

use super::answer::Answer;
use super::driver::Driver;
use super::host::{Anchor, Host};
use super::link::Link;
use super::options::{PipeOptions, SharedOptions, Source, own_limit, retry};
use super::pipes::Stuck;
use super::sys::host_of;
use crate::scheduler::{Origin, Priority, Terms, Ticket, Totals, Weight};
use crate::shared::News;
use crate::time::{Now, Span};

#[napi(object)]
pub struct Stats {
    pub running: f64,
    pub waiting: f64,
    pub started: f64,
    pub finished: f64,
    pub timed_out: f64,
    pub refused: f64,
    pub aborted: f64,
}

#[napi(object)]
pub struct LinkNews {
    #[napi(ts_type = "'connected' | 'lost' | 'unreachable'")]
    pub kind: String,
    pub reason: String,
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
    pub fn new(
        env: &Env,
        limit: f64,
        options: PipeOptions,
        owner: Object,
        shared: Option<SharedOptions>,
    ) -> Result<Self> {
        let (host, anchor) = (host_of(env)?, Anchor::new(env, &owner)?);
        let link = shared.map(|shared| shared.join(anchor.waker())).transpose()?;
        let id = host.pipes.insert(Driver::new(options.into_settings(limit)?, anchor, link));
        Ok(Self { host, id })
    }

    /// The first operand of the hot calls.
    #[napi(getter)]
    pub fn id(&self) -> u32 {
        self.id
    }

    #[napi(catch_unwind)]
    pub fn configure(&self, limit: f64, options: PipeOptions) -> Result<()> {
        let settings = options.into_settings(limit)?;
        self.always(|driver| driver.configure(settings))
    }

    /// Whether to call `next` after a change from outside.
    #[napi(catch_unwind)]
    pub fn has_more(&self) -> Result<bool> {
        self.always(Driver::has_more)
    }

    /// A task with terms of its own arrives. What is left out is inherited from the pipe, or is none.
    // An object would cost a call into V8 for each property of each task.
    #[allow(clippy::too_many_arguments)]
    #[napi(catch_unwind)]
    pub fn add(
        &self,
        source: u32,
        priority: f64,
        weight: f64,
        key: Option<String>,
        timeout: Option<f64>,
        max_wait: Option<f64>,
        retries: Option<f64>,
        delay: Option<f64>,
        max_delay: Option<f64>,
    ) -> Result<u32> {
        self.with(|driver| {
            let origin = Source::decode(source)?;
            let terms = Terms {
                priority: Priority::new(priority)?,
                weight: Weight::new(weight as u64)?,
                timeout: own_limit(timeout),
                max_wait: own_limit(max_wait),
                retry: retry(retries, delay, max_delay),
                ..Terms::PLAIN
            };
            let admission =
                driver.scheduler.admit_keyed(origin, &terms, key.as_deref(), &driver.clock);
            Some(driver.answer_arrival(origin, admission).0)
        })
    }

    #[napi(catch_unwind)]
    pub fn can_retry(&self, ticket: u32) -> Result<bool> {
        self.always(|driver| driver.scheduler.can_retry(Ticket(ticket)))
    }

    /// Ends an attempt that failed, in place of `finish`. The task waits under the same ticket.
    #[napi(catch_unwind)]
    pub fn back_off(&self, ticket: u32) -> Result<()> {
        self.with(|driver| {
            driver.scheduler.back_off(Ticket(ticket), fastrand::f64(), &driver.clock)
        })
    }

    #[napi(catch_unwind)]
    pub fn set_active(&self, active: f64) -> Result<()> {
        self.always(|driver| {
            driver.scheduler.overwrite_active(active as u64);
        })
    }

    /// Starts a task whatever the limit.
    #[napi(catch_unwind)]
    pub fn run(&self) -> Result<u32> {
        self.always(|driver| {
            let admission = driver.scheduler.start_new(&Terms::PLAIN, &driver.clock);
            driver.answer_arrival(Origin::Push, admission).0
        })
    }

    /// Queues a task whatever the limit.
    #[napi(catch_unwind)]
    pub fn enqueue(&self) -> Result<u32> {
        self.always(|driver| Answer::from(driver.scheduler.enqueue(&Terms::PLAIN, &driver.clock)).0)
    }

    /// Forgets a waiting task, or with no ticket only counts that some other was aborted.
    #[napi(catch_unwind)]
    pub fn abort(&self, ticket: Option<u32>) -> Result<()> {
        self.with(|driver| driver.scheduler.abort(ticket.map(Ticket)))
    }

    /// Forgets every waiting task, and returns their tickets.
    #[napi(catch_unwind)]
    pub fn clear(&self) -> Result<Vec<u32>> {
        self.always(|driver| numbers(driver.scheduler.clear()))
    }

    #[napi(catch_unwind)]
    pub fn pause(&self, millis: f64) -> Result<()> {
        self.always(|driver| {
            driver.scheduler.pause(driver.clock.read() + Span::from_millis(millis))
        })
    }

    #[napi(catch_unwind)]
    pub fn resume(&self) -> Result<()> {
        self.always(|driver| driver.scheduler.resume())
    }

    #[napi(catch_unwind)]
    pub fn is_paused(&self) -> Result<bool> {
        self.always(|driver| driver.scheduler.is_paused(&driver.clock))
    }

    #[napi(catch_unwind)]
    pub fn stats(&self) -> Result<Stats> {
        self.always(|Driver { scheduler, .. }| {
            let Totals { started, ended, timed_out, overdue, refused, aborted } =
                scheduler.totals();
            Stats {
                running: scheduler.running() as f64,
                waiting: scheduler.waiting() as f64,
                started: started as f64,
                finished: ended.saturating_sub(timed_out) as f64,
                timed_out: (timed_out + overdue) as f64,
                refused: refused as f64,
                aborted: aborted as f64,
            }
        })
    }

    /// Makes a waiting task the youngest.
    #[napi(catch_unwind)]
    pub fn move_to_back(&self, ticket: u32) -> Result<()> {
        self.with(|driver| driver.scheduler.move_to_back(Ticket(ticket)))
    }

    /// The tickets of the first `count` waiting tasks, in order.
    #[napi(catch_unwind)]
    pub fn queue(&self, count: u32) -> Result<Vec<u32>> {
        self.always(|driver| numbers(driver.scheduler.queue(count as usize)))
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

    /// Asks a shared limit for news of its connection.
    #[napi(catch_unwind)]
    pub fn connect(&self) -> Result<()> {
        self.with_link(|link| link.backend.connect())
    }

    #[napi(catch_unwind)]
    pub fn disconnect(&self) -> Result<()> {
        self.with_link(|link| link.backend.disconnect())
    }

    #[napi(catch_unwind)]
    pub fn is_link_busy(&self) -> Result<bool> {
        self.with_link(|link| link.backend.is_busy())
    }

    #[napi(catch_unwind)]
    pub fn take_news(&self) -> Result<Option<LinkNews>> {
        self.with_link(|link| {
            let (kind, reason) = match link.take_news()? {
                News::Connected => ("connected", String::new()),
                News::LeaseLost => ("lost", String::new()),
                News::Unreachable(reason) => ("unreachable", reason),
            };
            Some(LinkNews { kind: kind.into(), reason })
        })
    }

    /// Forgets every waiting task, counts it as refused, and returns the tickets.
    #[napi(catch_unwind)]
    pub fn refuse_waiting(&self) -> Result<Vec<u32>> {
        self.always(|driver| numbers(driver.scheduler.refuse_waiting()))
    }

    fn with_link<T>(&self, operation: impl FnOnce(&mut Link) -> T) -> Result<T> {
        self.with(|driver| driver.link.as_deref_mut().map(operation))
    }

    fn with<T>(&self, operation: impl FnOnce(&mut Driver) -> Option<T>) -> Result<T> {
        let outcome = self.host.pipes.with(self.id, operation);
        outcome.ok_or_else(|| {
            Error::new(Status::InvalidArg, "An operand is not valid, or no longer is")
        })
    }

    fn always<T>(&self, operation: impl FnOnce(&mut Driver) -> T) -> Result<T> {
        self.with(|driver| Some(operation(driver)))
    }
}

fn numbers(tickets: Vec<Ticket>) -> Vec<u32> {
    tickets.into_iter().map(|ticket| ticket.0).collect()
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
