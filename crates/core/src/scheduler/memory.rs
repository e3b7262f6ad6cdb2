//! Gives memory back: a pipe with few tasks left is compacted, and an idle one is saved as numbers.

use std::collections::HashMap;
use std::mem;

use super::Scheduler;
use crate::completion::Totals;
use crate::task::{KeyId, State, Ticket};
use crate::time::{Span, Time};
use crate::timers::Timer;

impl Scheduler {
    /// Whether most of its memory is for tasks or keys that are gone.
    #[inline(always)]
    pub fn is_sparse(&self) -> bool {
        self.table.is_sparse() || self.queue.keys.is_sparse()
    }

    /// Moves what is left into tables that fit it, and numbers the tickets from 0. Returns the old
    /// ticket for each new one. Call it only while no task's function is on the stack.
    pub fn compact(&mut self) -> Vec<Ticket> {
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
            Timer::Key(old) => Timer::Key(new_key(old)),
        });
        self.unconfirmed.iter_mut().for_each(|key| *key = key.map(new_key));
        order
    }

    /// All that an idle pipe remembers beyond its settings, or `None` if that is more than numbers.
    pub fn save(&self) -> Option<impl Iterator<Item = f64>> {
        let is_blank = self.table.is_empty() && self.slots.is_empty() && self.queue.keys.is_empty();
        let is_alone = self.account.is_none() && self.observer.is_none();
        (is_blank && is_alone && self.unconfirmed.is_empty() && !self.was_busy).then_some(())?;
        let Totals { started, finished, timed_out, expired, refused, aborted } = self.totals;
        let has_had_limit = self.slots.has_had_limit.into();
        let counts = [started, finished, timed_out, expired, refused, aborted, has_had_limit];
        let arrival = self.last_arrival.0;
        let times = self.gates.iter();
        let times =
            times.flat_map(|gates| [gates.pause.end()].into_iter().chain(gates.window.starts()));
        let counts = counts.into_iter().chain([arrival]).map(|count| count as f64);
        Some(counts.chain(
            times.map(|time| if time == Time::NEVER { f64::INFINITY } else { time.as_millis() }),
        ))
    }

    /// The reverse of `save`. Call `configure` afterwards.
    pub fn restore(mut numbers: impl Iterator<Item = f64>) -> Self {
        let [started, finished, timed_out, expired, refused, aborted, has_had_limit, arrival] =
            [(); 8].map(|()| numbers.next().unwrap_or(0.0) as u64);
        let totals = Totals { started, finished, timed_out, expired, refused, aborted };
        let mut scheduler = Self { totals, ..Self::default() };
        scheduler.slots.has_had_limit = has_had_limit > 0;
        scheduler.last_arrival.0 = arrival;
        let mut times = numbers.map(Time::from_millis);
        if let Some(pause_end) = times.next() {
            let gates = scheduler.gates.get_or_insert_default();
            gates.pause.extend(pause_end);
            times.for_each(|start| gates.window.record(start, Span::FOREVER));
        }
        scheduler
    }
}
