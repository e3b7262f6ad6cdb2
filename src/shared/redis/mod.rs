//! A limit for any number of processes, kept in Redis.
//!
//! The JavaScript thread only changes a `LeaseState`. A `Session` on another thread keeps the server up to
//! date with it, renews the lease, and writes the server's grants back.

mod lease;
mod server;
mod session;

use std::mem;
use std::sync::Arc;
use std::task::Waker;

use parking_lot::Mutex;
use tokio::runtime::Builder;
use tokio::sync::Notify;

use super::backend::{Backend, Event, Limits, RedisOptions};
use crate::runtime::Reactor;
use bagpipe_core::{Claim, Credit};
use lease::LeaseState;
use server::Server;
use session::{Session, SharedState};

static NETWORK: Reactor = Reactor::new("bagpipe-redis", Builder::enable_all);

pub struct Membership {
    shared: Arc<SharedState>,
    has_session: bool,
    must_notify_session: bool,
}

impl Membership {
    pub fn join(name: &str, options: RedisOptions, waker: Waker) -> Result<Self, String> {
        let RedisOptions { url, lease, connect_timeout } = options;
        let (server, state, changed) = (Server::new(&url, name)?, Mutex::default(), Notify::new());
        let shared =
            Arc::new(SharedState { server, lease, connect_timeout, state, changed, waker });
        Ok(Self { shared, has_session: false, must_notify_session: false })
    }

    fn update(&mut self, change: impl FnOnce(&mut LeaseState)) {
        let mut state = self.shared.state.lock();
        change(&mut state);
        if self.has_session {
            let has_work = state.needs_sync() || state.is_closing;
            if has_work {
                // The session is told on the wake that this brings, when the present turn of the event
                // loop is over. All the tasks that end in one turn then share one call to the server.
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
                    state.fail(self.shared.server.describe(&error));
                    self.shared.waker.wake_by_ref();
                }
            }
        }
    }
}

impl Backend for Membership {
    fn set_limits(&mut self, limits: Limits) {
        self.update(|state| state.set_limits(limits));
    }

    fn claim(&mut self, claim: Claim) {
        self.update(|state| state.claim(claim));
    }

    fn take_credit(&mut self) -> Credit {
        self.shared.state.lock().take_credit()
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

    fn is_busy(&self) -> bool {
        self.shared.state.lock().is_busy()
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        self.shared.state.lock().leave();
        self.shared.changed.notify_one();
    }
}
