//! One limit for many pipes.
//!
//! A pipe still picks its next task, but starts it only on `Credit`. Its `Account` says what it holds and
//! wants in a `Claim`, spends what is granted at once, and returns the rest with the next claim. The
//! `Arbiter` decides who is granted what.
//!
//! Credit counts against the limit and the rate from the moment that it is granted until the claim that
//! accounts for it. A start is dated by that claim, and so never earlier than it really was.
//!
//! Times here are microseconds on the arbiter's clock, and costs are billionths. Both are floats, because
//! the arbiter's rule also runs in Lua, which has nothing else.

pub(crate) mod account;
mod arbiter;
mod meter;
mod terms;
mod waiters;

pub use arbiter::Arbiter;
pub use terms::{
    Bounds, Claim, Credit, MAX_SLOTS, Meter, NEVER, Notice, Refund, Request, Usage, micros,
};
