//! The native half of bagpipe-rs. `docs/architecture.md` has the map.
//!
//! Only `binding` knows of Node, and nothing imports `binding`.

pub mod binding;
mod files;
mod runtime;
mod scheduler;
mod shared;
mod time;
