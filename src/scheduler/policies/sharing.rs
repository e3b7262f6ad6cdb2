//! A pipe that shares its limit starts a task only on credit from the other side.
//!
//! The scheduler still picks the task. It says what it holds and wants in a `Claim`, is given
//! `Credit`, spends that at once, and gives up the rest with its next claim.

use std::mem;

use crate::scheduler::{Scheduler, Weight};
use crate::time::Now;

/// The most starts that one claim asks for, which bounds the work of one grant.
const MAX_WANTED: u64 = 1024;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Credit {
    pub slots: u64,
    pub starts: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Claim {
    /// Slots in use.
    pub held: u64,
    /// Tasks that have really started since the last claim.
    pub started: u64,
    /// It could start this many tasks now, the first of which takes `weight` slots.
    pub wanted: u64,
    pub weight: u64,
}

#[derive(Default)]
pub struct Account {
    /// Without a rate, a task that takes no slot needs no credit.
    pub has_rate: bool,
    credit: Credit,
    started: u64,
}

impl Account {
    pub fn covers(&self, weight: Weight) -> bool {
        (weight == Weight::NONE && !self.has_rate)
            || (self.credit.starts > 0 && self.credit.slots >= weight.slots())
    }

    pub fn spend(&mut self, weight: Weight) {
        self.credit.slots = self.credit.slots.saturating_sub(weight.slots());
        self.credit.starts = self.credit.starts.saturating_sub(1);
        self.started += 1;
    }

    pub fn has_unreported_starts(&self) -> bool {
        self.started > 0
    }
}

impl Scheduler {
    pub fn grant(&mut self, credit: Credit) {
        if let Some(account) = self.gates.account() {
            account.credit.slots = account.credit.slots.saturating_add(credit.slots);
            account.credit.starts += credit.starts;
        }
    }

    /// `None` while there is credit to spend. Call it only once the last task that started has run.
    pub fn claim(&mut self, now: impl Now) -> Option<Claim> {
        if self.can_start(now) {
            return None;
        }
        let mut claim = Claim { held: self.slots.taken(), ..Claim::default() };
        if let Some(weight) = self.front_weight().filter(|_| !self.is_paused(now)) {
            let free = self.slots.capacity().saturating_sub(claim.held);
            let room = free.checked_div(weight.slots()).unwrap_or(u64::MAX).max(1);
            claim.wanted = room.min(self.queue.eligible() as u64).min(MAX_WANTED);
            claim.weight = weight.slots();
        }
        let account = self.gates.account()?;
        account.credit = Credit::default();
        claim.started = mem::take(&mut account.started);
        Some(claim)
    }

    /// Forgets every waiting task, because no credit can be had, and returns them, oldest first.
    pub fn refuse_waiting(&mut self) -> Vec<crate::scheduler::Ticket> {
        let tickets = self.forget_all_waiting();
        self.totals.refused += tickets.len() as u64;
        tickets
    }
}
