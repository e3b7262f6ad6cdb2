//! A token bucket: it holds `size`, and is refilled evenly at `limit` in each `interval`.
//!
//! As in `window.rs`, what a start takes is first reserved, and begins to be refilled once it is dated.

use std::mem;

use crate::attempt::Serial;
use crate::cost::{Cost, Receipt};
use crate::time::{Span, Time};

const NONE: Serial = Serial(u64::MAX);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Burst {
    pub size: Cost,
    pub limit: Cost,
    pub interval: Span,
    /// Otherwise each start takes one token.
    pub counts_cost: bool,
}

pub struct Bucket {
    pub burst: Burst,
    was_full_at: Time,
    /// The tokens taken since `was_full_at`, before any refill.
    taken: Cost,
    reserved: Cost,
    /// The first attempt in `taken`, and in `reserved`. An earlier one has nothing to give back.
    first_taken: Serial,
    first_reserved: Serial,
}

impl Bucket {
    pub fn full(burst: Burst) -> Self {
        let (was_full_at, taken, reserved) = Default::default();
        Self { burst, was_full_at, taken, reserved, first_taken: NONE, first_reserved: NONE }
    }

    fn tokens_for(&self, cost: Cost) -> Cost {
        if self.burst.counts_cost { cost } else { Cost::ONE }
    }

    pub fn reserve(&mut self, attempt: Serial, cost: Cost) {
        self.first_reserved = self.first_reserved.min(attempt);
        self.reserved += self.tokens_for(cost);
    }

    pub fn date(&mut self, now: Time) {
        self.refill(now);
        self.taken += mem::take(&mut self.reserved);
        self.first_taken = self.first_taken.min(mem::replace(&mut self.first_reserved, NONE));
    }

    /// Call `date` afterwards, if no start is reserved.
    pub fn correct(&mut self, &Receipt { attempt, cost: old, .. }: &Receipt, new: Cost, now: Time) {
        self.refill(now);
        let has_charge = attempt >= self.first_taken.min(self.first_reserved);
        if self.burst.counts_cost && (has_charge || new > old) {
            self.taken -= old - (new + self.reserved);
            self.reserved = self.reserved + new - old;
        }
    }

    /// Only a full bucket is brought up to date, so that no rounding adds up.
    fn refill(&mut self, now: Time) {
        if self.full_at() <= now {
            (self.taken, self.was_full_at, self.first_taken) = (Cost::ZERO, now, NONE);
        }
    }

    /// When it has the tokens for `cost`. A cost above its size needs a full bucket.
    pub fn opening(&self, cost: Cost) -> Time {
        let needed = self.reserved + self.tokens_for(cost).min(self.burst.size);
        match self.taken + needed - self.burst.size {
            _ if needed > self.burst.size => Time::NEVER,
            lack => self.refilled_by(lack),
        }
    }

    pub fn full_at(&self) -> Time {
        self.refilled_by(self.taken)
    }

    fn refilled_by(&self, tokens: Cost) -> Time {
        let Burst { limit, interval, .. } = self.burst;
        match tokens {
            Cost::ZERO => Time::ORIGIN,
            _ => self.was_full_at + Span::from_nanos(tokens.scale(interval.as_nanos(), limit)),
        }
    }
}
