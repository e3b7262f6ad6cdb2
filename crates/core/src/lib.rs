//! Every decision of a pipe: which task starts, waits or is refused, and which has run out of time.
//!
//! The crate reads no clock, and has no thread or JavaScript. Time is an argument, and
//! [`Scheduler::next_deadline`] says when to call again. A call starts at most one task, because that
//! task runs before the next decision is made, and may call back in.
//!
//! Begin reading at `scheduler/lifecycle.rs`. [`protocol`] offers the same scheduler as integers.

/// Declares an enum that JavaScript knows too. The code of each variant is its position.
macro_rules! codes {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd)]
        pub enum $name {
            $($(#[$variant_doc])* $variant,)*
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn decode(code: u32) -> Option<Self> {
                Self::ALL.get(code as usize).copied()
            }
        }
    };
}

mod attempt;
mod cost;
mod limits;
mod policies;
pub mod protocol;
mod queue;
mod retry;
mod scheduler;
mod settings;
pub mod sharing;
mod table;
mod task;
mod time;
mod timers;

pub use attempt::{Outcome, Serial};
pub use cost::{Cost, Receipt};
pub use limits::LimitOptions;
pub use policies::adaptive::Adaptive;
pub use policies::rate::{Burst, Quota, Rate, Window};
pub use policies::{Policy, PolicyKind};
pub use retry::Retry;
pub use scheduler::{Admission, Event, Reason, Scheduler, Start};
pub use settings::Settings;
pub use task::{Arrival, Priority, Source, TaskOptions, Ticket, Weight};
pub use time::{Now, Span, Time};
