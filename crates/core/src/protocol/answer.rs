//! A decision in one integer: from the lowest bit, a `Verdict`, four `Flag`s and a ticket.

use super::codes::{Flag, Reason, TICKET_SHIFT, VERDICT_MASK, Verdict};
use crate::scheduler::{Admission, Event, Permit};
use crate::task::Ticket;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Answer(pub u32);

impl Answer {
    #[inline(always)]
    pub fn new(verdict: Verdict, ticket: Ticket) -> Self {
        Self(verdict as u32 | ticket.0 << TICKET_SHIFT)
    }

    #[inline(always)]
    pub(super) fn is_start(self) -> bool {
        self.0 & VERDICT_MASK < Verdict::Ready as u32
    }

    pub(super) fn is_queued(self) -> bool {
        self.0 & VERDICT_MASK == Verdict::Queued as u32
    }

    #[inline(always)]
    pub fn with(self, flag: Flag, is_set: bool) -> Self {
        Self(self.0 | if is_set { flag as u32 } else { 0 })
    }
}

impl From<Verdict> for Answer {
    #[inline(always)]
    fn from(verdict: Verdict) -> Self {
        Self(verdict as u32)
    }
}

impl From<Event> for Answer {
    #[inline(always)]
    fn from(event: Event) -> Self {
        match event {
            Event::Start(ticket, Permit::Slot) => Self::new(Verdict::Start, ticket),
            Event::Start(ticket, Permit::Unmetered) => Self::new(Verdict::StartUnmetered, ticket),
            Event::Start(_, Permit::Tracked(ticket)) => Self::new(Verdict::StartTracked, ticket),
            Event::Ready(ticket) => Self::new(Verdict::Ready, ticket),
            Event::Expired(ticket) => Self::new(Verdict::Expired, ticket),
            Event::Refused(ticket) => Self::new(Verdict::Refused, ticket),
            Event::TimedOut(ticket) => Self::new(Verdict::TimedOut, ticket),
            Event::Overdue => Verdict::Overdue.into(),
        }
    }
}

impl From<Admission> for Answer {
    #[inline(always)]
    fn from(admission: Admission) -> Self {
        let rejected = |reason| Self::new(Verdict::Rejected, Ticket(reason as u32));
        match admission {
            Admission::Start(permit) => Event::Start(Ticket(0), permit).into(),
            Admission::Queued(ticket) => Self::new(Verdict::Queued, ticket),
            Admission::Ready => Verdict::Ready.into(),
            Admission::Refused => rejected(Reason::QueueFull),
            Admission::Closed => rejected(Reason::Closed),
            Admission::Expired => rejected(Reason::MayNotWait),
            Admission::TooHeavy => rejected(Reason::TooHeavy),
            Admission::TooCostly(_) => rejected(Reason::TooCostly),
            Admission::InvalidLimit => rejected(Reason::InvalidLimit),
        }
    }
}
