//! What acts on a pipe from outside. None of it starts a task: call `start_next` afterwards.

use super::Scheduler;
use crate::completion::Observer;
use crate::policies::gates::Gates;
use crate::settings::Settings;
use crate::task::{Arrival, Source, Ticket};
use crate::time::{Now, Time};
use crate::timers::TimerChange;

impl Scheduler {
    pub fn configure(&mut self, settings: Settings, now: impl Now) {
        if settings.limit > self.settings.limit || settings.disabled {
            self.single_step_until = Arrival::default();
        }
        self.slots.set_limit(settings.limit, settings.disabled);
        if let Some(gates) = self.gates.as_mut().filter(|_| settings.rate.is_empty()) {
            gates.window = Default::default();
        }
        let old = std::mem::replace(&mut self.settings, settings);
        self.queue.set_key_limit(self.settings.per_key.limit);
        if old.per_key != self.settings.per_key {
            for key in self.queue.keys.ids() {
                self.review_key_gates(key, now.read());
            }
        }
    }

    /// Call it before the first task.
    pub fn observe(&mut self, observer: Box<dyn Observer>) {
        self.observer = Some(observer);
    }

    /// Pauses one key, or with `None` the pipe.
    pub fn pause(&mut self, key: Option<&[u8]>, until: Time, now: impl Now) {
        self.single_step_until = Arrival::default();
        self.change_gates_by_name(key, now, |gates| gates.pause.extend(until));
    }

    pub fn resume(&mut self, key: Option<&[u8]>, now: impl Now) {
        self.change_gates_by_name(key, now, |gates| gates.pause.resume());
    }

    fn change_gates_by_name(
        &mut self,
        name: Option<&[u8]>,
        now: impl Now,
        change: impl FnOnce(&mut Gates),
    ) {
        let key = name.map(|name| self.queue.keys.acquire(name));
        self.change_gates(key, now, |gates, _| change(gates));
        key.inspect(|&key| self.queue.keys.release(key));
    }

    /// Forgets a waiting task, and counts it as refused or else as aborted. `None` for any other ticket.
    pub fn cancel(&mut self, ticket: Ticket, is_refused: bool) -> Option<()> {
        let source = self.table.get(ticket).filter(|task| task.is_waiting())?.source;
        self.remove_waiting(ticket);
        let total = if is_refused { &mut self.totals.refused } else { &mut self.totals.aborted };
        *total += u64::from(source != Source::MapProbe);
        Some(())
    }

    /// Counts the abort of a task that does not wait: it runs, or was aborted before it arrived.
    pub fn count_abort(&mut self) {
        self.totals.aborted += 1;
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
