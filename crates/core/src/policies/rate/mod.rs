//! A rate: sliding windows over starts or over cost, and token buckets.

mod burst;
mod quota;
mod window;

use std::num::NonZeroUsize;
use std::rc::Rc;

use burst::Bucket;
pub use burst::Burst;
use quota::Ledger;
pub use quota::Quota;
use window::SlidingWindow;
pub use window::Window;

use super::{Controller, Controllers, Numbers, Policy, reuse};
use crate::attempt::Attempt;
use crate::cost::{Cost, Receipt};
use crate::time::{Span, Time};

/// A task starts only if all of these have room for it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rate {
    pub windows: Vec<Window>,
    pub quotas: Vec<Quota>,
    pub bursts: Vec<Burst>,
}

impl Rate {
    pub fn is_empty(&self) -> bool {
        self.windows.is_empty() && self.quotas.is_empty()
    }

    fn longest_window(&self) -> Span {
        self.windows.iter().map(|window| window.interval).max().unwrap_or(Span::ZERO)
    }

    fn longest_quota(&self) -> Span {
        self.quotas.iter().map(|quota| quota.interval).max().unwrap_or(Span::ZERO)
    }
}

impl Policy for Rate {
    fn decode(numbers: &mut Numbers) -> Option<Self> {
        let mut rate = Self::default();
        for _ in 0..numbers.next()? as usize {
            let (limit, interval) = (numbers.next()?, Span::from_millis(numbers.next()?));
            let (counts_cost, mut burst) = (numbers.next()? > 0.0, numbers.next()?);
            if counts_cost {
                rate.quotas.push(Quota { limit: Cost::new(limit), interval });
                // A window forgets an excess that came of low estimates, but a bucket pays it back. One
                // as large as the window holds up no task otherwise.
                burst = if burst > 0.0 { burst } else { limit };
            } else {
                rate.windows.push(Window { limit: NonZeroUsize::new(limit as usize)?, interval });
            }
            if burst > 0.0 {
                let (size, limit) = (Cost::new(burst), Cost::new(limit));
                rate.bursts.push(Burst { size, limit, interval, counts_cost });
            }
        }
        Some(rate)
    }

    /// The starts and costs that were counted still count. A burst that has changed begins with a full bucket.
    fn controller(self: Rc<Self>, _ceiling: u64, old: &mut Controllers) -> Box<dyn Controller> {
        let Meter { window, ledger, mut buckets, unconfirmed, .. } =
            reuse(old).map_or_else(|| Meter::blank(Rc::clone(&self)), |meter| *meter);
        let mut bucket_for = |&burst| match buckets.iter().position(|old| old.burst == burst) {
            Some(index) => buckets.swap_remove(index),
            None => Bucket::full(burst),
        };
        Box::new(Meter {
            window: if self.windows.is_empty() { SlidingWindow::default() } else { window },
            ledger: (!self.quotas.is_empty()).then(|| ledger.unwrap_or_default()),
            buckets: self.bursts.iter().map(&mut bucket_for).collect(),
            unconfirmed,
            rate: self,
        })
    }

    fn max_cost(&self) -> Option<Cost> {
        self.quotas.iter().map(|quota| quota.limit).min()
    }
}

struct Meter {
    rate: Rc<Rate>,
    window: SlidingWindow,
    ledger: Option<Box<Ledger>>,
    buckets: Vec<Bucket>,
    /// Starts whose time is not known yet.
    unconfirmed: usize,
}

impl Meter {
    fn blank(rate: Rc<Rate>) -> Self {
        let (window, ledger, buckets, unconfirmed) = Default::default();
        Self { rate, window, ledger, buckets, unconfirmed }
    }

    /// Starts nest, and the outer is charged first but confirmed last. So all are dated together.
    fn date_charges(&mut self, now: Time) {
        if self.unconfirmed == 0 {
            self.ledger.iter_mut().for_each(|ledger| ledger.date(now, self.rate.longest_quota()));
            self.buckets.iter_mut().for_each(|bucket| bucket.date(now));
        }
    }
}

impl Controller for Meter {
    fn opening(&self, cost: Cost) -> Time {
        let Rate { windows, quotas, .. } = &*self.rate;
        let windows = windows.iter().map(|&window| self.window.opening(window, self.unconfirmed));
        let quotas =
            quotas.iter().filter_map(|&quota| Some(self.ledger.as_ref()?.opening(quota, cost)));
        let buckets = self.buckets.iter().map(|bucket| bucket.opening(cost));
        windows.chain(quotas).chain(buckets).fold(Time::ORIGIN, Time::max)
    }

    fn blank_at(&self) -> Time {
        let ledger = self.ledger.iter().map(|ledger| ledger.empty_at(self.rate.longest_quota()));
        let window = self.window.empty_at(self.rate.longest_window());
        self.buckets.iter().map(Bucket::full_at).chain(ledger).fold(window, Time::max)
    }

    fn on_start(&mut self, Attempt { serial, .. }: Attempt, cost: Cost, _is_full: bool) {
        self.unconfirmed += 1;
        self.buckets.iter_mut().for_each(|bucket| bucket.reserve(serial, cost));
        self.ledger.iter_mut().for_each(|ledger| ledger.add(serial, cost));
    }

    fn on_confirm(&mut self, now: Time) {
        if self.unconfirmed > 0 {
            self.unconfirmed -= 1;
            if !self.rate.windows.is_empty() {
                self.window.record(now, self.rate.longest_window());
            }
            self.date_charges(now);
        }
    }

    /// What is above the estimate counts from now, since a long attempt's start may have left the window.
    fn on_correction(&mut self, old: &Receipt, new: &Receipt, now: Time) {
        let Some(ledger) = &mut self.ledger else { return };
        ledger.amend(old.attempt, new.cost.min(old.estimate));
        ledger.amend(old.correction, Cost::ZERO);
        ledger.add(new.correction, new.cost - old.estimate);
        self.buckets.iter_mut().for_each(|bucket| bucket.correct(old, new.cost, now));
        self.date_charges(now);
    }
}
