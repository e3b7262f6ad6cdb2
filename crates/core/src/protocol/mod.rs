//! The scheduler as JavaScript sees it: operands go into `Registers`, and an `Answer` comes out.
//!
//! Every operand is unchecked input. One that is wrong or stale gives `None`, and changes nothing.

mod answer;
mod codes;
mod operands;
mod port;
mod registers;

pub use answer::Answer;
pub use codes::{Flag, Op, Reason, STACK_TO_FINISH, Verdict, constants};
pub use operands::key_text;
pub use port::Port;
pub use registers::Registers;
