//! Threads and time. Nothing here starts a thread until it is first used.

mod alarm;
mod clock;
mod reactor;

pub use alarm::Alarm;
pub use clock::Clock;
