//! Allows for estimates that keep coming out low.
//!
//! An attempt is charged its estimate times the recent ratio of true costs to estimates, if that ratio is
//! above 1. The *margin*, which is the part above the estimate, comes back if the attempt did not need it.

use std::collections::BTreeMap;

use crate::attempt::Serial;
use crate::cost::{Cost, Receipt};

/// Each attempt counts for this share of the one after it, so the ratio is that of the last 32 or so.
const DECAY: f64 = 31.0 / 32.0;

#[derive(Default)]
pub struct Margins {
    /// Sums over the recent attempts whose cost is known.
    attempts: f64,
    estimates: f64,
    costs: f64,
    /// The margin and the receipt of each running attempt that has a margin, and has not told its cost.
    open: BTreeMap<Serial, (Cost, Receipt)>,
}

impl Margins {
    pub fn expected_cost(&self, estimate: f64) -> f64 {
        // Estimates of 0 have no ratio to their costs.
        let is_ratio = self.estimates > 0.0;
        let share = if is_ratio { estimate / self.estimates } else { 1.0 / self.attempts };
        if self.costs > self.estimates { estimate.max(self.costs * share) } else { estimate }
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
    pub fn settle(&mut self, old: &Receipt, cost: Cost) -> Receipt {
        if old.correction == Serial::default() {
            self.attempts = self.attempts * DECAY + 1.0;
            self.estimates = self.estimates * DECAY + old.estimate.as_number();
            self.costs = self.costs * DECAY + old.cost.as_number();
        }
        self.costs = (self.costs + cost.as_number() - old.cost.as_number()).max(0.0);
        let margin = self.open.remove(&old.attempt).map_or(Cost::ZERO, |(margin, _)| margin);
        Receipt { estimate: old.estimate + margin, cost: old.cost + margin, ..*old }
    }
}
