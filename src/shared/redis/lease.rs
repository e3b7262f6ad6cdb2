//! What a pipe has claimed, what the server has been told, and what the server has granted.

use std::collections::VecDeque;
use std::mem;
use std::time::{Duration, Instant};

use bagpipe_core::Arrival;
use bagpipe_core::sharing::{Bounds, Claim, Credit, Request, Usage};

use super::departure::Departure;
use super::script::Message;
use crate::shared::share::{Event, Grant};

#[derive(Default)]
pub struct LeaseState {
    /// Its usage is what has not been sent.
    pub request: Request,
    /// What the server was last sent on the present connection.
    pub told: Option<Request>,
    /// The newest from the server.
    pub message: Option<Message>,
    /// Until when the server surely counts this pipe's slots. `None` if it has no record of any.
    pub lease_end: Option<Instant>,
    pub is_connected: bool,
    pub is_syncing: bool,
    /// If so, a lack of credit says nothing about the limit.
    pub is_in_grace: bool,
    pub denied: Arrival,
    pub is_connection_awaited: bool,
    pub is_closing: bool,
    pub has_left: bool,
    /// Held while the server has yet to hear that the pipe has left.
    pub departure: Option<Departure>,
    /// If so, the usage that is left is sent with the next sync, but is no reason for one.
    has_failed: bool,
    events: VecDeque<Event>,
}

impl LeaseState {
    pub fn set_limits(&mut self, limits: Bounds) {
        self.request.set_limits(limits);
    }

    pub fn claim(&mut self, claim: Claim, usage: Usage) {
        (self.request.claim, self.request.seen) = (claim, self.request.taken);
        self.has_failed &= usage.is_empty();
        self.request.usage.append(usage);
    }

    pub fn begin_sync(&mut self) -> Request {
        let usage = mem::take(&mut self.request.usage);
        self.is_syncing = true;
        self.told.insert(Request { usage, ..self.request.clone() }).clone()
    }

    /// The server may or may not have heard. A charge that counts twice is safe, but a refund is not.
    pub fn lose_connection(&mut self) {
        if let Some(Request { usage, .. }) = self.told.take().filter(|_| self.is_syncing) {
            let unsent =
                mem::replace(&mut self.request.usage, Usage { refunds: Vec::new(), ..usage });
            self.request.usage.append(unsent);
        }
        (self.is_connected, self.is_syncing) = (false, false);
    }

    fn granted(&self) -> Credit {
        self.message.map_or(Credit::default(), |message| message.notice.granted)
    }

    pub fn has_credit(&self) -> bool {
        self.granted().starts > self.request.taken.starts
    }

    /// Nothing starts while the server is away, or on a grant whose lease may have run out.
    pub fn take_grant(&mut self) -> Option<Grant> {
        let Message { notice, time, .. } =
            self.message.filter(|_| self.is_connected && self.has_credit())?;
        let now = Instant::now();
        let lease_end = self.lease_end.filter(|&end| now < end)?;
        let credit = self.request.take(notice.granted, time);
        let turn_end = lease_end.min(now + Duration::from_micros(notice.turn as u64));
        Some(Grant { credit, granted_at: time, turn_end: Some(turn_end) })
    }

    /// A claim that the server need not hear has the answer of the last.
    pub fn denied(&self) -> Arrival {
        let is_answered =
            self.is_connected && !(self.is_in_grace || self.is_syncing || self.needs_sync());
        match self.has_credit() && self.is_connected {
            true => Arrival::default(),
            false if is_answered => self.request.claim.asker,
            false => self.denied,
        }
    }

    pub fn leave(&mut self, patience: Duration) {
        self.request.claim = Claim::default();
        if (self.is_connected || self.is_syncing || self.is_pausing()) && !self.has_left {
            self.departure = Some(Departure::begin(Instant::now() + patience));
        }
        (self.is_connection_awaited, self.is_closing, self.has_left) = (false, true, true);
    }

    /// Whether tasks may be running on slots from the server.
    pub fn holds_slots(&self) -> bool {
        self.request.claim.held > 0 || self.request.taken != self.request.seen
    }

    /// Whether somebody waits for the server to answer.
    pub fn is_awaited(&self) -> bool {
        self.is_connection_awaited
            || self.request.claim.wanted > 0
            || (!self.has_failed && self.unacknowledged().any(|usage| !usage.is_empty()))
    }

    fn is_pausing(&self) -> bool {
        self.unacknowledged().any(Usage::changes_pause)
    }

    fn unacknowledged(&self) -> impl Iterator<Item = &Usage> {
        let sent = self.told.iter().filter(|_| self.is_syncing);
        sent.chain([&self.request]).map(|request| &request.usage)
    }

    /// A grant that has not been taken keeps the pipe's record, until the pipe has given it back.
    pub fn may_close(&self) -> bool {
        self.has_left || (self.is_closing && !self.needs_server() && !self.has_credit())
    }

    pub fn needs_server(&self) -> bool {
        !self.has_left && (self.is_awaited() || self.holds_slots())
    }

    /// The server counts granted slots as held, so a pipe that has used a whole grant has nothing new to say.
    pub fn needs_sync(&self) -> bool {
        let Some(told) = &self.told else { return true };
        let view = |Request { claim, seen, .. }: &Request| {
            let owed = self.granted().since(*seen);
            let wanted = claim.wanted.saturating_sub(owed.starts);
            let size = (wanted > 0).then_some((claim.weight, claim.cost));
            let undated = if told.limits.meters.is_empty() { 0 } else { owed.starts };
            (claim.held.saturating_add(owed.slots), wanted, size, undated)
        };
        (self.is_connection_awaited && !self.is_in_grace)
            || !self.request.usage.is_empty()
            || self.request.limits != told.limits
            || view(&self.request) != view(told)
    }

    /// A process that exits before the server hears of a release keeps the slot for a whole lease.
    pub fn is_busy(&self) -> bool {
        let is_telling = self.is_connected && (self.is_syncing || self.needs_sync());

        self.is_connection_awaited || is_telling || self.is_pausing() || !self.events.is_empty()
    }

    pub fn push_event(&mut self, event: Event) {
        if self.events.back() != Some(&event) {
            self.events.push_back(event);
        }
    }

    /// The pipe will fail its waiting tasks, so it wants no more slots.
    pub fn fail(&mut self, reason: String) {
        (self.is_connection_awaited, self.request.claim.wanted) = (false, 0);
        self.has_failed = true;
        for Request { usage, .. } in self.told.iter_mut().chain([&mut self.request]) {
            (usage.resumes, usage.pause) = (false, 0.0);
        }
        self.push_event(Event::Unreachable(reason));
    }

    /// An event also answers a `connect` that came after it was queued.
    pub fn take_event(&mut self) -> Option<Event> {
        let event = self.events.pop_front()?;
        self.is_connection_awaited &= event == Event::LeaseLost;
        Some(event)
    }
}
