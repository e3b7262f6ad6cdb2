//! The scheduler on a simulated clock, beside a naive model of its rules. Nothing here sleeps.

mod model;
mod properties;
