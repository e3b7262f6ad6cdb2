//! What a pipe needs from whoever keeps its shared limit.

use bagpipe_core::{Claim, Credit, Span, Window};

/// One pipe's limit and rate. A back end stores no configuration, and judges each pipe by its own.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Limits {
    pub capacity: u64,
    pub rate: Vec<Window>,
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
pub trait Backend {
    fn set_limits(&mut self, limits: Limits);

    /// Replaces the last claim, and accounts for all the credit that was taken before.
    fn claim(&mut self, claim: Claim);

    /// Call it after each change: a back end need not serve the waiting pipes until then.
    fn take_credit(&mut self) -> Credit;

    /// Call it on each wake.
    fn take_event(&mut self) -> Option<Event>;

    /// Asks for `Event::Connected` or `Event::Unreachable`.
    fn connect(&mut self);

    /// Lets go of the connection as soon as nothing needs it.
    fn disconnect(&mut self) {}

    /// Whether something is on its way that the process should not exit before. A wake follows.
    fn is_busy(&self) -> bool;
}

#[cfg_attr(not(feature = "redis"), allow(dead_code))]
pub struct RedisOptions {
    pub url: String,
    pub lease: Span,
    pub connect_timeout: Span,
}
