//! The connection that all the pipes of a process use to one address. It is never repaired: after any doubt it
//! is replaced, so that the grace is considered afresh and every pipe says again what it holds.

use std::future;
use std::time::Duration;

use redis::{Cmd, Msg, PushInfo, PushKind};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::sync::watch;
use tokio::task::AbortHandle;
use tokio::time::timeout;

use super::commands::Commands;
use super::endpoint::Endpoint;
use super::failure::{self, Failure};
use super::grace::{Mark, is_unknown_script};
use super::script::{RawReply, Reply, SOURCE};
use super::sentinel;

#[derive(Clone, Debug)]
pub enum Status {
    InGrace,
    Ready,
    Ended(Failure),
}

pub struct Connection {
    commands: Commands,
    pub status: watch::Sender<Status>,
    supervisor: AbortHandle,
}

impl Connection {
    /// `deliver` gets each message that is published on `channel`.
    pub async fn open(
        endpoint: &Endpoint,
        channel: &str,
        deliver: impl Fn(&str) + Send + 'static,
    ) -> Result<Self, Failure> {
        let (sender, pushes) = unbounded_channel();
        let mut watched = None;
        let commands = match endpoint {
            Endpoint::Server(client) => Commands::to_server(client, sender).await?,
            Endpoint::Cluster(cluster) => Commands::to_cluster(&cluster.client()?, sender).await?,
            Endpoint::Sentinels(sentinels) => {
                let mut lookup = sentinels.client()?;
                let client = lookup.async_get_client().await?;
                watched = Some((
                    lookup,
                    sentinels.primary.clone(),
                    client.get_connection_info().addr().clone(),
                ));
                Commands::to_server(&client, sender).await?
            }
        };
        let (subscribed, primaries) =
            tokio::join!(commands.subscribe(channel), commands.primaries());
        let (addresses, primaries): (Vec<_>, Vec<_>) = primaries?.into_iter().unzip();
        if let Endpoint::Cluster(cluster) = endpoint {
            cluster.remember(addresses.iter().map(String::as_str));
        }
        let mode = primaries
            .first()
            .and_then(|info| info.get::<String>("redis_mode").or(info.get("server_mode")));
        match (endpoint, mode.as_deref()) {
            (Endpoint::Server(_), Some("cluster")) => Err(Failure::incurable(failure::IS_CLUSTER))?,
            (_, Some("sentinel")) => Err(Failure::incurable(failure::IS_SENTINEL))?,
            _ => subscribed?,
        }
        let mark = Mark::of(&primaries);
        let is_ready = mark.is_set(&commands).await?;
        if !is_ready {
            commands.load_script(SOURCE).await?;
        }

        let status = watch::Sender::new(if is_ready { Status::Ready } else { Status::InGrace });
        let (own_status, own_commands) = (status.clone(), commands.clone());
        let supervisor = tokio::spawn(async move {
            let grace = async {
                if !is_ready {
                    mark.wait_and_set(&own_commands).await?;
                    change(&own_status, Status::Ready);
                }
                if let Some((lookup, name, primary)) = watched {
                    sentinel::until_replaced(lookup, &name, &primary).await;
                    return Err(Failure::of_connection("Sentinel has chosen another primary"));
                }
                future::pending::<Result<(), _>>().await
            };
            let failure = tokio::select! {
                Err(failure) = grace => failure,
                () = receive(pushes, deliver) => Failure::of_connection("the connection was closed"),
            };
            change(&own_status, Status::Ended(failure));
        });
        Ok(Self { commands, status, supervisor: supervisor.abort_handle() })
    }

    pub fn has_ended(&self) -> bool {
        matches!(*self.status.borrow(), Status::Ended(_))
    }

    /// Runs the script.
    pub async fn call(&self, call: &Cmd, patience: Duration) -> Result<Reply, Failure> {
        let outcome = timeout(patience, self.call_or_load(call)).await;
        let outcome = outcome.unwrap_or_else(|_| Err(Failure::of_connection(failure::TIMED_OUT)));
        if let Err(failure) = outcome.as_ref().map_err(Clone::clone)
            && failure.ends_connection
        {
            change(&self.status, Status::Ended(failure));
        }
        // A cluster client may have taken the call to a new primary by itself.
        match &*self.status.borrow() {
            Status::Ended(failure) => Err(failure.clone()),
            _ => outcome,
        }
    }

    async fn call_or_load(&self, call: &Cmd) -> Result<Reply, Failure> {
        let reply: RawReply = match self.commands.query(call).await {
            Err(error) if is_unknown_script(&error) => {
                self.commands.load_script(SOURCE).await?;
                self.commands.query(call).await?
            }
            outcome => outcome?,
        };
        Reply::parse(reply).ok_or_else(|| Failure::of_connection("the reply is not the script's"))
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.supervisor.abort();
    }
}

/// One that has ended stays so.
fn change(status: &watch::Sender<Status>, new: Status) {
    status.send_if_modified(|old| {
        let is_open = !matches!(old, Status::Ended(_));
        if is_open {
            *old = new;
        }
        is_open
    });
}

/// Returns when a socket is closed.
async fn receive(mut pushes: UnboundedReceiver<PushInfo>, deliver: impl Fn(&str)) {
    while let Some(push) = pushes.recv().await.filter(|push| push.kind != PushKind::Disconnection) {
        if let Some(text) =
            Msg::from_push_info(push).and_then(|message| message.get_payload::<String>().ok())
        {
            deliver(&text);
        }
    }
}
