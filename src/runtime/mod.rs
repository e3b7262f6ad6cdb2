//! Threads and time. Nothing here starts a thread until it is first used.

mod alarm;
mod clock;
mod crew;
mod reactor;

pub use alarm::Alarm;
pub use clock::Clock;
pub use crew::{Crew, Work};
#[cfg(feature = "redis")]
pub use reactor::Reactor;
