//! The scheduler's side of a shared limit. `sharing/mod.rs` has the terms.

use super::{Event, Scheduler};
use crate::sharing::account::{Account, Asker};
use crate::sharing::{Claim, Credit, Limits, Usage};
use crate::slots::Mode;
use crate::task::{Arrival, Source, Task, Ticket, Weight};
use crate::time::{Now, Span};

/// The most starts that one claim asks for.
const MAX_WANTED: u64 = 1024;

impl Scheduler {
    pub fn shared() -> Self {
        Self { account: Some(Box::default()), ..Self::default() }
    }

    pub fn limits(&self) -> Option<Limits> {
        let capacity = if self.slots.mode() == Mode::Unmetered { 0 } else { self.slots.ceiling() };
        Some(Limits::new(capacity, &self.account.as_ref()?.rate))
    }

    pub fn grant(&mut self, credit: Credit, granted_at: f64) {
        if let Some(account) = &mut self.account {
            account.deposit(credit, granted_at);
        }
    }

    /// Right after a start, the time for its `Receipt`.
    pub fn granted_at(&self) -> f64 {
        self.account.as_ref().map_or(0.0, |account| account.granted_at)
    }

    /// Pauses the other pipes, or with `Span::ZERO` lets them go on.
    pub fn pause_others(&mut self, span: Span) {
        if let Some(account) = &mut self.account {
            account.pause(span);
        }
    }

    /// `None` while there is credit to spend, or a start that is too new to be dated.
    pub fn claim(&mut self, now: impl Now) -> Option<(Claim, Usage)> {
        if !self.unconfirmed.is_empty() || self.can_start(now) {
            return None;
        }
        let front =
            self.front_that_fits().map(|(ticket, weight)| (weight, self.table[ticket].cost));
        let front = front.filter(|&(_, cost)| self.are_gates_open(cost, now));
        let mut claim = Claim { held: self.slots.taken(), ..Claim::default() };
        let (account, table) = (self.account.as_mut()?, &self.table);
        while account.askers.front().is_some_and(|asker| !asker.is_in(table)) {
            account.askers.pop_front();
        }
        let youngest = account.askers.back().map_or(Arrival::default(), |asker| asker.arrival);
        if let Some((weight, cost)) = front {
            let free = self.slots.capacity().saturating_sub(claim.held);
            let room = free.checked_div(weight.slots()).unwrap_or(u64::MAX).max(1);
            claim.wanted = room.min(self.queue.eligible() as u64).min(MAX_WANTED);
            (claim.weight, claim.cost, claim.asker) =
                (weight.slots(), account.billable(cost), youngest);
        } else {
            account.denied = youngest;
        }
        Some((claim, account.close_period()))
    }

    /// The arbiter has answered a claim with this `asker`, and left it short. Call `start_next` afterwards.
    pub fn deny(&mut self, asker: Arrival) {
        if let Some(account) = &mut self.account {
            account.denied = account.denied.max(asker);
        }
    }

    /// Whether `start_next` has a denial to act on.
    pub fn has_denial(&self) -> bool {
        let is_denied = |account: &Account| {
            account.askers.front().is_some_and(|asker| asker.arrival <= account.denied)
        };
        self.account.as_deref().is_some_and(is_denied)
    }

    /// Whether a newcomer would start if there were credit for it, and for those that ask already.
    #[inline(never)]
    pub(super) fn lacks_only_credit(
        &mut self,
        task: &Task,
        weight: Weight,
        is_next: bool,
        now: impl Now,
    ) -> bool {
        let ahead = self.slots.taken().saturating_add(self.queue.eligible() as u64);
        let key_has_room = |id| {
            self.key_has_room(id, task.cost, now)
                && (self.queue.keys[id].waiting.len() as u64) < self.key_slots_left(id)
        };
        (is_next
            || (weight.fits(ahead, self.slots.capacity()) && task.key.is_none_or(key_has_room)))
            && self.are_gates_open(task.cost, now)
    }

    #[inline(never)]
    pub(super) fn enqueue_asker(
        &mut self,
        task: Task,
        max_wait: Option<Span>,
        now: impl Now,
    ) -> Ticket {
        let max_wait = self.max_wait_of(task.source, max_wait);
        let may_be_refused =
            matches!(task.source, Source::Push | Source::Add) && self.settings.bounds_a_queue();
        let needs_answer = may_be_refused || max_wait != Span::FOREVER;
        let ticket = self.enqueue(task, Some(Span::FOREVER), now);
        if let Some(account) = self.account.as_mut().filter(|_| needs_answer) {
            self.queue.begin_asking(&mut self.table, ticket);
            let (arrival, rank) = (self.last_arrival, task.arrival);
            account.askers.push_back(Asker { ticket, arrival, rank, max_wait });
        }
        ticket
    }

    /// The askers that were denied begin to wait. Returns the next of them that may not.
    #[inline(never)]
    pub(super) fn next_denial(&mut self, now: impl Now) -> Option<Event> {
        while self.has_denial() {
            let asker = self.account.as_mut()?.askers.pop_front()?;
            if !asker.is_in(&self.table) {
                continue;
            }
            let Asker { ticket, max_wait, .. } = asker;
            let is_refused = self.refuses(&self.table[ticket], false);
            self.queue.end_asking(&mut self.table, ticket);
            if is_refused || max_wait == Span::ZERO {
                self.remove_waiting(ticket, now);
                return Some(if is_refused {
                    Event::Refused(ticket)
                } else {
                    Event::Expired(ticket)
                });
            }
            self.set_timer(ticket, max_wait, now);
        }
        None
    }
}
