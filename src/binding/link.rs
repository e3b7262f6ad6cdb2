//! Carries claims from a scheduler to a shared limit, and credit back.

use super::host::Grip;
use crate::scheduler::{Claim, Credit, Scheduler};
use crate::shared::{Backend, Limits, News};
use crate::time::Now;

pub struct Link {
    pub backend: Box<dyn Backend>,
    last_claim: Claim,
    /// Whether credit has been taken that no claim accounts for yet.
    owes_claim: bool,
}

impl Link {
    pub fn new(backend: Box<dyn Backend>) -> Self {
        Self { backend, last_claim: Claim::default(), owes_claim: false }
    }

    pub fn tell_limits(&mut self, scheduler: &Scheduler) {
        let (capacity, rate) = scheduler.limits();
        self.backend.set_limits(Limits { capacity, rate: rate.to_vec() });
    }

    /// Returns whether a task can now start.
    #[inline(never)]
    pub fn exchange(&mut self, scheduler: &mut Scheduler, now: impl Now) -> bool {
        loop {
            let Some(claim) = scheduler.claim(now) else { return true };
            if self.owes_claim || claim != self.last_claim {
                self.backend.claim(claim);
                (self.last_claim, self.owes_claim) = (Claim { started: 0, ..claim }, false);
            }
            if !self.collect(scheduler) {
                return false;
            }
        }
    }

    /// Returns whether there was any credit.
    fn collect(&mut self, scheduler: &mut Scheduler) -> bool {
        let credit = self.backend.take_credit();
        self.owes_claim = credit != Credit::default();
        scheduler.grant(credit);
        self.owes_claim
    }

    pub fn take_news(&mut self) -> Option<News> {
        // After a failure the back end wants nothing, so the next claim is news to it even if equal.
        self.backend.take_news().inspect(|_| self.owes_claim = true)
    }

    pub fn grip(&self) -> Grip {
        if self.last_claim.wanted > 0 || self.backend.is_busy() {
            Grip::Process
        } else if self.last_claim.held > 0 {
            // A task that only awaits its signal is reachable from nowhere else, and still holds slots.
            Grip::Object
        } else {
            Grip::Nothing
        }
    }
}
