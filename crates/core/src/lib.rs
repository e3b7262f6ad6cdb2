//! Every decision of a pipe: which task starts, waits or is refused, and which has run out of time.
//!
//! The crate reads no clock, and has no thread or JavaScript. Time is an argument, and
//! [`Scheduler::next_deadline`] says when to call again. A call starts at most one task, because that
//! task runs before the next decision is made, and may call back in.
//!
//! Begin reading at `scheduler/lifecycle.rs`. [`protocol`] offers the same scheduler as integers.

mod completion;
mod policies;
pub mod protocol;
mod queue;
mod scheduler;
mod settings;
pub mod sharing;
mod slots;
mod table;
mod task;
mod time;
mod timers;

pub use completion::{Outcome, Totals};
pub use policies::burst::Burst;
pub use policies::cost::{Charge, Cost, Receipt};
pub use policies::gates::Rate;
pub use policies::per_key::{Overrides, PerKey};
pub use policies::quota::Quota;
pub use policies::rate::Window;
pub use policies::retry::Retry;
pub use scheduler::{Admission, Event, Permit, Scheduler};
pub use settings::Settings;
pub use task::{Arrival, Priority, Source, TaskOptions, Ticket, Weight};
pub use time::{Now, Span, Time};
pub use timers::TimerChange;
