//! The policies that hold tasks back for a time: a pause, and the parts of a `Rate`. A pipe and each of
//! its keys have their own `Gates`, so a policy that is added here works for both.

use super::burst::{Bucket, Burst};
use super::cost::{Charge, Cost, Receipt};
use super::pause::Pause;
use super::quota::{Ledger, Quota};
use super::rate::{SlidingWindow, Window};
use crate::time::{Now, Span, Time};

/// A task starts only if all of these have room for it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rate {
    pub windows: Vec<Window>,
    pub quotas: Vec<Quota>,
    pub bursts: Vec<Burst>,
}

impl Rate {
    pub fn is_empty(&self) -> bool {
        self.windows.is_empty() && !self.needs_meters()
    }

    fn needs_meters(&self) -> bool {
        !(self.quotas.is_empty() && self.bursts.is_empty())
    }

    /// The least limit on cost that this cost is above.
    pub(crate) fn limit_below(&self, cost: f64) -> Option<Cost> {
        self.quotas.iter().map(|quota| quota.limit).min().filter(|&limit| limit < Cost::new(cost))
    }

    fn longest_window(&self) -> Span {
        self.windows.iter().map(|window| window.interval).max().unwrap_or(Span::ZERO)
    }

    fn longest_quota(&self) -> Span {
        self.quotas.iter().map(|quota| quota.interval).max().unwrap_or(Span::ZERO)
    }
}

#[derive(Default)]
pub struct Gates {
    pub pause: Pause,
    pub window: SlidingWindow,
    /// Made by the first charge to a quota or a burst.
    meters: Option<Box<Meters>>,
    /// Starts whose time is not known yet.
    reserved: usize,
}

#[derive(Default)]
struct Meters {
    ledger: Ledger,
    buckets: Vec<Bucket>,
}

impl Gates {
    /// Reads the clock only if a gate has been shut.
    #[inline(never)]
    pub fn are_open(&mut self, rate: &Rate, cost: f64, now: impl Now) -> bool {
        let opening = self.opening(rate, cost);
        opening == Time::ORIGIN || (!self.pause.holds(now) && opening <= now.read())
    }

    /// When all the gates are open to a task of this cost, if nothing changes.
    pub fn opening(&self, rate: &Rate, cost: f64) -> Time {
        let windows = rate.windows.iter().map(|&window| self.window.opening(window, self.reserved));
        let opening = windows.fold(self.pause.end(), Time::max);
        let Some(meters) = &self.meters else { return opening };
        let cost = Cost::new(cost);
        let quotas = rate.quotas.iter().map(|&quota| meters.ledger.opening(quota, cost));
        let buckets = meters.buckets.iter().map(|bucket| bucket.opening(cost));
        quotas.chain(buckets).fold(opening, Time::max)
    }

    pub fn reserve_start(&mut self, rate: &Rate, charge: Charge, cost: f64) {
        self.reserved += 1;
        if rate.needs_meters() {
            let (meters, cost) = (self.meters_for(rate), Cost::new(cost));
            meters.buckets.iter_mut().for_each(|bucket| bucket.reserve(cost));
            meters.ledger.add(charge, if rate.quotas.is_empty() { Cost::ZERO } else { cost });
        }
    }

    pub fn confirm_start(&mut self, rate: &Rate, now: impl Now) {
        if self.reserved > 0 {
            self.reserved -= 1;
            if !rate.windows.is_empty() {
                self.window.record(now.read(), rate.longest_window());
            }
            self.date_charges(rate, now);
        }
    }

    /// What is above the estimate counts from now, since a long attempt's start may have left the window.
    pub fn correct(&mut self, rate: &Rate, old: &Receipt, new: &Receipt, now: Time) {
        if !rate.quotas.is_empty() {
            let Meters { ledger, buckets } = self.meters_for(rate);
            ledger.amend(old.charge, new.cost.min(old.estimate));
            ledger.amend(old.surcharge, Cost::ZERO);
            ledger.add(new.surcharge, new.cost - old.estimate);
            buckets.iter_mut().for_each(|bucket| bucket.correct(old.cost, new.cost, now));
            self.date_charges(rate, now);
        }
    }

    /// Starts nest, and the outer is charged first but confirmed last. So all are dated together.
    fn date_charges(&mut self, rate: &Rate, now: impl Now) {
        if let Some(meters) = self.meters.as_mut().filter(|_| self.reserved == 0) {
            meters.ledger.date(now.read(), rate.longest_quota());
            meters.buckets.iter_mut().for_each(|bucket| bucket.date(now.read()));
        }
    }

    fn meters_for(&mut self, rate: &Rate) -> &mut Meters {
        let meters = self.meters.get_or_insert_default();
        if meters.buckets.len() < rate.bursts.len() {
            meters
                .buckets
                .extend(rate.bursts[meters.buckets.len()..].iter().copied().map(Bucket::full));
        }
        meters
    }

    /// Forgets what a new rate has no use for. A burst that has changed begins with a full bucket.
    pub fn follow(&mut self, rate: &Rate) {
        if rate.windows.is_empty() {
            self.window = SlidingWindow::default();
        }
        self.meters.take_if(|_| !rate.needs_meters());
        if let Some(meters) = &mut self.meters {
            let mut old = std::mem::take(&mut meters.buckets);
            let mut bucket_for = |burst| match old.iter().position(|old| old.burst == burst) {
                Some(index) => old.swap_remove(index),
                None => Bucket::full(burst),
            };
            meters.buckets = rate.bursts.iter().map(|&burst| bucket_for(burst)).collect();
        }
    }

    /// From when on these gates are the same as new ones.
    pub fn blank_at(&self, rate: &Rate) -> Time {
        let meters = self.meters.iter().flat_map(|meters| {
            let ledger = meters.ledger.empty_at(rate.longest_quota());
            meters.buckets.iter().map(Bucket::full_at).chain([ledger])
        });
        let others = self.pause.end().max(self.window.empty_at(rate.longest_window()));
        if self.reserved == 0 { meters.fold(others, Time::max) } else { Time::NEVER }
    }

    pub fn has_meters(&self) -> bool {
        self.meters.is_some()
    }
}
