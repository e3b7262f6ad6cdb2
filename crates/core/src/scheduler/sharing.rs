//! The scheduler's side of a shared limit. `sharing/mod.rs` has the terms.

use super::{Admission, Event, Scheduler};
use crate::settings::Mode;
use crate::sharing::account::{Account, Asker};
use crate::sharing::{Bounds, Claim, Credit, Usage};
use crate::task::{Arrival, Task, Ticket, Weight};
use crate::time::{Now, Span};

/// The most starts that one claim asks for.
const MAX_WANTED: u64 = 1024;

impl Scheduler {
    pub fn limits(&self) -> Option<Bounds> {
        let capacity = if self.mode == Mode::Unmetered { 0 } else { self.limits.ceiling() };
        Some(Bounds::new(capacity, &self.limits.account.as_ref()?.rate))
    }

    pub fn grant(&mut self, credit: Credit, granted_at: f64) {
        if let Some(account) = &mut self.limits.account {
            account.deposit(credit, granted_at);
        }
    }

    /// Pauses the other pipes, or with `Span::ZERO` lets them go on.
    pub fn pause_others(&mut self, span: Span) {
        if let Some(account) = &mut self.limits.account {
            account.pause(span);
        }
    }

    /// `None` while there is credit to spend, or while a shared rate has a start that is too new to be dated.
    pub fn claim(&mut self, now: impl Now) -> Option<(Claim, Usage)> {
        let has_rate = !self.limits.account.as_ref()?.rate.is_empty();
        if (has_rate && !self.unconfirmed.is_empty()) || self.can_start(now) {
            return None;
        }
        let front =
            self.front_that_fits().map(|(ticket, weight)| (weight, self.table[ticket].cost));
        let front = front.filter(|&(_, cost)| self.limits.are_open(cost, now));
        let front = front.map(|(weight, cost)| (weight, self.limits.charge_for(cost)));
        let free = self.limits.free_slots();
        let mut claim = Claim { held: self.limits.taken(), ..Claim::default() };
        let (account, table) = (self.limits.account.as_mut()?, &self.table);
        while account.askers.front().is_some_and(|asker| !asker.is_in(table)) {
            account.askers.pop_front();
        }
        let youngest = account.askers.back().map_or(Arrival::default(), |asker| asker.arrival);
        if let Some((weight, cost)) = front {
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
        if let Some(account) = &mut self.limits.account {
            account.denied = account.denied.max(asker);
        }
    }

    /// Whether `start_next` has a denial to act on.
    pub fn has_denial(&self) -> bool {
        let is_denied = |account: &Account| {
            account.askers.front().is_some_and(|asker| asker.arrival <= account.denied)
        };
        self.limits.account.as_deref().is_some_and(is_denied)
    }

    /// Whether a newcomer would start if there were credit for it, and for those that ask already.
    #[cold]
    pub(super) fn lacks_only_credit(
        &self,
        task: &Task,
        weight: Weight,
        is_next: bool,
        now: impl Now,
    ) -> bool {
        let ahead = self.limits.taken().saturating_add(self.queue.eligible() as u64);
        let key_has_room = |id| {
            let key = &self.queue.keys[id];
            self.key_has_room(id, task.cost, now)
                && (key.fresh.len() as u64) < key.limits.free_slots()
        };
        (is_next
            || (weight.fits(ahead, self.limits.capacity()) && task.key.is_none_or(key_has_room)))
            && self.limits.are_open(task.cost, now)
    }

    pub(super) fn enqueue_asker(
        &mut self,
        ticket: Ticket,
        max_wait: Span,
        now: impl Now,
    ) -> Admission {
        let Task { source, arrival: rank, .. } = self.table[ticket];
        let may_be_refused = !source.is_of_map() && self.settings.bounds_a_queue();
        let (arrival, admission) = (self.last_arrival, self.enqueue(ticket, Span::FOREVER, now));
        if may_be_refused || max_wait != Span::FOREVER {
            self.set_backlog(ticket, false);
            self.table[ticket].is_asking = true;
            let asker = Asker { ticket, arrival, rank, max_wait };
            self.limits.account.iter_mut().for_each(|account| account.askers.push_back(asker));
        }
        admission
    }

    /// The askers that were denied begin to wait. Returns the next of them that may not.
    #[cold]
    pub(super) fn next_denial(&mut self, now: impl Now) -> Option<Event> {
        while self.has_denial() {
            let asker = self.limits.account.as_mut()?.askers.pop_front()?;
            if !asker.is_in(&self.table) {
                continue;
            }
            let Asker { ticket, max_wait, .. } = asker;
            let is_refused = self.refuses(&self.table[ticket], false);
            self.table[ticket].is_asking = false;
            self.set_backlog(ticket, true);
            if is_refused || max_wait == Span::ZERO {
                self.cancel(ticket, now);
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
