//! One limit for many pipes: among the threads of this process, or through Redis.
//!
//! `bagpipe_core::sharing` has the rule. Among threads it runs as it is, and in Redis as a Lua script.

#[cfg(feature = "redis")]
mod redis;
mod share;
mod threads;
mod turns;

use std::task::Waker;

#[cfg(feature = "redis")]
pub use redis::{await_departures, trust_by_default};
pub use share::{Address, Event, RedisOptions, Share, Tls, Topology};
pub use turns::Turns;

#[cfg(not(feature = "redis"))]
pub fn await_departures() {}

#[cfg(not(feature = "redis"))]
pub fn trust_by_default(_certificates: &str) {}

/// Opens no socket until a task needs one.
pub fn join(
    name: &str,
    redis: Option<RedisOptions>,
    waker: Waker,
) -> Result<Box<dyn Share>, String> {
    match redis {
        None => Ok(Box::new(threads::Membership::join(name, waker))),
        #[cfg(feature = "redis")]
        Some(options) => Ok(Box::new(redis::Membership::join(name, options, waker)?)),
        #[cfg(not(feature = "redis"))]
        Some(_) => Err("This build of bagpipe-rs was made without its `redis` feature".into()),
    }
}
