//! One pipe's way to its keys over a connection. It runs the script, and returns a reply only while nothing
//! suggests that another server has taken the place of the one that the connection began with.

use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bagpipe_core::sharing::Request;
use redis::InfoDict;
use tokio::time::timeout;

use super::connection::Connection;
use super::failure::{self, Failure, is_unknown_script};
use super::script::{self, Caller, Envelope, RawReply, Reply, channel_of};
use super::socket::Socket;
use super::subscriptions::Subscription;

pub struct Route {
    pub connection: Arc<Connection>,
    socket: Socket,
    subscription: Arc<Subscription>,
}

impl Route {
    pub fn new(connection: Arc<Connection>, caller: &Caller, is_asking: bool) -> Self {
        let socket = Socket { is_asking, ..connection.socket.clone() };
        let subscription = connection.subscriptions.to(channel_of(&caller.id));
        Self { connection, socket, subscription }
    }

    pub async fn call(
        &self,
        caller: &Caller,
        request: &Request,
        envelope: Envelope,
        patience: Duration,
    ) -> Result<Reply, Failure> {
        let may_be_granted = request.claim.wanted > 0;
        let work = async {
            // These share one round trip, and the server gets them in this order.
            let (subscribed, reply, is_same) = tokio::join!(biased;
                self.subscription.confirm(&self.socket),
                self.run(caller, request, envelope),
                self.check_server(may_be_granted),
            );
            let (reply, (), ()) = (reply?, subscribed?, is_same?);
            // A call that was slow may have sat through a failover.
            self.check_server(may_be_granted).await?;
            for message in &reply.unpublished {
                let mut publish = redis::cmd("PUBLISH");
                self.socket.query::<()>(publish.arg(channel_of(message)).arg(message)).await?;
            }
            Ok(reply)
        };
        let outcome = timeout(patience, work).await.unwrap_or_else(|_| Err(Failure::timed_out()));
        if let Some(failure) = outcome.as_ref().err().filter(|failure| failure.ends_connection) {
            self.connection.end(failure.clone());
        }
        self.connection.check().and(outcome)
    }

    async fn run(
        &self,
        caller: &Caller,
        request: &Request,
        envelope: Envelope,
    ) -> Result<Reply, Failure> {
        let Connection { observations, marked_hash, has_info, .. } = &*self.connection;
        let hash = if envelope.is_in_grace { script::hash() } else { marked_hash };
        let (mut info, mut may_load) = ((!has_info).then(String::new), !envelope.is_in_grace);
        loop {
            let (sent, expected) = (Instant::now(), observations.lock().expected());
            let call = caller.call(hash, request, envelope, expected, info.as_deref());
            match self.socket.query::<Option<RawReply>>(&call).await {
                Ok(None) if info.is_none() => info = Some(self.socket.info().await?),
                Ok(reply) => {
                    let reply = reply.and_then(Reply::parse);
                    let reply = reply.ok_or_else(|| Failure::incurable(failure::IS_GARBLED))?;
                    observations.lock().note_time(reply.message.time, sent);
                    return Ok(reply);
                }
                Err(error) if is_unknown_script(&error) => {
                    if !(mem::take(&mut may_load) && self.load_if_marked(caller).await?) {
                        return Err(self.suspect());
                    }
                }
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// Ends the connection, so that the next begins with a whole grace.
    fn suspect(&self) -> Failure {
        let failure = Failure::of_connection(failure::IS_ANOTHER);
        self.connection.observations.lock().is_suspect |= self.connection.check().is_ok();
        self.connection.end(failure.clone());
        failure
    }

    /// A process of another build may have set the mark, and loaded only its own script.
    async fn load_if_marked(&self, caller: &Caller) -> Result<bool, Failure> {
        let mark = &self.connection.mark;
        let is_set = mark.is_set_for(Some(&caller.records_key()), &self.socket).await?;
        if is_set {
            self.socket.load_script(&mark.marked_script()).await?;
        }
        Ok(is_set)
    }

    /// A replica may have the primary's scripts, and then only `INFO` tells them apart.
    async fn check_server(&self, is_wanted: bool) -> Result<(), Failure> {
        let Connection { socket, observations, mark, has_info, .. } = &*self.connection;
        if !(is_wanted && *has_info && observations.lock().take_info_duty()) {
            return Ok(());
        }
        let info = InfoDict::new(&socket.info().await?);
        observations.lock().note_info(&info);
        match mark.successor(&info) {
            Some(new) if !new.is_set(socket).await? => {
                Err(Failure::of_connection(failure::IS_ANOTHER))
            }
            _ => Ok(()),
        }
    }
}
