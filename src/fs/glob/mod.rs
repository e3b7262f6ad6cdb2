//! The `include` and `exclude` options. A glob matches as in picomatch with `dot: true`, or is refused.

mod automaton;
mod filter;
mod set;
mod subject;
mod syntax;

pub use filter::Filter;
pub use subject::Subject;
