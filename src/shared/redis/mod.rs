//! A limit for any number of processes, kept in Redis.
//!
//! The JavaScript thread only changes a `LeaseState`. A `Session` on another thread keeps the server up to
//! date with it, renews the lease, and writes the server's grants back. The sessions of a process
//! share a `Server` for each address, which has one `Connection` to each node that they need.

mod cluster;
mod connection;
mod departure;
mod endpoint;
mod failure;
mod grace;
mod hash_slot;
mod lease;
mod node;
mod observations;
mod route;
mod script;
mod sentinel;
mod server;
mod session;
mod socket;
mod subscriptions;
mod tls;

use std::mem;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::runtime::Builder;
use tokio::sync::Notify;

use super::share::{Event, Grant, RedisOptions, Share};
use crate::runtime::Reactor;
use bagpipe_core::Arrival;
use bagpipe_core::sharing::{Bounds, Claim, Usage};
pub use departure::await_departures;
use lease::LeaseState;
use server::Server;
use session::{Session, SharedState};
pub use tls::trust_by_default;

static NETWORK: Reactor = Reactor::new("bagpipe-redis", Builder::enable_all);

/// How long a process that exits waits for the server to take its slots back.
const EXIT_PATIENCE: Duration = Duration::from_secs(1);
/// The same for a pipe that was dropped before, as it is when its shutdown has run out of time.
const DROP_PATIENCE: Duration = Duration::from_millis(200);

pub struct Membership {
    shared: Arc<SharedState>,
    has_session: bool,
    must_notify_session: bool,
}

impl Membership {
    pub fn join(name: &str, options: RedisOptions, waker: Waker) -> Result<Self, String> {
        let RedisOptions { address, lease, connect_timeout } = options;
        let (server, state, changed) = (Server::at(address)?, Mutex::default(), Notify::new());
        let shared = Arc::new(SharedState {
            server,
            name: name.into(),
            lease,
            connect_timeout,
            state,
            changed,
            waker,
        });
        Ok(Self { shared, has_session: false, must_notify_session: false })
    }

    fn leave_within(&self, patience: Duration) {
        self.shared.state.lock().leave(patience);
        self.shared.changed.notify_one();
    }

    fn update(&mut self, change: impl FnOnce(&mut LeaseState)) {
        let mut state = self.shared.state.lock();
        change(&mut state);
        if self.has_session {
            let has_work = state.needs_sync() || state.is_closing;
            if has_work {
                // The session is told on the wake that this brings, when this iteration of the event
                // loop is over. All the tasks that end in one iteration then share one call to the server.
                self.must_notify_session = true;
                self.shared.waker.wake_by_ref();
            }
        } else if state.needs_server() {
            match NETWORK.handle() {
                Ok(network) => {
                    network.spawn(Session::new(Arc::clone(&self.shared)).run());
                    self.has_session = true;
                }
                Err(error) => {
                    state.fail(self.shared.server.describe(&error.to_string()));
                    self.shared.waker.wake_by_ref();
                }
            }
        }
    }
}

impl Share for Membership {
    fn set_limits(&mut self, limits: Bounds) {
        self.update(|state| state.set_limits(limits));
    }

    fn claim(&mut self, claim: Claim, usage: Usage) {
        self.update(|state| state.claim(claim, usage));
    }

    fn take_grant(&mut self) -> Option<Grant> {
        self.shared.state.lock().take_grant()
    }

    fn denied(&self) -> Arrival {
        self.shared.state.lock().denied()
    }

    fn take_event(&mut self) -> Option<Event> {
        if mem::take(&mut self.must_notify_session) {
            self.shared.changed.notify_one();
        }
        self.shared.state.lock().take_event()
    }

    fn connect(&mut self) {
        self.update(|state| state.is_connection_awaited = true);
    }

    fn disconnect(&mut self) {
        self.update(|state| state.is_closing = true);
    }

    fn leave(&mut self) {
        self.leave_within(EXIT_PATIENCE);
    }

    fn is_busy(&self) -> bool {
        self.shared.state.lock().is_busy()
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        self.leave_within(DROP_PATIENCE);
    }
}
