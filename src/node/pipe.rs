//! The class behind `lib/core/scheduler.js`. Ops reach a pipe through `pipes.rs`, by its id. The methods
//! here are for what does not fit in the registers: lists, text, and the clock. `Driver` documents them.

use std::rc::Rc;

use bagpipe_core::{Span, Ticket, Time};
use napi::bindgen_prelude::{Object, Utf16String};
use napi::{Env, Error, Result, Status};
use napi_derive::napi;

use super::host::{Driver, Host};
use super::link::Link;
use super::pipes::Pipes;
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
        let id = pipes
            .table
            .borrow_mut()
            .drivers
            .insert(Driver::new(Host::new(wake, link), fastrand::u64(..))) as u32;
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
        self.with(|driver| driver.key_of(Ticket(ticket)).map(Into::into))
    }

    #[napi(catch_unwind)]
    pub fn compact(&self) -> Result<Option<Vec<u32>>> {
        self.with(|driver| driver.compact().inspect(|_| sys::trim_heap()).map(numbers))
    }

    #[napi(catch_unwind)]
    pub fn use_host_timers(&self, is_host: bool) -> Result<()> {
        self.with(|driver| driver.use_host_timers(is_host))
    }

    #[napi(catch_unwind)]
    pub fn take_timer_changes(&self) -> Result<Vec<f64>> {
        self.with(Driver::take_timer_changes)
    }

    /// Whether the clock stands still between calls of `advanceClock`.
    #[napi(catch_unwind)]
    pub fn freeze_clock(&self, is_frozen: bool) -> Result<()> {
        self.with(|driver| driver.clock.freeze(is_frozen))
    }

    #[napi(catch_unwind)]
    pub fn advance_clock(&self, millis: f64, at_least: f64) -> Result<()> {
        self.with(|driver| {
            driver.clock.advance(Span::from_millis(millis), Time::from_millis(at_least))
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
        let outcome = self.with(|driver| {
            driver.host.link.as_deref_mut().map(operation).inspect(|_| driver.watch_deadline())
        })?;
        outcome.ok_or_else(|| Error::new(Status::InvalidArg, "The pipe has no shared limit"))
    }

    fn with<T>(&self, operation: impl FnOnce(&mut Driver) -> T) -> Result<T> {
        let outcome =
            self.pipes.table.borrow_mut().drivers.get_mut(self.id as usize).map(operation);
        outcome.ok_or_else(|| Error::from_reason("The thread is ending"))
    }
}

impl Drop for Pipe {
    fn drop(&mut self) {
        let driver = self.pipes.table.borrow_mut().remove(self.id);
        drop(driver);
    }
}

fn numbers(tickets: Vec<Ticket>) -> Vec<u32> {
    tickets.into_iter().map(|ticket| ticket.0).collect()
}

#[napi(object, object_from_js = false)]
pub struct Stuck {
    pub waiting: f64,
    pub running: f64,
}

#[napi(catch_unwind)]
pub fn count_stuck(env: &Env) -> Result<Stuck> {
    let stuck = sys::find::<Pipes>(env)?.table.borrow().stuck();
    Ok(Stuck { waiting: stuck.waiting, running: stuck.running })
}
