//! The scheduler as JavaScript sees it: operands go into `Registers`, and an `Answer` comes out.
//!
//! Every operand is unchecked input. One that is wrong or stale gives `None`.

mod answer;
pub mod codes;
mod driver;
mod operands;
mod pipes;
mod registers;

pub use codes::Op;
pub use driver::{Driver, Host};
pub use pipes::Pipes;
pub use registers::Registers;
