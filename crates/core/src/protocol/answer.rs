//! A decision in one integer: from the lowest bit, a `Verdict`, the `Flag`s, a ticket, and a sign that says
//! whether there is a `Notice`.

use super::codes::{Flag, Int, Notice, TICKET_SHIFT, VERDICT_BITS, Verdict};
use super::registers::Registers;
use crate::task::Ticket;

#[derive(Clone, Copy)]
pub struct Answer {
    bits: u32,
    notices: u32,
}

impl Answer {
    pub fn new(verdict: Verdict, ticket: Ticket) -> Self {
        Self { bits: verdict as u32 | ticket.0 << TICKET_SHIFT, notices: 0 }
    }

    pub fn with(self, flag: Flag, is_set: bool) -> Self {
        Self { bits: self.bits | u32::from(is_set) << (VERDICT_BITS + flag as u32), ..self }
    }

    pub fn noting(self, notice: Notice, is_set: bool) -> Self {
        Self { notices: self.notices | u32::from(is_set) << notice as u32, ..self }
    }

    pub fn write(self, registers: &Registers) {
        registers.set_int(Int::Answer, self.bits | u32::from(self.notices != 0) << 31);
        registers.set_int(Int::Notices, self.notices);
    }
}

impl From<Verdict> for Answer {
    fn from(verdict: Verdict) -> Self {
        Self::new(verdict, Ticket(0))
    }
}
