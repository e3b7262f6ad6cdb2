//! The rules that a pipe, a key or a task can opt into.

pub mod adaptive;
pub mod burst;
pub mod cost;
pub mod fair;
pub mod gates;
pub mod pause;
pub mod per_key;
pub mod quota;
pub mod rate;
pub mod retry;
