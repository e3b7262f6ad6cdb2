//! A limit for any number of processes, kept in Redis.
//!
//! The JavaScript thread only changes a `Ledger`. A `Session` on another thread keeps the server up to
//! date with it, renews the lease, and writes the server's grants back.

mod ledger;
mod server;
mod session;

use std::mem;
use std::sync::Arc;
use std::task::Waker;

use parking_lot::Mutex;
use tokio::runtime::Builder;
use tokio::sync::Notify;

use super::{Backend, Limits, News, RedisOptions};
use crate::runtime::Reactor;
use crate::scheduler::{Claim, Credit};
use crate::time::Span;
use ledger::Ledger;
use server::Server;
use session::Session;

static NETWORK: Reactor = Reactor::new("bagpipe-redis", Builder::enable_all);

/// What a member and its session share.
struct Desk {
    server: Server,
    lease: Span,
    connect_timeout: Span,
    ledger: Mutex<Ledger>,
    /// Tells the session that the ledger has changed.
    changed: Notify,
    waker: Waker,
}

pub struct Member {
    desk: Arc<Desk>,
    has_session: bool,
    has_news_for_session: bool,
}

impl Member {
    pub fn join(name: &str, options: RedisOptions, waker: Waker) -> Result<Self, String> {
        let RedisOptions { url, lease, connect_timeout } = options;
        let (server, ledger, changed) = (Server::new(&url, name)?, Mutex::default(), Notify::new());
        let desk = Arc::new(Desk { server, lease, connect_timeout, ledger, changed, waker });
        Ok(Self { desk, has_session: false, has_news_for_session: false })
    }

    fn update(&mut self, change: impl FnOnce(&mut Ledger)) {
        let mut ledger = self.desk.ledger.lock();
        change(&mut ledger);
        if self.has_session {
            let has_work = ledger.needs_sync() || ledger.is_closing;
            if has_work {
                // The session is told on the wake that this brings, when the present turn of the event
                // loop is over. All the tasks that end in one turn then share one call to the server.
                self.has_news_for_session = true;
                self.desk.waker.wake_by_ref();
            }
        } else if ledger.needs_server() {
            match NETWORK.handle() {
                Ok(network) => {
                    network.spawn(Session::new(Arc::clone(&self.desk)).run());
                    self.has_session = true;
                }
                Err(error) => {
                    ledger.fail(self.desk.server.describe(&error));
                    self.desk.waker.wake_by_ref();
                }
            }
        }
    }
}

impl Backend for Member {
    fn set_limits(&mut self, limits: Limits) {
        self.update(|ledger| ledger.set_limits(limits));
    }

    fn claim(&mut self, claim: Claim) {
        self.update(|ledger| ledger.claim(claim));
    }

    fn take_credit(&mut self) -> Credit {
        self.desk.ledger.lock().take_credit()
    }

    fn take_news(&mut self) -> Option<News> {
        if mem::take(&mut self.has_news_for_session) {
            self.desk.changed.notify_one();
        }
        self.desk.ledger.lock().take_news()
    }

    fn connect(&mut self) {
        self.update(|ledger| ledger.is_connection_awaited = true);
    }

    fn disconnect(&mut self) {
        self.update(|ledger| ledger.is_closing = true);
    }

    fn is_busy(&self) -> bool {
        self.desk.ledger.lock().is_busy()
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.desk.ledger.lock().leave();
        self.desk.changed.notify_one();
    }
}
