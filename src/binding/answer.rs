//! The scheduler's decisions, packed into an integer that V8 never has to allocate.
//!
//! From the lowest bit: four bits of `Verdict`, the two flags of `Layout`, and 24 bits of ticket.

use napi_derive::napi;

use crate::scheduler::{Admission, Event, Hold, Ticket};

#[napi]
pub enum Verdict {
    /// Start the task. For each kind of start, the answer is also the receipt for `finish`.
    Start,
    /// Start the task, which takes no slot.
    StartUncounted,
    /// Start the task, and keep it under its ticket.
    StartTracked,
    Queued,
    Refused,
    TooHeavy,
    LimitIsNaN,
    Overdue,
    TimedOut,
    /// There is nothing to do.
    Rest,
    /// There is nothing to do, and nothing runs or waits.
    Idle,
}

#[napi]
pub enum Layout {
    VerdictMask = 15,
    /// Call `next` after carrying out this answer.
    More = 16,
    /// Emit 'full'.
    Full = 32,
    TicketShift = 6,
}

#[derive(Clone, Copy)]
pub struct Answer(pub u32);

impl Answer {
    pub const REST: Self = Self(Verdict::Rest as u32);
    pub const IDLE: Self = Self(Verdict::Idle as u32);

    pub fn new(verdict: Verdict, ticket: Ticket) -> Self {
        Self(verdict as u32 | ticket.0 << Layout::TicketShift as u32)
    }

    pub fn with(self, flag: Layout, is_set: bool) -> Self {
        Self(self.0 | if is_set { flag as u32 } else { 0 })
    }

    /// What the task holds that this answer started.
    pub fn hold(self) -> Option<Hold> {
        const SLOT: u32 = Verdict::Start as u32;
        const NOTHING: u32 = Verdict::StartUncounted as u32;
        const TICKET: u32 = Verdict::StartTracked as u32;
        match self.0 & Layout::VerdictMask as u32 {
            SLOT => Some(Hold::Slot),
            NOTHING => Some(Hold::Nothing),
            TICKET => Some(Hold::Ticket(Ticket(self.0 >> Layout::TicketShift as u32))),
            _ => None,
        }
    }
}

impl From<Event> for Answer {
    #[inline(always)]
    fn from(event: Event) -> Self {
        match event {
            Event::Start(ticket, Hold::Slot) => Self::new(Verdict::Start, ticket),
            Event::Start(ticket, Hold::Nothing) => Self::new(Verdict::StartUncounted, ticket),
            Event::Start(_, Hold::Ticket(ticket)) => Self::new(Verdict::StartTracked, ticket),
            Event::Overdue(ticket) => Self::new(Verdict::Overdue, ticket),
            Event::TimedOut(ticket) => Self::new(Verdict::TimedOut, ticket),
        }
    }
}

impl From<Admission> for Answer {
    #[inline(always)]
    fn from(admission: Admission) -> Self {
        let none = Ticket(0);
        match admission {
            Admission::Start(hold) => Event::Start(none, hold).into(),
            Admission::Queued(ticket) => Self::new(Verdict::Queued, ticket),
            Admission::Refused => Self::new(Verdict::Refused, none),
            Admission::TooHeavy => Self::new(Verdict::TooHeavy, none),
            Admission::LimitIsNaN => Self::new(Verdict::LimitIsNaN, none),
        }
    }
}
