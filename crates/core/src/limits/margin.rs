//! Allows for estimates that keep coming out low.
//!
//! An attempt is charged its estimate times the recent ratio of true costs to estimates, if that ratio is
//! above 1. The *margin*, which is the part above the estimate, comes back if the attempt did not need it.

use std::collections::BTreeMap;

use crate::attempt::Serial;
use crate::cost::{Cost, Receipt};
use crate::time::{Span, Time};

/// Each attempt counts for this share of the one after it, so the ratio is that of the last 32 or so.
const DECAY: f64 = 31.0 / 32.0;

/// How long an idle key remembers that its estimates are low.
const MEMORY_MILLIS: f64 = 3_600_000.0;

/// Decaying sums over the recent attempts whose cost is known.
#[derive(Default)]
struct Sums {
    units: f64,
    costs: f64,
}

/// An estimate of 0 has no ratio to its cost. Such attempts have sums of their own, in which each is one unit.
fn kind_and_units(estimate: f64) -> (usize, f64) {
    if estimate > 0.0 { (0, estimate) } else { (1, 1.0) }
}

#[derive(Default)]
pub struct Margins {
    sums: [Sums; 2],
    last_heard: Time,
    /// The margin and the receipt of each running attempt that has a margin, and has not told its cost.
    open: BTreeMap<Serial, (Cost, Receipt)>,
}

impl Margins {
    pub fn expected_cost(&self, estimate: f64) -> f64 {
        let (kind, units) = kind_and_units(estimate);
        let sums = &self.sums[kind];
        if sums.units > 0.0 { estimate.max(units * (sums.costs / sums.units)) } else { estimate }
    }

    pub fn blank_at(&self) -> Time {
        let are_low = self.sums[0].costs > self.sums[0].units || self.sums[1].costs > 0.0;
        if are_low { self.last_heard + Span::from_millis(MEMORY_MILLIS) } else { Time::ORIGIN }
    }

    pub fn open(&mut self, receipt: Receipt, charged: Cost) {
        if charged > receipt.estimate {
            self.open.insert(receipt.attempt, (charged - receipt.estimate, receipt));
        }
    }

    pub fn open_receipt(&self, attempt: Serial) -> Option<Receipt> {
        self.open.get(&attempt).map(|&(_, receipt)| receipt)
    }

    /// Hears of an attempt's cost. Returns `old` with the margin that was charged, if that is still open.
    pub fn settle(&mut self, old: &Receipt, cost: Cost, now: Time) -> Receipt {
        self.last_heard = now;
        let (kind, units) = kind_and_units(old.estimate.as_number());
        let sums = &mut self.sums[kind];
        if old.correction == Serial::default() {
            sums.units = sums.units * DECAY + units;
            sums.costs = sums.costs * DECAY + old.cost.as_number();
        }
        sums.costs = (sums.costs + (cost.as_number() - old.cost.as_number())).max(0.0);
        let margin = self.open.remove(&old.attempt).map_or(Cost::ZERO, |(margin, _)| margin);
        Receipt { estimate: old.estimate + margin, cost: old.cost + margin, ..*old }
    }
}
