//! What acts on a pipe from outside. None of it starts a task: call `start_next` afterwards.

use std::mem;

use super::Scheduler;
use crate::policies::adaptive::Adaptive;
use crate::policies::fair::Turn;
use crate::settings::Settings;
use crate::task::{Arrival, Ticket};
use crate::time::{Now, Time};
use crate::timers::TimerChange;

impl Scheduler {
    pub fn configure(&mut self, mut settings: Settings, now: impl Now) {
        if settings.limit > self.settings.limit || settings.disabled {
            self.single_step_until = Arrival::default();
        }
        let Settings { rate, per_key, .. } = &mut settings;
        self.has_rate = !(rate.is_empty() && per_key.rate.is_empty()) || per_key.has_overrides;
        if let Some(account) = &mut self.account {
            account.rate = mem::take(rate);
        }
        if let Some(gates) = &mut self.gates {
            gates.follow(rate);
        }
        self.slots.set_limit(settings.limit, settings.disabled);
        self.configure_adaptive(settings.adaptive_min);
        self.has_start_policy = (self.has_rate || settings.per_key.is_fair)
            || (self.adaptive.is_some() || self.account.is_some());
        if mem::replace(&mut self.settings, settings).per_key != self.settings.per_key {
            self.configure_keys(now);
        }
    }

    fn configure_adaptive(&mut self, min: Option<u64>) {
        let Some(min) = min else { return self.adaptive = None };
        let ceiling = self.slots.ceiling();
        let adaptive = self.adaptive.get_or_insert_with(|| Box::new(Adaptive::new(min, ceiling)));
        adaptive.set_bounds(min, ceiling);
        self.slots.restrict(adaptive.limit());
    }

    fn configure_keys(&mut self, now: impl Now) {
        for key in self.queue.keys.ids().into_iter().map(Some).chain([None]) {
            if !self.settings.per_key.is_fair {
                self.queue.set_turn(&self.table, key, Turn::default());
            }
            if let Some(id) = key {
                self.queue.keys[id].overrides.take_if(|_| !self.settings.per_key.has_overrides);
                self.apply_key_limits(id, now);
            }
        }
    }

    /// Pauses one key, or with `None` the pipe.
    pub fn pause(&mut self, key: Option<&[u8]>, until: Time, now: impl Now) {
        self.single_step_until = Arrival::default();
        self.change_gates_by_name(key, now, |gates, _| gates.pause.extend(until));
    }

    /// Pauses the key of a task, or if it has none, the pipe and those that it shares a limit with. `None`
    /// if there is no such task.
    pub fn pause_for(&mut self, ticket: Ticket, until: Time, now: impl Now) -> Option<()> {
        let key = self.table.get(ticket)?.key;
        if key.is_none() && until > now.read() {
            self.pause_others(until - now.read());
        }
        self.single_step_until = Arrival::default();
        self.change_gates(key, now, |gates, _| gates.pause.extend(until));
        Some(())
    }

    pub fn resume(&mut self, key: Option<&[u8]>, now: impl Now) {
        self.change_gates_by_name(key, now, |gates, _| gates.pause.resume());
    }

    /// Forgets a waiting task. `None` for any other ticket.
    pub fn cancel(&mut self, ticket: Ticket, now: impl Now) -> Option<()> {
        self.table.get(ticket).filter(|task| task.is_waiting())?;
        self.remove_waiting(ticket, now);
        Some(())
    }

    /// Whether the host keeps the timers of tasks, and calls `fire` for each.
    pub fn export_timers(&mut self, is_exporting: bool, now: Time) {
        self.timers.set_exporting(is_exporting, now);
    }

    pub fn has_timer_changes(&self) -> bool {
        self.timers.has_changes()
    }

    pub fn take_timer_changes(&mut self) -> Vec<TimerChange> {
        self.timers.take_changes()
    }
}
