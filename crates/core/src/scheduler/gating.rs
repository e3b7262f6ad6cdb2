//! Applies the gates of the pipe and of its keys, and says when time alone will change something.

use super::Scheduler;
use crate::policies::gates::Gates;
use crate::policies::rate::Window;
use crate::queue::keys::TimedGates;
use crate::task::{KeyId, Weight};
use crate::time::{Now, Time};
use crate::timers::Timer;

impl Scheduler {
    /// Whether the pipe lets a task of this weight start now. A shared pipe also needs credit, and
    /// leaves its rate to whoever grants that.
    #[inline(always)]
    pub(super) fn gates_allow(&mut self, weight: Weight, now: impl Now) -> bool {
        let (rate, account) = (&self.settings.rate, self.account.as_ref());
        let local_rate: &[Window] = if account.is_some() { &[] } else { rate };
        self.gates.as_mut().is_none_or(|gates| gates.are_open(local_rate, now))
            && account.is_none_or(|account| account.covers(weight, !rate.is_empty()))
    }

    /// Whether `confirm_start` must be called when the function of a task that starts now returns.
    #[inline(always)]
    pub fn needs_confirmation(&self) -> bool {
        !(self.settings.rate.is_empty() && self.settings.per_key.rate.is_empty())
    }

    #[inline(always)]
    pub(super) fn charge_gates(&mut self, weight: Weight, key: Option<KeyId>, now: impl Now) {
        if let Some(account) = &mut self.account {
            account.spend(weight);
        }
        if self.needs_confirmation() {
            self.reserve_start(key, now);
        }
    }

    #[inline(never)]
    fn reserve_start(&mut self, key: Option<KeyId>, now: impl Now) {
        if self.account.is_none() && !self.settings.rate.is_empty() {
            self.gates.get_or_insert_default().reserve_start();
        }
        let key = key.filter(|_| !self.settings.per_key.rate.is_empty());
        self.unconfirmed.push(key.map(|key| self.queue.keys.retain(key)));
        if let Some(key) = key {
            self.change_gates(Some(key), now, |gates, _| gates.reserve_start());
        }
    }

    /// Dates the innermost start that is unconfirmed. Its function has returned, so any clock that it
    /// read on starting showed an earlier time than `now`.
    pub fn confirm_start(&mut self, now: impl Now) -> Option<()> {
        let key = self.unconfirmed.pop()?;
        if let Some(gates) = &mut self.gates {
            gates.confirm_start(&self.settings.rate, now);
        }
        if let Some(key) = key {
            self.change_gates(Some(key), now, |gates, rate| gates.confirm_start(rate, now));
            self.queue.keys.release(key);
        }
        Some(())
    }

    /// Changes the gates of a key, or with `None` those of the pipe.
    pub(super) fn change_gates(
        &mut self,
        key: Option<KeyId>,
        now: impl Now,
        change: impl FnOnce(&mut Gates, &[Window]),
    ) {
        let Some(key) = key else {
            return change(self.gates.get_or_insert_default(), &self.settings.rate);
        };
        if self.queue.keys[key].timed.is_none() {
            self.queue.keys.retain(key);
        }
        let blank =
            || TimedGates { gates: Gates::default(), are_open: true, deadline: Time::NEVER };
        let timed = self.queue.keys[key].timed.get_or_insert_with(|| Box::new(blank()));
        change(&mut timed.gates, &self.settings.per_key.rate);
        self.review_key_gates(key, now.read());
    }

    /// Brings a key up to date with its gates, and sets its timer for when they open or can be dropped.
    pub(super) fn review_key_gates(&mut self, key: KeyId, now: Time) {
        let rate = &self.settings.per_key.rate;
        let slot = &mut self.queue.keys[key].timed;
        let is_blank = slot.as_mut().is_some_and(|timed| {
            let TimedGates { gates, are_open, deadline } = &mut **timed;
            self.timers.cancel(Timer::Key(key), deadline);
            *are_open = gates.are_open(rate, now);
            *deadline = if *are_open { gates.blank_at(rate) } else { gates.opening(rate) };
            if *deadline > now {
                self.timers.set(Timer::Key(key), *deadline, now);
            }
            *deadline <= now
        });
        slot.take_if(|_| is_blank);
        self.queue.update_offer(&self.table, key);
        if is_blank {
            self.queue.keys.release(key);
        }
    }

    pub fn is_paused(&self, now: impl Now) -> bool {
        self.gates.as_ref().is_some_and(|gates| gates.pause.end() > now.read())
    }

    /// False only if there is no deadline, and no change to an exported timer.
    #[inline(always)]
    pub fn uses_time(&self) -> bool {
        !self.timers.is_empty() || self.gates.is_some()
    }

    /// When to call `fire_due` and `start_next`, if nothing else happens first.
    pub fn next_deadline(&self) -> Option<Time> {
        let timer = self.timers.earliest().map(|(deadline, _)| deadline);
        timer.into_iter().chain(self.opening()).min()
    }

    /// Whether some task depends on a deadline. The timer of a key that has no task is no reason for a
    /// process to stay alive.
    pub fn has_awaited_deadline(&self) -> bool {
        self.timers.has_task_timer() || (self.queue.len() > 0 && self.next_deadline().is_some())
    }

    /// When the pipe's gates open for a task that waits for nothing else.
    fn opening(&self) -> Option<Time> {
        let gates = self.gates.as_ref()?;
        self.front_that_fits()?;
        let opening = gates.opening(if self.account.is_some() { &[] } else { &self.settings.rate });
        (opening != Time::ORIGIN && opening != Time::NEVER).then_some(opening)
    }
}
