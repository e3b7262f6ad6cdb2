//! One limit for many pipes: among the threads of this process, or through Redis.
//!
//! Both back ends serve by one rule. Pipes that want slots stand in a line. The first gets as many as
//! it wants of those that are free under its own limit and rate, and goes to the back. One that its
//! rate blocks is skipped. One whose weight does not fit holds back those behind it, unless their
//! limit is higher, so a heavy task is never starved.
//!
//! Credit counts against the limit and the rate from the moment that it is granted until the claim
//! that accounts for it. A start is dated by that claim, and so never earlier than it really was.

#[cfg(feature = "redis")]
mod redis;
mod threads;

use std::task::Waker;

use crate::scheduler::{Claim, Credit, Window};
use crate::time::Span;

/// What a pipe compares the totals with. The other side keeps no configuration of its own.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Limits {
    pub capacity: u64,
    pub rate: Vec<Window>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "redis"), allow(dead_code))]
pub enum News {
    /// The answer to `connect`.
    Connected,
    /// Others may have been given the slots of the tasks that run.
    LeaseLost,
    /// Waiting tasks should fail. The text holds no password.
    Unreachable(String),
}

/// One pipe's share. It wakes its waker when there is credit or news, and dropping it gives all back.
pub trait Backend {
    fn set_limits(&mut self, limits: Limits);

    /// Replaces the last claim, and accounts for all the credit that was taken before.
    fn claim(&mut self, claim: Claim);

    /// Call it after each change: a back end need not serve the line until then.
    fn take_credit(&mut self) -> Credit;

    /// Call it on each wake.
    fn take_news(&mut self) -> Option<News>;

    /// Asks for `News::Connected` or `News::Unreachable`.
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

/// Opens no socket until a task needs one.
pub fn join(
    name: &str,
    redis: Option<RedisOptions>,
    waker: Waker,
) -> Result<Box<dyn Backend>, String> {
    match redis {
        None => Ok(Box::new(threads::Member::join(name, waker))),
        #[cfg(feature = "redis")]
        Some(options) => Ok(Box::new(redis::Member::join(name, options, waker)?)),
        #[cfg(not(feature = "redis"))]
        Some(_) => Err("This build of bagpipe-rs was made without its `redis` feature".into()),
    }
}
