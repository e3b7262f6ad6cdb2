//! The rules that a pipe, a key or a task can opt into.

pub mod credit;
pub mod gates;
pub mod pause;
pub mod rate;
pub mod retry;
