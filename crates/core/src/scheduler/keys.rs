//! Keeps each key's offer and timer up to date with its tasks and its limits.

use std::rc::Rc;

use super::Scheduler;
use crate::limits::LimitOptions;
use crate::task::{KeyId, Source};
use crate::time::{Now, Time};
use crate::timers::Timer;

impl Scheduler {
    /// Each call needs a `leave_key`. A key goes by the limits that its latest task has brought.
    pub(super) fn join_key(
        &mut self,
        name: &[u8],
        source: Source,
        key_limits: Option<&Rc<LimitOptions>>,
        now: impl Now,
    ) -> KeyId {
        self.expire_some_keys(now);
        let options = self.key_options(key_limits);
        let id = self.queue.keys.find_or_add(name, &options);
        let key = &mut self.queue.keys[id];
        key.references += 1;
        if source != Source::Placeholder {
            key.tasks += 1;
            if !Rc::ptr_eq(key.limits.options(), &options) {
                key.limits.configure(&options);
                self.review_key(id, now);
            }
        }
        id
    }

    pub(super) fn leave_key(&mut self, id: KeyId, source: Source, now: impl Now) {
        let key = &mut self.queue.keys[id];
        key.references -= 1;
        key.tasks -= u32::from(source != Source::Placeholder);
        self.review_key(id, now);
    }

    pub(super) fn key_options(&self, own: Option<&Rc<LimitOptions>>) -> Rc<LimitOptions> {
        Rc::clone(own.filter(|_| self.settings.has_overrides).unwrap_or(&self.settings.per_key))
    }

    /// Gives a key other limits, if it is in use. They stay through a `configure` that has overrides.
    pub fn set_key_limits(&mut self, name: &[u8], options: &Rc<LimitOptions>, now: impl Now) {
        if let Some(id) = self.queue.keys.find(name) {
            self.queue.keys[id].limits.configure(options);
            self.review_key(id, now);
        }
    }

    /// Whether a key would let a new task of this cost start now.
    pub(super) fn key_has_room(&self, id: KeyId, cost: f64, now: impl Now) -> bool {
        let limits = &self.queue.keys[id].limits;
        limits.free_slots() > 0 && limits.are_open(cost, now)
    }

    /// Call it after any change to a key. It forgets a key that has no task and nothing to remember.
    #[inline(never)]
    pub(super) fn review_key(&mut self, id: KeyId, now: impl Now) {
        let is_ahead = |&time: &Time| time != Time::ORIGIN && time > now.read();
        let key = &self.queue.keys[id];
        let first = key.first(&self.table);
        let opening =
            first.map(|ticket| key.limits.opening(self.table[ticket].cost)).filter(is_ahead);
        self.queue.update_offer(&self.table, id, first.filter(|_| opening.is_none()));

        let key = &mut self.queue.keys[id];
        let (timer, time) = match opening {
            Some(opening) => (Timer::KeyOpening(id), opening),
            None if key.references > 0 => (Timer::KeyExpiry(id), Time::NEVER),
            None => (Timer::KeyExpiry(id), key.limits.blank_at()),
        };
        if key.references == 0 && !is_ahead(&time) {
            self.timers.cancel(key.timer, &mut key.deadline);
            return self.queue.keys.remove(id);
        }
        // An early expiry is harmless, so a busy key need not move its timer with each task.
        let is_early_enough = opening.is_none() && key.deadline.time < time;
        if key.timer != timer || !(key.deadline.time == time || is_early_enough) {
            self.timers.cancel(key.timer, &mut key.deadline);
            (key.timer, key.deadline) = (timer, self.timers.set(timer, time));
        }
    }

    pub(super) fn fire_key(&mut self, id: KeyId, now: impl Now) {
        let key = &mut self.queue.keys[id];
        self.timers.cancel(key.timer, &mut key.deadline);
        self.review_key(id, now);
    }

    /// Frees up to two keys. A task adds at most one, so keys cannot pile up while no timer fires.
    fn expire_some_keys(&mut self, now: impl Now) {
        for _ in 0..2 {
            match self.timers.earliest() {
                Some((time, Timer::KeyExpiry(id))) if time <= now.read() => self.fire_key(id, now),
                _ => return,
            }
        }
    }

    /// How many tasks of a key run, and how many are queued or backing off.
    pub fn key_counts(&self, name: &[u8]) -> [u32; 2] {
        let key = self.queue.keys.find(name).map(|id| &self.queue.keys[id]);
        key.map_or([0, 0], |key| [key.standing.running, key.tasks - key.standing.running])
    }
}
