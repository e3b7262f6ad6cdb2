//! One measurement of latency, from the first tasks that start under a limit.
//!
//! The tasks are chosen as they start, because those that end first are the quick ones. Latencies are
//! averaged as logarithms, so that one very slow task does not decide the result.

use std::collections::BTreeSet;

use crate::attempt::{Attempt, Serial};
use crate::time::{Span, Time};

/// Added to each latency, so that differences below the noise of an event loop count for little.
const NOISE_MILLIS: f64 = 0.5;

/// A round does not wait for this share of its tasks.
const STRAGGLERS: f64 = 0.08;

/// Nor does it wait for any once this many times as many other tasks have ended.
const PATIENCE: u64 = 4;

/// A sample of the logarithms of latencies.
#[derive(Clone, Copy, Debug)]
pub struct Latency {
    pub mean: f64,
    pub deviation: f64,
    pub count: f64,
}

#[derive(Default)]
pub struct Round {
    /// How many more tasks it takes.
    places: u64,
    size: u64,
    running: BTreeSet<Serial>,
    /// The sum of the start times of those that run, in ms.
    starts: f64,
    others_ended: u64,
    count: f64,
    sum: f64,
    squares: f64,
}

impl Round {
    pub fn new(size: u64) -> Self {
        Self { places: size, size, ..Self::default() }
    }

    pub fn admit(&mut self, Attempt { serial, started_at }: Attempt) {
        if self.places > 0 {
            self.places -= 1;
            self.running.insert(serial);
            self.starts += started_at.as_millis();
        }
    }

    /// Any task has ended. One that failed says nothing of latency, and gives up its place.
    pub fn record(&mut self, Attempt { serial, started_at }: Attempt, latency: Option<Span>) {
        if !self.running.remove(&serial) {
            self.others_ended += u64::from(self.places == 0);
            return;
        }
        self.starts -= started_at.as_millis();
        match latency {
            Some(latency) => self.add(logarithm(latency.as_millis()), 1.0),
            None => self.places += 1,
        }
    }

    /// `None` if the round goes on. A straggler counts with its time so far, or at least as average.
    pub fn finish(&mut self, now: Time) -> Option<Latency> {
        let running = self.running.len() as f64;
        let is_complete = running <= self.size as f64 * STRAGGLERS;
        if self.places > 0
            || !(is_complete || self.others_ended > self.size.saturating_mul(PATIENCE))
        {
            return None;
        }
        if running > 0.0 {
            let so_far = logarithm(now.as_millis() - self.starts / running);
            self.add(so_far.max(self.sum / self.count), running);
        }
        let mean = self.sum / self.count;
        let deviation = (self.squares / self.count - mean * mean).max(0.0).sqrt();
        Some(Latency { mean, deviation, count: self.count })
    }

    fn add(&mut self, value: f64, times: f64) {
        self.count += times;
        self.sum += value * times;
        self.squares += value * value * times;
    }
}

fn logarithm(millis: f64) -> f64 {
    (millis.max(0.0) + NOISE_MILLIS).ln()
}
