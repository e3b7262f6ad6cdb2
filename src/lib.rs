//! The native half of bagpipe-rs, around the scheduler in `crates/core`. `docs/architecture.md` has the
//! map.
//!
//! Only `node` knows of Node, and nothing imports `node`.

mod fs;
pub mod node;
mod runtime;
mod shared;
