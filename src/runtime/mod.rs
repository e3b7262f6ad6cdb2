//! Threads and time. Nothing here starts a thread until it is first used.

mod alarm;
mod clock;
mod pool;
mod reactor;

pub use alarm::Alarm;
pub use clock::RealClock;
pub use pool::{DEFAULT_WORKERS, Pool, SLICE, Work};
#[cfg(feature = "redis")]
pub use reactor::Reactor;
