//! What acts on a pipe from outside. None of it starts a task: call `start_next` afterwards.

use std::mem;
use std::rc::Rc;

use super::Scheduler;
use crate::limits::Limits;
use crate::settings::Settings;
use crate::task::Arrival;
use crate::time::{Now, Time};
use crate::timers::{Deadline, Timer};

impl Scheduler {
    /// Makes each task younger than this arrival.
    pub(crate) fn after(self, last_arrival: Arrival) -> Self {
        Self { last_arrival, ..self }
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// It takes time for each key only if `per_key` is another `Rc`, or `is_fair` has changed.
    pub fn configure(&mut self, settings: Settings, now: impl Now) {
        if settings.pipe.limit > self.settings.pipe.limit || settings.is_disabled {
            self.single_step_until = Arrival::default();
        }
        self.has_had_limit |= settings.pipe.limit > 0.0;
        (self.mode, self.queue.is_fair) = (settings.mode(self.has_had_limit), settings.is_fair);
        self.limits.configure(&settings.pipe);
        let old = mem::replace(&mut self.settings, settings);
        let Settings { per_key, has_overrides, is_fair, .. } = self.settings.clone();
        if Rc::ptr_eq(&per_key, &old.per_key) && is_fair == old.is_fair {
            return;
        }
        for id in self.queue.keys.ids() {
            let limits = &mut self.queue.keys[id].limits;
            if !has_overrides || Rc::ptr_eq(limits.options(), &old.per_key) {
                limits.configure(&per_key);
            }
            self.review_key(id, now);
        }
    }

    /// Pauses one key, or with `None` the pipe.
    pub fn pause(&mut self, key: Option<&[u8]>, until: Time, now: impl Now) {
        self.single_step_until = Arrival::default();
        self.change_limits(key, now, |limits| limits.pause(until));
    }

    pub fn resume(&mut self, key: Option<&[u8]>, now: impl Now) {
        self.change_limits(key, now, Limits::resume);
    }

    fn change_limits(&mut self, key: Option<&[u8]>, now: impl Now, change: impl Fn(&mut Limits)) {
        let Some(name) = key else { return change(&mut self.limits) };
        let id = self.queue.keys.find_or_add(name, &self.settings.per_key);
        change(&mut self.queue.keys[id].limits);
        self.review_key(id, now);
    }

    /// From now on the pipe admits no task and retries none. The caller cancels those that wait.
    /// `Event::Overdue` comes at the earliest deadline of all the calls.
    pub fn shut_down(&mut self, deadline: Time) {
        let pending = self.shutdown.get_or_insert(Deadline::NONE);
        if deadline < pending.time {
            self.timers.cancel(Timer::Shutdown, pending);
            *pending = self.timers.set(Timer::Shutdown, deadline);
        }
    }

    pub fn cancel_shutdown_deadline(&mut self) {
        self.shutdown.iter_mut().for_each(|pending| self.timers.cancel(Timer::Shutdown, pending));
    }
}
