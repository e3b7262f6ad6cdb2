//! Gives memory back: a pipe with few tasks left is compacted, and one with none is saved as numbers.

use std::collections::HashMap;
use std::{iter, mem};

use super::Scheduler;
use crate::completion::Totals;
use crate::slots::Slots;
use crate::table::is_sparse;
use crate::task::{KeyId, State, Ticket};
use crate::time::{Span, Time};
use crate::timers::Timer;

impl Scheduler {
    /// Whether most of its memory is for tasks or keys that are gone. The two are judged together,
    /// because `compact` takes time for all that is left of both.
    #[inline(always)]
    pub fn is_sparse(&self) -> bool {
        let keys = &self.queue.keys;
        is_sparse(self.table.len() + keys.len(), self.table.room() + keys.room())
            && self.account.as_ref().is_none_or(|account| account.askers.is_empty())
    }

    /// Moves what is left into tables that fit it, and numbers the tickets from 0. Returns the old
    /// ticket for each new one. Call it only while no task's function is on the stack.
    pub fn compact(&mut self, now: Time) -> Vec<Ticket> {
        let mut order = self.queue.leading(&self.table, usize::MAX);
        let others = self.table.iter().filter(|(_, task)| task.state != State::Queued);
        order.extend(others.map(|(ticket, _)| ticket));
        let old_keys = self.queue.keys.ids();
        let new_key = |old: KeyId| KeyId::new(old_keys.partition_point(|&id| id < old));

        let old_table = mem::take(&mut self.table);
        self.queue.reset();
        let mut new_tickets = HashMap::new();
        for &old in &order {
            let mut task = old_table[old];
            task.key = task.key.map(new_key);
            let ticket = self.table.insert(task);
            if task.state == State::Queued {
                self.queue.insert(&mut self.table, ticket);
            }
            if task.deadline != Time::NEVER {
                new_tickets.insert(old, ticket);
            }
        }
        self.timers.renumber(|timer| match timer {
            Timer::Task(old) => Timer::Task(new_tickets[&old]),
            other => other.with_key(new_key),
        });
        self.unconfirmed.iter_mut().for_each(|key| *key = key.map(new_key));
        self.adaptive.iter_mut().for_each(|adaptive| adaptive.renumber(&order));
        self.queue.keys.ids().into_iter().for_each(|id| self.review_key(id, now));
        order
    }

    /// All that the pipe remembers beyond its settings, or `None` if that is more than a few numbers.
    pub fn save(&self) -> Option<impl Iterator<Item = f64>> {
        let is_blank = (self.table.is_empty() && self.queue.keys.is_empty())
            && (self.unconfirmed.is_empty()
                && self.shutdown_deadline.is_none_or(|at| at == Time::NEVER));
        let has_meters = self.gates.as_ref().is_some_and(|gates| gates.has_meters());
        (is_blank && !has_meters && self.account.is_none() && self.adaptive.is_none())
            .then_some(())?;
        let Totals { started, retried, finished, timed_out } = self.totals;
        let totals = [started, retried, finished, timed_out];
        let others = [
            self.last_arrival.0,
            self.last_charge.0,
            self.queue.revision().into(),
            self.was_busy.into(),
            self.is_closed().into(),
        ];
        let counts = totals.into_iter().chain(self.slots.save()).chain(others);
        let times = self
            .gates
            .iter()
            .flat_map(|gates| iter::once(gates.pause.end()).chain(gates.window.starts()));
        let millis =
            |time: Time| if time == Time::NEVER { f64::INFINITY } else { time.as_millis() };
        Some(counts.map(|count| count as f64).chain(times.map(millis)))
    }

    /// The reverse of `save`. Call `configure` afterwards.
    pub fn restore(mut numbers: impl Iterator<Item = f64>) -> Self {
        // The numbers come from JavaScript. The cap keeps a wrong one from overflowing as it counts on.
        let mut next = |()| (numbers.next().unwrap_or(0.0) as u64).min(1 << 53);
        let [started, retried, finished, timed_out] = [(); 4].map(&mut next);
        let totals = Totals { started, retried, finished, timed_out };
        let slots = Slots::restore([(); 3].map(&mut next));
        let [arrival, charge, revision, was_busy, is_closed] = [(); 5].map(&mut next);
        let mut scheduler = Self { totals, slots, was_busy: was_busy > 0, ..Self::default() };
        (scheduler.last_arrival.0, scheduler.last_charge.0) = (arrival, charge);
        scheduler.shutdown_deadline = (is_closed > 0).then_some(Time::NEVER);
        scheduler.queue.restore_revision(revision as u32);
        let mut times = numbers.map(Time::from_millis);
        if let Some(pause_end) = times.next() {
            let gates = scheduler.gates.get_or_insert_default();
            gates.pause.extend(pause_end);
            times.for_each(|start| gates.window.record(start, Span::FOREVER));
        }
        scheduler
    }
}
