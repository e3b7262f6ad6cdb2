//! Carries claims from a scheduler to a shared limit, and credit back.

use bagpipe_core::{Claim, Credit, Now, Scheduler};

use super::wake::KeepAlive;
use crate::shared::{Backend, Event, Limits};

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

    pub fn send_limits(&mut self, scheduler: &Scheduler) {
        let (capacity, rate) = scheduler.limits();
        self.backend.set_limits(Limits { capacity, rate: rate.to_vec() });
    }

    /// Returns whether a task can now start.
    pub fn exchange(&mut self, scheduler: &mut Scheduler, now: impl Now) -> bool {
        while let Some(claim) = scheduler.claim(now) {
            if self.owes_claim || claim != self.last_claim {
                self.backend.claim(claim);
                self.last_claim = Claim { started: 0, ..claim };
            }
            let credit = self.backend.take_credit();
            self.owes_claim = credit != Credit::default();
            if !self.owes_claim {
                return false;
            }
            scheduler.grant(credit);
        }
        scheduler.can_start(now)
    }

    pub fn take_event(&mut self) -> Option<Event> {
        // After a failure the back end has forgotten the claim, so the next is sent even if it is equal.
        self.backend.take_event().inspect(|_| self.owes_claim = true)
    }

    pub fn keep_alive(&self) -> KeepAlive {
        if self.last_claim.wanted > 0 || self.backend.is_busy() {
            KeepAlive::Process
        } else if self.last_claim.held > 0 {
            // A task that only awaits its signal is reachable from nowhere else, and still holds slots.
            KeepAlive::Object
        } else {
            KeepAlive::Nothing
        }
    }
}
