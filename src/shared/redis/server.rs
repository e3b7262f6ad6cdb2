//! What all the pipes of a process that have one address share: a connection to each node that they need.

use std::collections::HashMap;
use std::future;
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, Weak};
use std::time::Instant;

use parking_lot::Mutex;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::connection::Connection;
use super::endpoint::{Endpoint, Locator};
use super::failure::{Failure, SHARED_FOR};
use super::node::Node;
use super::observations::Observations;
use super::route::Route;
use super::script::{Caller, Message};
use crate::shared::share::Address;

static SERVERS: LazyLock<Mutex<HashMap<Address, Weak<Server>>>> = LazyLock::new(Mutex::default);

type Inboxes = Mutex<HashMap<String, UnboundedSender<Message>>>;

pub struct Server {
    endpoint: Endpoint,
    /// A part of the id of each pipe.
    id: u64,
    last_pipe: AtomicU64,
    inboxes: Arc<Inboxes>,
    /// In a cluster, by the address of a node. Otherwise there is one, under the empty string.
    lines: Mutex<HashMap<String, Arc<Line>>>,
}

/// The successive connections to one primary.
#[derive(Default)]
struct Line {
    last_attempt: tokio::sync::Mutex<Option<Attempt>>,
    observations: Arc<Mutex<Observations>>,
}

enum Attempt {
    /// The sessions keep it open.
    Opened(Weak<Connection>),
    Failed(Instant, Failure),
}

/// What a pipe's last attempt says about where its keys are.
#[derive(Default)]
pub enum Hint {
    #[default]
    None,
    /// The attempt failed, so they may have moved.
    Doubt,
    /// They are on this node, which is importing their hash slot.
    Importing(Node),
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
        let endpoint = Endpoint::new(&address)?;
        // Not fastrand's own seed, which is a hash of the time and could be the same on two machines.
        let id = RandomState::new().hash_one(());
        let (last_pipe, inboxes, lines) = Default::default();
        let server = Arc::new(Self { endpoint, id, last_pipe, inboxes, lines });
        if servers.len() == servers.capacity() {
            servers.retain(|_, server| server.strong_count() > 0);
        }
        servers.insert(address, Arc::downgrade(&server));
        Ok(server)
    }

    pub fn enrol(&self, name: &str) -> (Caller, Inbox) {
        let pipe = self.last_pipe.fetch_add(1, Ordering::Relaxed);
        let reads_v1 = !matches!(self.endpoint.locator, Locator::Cluster(_));
        let caller = Caller::new(name, self.id, pipe, reads_v1);
        let (sender, messages) = unbounded_channel();
        self.inboxes.lock().insert(caller.id.clone(), sender);
        let inbox = Inbox { messages, id: caller.id.clone(), all: Arc::clone(&self.inboxes) };
        (caller, inbox)
    }

    /// A route to the caller's keys, over the open connection or else a new one.
    pub async fn route(&self, caller: &Caller, hint: Hint) -> Result<Route, Failure> {
        let is_asking = matches!(hint, Hint::Importing(_));
        let connection = match &self.endpoint.locator {
            Locator::Server(node) => {
                self.connect("", async { Ok((node.clone(), future::pending())) }).await
            }
            Locator::Cluster(cluster) => {
                let node = match hint {
                    Hint::Importing(node) => node,
                    hint => {
                        let (is_in_doubt, dialer) =
                            (matches!(hint, Hint::Doubt), &self.endpoint.dialer);
                        cluster.primary_of(caller.hash_slot, is_in_doubt, dialer).await?
                    }
                };
                self.connect(&node.to_string(), async { Ok((node, future::pending())) }).await
            }
            Locator::Sentinels(sentinels) => {
                let locate = async {
                    let (answer, sentinels) = (sentinels.look_up().await?, Arc::clone(sentinels));
                    Ok((
                        answer.primary.clone(),
                        async move { sentinels.until_replaced(answer).await },
                    ))
                };
                self.connect("", locate).await
            }
        };
        Ok(Route::new(connection?, caller, is_asking))
    }

    /// `locate` runs only if there is no open connection. It gives the node, and a future for its replacement.
    async fn connect<Replaced: Future<Output = ()> + Send + 'static>(
        &self,
        key: &str,
        locate: impl Future<Output = Result<(Node, Replaced), Failure>>,
    ) -> Result<Arc<Connection>, Failure> {
        let (asked_at, line) =
            (Instant::now(), Arc::clone(self.lines.lock().entry(key.into()).or_default()));
        let mut last_attempt = line.last_attempt.lock().await;
        match &*last_attempt {
            Some(Attempt::Opened(open)) => {
                if let Some(connection) = open.upgrade().filter(|open| open.check().is_ok()) {
                    return Ok(connection);
                }
            }
            Some(Attempt::Failed(at, failure)) if *at + SHARED_FOR > asked_at => {
                return Err(failure.clone());
            }
            _ => {}
        }
        let inboxes = Arc::clone(&self.inboxes);
        let deliver = move |text: &str| {
            if let Some((id, message)) = Message::parse_published(text) {
                inboxes.lock().get(id).map(|inbox| inbox.send(message));
            }
        };
        let open = async {
            let ((node, replaced), observations) = (locate.await?, Arc::clone(&line.observations));
            Connection::open(&self.endpoint, node, observations, replaced, deliver).await
        };
        let outcome = open.await.map(Arc::new);
        *last_attempt = Some(match &outcome {
            Ok(connection) => Attempt::Opened(Arc::downgrade(connection)),
            Err(failure) => Attempt::Failed(Instant::now(), failure.clone()),
        });
        outcome
    }

    pub fn describe(&self, cause: &str) -> String {
        format!("Cannot use Redis at {}: {cause}", self.endpoint.name)
    }
}
