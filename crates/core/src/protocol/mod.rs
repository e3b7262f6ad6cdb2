//! The scheduler as JavaScript sees it: operands go into `Registers`, and an `Answer` comes out.
//!
//! Every operand is unchecked input. One that is wrong or stale gives `None`, and changes nothing.

mod answer;
mod clock;
mod codes;
mod driver;
mod operands;
mod pipes;
mod port;
mod registers;

pub use answer::Answer;
pub use codes::{Flag, Op, Reason, Verdict, constants};
pub use driver::{Deadline, Driver, Host};
pub use pipes::{Pipes, Stack, TEST_REACH};
pub use registers::Registers;
