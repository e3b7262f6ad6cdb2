//! The connection that all the pipes of a process use to one node. It is never repaired: after any doubt it
//! is replaced, so that the grace is considered afresh and every pipe says again what it holds.

use std::future;
use std::sync::Arc;

use parking_lot::Mutex;
use redis::{InfoDict, Msg, PushInfo, PushKind, Script};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::sync::watch;
use tokio::task::AbortHandle;

use super::endpoint::{Endpoint, Locator};
use super::failure::{self, Failure};
use super::grace::Mark;
use super::node::Node;
use super::observations::Observations;
use super::script::SOURCE;
use super::socket::Socket;
use super::subscriptions::Subscriptions;

#[derive(Clone, Debug)]
pub enum Status {
    InGrace,
    Ready,
    Ended(Failure),
}

pub struct Connection {
    pub node: Node,
    pub socket: Socket,
    pub subscriptions: Arc<Subscriptions>,
    pub observations: Arc<Mutex<Observations>>,
    pub mark: Mark,
    /// The hash of `mark.marked_script()`.
    pub marked_hash: String,
    pub has_info: bool,
    pub status: watch::Sender<Status>,
    supervisor: AbortHandle,
}

impl Connection {
    /// It lasts until the socket is closed or `replaced` resolves. `deliver` gets each message that is published.
    pub async fn open(
        endpoint: &Endpoint,
        node: Node,
        observations: Arc<Mutex<Observations>>,
        replaced: impl Future<Output = ()> + Send + 'static,
        deliver: impl Fn(&str) + Send + 'static,
    ) -> Result<Self, Failure> {
        let (sender, pushes) = unbounded_channel();
        let inner = endpoint.dialer.dial(&node, Some(sender)).await?;
        let socket = Socket { inner, is_asking: false };
        let (info, clock_offset) = tokio::try_join!(socket.info(), socket.clock_offset())?;
        let info = InfoDict::new(&info);
        let mode = info.get::<String>("redis_mode").or(info.get("server_mode"));
        match (&endpoint.locator, mode.as_deref()) {
            (Locator::Server(_), Some("cluster")) => Err(Failure::incurable(failure::IS_CLUSTER))?,
            (_, Some("sentinel")) => Err(Failure::incurable(failure::IS_SENTINEL))?,
            _ => observations.lock().note_info(&info),
        }
        let mark = Mark::new(&info, clock_offset);
        // Behind a proxy, the mark may be found on another shard than the one that was replaced.
        let trusts_mark = !observations.lock().is_suspect;
        let is_ready = mark.is_set(&socket).await? && trusts_mark;
        if !is_ready {
            socket.load_script(SOURCE).await?;
        }

        let status = watch::Sender::new(if is_ready { Status::Ready } else { Status::InGrace });
        let (subscriptions, unsubscribing) = Subscriptions::new(socket.clone());
        let grace = {
            let (mark, socket) = (mark.clone(), socket.clone());
            let (status, observations) = (status.clone(), Arc::clone(&observations));
            async move {
                if !is_ready {
                    mark.wait_and_set(&socket, trusts_mark).await?;
                    if change(&status, Status::Ready) {
                        observations.lock().is_suspect = false;
                    }
                }
                future::pending::<Result<(), _>>().await
            }
        };
        let own_status = status.clone();
        let supervisor = tokio::spawn(async move {
            let failure = tokio::select! {
                Err(failure) = grace => failure,
                () = replaced => Failure::of_connection("Sentinel has chosen another primary"),
                () = receive(pushes, deliver) => Failure::of_connection(failure::IS_CLOSED),
                () = unsubscribing => Failure::of_connection(failure::IS_CLOSED),
            };
            change(&own_status, Status::Ended(failure));
        });
        Ok(Self {
            node,
            socket,
            subscriptions,
            observations,
            marked_hash: Script::new(&mark.marked_script()).get_hash().into(),
            mark,
            has_info: !info.is_empty(),
            status,
            supervisor: supervisor.abort_handle(),
        })
    }

    pub fn end(&self, failure: Failure) {
        change(&self.status, Status::Ended(failure));
    }

    /// Why it has ended, if it has.
    pub fn check(&self) -> Result<(), Failure> {
        match &*self.status.borrow() {
            Status::Ended(failure) => Err(failure.clone()),
            _ => Ok(()),
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.supervisor.abort();
    }
}

/// Returns false if the connection has ended, since it then stays so.
fn change(status: &watch::Sender<Status>, new: Status) -> bool {
    status.send_if_modified(|old| {
        let is_open = !matches!(old, Status::Ended(_));
        if is_open {
            *old = new;
        }
        is_open
    })
}

/// Returns when the socket is closed.
async fn receive(mut pushes: UnboundedReceiver<PushInfo>, deliver: impl Fn(&str)) {
    while let Some(push) = pushes.recv().await.filter(|push| push.kind != PushKind::Disconnection) {
        if let Some(text) =
            Msg::from_push_info(push).and_then(|message| message.get_payload::<String>().ok())
        {
            deliver(&text);
        }
    }
}
