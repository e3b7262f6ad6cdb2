//! A limit that finds the concurrency which a service can take.
//!
//! Past a service's capacity, latency grows in step with the limit. So after each round the limit is
//! scaled to bring latency to a little above the baseline, which keeps the service busy and its queue short.
//!
//! Latency also rises when the service itself gets slower, and then a lower limit is no cure. Only a
//! *dip* tells the two apart: the limit is lowered until latency stops falling, and what is left is the
//! new baseline.
//!
//! The constants were chosen on the random services of `bench/simulation`.

mod baseline;
mod round;

use std::rc::Rc;

use baseline::Baseline;
use round::{Latency, Round};

use super::{Controller, Controllers, Numbers, Policy, reuse};
use crate::attempt::{Attempt, Outcome};
use crate::cost::Cost;
use crate::time::{Span, Time};

/// An idle key keeps what it has learnt for this long.
const MEMORY_MILLIS: f64 = 60_000.0;

const FIRST_LIMIT: f64 = 8.0;

/// A dip goes to this share of the capacity that the service seems to have.
const DIP_DEPTH: f64 = 0.75;
/// While calls queue at the service, the baseline is checked by a dip after this many rounds.
const DIP_EVERY: u32 = 12;
/// A dip is also due when latency has brought the limit down to this share, beyond chance.
const DIP_AFTER_FALL: f64 = 0.7;

/// After an overload, this many tasks must succeed before the limit rises. That bounds the share that
/// fails against a service which rejects what it cannot run.
const CALM_TASKS: u32 = 40;

/// The limit adapts itself between `min` and the limit that was set.
#[derive(Debug)]
pub struct Adaptive {
    pub min: u64,
}

impl Policy for Adaptive {
    fn decode(numbers: &mut Numbers) -> Option<Self> {
        Some(Self { min: numbers.next()? as u64 })
    }

    fn controller(self: Rc<Self>, ceiling: u64, old: &mut Controllers) -> Box<dyn Controller> {
        let mut search: Box<Search> = reuse(old).unwrap_or_default();
        search.set_bounds(self.min, ceiling);
        search
    }
}

/// The mean latency that a round found under a limit.
#[derive(Clone, Copy)]
struct Reading {
    limit: f64,
    latency: f64,
}

struct Dip {
    /// The limit that it began from.
    from: f64,
    last: Reading,
    /// The latest reading from which latency still fell.
    saturated: Reading,
    was_used: bool,
}

struct Search {
    min: f64,
    ceiling: f64,
    limit: f64,
    round: Round,
    last_end: Time,
    /// Whether the limit has been reached in this round.
    is_used: bool,
    baseline: Baseline,
    /// Whether the baseline has been seen to hold under two limits, and so has no queue in it.
    is_baseline_checked: bool,
    /// Until latency first rises, the limit doubles in each round.
    is_starting: bool,
    dip: Option<Dip>,
    rounds_since_dip: u32,
    /// The share of its recent height that latency has brought the limit down to.
    fall: f64,
    /// The most that the next rise may add. It is 1 after an overload, and doubles with each rise.
    step: f64,
    calm_tasks: u32,
    /// When the latest run of overloads began.
    overloaded_at: Time,
    /// How far the tasks that had started by then can lower the limit. It is 0 before any overload.
    overload_floor: f64,
}

impl Default for Search {
    fn default() -> Self {
        Self {
            min: 1.0,
            ceiling: 0.0,
            limit: FIRST_LIMIT,
            round: Round::default(),
            last_end: Time::ORIGIN,
            is_used: false,
            baseline: Baseline::UNKNOWN,
            is_baseline_checked: false,
            is_starting: true,
            dip: None,
            rounds_since_dip: 0,
            fall: 1.0,
            step: f64::INFINITY,
            calm_tasks: CALM_TASKS,
            overloaded_at: Time::ORIGIN,
            overload_floor: 0.0,
        }
    }
}

impl Controller for Search {
    fn capacity(&self) -> u64 {
        self.limit.round() as u64
    }

    fn blank_at(&self) -> Time {
        self.last_end + Span::from_millis(MEMORY_MILLIS)
    }

    fn on_start(&mut self, attempt: Attempt, _cost: Cost, is_full: bool) {
        self.is_used |= is_full;
        self.round.admit(attempt);
    }

    fn on_end(&mut self, attempt: Attempt, outcome: Outcome, ended_at: Time) {
        self.last_end = ended_at;
        match outcome {
            Outcome::TimedOut | Outcome::Overloaded => {
                self.on_overload(attempt.started_at, ended_at)
            }
            Outcome::Aborted => {}
            _ => self.calm_tasks = self.calm_tasks.saturating_add(1),
        }
        let latency = (outcome == Outcome::Fulfilled).then(|| ended_at - attempt.started_at);
        self.round.record(attempt, latency);
        if let Some(latency) = self.round.finish(ended_at) {
            match self.dip.take() {
                Some(dip) => self.end_dip_round(dip, latency),
                None => self.end_round(latency),
            }
            self.begin_round();
        }
    }
}

