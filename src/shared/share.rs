//! What a pipe needs from whoever keeps its shared limit.

use std::time::Instant;

use bagpipe_core::sharing::{Bounds, Claim, Credit, Usage};
use bagpipe_core::{Arrival, Span};

pub struct Grant {
    pub credit: Credit,
    /// On the arbiter's clock.
    pub granted_at: f64,
    /// Until then the pipe may pass these slots from task to task.
    pub turn_end: Option<Instant>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "redis"), allow(dead_code))]
pub enum Event {
    /// The answer to `connect`.
    Connected,
    /// Others may have been given the slots of the tasks that run.
    LeaseLost,
    /// Waiting tasks should fail. The text holds no password.
    Unreachable(String),
}

/// One pipe's share. It wakes its waker when there is credit or an event, and dropping it gives all back.
pub trait Share {
    fn set_limits(&mut self, limits: Bounds);

    /// Replaces the last claim, and accounts for all the credit that was taken before.
    fn claim(&mut self, claim: Claim, usage: Usage);

    fn take_grant(&mut self) -> Option<Grant>;

    /// The `asker` of the last claim that was answered short. Call it when there is no grant to take.
    fn denied(&self) -> Arrival;

    /// Call it on each wake.
    fn take_event(&mut self) -> Option<Event>;

    /// Asks for `Event::Connected` or `Event::Unreachable`.
    fn connect(&mut self);

    /// Lets go of the connection as soon as nothing needs it.
    fn disconnect(&mut self) {}

    /// Gives all back, ahead of the drop.
    fn leave(&mut self) {}

    /// Whether something is on its way that the process should not exit before. A wake follows.
    fn is_busy(&self) -> bool;
}

#[cfg_attr(not(feature = "redis"), allow(dead_code))]
pub struct RedisOptions {
    pub address: Address,
    pub lease: Span,
    pub connect_timeout: Span,
}

/// Pipes with equal addresses share a connection.
#[derive(PartialEq, Eq, Hash)]
pub struct Address {
    pub urls: Vec<String>,
    pub topology: Topology,
    pub tls: Option<Tls>,
}

#[derive(PartialEq, Eq, Hash)]
pub enum Topology {
    Server,
    Cluster,
    /// The credentials are the primary's, if it has its own.
    Sentinel {
        primary: String,
        username: Option<String>,
        password: Option<String>,
    },
}

/// PEM text.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Tls {
    pub ca: Option<String>,
    pub cert: Option<String>,
    pub key: Option<String>,
}
