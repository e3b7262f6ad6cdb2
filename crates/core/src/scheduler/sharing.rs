//! The scheduler's side of a shared limit. `policies/credit.rs` has the terms.

use super::Scheduler;
use crate::policies::credit::{Account, Claim, Credit};
use crate::policies::rate::Window;
use crate::time::Now;

/// The most starts that one claim asks for, which bounds the work of one grant.
const MAX_WANTED: u64 = 1024;

impl Scheduler {
    pub fn shared() -> Self {
        Self { account: Some(Account::default()), ..Self::default() }
    }

    /// How many slots there are, and the rate.
    pub fn limits(&self) -> (u64, &[Window]) {
        (self.slots.ceiling(), self.account.as_ref().map_or(&[], |account| &account.windows))
    }

    pub fn grant(&mut self, credit: Credit) {
        if let Some(account) = &mut self.account {
            account.deposit(credit);
        }
    }

    /// `None` while there is credit to spend, or a start that is too new to be dated.
    pub fn claim(&mut self, now: impl Now) -> Option<Claim> {
        if !self.unconfirmed.is_empty() || self.can_start(now) {
            return None;
        }
        let mut claim = Claim { held: self.slots.taken(), ..Claim::default() };
        if let Some((ticket, weight)) = self.front_that_fits()
            && self.are_gates_open(self.table[ticket].cost, now)
        {
            let free = self.slots.capacity().saturating_sub(claim.held);
            let room = free.checked_div(weight.slots()).unwrap_or(u64::MAX).max(1);
            claim.wanted = room.min(self.queue.eligible() as u64).min(MAX_WANTED);
            claim.weight = weight.slots();
        }
        claim.started = self.account.as_mut()?.close_period();
        Some(claim)
    }
}