impl Search {
    /// A ceiling of 0 is the pipe's to enforce, and leaves what has been learnt as it is.
    fn set_bounds(&mut self, min: u64, ceiling: u64) {
        let (min, ceiling) = (min as f64, if ceiling == 0 { f64::MAX } else { ceiling as f64 });
        let (old, is_new) = (self.capacity(), self.ceiling == 0.0);
        (self.min, self.ceiling) = (min.clamp(1.0, ceiling), ceiling);
        self.set_limit(self.limit);
        if self.capacity() != old || is_new {
            self.begin_round();
        }
    }

    /// The slot of a task that met an overload is not used again, which is just right for a service
    /// that rejects what it cannot run.
    fn on_overload(&mut self, started_at: Time, now: Time) {
        let limit = self.limit.round();
        if started_at > self.overloaded_at || self.overload_floor == 0.0 {
            (self.overloaded_at, self.overload_floor) = (now, limit / 2.0);
        }
        self.set_limit(self.limit.min((limit - 1.0).max(self.overload_floor)));
        if let Some(dip) = &mut self.dip {
            dip.from = self.limit;
        }
        (self.step, self.calm_tasks, self.is_starting) = (1.0, 0, false);
    }

    fn end_round(&mut self, latency: Latency) {
        let is_first = !self.baseline.is_known();
        if is_first {
            self.baseline.replace(latency);
        }
        let (margin, tolerance) = (self.baseline.margin(latency), self.baseline.tolerance());
        let excess = latency.mean - self.baseline.mean;
        let (is_slower, is_faster) = (excess > margin, excess < -margin);
        self.is_starting &= !is_slower && !is_faster;
        if !is_first && !is_slower && !is_faster && (excess < 0.0 || self.is_starting) {
            self.baseline.refine(latency);
        }
        self.is_baseline_checked |= !is_first && !is_slower && self.limit > FIRST_LIMIT;

        let factor = tolerance / excess.max(0.0).exp();
        self.fall = (self.fall * factor).min(1.0);
        self.rounds_since_dip += 1;
        let has_fallen = self.fall < DIP_AFTER_FALL / (1.25 * margin).exp();
        let is_check_due = self.rounds_since_dip >= DIP_EVERY || !self.is_baseline_checked;
        if has_fallen || (is_faster && self.is_used) || (is_slower && is_check_due) {
            let last = Reading { limit: self.limit.round(), latency: latency.mean };
            self.dip =
                Some(Dip { from: self.limit, last, saturated: last, was_used: self.is_used });
            self.set_limit(self.dip_limit(last));
        } else {
            if is_faster {
                self.baseline.replace(latency);
            }
            let factor = if self.is_starting { 2.0 } else { factor };
            self.move_limit(self.limit, self.limit * factor, self.is_used);
        }
    }

    fn end_dip_round(&mut self, mut dip: Dip, latency: Latency) {
        let reading = Reading { limit: self.limit.round(), latency: latency.mean };
        let (margin, gain) = (self.baseline.margin(latency), dip.last.latency - latency.mean);
        let is_as_before =
            self.is_baseline_checked && (latency.mean - self.baseline.mean).abs() < margin;
        if gain > margin {
            dip.saturated = dip.last;
        }
        if gain > margin && !is_as_before && reading.limit > self.min {
            // Unless the last step cut latency by much, the old baseline may be far from the truth.
            let least = reading.limit * (-2.0 * gain).exp().min(0.5);
            self.set_limit(self.dip_limit(reading).max(least));
            self.dip = Some(Dip { last: reading, ..dip });
            return;
        }
        if is_as_before {
            self.baseline.refine(latency)
        } else {
            self.baseline.replace(latency)
        }
        (self.is_baseline_checked, self.rounds_since_dip, self.fall) = (true, 0, 1.0);
        let wanted = self.capacity_at(dip.saturated) * self.baseline.tolerance();
        self.move_limit(dip.from, wanted, dip.was_used);
    }

    /// How many of the calls the service was running, and not queueing, by Little's law.
    fn capacity_at(&self, reading: Reading) -> f64 {
        reading.limit / (reading.latency - self.baseline.mean).max(0.0).exp()
    }

    fn dip_limit(&self, reading: Reading) -> f64 {
        self.capacity_at(reading).min(reading.limit / self.baseline.tolerance()) * DIP_DEPTH
    }

    fn move_limit(&mut self, from: f64, wanted: f64, was_used: bool) {
        let may_rise = was_used && self.calm_tasks >= CALM_TASKS;
        self.set_limit(wanted.min(from + if may_rise { self.step } else { 0.0 }));
        if may_rise && wanted > from {
            self.step *= 2.0;
        }
    }

    fn set_limit(&mut self, limit: f64) {
        self.limit = limit.clamp(self.min, self.ceiling);
    }

    fn begin_round(&mut self) {
        self.round = Round::new(self.baseline.round_size().max(self.capacity()));
        self.is_used = false;
    }
}
