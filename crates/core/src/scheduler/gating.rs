//! Applies the gates of the pipe and of its keys, and says when time alone will change something.

use super::Scheduler;
use crate::policies::cost::{Charge, Cost, Receipt};
use crate::policies::gates::{Gates, Rate};
use crate::policies::per_key::Overrides;
use crate::task::{KeyId, Task, Ticket, Weight};
use crate::time::{Now, Time};

impl Scheduler {
    /// Whether the pipe lets a task start now. A shared pipe also needs credit.
    #[inline(always)]
    pub(super) fn gates_allow(&mut self, weight: Weight, cost: f64, now: impl Now) -> bool {
        self.are_gates_open(cost, now)
            && self.account.as_ref().is_none_or(|account| account.covers(weight, cost))
    }

    #[inline(always)]
    pub(super) fn are_gates_open(&mut self, cost: f64, now: impl Now) -> bool {
        self.gates.as_mut().is_none_or(|gates| gates.are_open(&self.settings.rate, cost, now))
    }

    /// The limit of a quota that this task could never fit in.
    #[inline(never)]
    pub(super) fn quota_below(&self, task: &Task) -> Option<Cost> {
        let of_key = || self.key_rate(task.key?).limit_below(task.cost);
        let rate = self.account.as_ref().map_or(&self.settings.rate, |account| &account.rate);
        rate.limit_below(task.cost).or_else(of_key)
    }

    /// Whether `confirm_start` must be called when the function of a task that starts now returns.
    #[inline(always)]
    pub fn needs_confirmation(&self) -> bool {
        self.has_rate
    }

    /// Call `review_key` afterwards.
    pub(super) fn reserve_start(&mut self, task: &Task) {
        self.last_charge.0 += 1;
        let (charge, rate) = (self.last_charge, &self.settings.rate);
        if !rate.is_empty() {
            self.gates.get_or_insert_default().reserve_start(rate, charge, task.cost);
        }
        let key = task.key.filter(|&id| !self.key_rate(id).is_empty());
        self.unconfirmed.push(key.map(|id| self.queue.keys.retain(id)));
        if let Some((gates, rate)) = key.map(|id| self.key_gates(id)) {
            gates.reserve_start(rate, charge, task.cost);
        }
    }

    /// Dates the innermost start that is unconfirmed. Its function has returned, so any clock that it
    /// read on starting showed an earlier time than `now`.
    pub fn confirm_start(&mut self, now: impl Now) -> Option<()> {
        let key = self.unconfirmed.pop()?;
        if let Some(gates) = &mut self.gates {
            gates.confirm_start(&self.settings.rate, now);
        }
        if let Some(id) = key {
            self.change_gates(key, now, |gates, rate| gates.confirm_start(rate, now));
            self.queue.keys.release(id);
            self.expire_some_keys(now.read());
        }
        Some(())
    }

    /// Right after a start, the charge for its `Receipt`.
    pub fn last_charge(&self) -> Charge {
        self.last_charge
    }

    /// Corrects the cost of an attempt that runs. `None` if there is no such task.
    pub fn set_cost(
        &mut self,
        ticket: Ticket,
        old: Receipt,
        cost: Cost,
        now: Time,
    ) -> Option<Receipt> {
        let key = self.table.get(ticket)?.key;
        Some(self.correct_cost(key, old, cost, now))
    }

    /// The same for an attempt that has no ticket. Its key may have been forgotten meanwhile.
    pub fn set_cost_by_key(
        &mut self,
        name: Option<&[u8]>,
        overrides: Option<&Overrides>,
        old: Receipt,
        cost: Cost,
        now: Time,
    ) -> Receipt {
        let is_forgotten = name.is_some_and(|name| self.queue.keys.find(name).is_none());
        let key = name.map(|name| self.queue.keys.acquire(name));
        if let Some(id) = key.filter(|_| is_forgotten && self.settings.per_key.has_overrides) {
            self.queue.keys[id].overrides = overrides.cloned().map(Box::new);
        }
        let new = self.correct_cost(key, old, cost, now);
        key.inspect(|&id| self.queue.keys.release(id));
        new
    }

    fn correct_cost(&mut self, key: Option<KeyId>, old: Receipt, cost: Cost, now: Time) -> Receipt {
        self.last_charge.0 += 1;
        let new = Receipt { surcharge: self.last_charge, cost, ..old };
        if let Some(account) = &mut self.account {
            account.correct(&old, cost);
        }
        for scope in [None].into_iter().chain(key.map(Some)) {
            self.change_gates(scope, now, |gates, rate| gates.correct(rate, &old, &new, now));
        }
        new
    }

    /// Changes the gates of a key, or with `None` those of the pipe.
    pub(super) fn change_gates(
        &mut self,
        key: Option<KeyId>,
        now: impl Now,
        change: impl FnOnce(&mut Gates, &Rate),
    ) {
        let Some(id) = key else {
            return change(self.gates.get_or_insert_default(), &self.settings.rate);
        };
        let (gates, rate) = self.key_gates(id);
        change(gates, rate);
        self.review_key(id, now);
    }

    pub(super) fn change_gates_by_name(
        &mut self,
        name: Option<&[u8]>,
        now: impl Now,
        change: impl FnOnce(&mut Gates, &Rate),
    ) {
        let key = name.map(|name| self.queue.keys.acquire(name));
        self.change_gates(key, now, change);
        key.inspect(|&id| self.queue.keys.release(id));
    }

    pub fn is_paused(&self, now: impl Now) -> bool {
        self.gates.as_ref().is_some_and(|gates| gates.pause.end() > now.read())
    }

    /// False only if there is no deadline, and no change to an exported timer.
    #[inline(always)]
    pub fn uses_time(&self) -> bool {
        !self.timers.is_empty() || (self.gates.is_some() && self.front_that_fits().is_some())
    }

    /// When to call `fire_due` and `start_next`, if nothing else happens first.
    pub fn next_deadline(&self) -> Option<Time> {
        let timer = self.timers.earliest().map(|(deadline, _)| deadline);
        timer.into_iter().chain(self.opening()).min()
    }

    /// Whether some task depends on a deadline. A key's history is no reason for a process to stay alive.
    pub fn has_awaited_deadline(&self) -> bool {
        self.timers.has_awaited() || self.opening().is_some()
    }

    /// When the pipe's gates open for a task that waits for nothing else.
    fn opening(&self) -> Option<Time> {
        let gates = self.gates.as_ref()?;
        let (ticket, _) = self.front_that_fits()?;
        let opening = gates.opening(&self.settings.rate, self.table[ticket].cost);
        (opening != Time::ORIGIN && opening != Time::NEVER).then_some(opening)
    }
}
