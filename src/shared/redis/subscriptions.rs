//! The channels that one connection listens on. Each lasts as long as a pipe uses it.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use redis::RedisResult;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::coop::unconstrained;

use super::socket::Socket;

pub struct Subscriptions {
    by_channel: Mutex<HashMap<String, Weak<Subscription>>>,
    unused: UnboundedSender<String>,
}

pub struct Subscription {
    channel: String,
    is_confirmed: AtomicBool,
    unused: UnboundedSender<String>,
}

impl Subscriptions {
    /// The future ends the subscriptions that are no longer used. Run it for as long as the socket is open.
    pub fn new(socket: Socket) -> (Arc<Self>, impl Future<Output = ()>) {
        let (unused, channels) = unbounded_channel();
        let subscriptions = Arc::new(Self { by_channel: Mutex::default(), unused });
        (Arc::clone(&subscriptions), subscriptions.end_unused(channels, socket))
    }

    pub fn to(&self, channel: String) -> Arc<Subscription> {
        let mut by_channel = self.by_channel.lock();
        by_channel.get(&channel).and_then(Weak::upgrade).unwrap_or_else(|| {
            let (is_confirmed, unused) = (AtomicBool::new(false), self.unused.clone());
            let new = Arc::new(Subscription { channel: channel.clone(), is_confirmed, unused });
            by_channel.insert(channel, Arc::downgrade(&new));
            new
        })
    }

    async fn end_unused(
        self: Arc<Self>,
        mut channels: UnboundedReceiver<String>,
        mut socket: Socket,
    ) {
        while let Some(channel) = channels.recv().await {
            let is_unused =
                self.by_channel.lock().get(&channel).is_some_and(|each| each.strong_count() == 0);
            if is_unused {
                self.by_channel.lock().remove(&channel);
                // It must not yield before the command is queued, or a new `SUBSCRIBE` could get ahead of it.
                // A user who may not unsubscribe keeps at most one channel for each hash slot.
                _ = unconstrained(socket.inner.unsubscribe(&channel)).await;
            }
        }
    }
}

impl Subscription {
    /// Sends `SUBSCRIBE`, unless the server has already confirmed one.
    pub async fn confirm(&self, socket: &Socket) -> RedisResult<()> {
        if !self.is_confirmed.load(Relaxed) {
            socket.inner.clone().subscribe(&self.channel).await?;
            self.is_confirmed.store(true, Relaxed);
        }
        Ok(())
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        _ = self.unused.send(std::mem::take(&mut self.channel));
    }
}
