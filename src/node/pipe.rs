//! The class behind `lib/core/scheduler.js`. Ops reach a pipe through `pipes.rs`, by its id. The methods
//! here are for what does not fit in the registers: lists, text, and the clock.

use std::rc::Rc;

use bagpipe_core::protocol::key_text;
use bagpipe_core::{Now, Span, Ticket, Time, TimerChange};
use napi::bindgen_prelude::{Object, Utf16String};
use napi::{Env, Error, Result, Status};
use napi_derive::napi;

use super::driver::{Driver, HostAlarm};
use super::link::Link;
use super::pipes::{Pipes, Stuck};
use super::shared::{SharedOptions, join};
use super::sys;
use super::wake::WakeHandle;
use crate::shared::Event;

#[napi(object, object_from_js = false)]
pub struct LinkEvent {
    #[napi(ts_type = "'connected' | 'lost' | 'unreachable'")]
    pub kind: &'static str,
    pub reason: String,
}

#[napi]
pub struct Pipe {
    pipes: Rc<Pipes>,
    id: u32,
}

#[napi]
impl Pipe {
    /// `owner.wake()` is called from the event loop when something may have come due.
    #[napi(constructor, catch_unwind)]
    pub fn new(env: &Env, owner: Object, shared: Option<SharedOptions>) -> Result<Self> {
        let (pipes, wake) = (sys::find::<Pipes>(env)?, WakeHandle::new(env, &owner)?);
        let link = shared.map(|options| join(options, &wake)).transpose()?;
        let id = pipes.insert(Driver::new(wake, link));
        Ok(Self { pipes, id })
    }

    #[napi(getter)]
    pub fn id(&self) -> u32 {
        self.id
    }

    /// Those of the queue from `start` up to `end`, in order.
    #[napi(catch_unwind)]
    pub fn queued_tickets(&self, start: u32, end: u32) -> Result<Vec<u32>> {
        self.with(|driver| numbers(driver.scheduler().queued_tickets(start as usize..end as usize)))
    }

    /// Those that are queued or backing off, oldest first.
    #[napi(catch_unwind)]
    pub fn waiting_tickets(&self) -> Result<Vec<u32>> {
        self.with(|driver| numbers(driver.scheduler().waiting_tickets()))
    }

    #[napi(catch_unwind)]
    pub fn key_of(&self, ticket: u32) -> Result<Option<Utf16String>> {
        self.with(|driver| {
            driver
                .scheduler()
                .key_of(Ticket(ticket))
                .map(|name| key_text(name).collect::<Vec<_>>().into())
        })
    }

    /// The old ticket for each new one, or null if the pipe had no memory to give back.
    #[napi(catch_unwind)]
    pub fn compact(&self) -> Result<Option<Vec<u32>>> {
        self.with(|driver| driver.compact().inspect(|_| sys::trim_heap()).map(numbers))
    }

    /// Whether JavaScript keeps the alarm, and the timers of tasks that are pending or set from now on.
    #[napi(catch_unwind)]
    pub fn use_host_timers(&self, is_host: bool) -> Result<()> {
        self.with(|driver| driver.use_host_timers(is_host))
    }

    /// For each change a ticket, or -1 for the alarm; a delay, or -1 to clear the timer; a deadline;
    /// and 1 if the timer should keep the process alive.
    #[napi(catch_unwind)]
    pub fn take_timer_changes(&self) -> Result<Vec<f64>> {
        self.with(|driver| {
            let (changes, alarm) = driver.take_timer_changes();
            let tasks = changes.into_iter().map(|change| match change {
                TimerChange::Clear(ticket) => [ticket.0.into(), -1.0, 0.0, 0.0],
                TimerChange::Set { ticket, delay, deadline } => {
                    [ticket.0.into(), delay.as_millis(), deadline.as_millis(), 1.0]
                }
            });
            let alarm = alarm.map(|HostAlarm { deadline, is_awaited }| {
                let delay = (deadline - driver.clock.read()).as_millis();
                let delay = if deadline == Time::NEVER { -1.0 } else { delay };
                [-1.0, delay, deadline.as_millis(), is_awaited.into()]
            });
            tasks.chain(alarm).flatten().collect()
        })
    }

    /// Whether the clock stands still between calls of `advanceClock`.
    #[napi(catch_unwind)]
    pub fn freeze_clock(&self, is_frozen: bool) -> Result<()> {
        self.with(|driver| driver.clock.freeze(is_frozen))
    }

    /// Moves the clock forward by `millis`, and then further if it has not reached `at_least`.
    #[napi(catch_unwind)]
    pub fn advance_clock(&self, millis: f64, at_least: f64) -> Result<()> {
        self.with(|driver| {
            let to_reach = Time::from_millis(at_least) - driver.clock.read();
            driver.clock.advance(Span::from_millis(millis).max(to_reach));
        })
    }

    /// Asks a shared limit for a 'connected' or 'unreachable' event.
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
        self.with_link(|link| link.is_busy())
    }

    #[napi(catch_unwind)]
    pub fn take_link_event(&self) -> Result<Option<LinkEvent>> {
        self.with_link(|link| {
            let (kind, reason) = match link.take_event()? {
                Event::Connected => ("connected", String::new()),
                Event::LeaseLost => ("lost", String::new()),
                Event::Unreachable(reason) => ("unreachable", reason),
            };
            Some(LinkEvent { kind, reason })
        })
    }

    fn with_link<T>(&self, operation: impl FnOnce(&mut Link) -> T) -> Result<T> {
        let outcome = self.with(|driver| driver.with_link(operation))?;
        outcome.ok_or_else(|| Error::new(Status::InvalidArg, "The pipe has no shared limit"))
    }

    fn with<T>(&self, operation: impl FnOnce(&mut Driver) -> T) -> Result<T> {
        self.pipes
            .with(self.id, operation)
            .ok_or_else(|| Error::from_reason("The thread is ending"))
    }
}

impl Drop for Pipe {
    fn drop(&mut self) {
        self.pipes.remove(self.id);
    }
}

fn numbers(tickets: Vec<Ticket>) -> Vec<u32> {
    tickets.into_iter().map(|ticket| ticket.0).collect()
}

/// What would be left undone if this thread ended now.
#[napi(catch_unwind)]
pub fn count_stuck(env: &Env) -> Result<Stuck> {
    Ok(sys::find::<Pipes>(env)?.stuck())
}
