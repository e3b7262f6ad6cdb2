//! The rules that a pipe or a task can opt into. They meet in one rule for the next task:
//!
//! The next task is the one of highest priority, and then the oldest, among those whose key has room.
//! It starts when its weight fits, no pause holds and every rate window has room. Until then nothing
//! else starts, so it is never starved.

pub mod keys;
pub mod max_wait;
pub mod pause;
pub mod rate;
pub mod retry;
pub mod sharing;
pub mod weight;
