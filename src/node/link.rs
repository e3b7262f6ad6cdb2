//! Carries claims from a scheduler to a shared limit, and credit back.

use std::task::Waker;

use bagpipe_core::protocol::Op;
use bagpipe_core::sharing::{Claim, Credit, Usage};
use bagpipe_core::{Now, Scheduler};

use super::wake::{KeepAlive, WakeHandle};
use crate::shared::{Event, Share, Turns};

pub struct Link {
    pub share: Box<dyn Share>,
    wake: WakeHandle,
    waker: Waker,
    last_claim: Claim,
    /// Whether credit has been taken that no claim accounts for yet.
    owes_claim: bool,
    /// With a rate, each start needs credit, so a slot cannot just be passed on.
    has_rate: bool,
    turns: Turns,
    /// The slots in `last_claim` that no task has. They are kept for a task that comes before the next wake.
    spare: u64,
}

impl Link {
    pub fn new(share: Box<dyn Share>, wake: WakeHandle) -> Self {
        let (waker, last_claim, turns) = (wake.waker(), Claim::default(), Turns::default());
        Self { share, wake, waker, last_claim, owes_claim: false, has_rate: false, turns, spare: 0 }
    }

    /// Call it after each op. Returns whether `start_next` has something to do.
    #[inline(never)]
    pub fn follow(&mut self, op: Op, scheduler: &mut Scheduler, now: impl Now) -> bool {
        match op {
            Op::Configure => self.send_limits(scheduler),
            Op::Wake => self.give_back_spare(),
            _ => {}
        }
        let has_more = op != Op::Wake && self.exchange(scheduler, now);
        self.update_keep_alive();
        has_more
    }

    fn send_limits(&mut self, scheduler: &Scheduler) {
        let limits = scheduler.limits().unwrap_or_default();
        self.has_rate = !limits.meters.is_empty();
        self.turns.keep(0);
        self.share.set_limits(limits);
    }

    fn exchange(&mut self, scheduler: &mut Scheduler, now: impl Now) -> bool {
        while let Some((claim, usage)) = scheduler.claim(now) {
            let spare = self.turns.slots().saturating_sub(claim.held);
            let starts = spare.checked_div(claim.weight).unwrap_or(0).min(claim.wanted);
            self.spare = 0;
            if starts > 0 && usage.is_empty() {
                scheduler.grant(Credit { slots: spare, starts, cost: 0.0 }, 0.0);
                continue;
            }
            self.send(Claim { held: claim.held + spare, ..claim }, usage);
            if let Some(grant) = self.share.take_grant() {
                self.owes_claim = true;
                self.turns.extend(grant.turn_end.filter(|_| !self.has_rate), grant.credit.slots);
                scheduler.grant(grant.credit, grant.granted_at);
            } else if starts == 0 {
                self.spare = spare;
                if spare > 0 {
                    self.waker.wake_by_ref();
                }
                scheduler.deny(self.share.denied());
                return scheduler.has_denial();
            }
        }
        scheduler.can_start(now)
    }

    fn send(&mut self, claim: Claim, usage: Usage) {
        if self.owes_claim || claim != self.last_claim || !usage.is_empty() {
            self.share.claim(claim, usage);
            (self.last_claim, self.owes_claim) = (claim, false);
        }
    }

    fn give_back_spare(&mut self) {
        if self.spare > 0 {
            let held = self.last_claim.held - std::mem::take(&mut self.spare);
            self.turns.keep(held);
            self.send(Claim { held, ..self.last_claim }, Usage::default());
        }
    }

    pub fn take_event(&mut self) -> Option<Event> {
        // After a failure the share has forgotten the claim, so the next is sent even if it is equal.
        self.share.take_event().inspect(|_| self.owes_claim = true)
    }

    pub fn is_busy(&self) -> bool {
        self.spare > 0 || self.share.is_busy()
    }

    /// Call it after each change.
    pub fn update_keep_alive(&mut self) {
        self.wake.set_keep_alive(if self.last_claim.wanted > 0 || self.is_busy() {
            KeepAlive::Process
        } else if self.last_claim.held > 0 {
            // A task that only awaits its signal is reachable from nowhere else, and still holds slots.
            KeepAlive::Object
        } else {
            KeepAlive::Nothing
        });
    }
}
