//! What a pipe has claimed, what the server has been told, and what the server has granted.
//!
//! Grants are running totals, so that a message that is lost or repeated does no harm.

use std::collections::VecDeque;
use std::time::Instant;

use crate::shared::backend::{Event, Limits};
use bagpipe_core::{Claim, Credit};

/// All that the server needs to know of a pipe.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SyncRequest {
    pub limits: Limits,
    /// Its `started` is a running total.
    pub claim: Claim,
    /// The grants that `claim` accounts for.
    pub seen: Credit,
}

impl SyncRequest {
    /// Whether the server need not be told. It counts granted slots as held, so a pipe that has used a
    /// whole grant has nothing new to say, unless there is a rate, for which starts must be dated.
    fn follows_from(&self, told: &Self, granted: Credit) -> bool {
        let view = |Self { claim, seen, .. }: &Self| {
            let wanted = claim.wanted.saturating_sub(granted.starts.saturating_sub(seen.starts));
            let slots = claim.held.saturating_add(granted.slots.saturating_sub(seen.slots));
            (slots, wanted, if wanted > 0 { claim.weight } else { 0 })
        };
        let is_settled = self.seen == told.seen && self.claim.started == told.claim.started;
        view(self) == view(told)
            && self.limits == told.limits
            && (self.limits.rate.is_empty() || is_settled)
    }
}

#[derive(Default)]
pub struct LeaseState {
    pub request: SyncRequest,
    /// What the server was last sent on the present connection.
    pub told: Option<SyncRequest>,
    pub granted: Credit,
    taken: Credit,
    /// Until when the server surely counts this pipe's slots. `None` if it has no record of any.
    pub lease_end: Option<Instant>,
    pub is_connected: bool,
    pub is_syncing: bool,
    pub is_connection_awaited: bool,
    pub is_closing: bool,
    pub has_left: bool,
    events: VecDeque<Event>,
}

impl LeaseState {
    pub fn set_limits(&mut self, limits: Limits) {
        self.request.limits = limits;
    }

    pub fn claim(&mut self, claim: Claim) {
        let started = self.request.claim.started + claim.started;
        self.request.claim = Claim { started, ..claim };
        self.request.seen = self.taken;
    }

    fn untaken(&self) -> Credit {
        let slots = self.granted.slots.saturating_sub(self.taken.slots);
        Credit { slots, starts: self.granted.starts.saturating_sub(self.taken.starts) }
    }

    /// Nothing starts while the server is away, or on a grant whose lease may have run out.
    pub fn take_credit(&mut self) -> Credit {
        let credit = self.untaken();
        let is_leased = || self.lease_end.is_some_and(|end| Instant::now() < end);
        if credit == Credit::default() || !self.is_connected || !is_leased() {
            return Credit::default();
        }
        self.taken.slots += credit.slots;
        self.taken.starts += credit.starts;
        credit
    }

    pub fn has_credit(&self) -> bool {
        self.untaken() != Credit::default()
    }

    pub fn leave(&mut self) {
        self.request.claim = Claim { started: self.request.claim.started, ..Claim::default() };
        (self.is_connection_awaited, self.is_closing, self.has_left) = (false, true, true);
    }

    /// Whether tasks may be running on slots from the server.
    pub fn holds_slots(&self) -> bool {
        self.request.claim.held > 0 || self.taken != self.request.seen
    }

    /// Whether somebody waits for the server to answer.
    pub fn is_awaited(&self) -> bool {
        self.is_connection_awaited || self.request.claim.wanted > 0
    }

    pub fn needs_server(&self) -> bool {
        !self.has_left && (self.is_awaited() || self.holds_slots())
    }

    pub fn needs_sync(&self) -> bool {
        let is_known = |told| self.request.follows_from(told, self.granted);
        self.is_connection_awaited || !self.told.as_ref().is_some_and(is_known)
    }

    /// A process that exits before the server hears of a release keeps the slot for a whole lease.
    pub fn is_busy(&self) -> bool {
        let is_telling = self.is_connected && (self.is_syncing || self.needs_sync());
        self.is_connection_awaited || is_telling || !self.events.is_empty()
    }

    pub fn push_event(&mut self, event: Event) {
        if self.events.back() != Some(&event) {
            self.events.push_back(event);
        }
    }

    /// The pipe will fail its waiting tasks, so it wants no more slots.
    pub fn fail(&mut self, reason: String) {
        self.is_connection_awaited = false;
        self.request.claim.wanted = 0;
        self.push_event(Event::Unreachable(reason));
    }

    /// An event also answers a `connect` that came after it was queued.
    pub fn take_event(&mut self) -> Option<Event> {
        let event = self.events.pop_front()?;
        self.is_connection_awaited &= event == Event::LeaseLost;
        Some(event)
    }
}
