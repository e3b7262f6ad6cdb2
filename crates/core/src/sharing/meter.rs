//! What all the pipes of a name have used of each meter. `meters.lua` is the same in Lua.

use std::collections::VecDeque;

use super::terms::{Meter, NEVER, Refund};

/// The most entries that are read to find when a window opens. An answer that is early is harmless.
const MAX_LOOKAHEAD: usize = 16;

impl Meter {
    /// Pipes share a window if its interval and its unit are the same, and a bucket if its rate is too.
    pub(super) fn label(&self) -> Label {
        let rate = if self.burst > 0.0 { self.limit } else { 0.0 };
        (self.interval.to_bits(), self.counts_cost, rate.to_bits())
    }

    /// The first meter of each label, since a pipe's meters that share a tally must charge it once.
    pub(super) fn distinct(meters: &[Self]) -> impl Iterator<Item = &Self> {
        let is_first = |&(index, meter): &(usize, &Self)| {
            meters[..index].iter().all(|earlier| earlier.label() != meter.label())
        };
        meters.iter().enumerate().filter(is_first).map(|(_, meter)| meter)
    }

    pub(super) fn size(&self) -> f64 {
        if self.burst > 0.0 { self.burst } else { self.limit }
    }

    fn refill_time(&self, amount: f64) -> f64 {
        amount * self.interval / self.limit
    }
}

pub type Label = (u64, bool, u64);

#[derive(Default)]
pub struct Tally {
    /// For a window, the time and amount of each charge and refund, oldest first.
    log: VecDeque<(f64, f64)>,
    sum: f64,
    /// When the window is empty, or the bucket is full.
    pub blank_at: f64,
    /// For a bucket, the last time that it was full.
    full_at: f64,
}

impl Tally {
    pub fn charge(&mut self, meter: &Meter, amount: f64, now: f64) {
        if meter.burst > 0.0 {
            if self.blank_at <= now {
                (self.blank_at, self.full_at) = (now, now);
            }
            self.blank_at += meter.refill_time(amount);
        } else {
            self.forget_old(meter, now);
            self.record(now, amount);
            self.blank_at = now + meter.interval;
        }
    }

    pub fn refund(&mut self, meter: &Meter, Refund { granted_at, cost }: Refund, now: f64) {
        if meter.burst > 0.0 {
            // A bucket that was full this long after the grant has already got the charge back by itself.
            if granted_at + meter.refill_time(cost) > self.full_at {
                self.blank_at -= meter.refill_time(cost);
            }
        } else if granted_at + meter.interval > now {
            self.record(granted_at, -cost);
        }
    }

    fn record(&mut self, time: f64, amount: f64) {
        self.log.insert(self.log.partition_point(|&(other, _)| other <= time), (time, amount));
        self.sum += amount;
    }

    fn forget_old(&mut self, meter: &Meter, now: f64) {
        while let Some(&(_, amount)) =
            self.log.front().filter(|(time, _)| time + meter.interval <= now)
        {
            self.sum -= amount;
            self.log.pop_front();
        }
    }

    /// How many starts of this amount fit now beside what is owed, or if none does, when one might.
    pub fn room(&mut self, meter: &Meter, amount: f64, owed: f64, now: f64) -> Result<f64, f64> {
        let size = meter.size();
        let spare = size - owed - amount.min(size);
        let used = if spare < 0.0 {
            return Err(NEVER);
        } else if meter.burst > 0.0 {
            let opening = (self.blank_at - meter.refill_time(spare)).ceil();
            (opening <= now).then_some(()).ok_or(opening)?;
            (self.blank_at - now) * meter.limit / meter.interval
        } else {
            self.forget_old(meter, now);
            (self.sum <= spare).then_some(self.sum).ok_or_else(|| self.opening(meter, spare))?
        };
        Ok(if amount > 0.0 {
            ((size - owed - used.max(0.0)) / amount).floor().max(1.0)
        } else {
            NEVER
        })
    }

    fn opening(&self, meter: &Meter, spare: f64) -> f64 {
        let (mut left, mut opening) = (self.sum, self.blank_at);
        for &(time, amount) in self.log.iter().take(MAX_LOOKAHEAD) {
            (left, opening) = (left - amount, time + meter.interval);
            if left <= spare {
                break;
            }
        }
        opening
    }
}
