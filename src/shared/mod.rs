//! One limit for many pipes: among the threads of this process, or through Redis.
//!
//! Both back ends serve by one rule. Pipes that want slots wait in a FIFO. The first gets as many as
//! it wants of those that are free under its own limit and rate, and goes to the back. One that its
//! rate blocks is skipped. One whose weight does not fit holds back those behind it, unless their
//! limit is higher, so a heavy task is never starved.
//!
//! Credit counts against the limit and the rate from the moment that it is granted until the claim
//! that accounts for it. A start is dated by that claim, and so never earlier than it really was.

mod backend;
#[cfg(feature = "redis")]
mod redis;
mod threads;

use std::task::Waker;

pub use backend::{Backend, Event, Limits, RedisOptions};

/// Opens no socket until a task needs one.
pub fn join(
    name: &str,
    redis: Option<RedisOptions>,
    waker: Waker,
) -> Result<Box<dyn Backend>, String> {
    match redis {
        None => Ok(Box::new(threads::Membership::join(name, waker))),
        #[cfg(feature = "redis")]
        Some(options) => Ok(Box::new(redis::Membership::join(name, options, waker)?)),
        #[cfg(not(feature = "redis"))]
        Some(_) => Err("This build of bagpipe-rs was made without its `redis` feature".into()),
    }
}
