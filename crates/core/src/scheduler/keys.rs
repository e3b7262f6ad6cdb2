//! Keeps each key's offer and timer up to date with its tasks, its limits and its gates.

use super::Scheduler;
use crate::policies::gates::{Gates, Rate};
use crate::policies::per_key::Overrides;
use crate::queue::keys::{Key, TimedGates};
use crate::task::{KeyId, Source, Task, Ticket};
use crate::time::{Now, Time};
use crate::timers::Timer;

impl Scheduler {
    /// Each call needs a `leave_key`.
    #[inline(never)]
    pub(super) fn join_key(
        &mut self,
        name: &[u8],
        source: Source,
        overrides: Option<&Overrides>,
        now: impl Now,
    ) -> KeyId {
        let id = self.queue.keys.acquire(name);
        if source == Source::MapProbe {
            return id;
        }
        self.queue.keys[id].tasks += 1;
        if self.settings.per_key.has_overrides
            && self.queue.keys[id].overrides.as_deref() != overrides
        {
            self.queue.keys[id].overrides = overrides.cloned().map(Box::new);
            self.apply_key_limits(id, now);
        }
        id
    }

    #[inline(always)]
    pub(super) fn leave_key(&mut self, task: &Task) {
        if let Some(id) = task.key {
            self.queue.keys[id].tasks -= u32::from(task.source != Source::MapProbe);
            self.queue.keys.release(id);
        }
    }

    /// Call it when the limits of a key have changed.
    pub(super) fn apply_key_limits(&mut self, id: KeyId, now: impl Now) {
        let Key { timed, overrides, .. } = &mut self.queue.keys[id];
        if let Some(timed) = timed {
            timed.gates.follow(self.settings.per_key.rate_with(overrides.as_deref()));
            // The new rate may forget its history sooner.
            self.timers.cancel(timed.timer, &mut timed.deadline);
        }
        self.review_key(id, now);
    }

    pub(super) fn key_rate(&self, id: KeyId) -> &Rate {
        self.settings.per_key.rate_with(self.queue.keys[id].overrides.as_deref())
    }

    /// Whether a key would let a task of this cost start now.
    pub(super) fn key_has_room(&self, id: KeyId, cost: f64, now: impl Now) -> bool {
        let are_open =
            |timed: &TimedGates| timed.gates.opening(self.key_rate(id), cost) <= now.read();
        self.key_slots_left(id) > 0 && self.queue.keys[id].timed.as_deref().is_none_or(are_open)
    }

    pub(super) fn key_slots_left(&self, id: KeyId) -> u64 {
        let key = &self.queue.keys[id];
        self.settings
            .per_key
            .limit_with(key.overrides.as_deref())
            .saturating_sub(key.running.into())
    }

    pub(super) fn is_key_queue_full(&self, id: KeyId) -> bool {
        let key = &self.queue.keys[id];
        u64::from(key.backlog) >= self.settings.per_key.max_queue_with(key.overrides.as_deref())
    }

    /// Call `review_key` afterwards.
    pub(super) fn key_gates(&mut self, id: KeyId) -> (&mut Gates, &Rate) {
        if self.queue.keys[id].timed.is_none() {
            self.queue.keys.retain(id);
        }
        let Key { timed, overrides, .. } = &mut self.queue.keys[id];
        let (gates, timer, deadline) = (Gates::default(), Timer::KeyExpiry(id), Time::NEVER);
        let timed = timed.get_or_insert_with(|| Box::new(TimedGates { gates, timer, deadline }));
        (&mut timed.gates, self.settings.per_key.rate_with(overrides.as_deref()))
    }

    /// Call it after any change to a key. It frees a key with no tasks whose gates have expired.
    #[inline(never)]
    pub(super) fn review_key(&mut self, id: KeyId, now: impl Now) {
        let had_gates = self.queue.keys[id].timed.is_some();
        let are_open = !had_gates || self.review_key_gates(id, now.read());
        self.queue.update_offer(
            &self.table,
            id,
            if are_open { self.key_slots_left(id) } else { 0 },
        );
        if had_gates && self.queue.keys[id].timed.is_none() {
            self.queue.keys.release(id);
        }
    }

    /// Drops a key's gates, or sets its timer for when they open or can be dropped. Returns whether
    /// they are open to its first waiting task.
    fn review_key_gates(&mut self, id: KeyId, now: Time) -> bool {
        let Key { timed: slot, overrides, waiting, .. } = &mut self.queue.keys[id];
        let Some(timed) = slot else { return true };
        let rate = self.settings.per_key.rate_with(overrides.as_deref());
        let first = waiting.first(&self.table).map(|ticket| &self.table[ticket]);
        let opening = first.map(|task| timed.gates.opening(rate, task.cost)).filter(|&at| at > now);
        let (timer, deadline) = match opening {
            Some(opening) => (Timer::KeyOpening(id), opening),
            None => (Timer::KeyExpiry(id), timed.gates.blank_at(rate)),
        };
        // An early expiry is harmless, so a busy key need not move its timer with each start.
        let is_early_enough = opening.is_none() && (now..=deadline).contains(&timed.deadline);
        let is_kept = timed.deadline > now && (timed.deadline == deadline || is_early_enough);
        if !(is_kept && timed.timer == timer) {
            self.timers.cancel(timed.timer, &mut timed.deadline);
            if deadline > now {
                (timed.timer, timed.deadline) = (timer, deadline);
                self.timers.set(timer, deadline, now);
            } else {
                *slot = None;
            }
        }
        opening.is_none()
    }

    /// Frees up to two keys. A start adds at most one, so keys cannot pile up while no timer fires.
    pub(super) fn expire_some_keys(&mut self, now: Time) {
        for _ in 0..2 {
            match self.timers.earliest() {
                Some((deadline, Timer::KeyExpiry(id))) if deadline <= now => {
                    self.review_key(id, now)
                }
                _ => return,
            }
        }
    }

    /// The name of a task's key.
    pub fn key_of(&self, ticket: Ticket) -> Option<&[u8]> {
        Some(self.queue.keys[self.table.get(ticket)?.key?].name())
    }

    /// How many tasks of a key run, and how many are queued or backing off.
    pub fn key_counts(&self, name: &[u8]) -> [u32; 2] {
        let key = self.queue.keys.find(name).map(|id| &self.queue.keys[id]);
        key.map_or([0, 0], |key| [key.running, key.tasks - key.running])
    }
}
