//! What all the pipes of a process that have one address share: a connection, and a channel for their notices.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::timeout;

use super::connection::Connection;
use super::endpoint::{Endpoint, MAX_ATTEMPT};
use super::failure::{self, Failure};
use super::script::{Caller, Message, PREFIX};
use crate::shared::backend::Address;

/// However many pipes try, a failure answers for all of them for this long.
const MIN_GAP: Duration = Duration::from_millis(50);

static SERVERS: LazyLock<Mutex<HashMap<Address, Weak<Server>>>> = LazyLock::new(Mutex::default);

type Inboxes = Mutex<HashMap<String, UnboundedSender<Message>>>;

pub struct Server {
    endpoint: Endpoint,
    name: String,
    /// Names the channel, and begins the id of each pipe.
    id: String,
    last_pipe: AtomicU64,
    inboxes: Arc<Inboxes>,
    last_attempt: tokio::sync::Mutex<Attempt>,
}

enum Attempt {
    /// The sessions keep it open.
    Opened(Weak<Connection>),
    Failed(Instant, Failure),
}

/// The messages for one pipe.
pub struct Inbox {
    pub messages: UnboundedReceiver<Message>,
    id: String,
    all: Arc<Inboxes>,
}

impl Drop for Inbox {
    fn drop(&mut self) {
        self.all.lock().remove(&self.id);
    }
}

impl Server {
    pub fn at(address: Address) -> Result<Arc<Self>, String> {
        let mut servers = SERVERS.lock();
        if let Some(server) = servers.get(&address).and_then(Weak::upgrade) {
            return Ok(server);
        }
        let (endpoint, name) = Endpoint::new(&address)?;
        // Not fastrand's own seed, which is a hash of the time and could be the same on two machines.
        let id = format!("{:016x}", RandomState::new().hash_one(()));
        let (last_pipe, inboxes) = Default::default();
        let last_attempt = Attempt::Opened(Weak::new()).into();
        let server = Arc::new(Self { endpoint, name, id, last_pipe, inboxes, last_attempt });
        if servers.len() == servers.capacity() {
            servers.retain(|_, server| server.strong_count() > 0);
        }
        servers.insert(address, Arc::downgrade(&server));
        Ok(server)
    }

    pub fn enrol(&self, name: &str) -> (Caller, Inbox) {
        let id = format!("{}{:x}", self.id, self.last_pipe.fetch_add(1, Ordering::Relaxed));
        let (sender, messages) = unbounded_channel();
        self.inboxes.lock().insert(id.clone(), sender);
        let caller = Caller::new(name, id.clone(), !matches!(self.endpoint, Endpoint::Cluster(_)));
        (caller, Inbox { messages, id, all: Arc::clone(&self.inboxes) })
    }

    /// The open connection, or else a new one.
    pub async fn connect(&self) -> Result<Arc<Connection>, Failure> {
        let asked_at = Instant::now();
        let mut last_attempt = self.last_attempt.lock().await;
        match &*last_attempt {
            Attempt::Opened(open) => {
                if let Some(connection) = open.upgrade().filter(|open| !open.has_ended()) {
                    return Ok(connection);
                }
            }
            Attempt::Failed(at, failure) if *at + MIN_GAP > asked_at => return Err(failure.clone()),
            Attempt::Failed(..) => {}
        }
        let outcome = self.open().await.map(Arc::new);
        *last_attempt = match &outcome {
            Ok(connection) => Attempt::Opened(Arc::downgrade(connection)),
            Err(failure) => Attempt::Failed(Instant::now(), failure.clone()),
        };
        outcome
    }

    async fn open(&self) -> Result<Connection, Failure> {
        let inboxes = Arc::clone(&self.inboxes);
        let deliver = move |text: &str| {
            if let Some((id, message)) = Message::parse_published(text) {
                inboxes.lock().get(id).map(|inbox| inbox.send(message));
            }
        };
        let channel = format!("{PREFIX}{}", self.id);
        // Boxed, or each session would be as large as an attempt to connect.
        let attempt =
            timeout(2 * MAX_ATTEMPT, Box::pin(Connection::open(&self.endpoint, &channel, deliver)));
        attempt.await.unwrap_or_else(|_| Err(Failure::of_connection(failure::TIMED_OUT)))
    }

    pub fn describe(&self, cause: &str) -> String {
        format!("Cannot use Redis at {}: {cause}", self.name)
    }
}
