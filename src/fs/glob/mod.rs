//! The `include` and `exclude` options.
//!
//! `braces` expands a glob into choices, `syntax` parses each choice, `nfa` compiles a list of them, and
//! `set` matches that against a `subject`. `filter` turns the answers into decisions for a walk. No crate
//! reads extglobs, or agrees with picomatch on `**`.

mod braces;
mod filter;
mod nfa;
mod set;
mod subject;
mod syntax;

pub use filter::{Filter, Selection};
pub use subject::Subject;

/// The error says what is wrong with a glob.
type Parsed<T> = Result<T, &'static str>;

/// Braces and groups are read by recursion, so their depth needs a bound.
const MAX_NESTING: usize = 32;
const TOO_DEEP: &str = "its braces or groups are nested more than 32 deep";
