//! Sliding windows over cost: a task starts only if its cost fits beside those of the last `interval`.
//!
//! As in `window.rs`, a charge counts from when it is made, and is dated once its start is confirmed.
//! Every operation takes logarithmic time, however many charges a window holds.

use ftree::FenwickTree;

use crate::attempt::Serial;
use crate::cost::Cost;
use crate::time::{Span, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quota {
    pub limit: Cost,
    pub interval: Span,
}

struct Entry {
    charge: Serial,
    cost: Cost,
    /// `Time::NEVER` until it is dated.
    time: Time,
}

/// The recent charges. It can be asked about any quota, so the limits can change while it is in use.
pub struct Ledger {
    /// Oldest first.
    entries: Vec<Entry>,
    /// Of the costs of `entries`.
    sums: FenwickTree<Cost>,
}

impl Default for Ledger {
    fn default() -> Self {
        Self { entries: Vec::new(), sums: FenwickTree::new() }
    }
}

impl Ledger {
    pub fn add(&mut self, charge: Serial, cost: Cost) {
        if cost > Cost::ZERO {
            self.entries.push(Entry { charge, cost, time: Time::NEVER });
            self.sums.push(cost);
        }
    }

    /// Does nothing for a charge that has been forgotten.
    pub fn amend(&mut self, charge: Serial, cost: Cost) {
        if let Ok(index) = self.entries.binary_search_by_key(&charge, |entry| entry.charge) {
            self.sums.add_at(index, cost);
            self.sums.sub_at(index, std::mem::replace(&mut self.entries[index].cost, cost));
        }
    }

    /// Dates the new charges. Once half of all are `keep_for` old, it forgets those.
    pub fn date(&mut self, now: Time, keep_for: Span) {
        let undated = self.entries.iter_mut().rev().take_while(|entry| entry.time == Time::NEVER);
        undated.for_each(|entry| entry.time = now);
        let is_old = |entry: &Entry| entry.time + keep_for <= now;
        if self.entries.get(self.entries.len() / 2).is_some_and(is_old) {
            self.entries = self.entries.split_off(self.entries.partition_point(is_old));
            self.sums = self.entries.iter().map(|entry| entry.cost).collect();
        }
    }

    /// When `quota` has room for `cost`. A cost above the limit, which must have been lowered since the
    /// task came, needs an empty window.
    pub fn opening(&self, quota: Quota, cost: Cost) -> Time {
        let total = self.sums.prefix_sum(self.entries.len(), Cost::ZERO);
        match total + cost.min(quota.limit) - quota.limit {
            Cost::ZERO => Time::ORIGIN,
            excess => self.entries[self.sums.index_of(excess)].time + quota.interval,
        }
    }

    /// When a window of this interval no longer counts any of the charges.
    pub fn empty_at(&self, interval: Span) -> Time {
        self.entries.last().map_or(Time::ORIGIN, |last| last.time + interval)
    }
}
