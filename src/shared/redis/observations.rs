//! What a process remembers of a server from one call to the next, and from one connection to the next.

use std::time::{Duration, Instant};

use redis::InfoDict;

use super::script::{Expected, GRACE};

/// How much faster or slower than this machine's clock the server's may run.
const DRIFT: f64 = 0.001;

/// An `INFO` costs the server several calls' worth of time, so it is not asked for more often.
const INFO_PERIOD: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Observations {
    /// The server has shown that it is another, and no grace has passed since.
    pub is_suspect: bool,
    next_info: Option<Instant>,
    evicted_keys: Delayed<u64>,
    clock: Delayed<ClockReading>,
}

/// The server read its clock at some moment between `sent` and `received`.
#[derive(Clone, Copy)]
struct ClockReading {
    time: f64,
    sent: Instant,
    received: Instant,
}

impl Observations {
    pub fn note_info(&mut self, info: &InfoDict) {
        self.next_info = Some(Instant::now() + INFO_PERIOD);
        self.evicted_keys.note(info.get("evicted_keys").unwrap_or(0));
    }

    /// True for one caller in each period.
    pub fn take_info_duty(&mut self) -> bool {
        let now = Instant::now();
        let is_due = self.next_info.is_none_or(|time| time <= now);
        if is_due {
            self.next_info = Some(now + INFO_PERIOD);
        }
        is_due
    }

    pub fn note_time(&mut self, time: f64, sent: Instant) {
        self.clock.note(ClockReading { time, sent, received: Instant::now() });
    }

    pub fn expected(&self) -> Expected {
        let micros_since = |instant: Instant| instant.elapsed().as_secs_f64() * 1e6;
        let bounds = |ClockReading { time, sent, received }| {
            let earliest = time + micros_since(received) * (1.0 - DRIFT);
            (earliest.floor(), (time + micros_since(sent) * (1.0 + DRIFT)).ceil())
        };
        Expected {
            time: self.clock.settled().or(self.clock.newest()).map(bounds),
            evicted_keys: self.evicted_keys.settled().unwrap_or(0),
        }
    }
}

/// A value as it was at least a grace ago. A change stays visible for that long, and so to the calls of every
/// name, until the holders that it concerns have renewed.
struct Delayed<T> {
    older: Option<T>,
    newer: Option<(Instant, T)>,
}

impl<T> Default for Delayed<T> {
    fn default() -> Self {
        Self { older: None, newer: None }
    }
}

impl<T: Copy> Delayed<T> {
    fn note(&mut self, value: T) {
        if self.newer.is_none_or(|(since, _)| since.elapsed() >= GRACE) {
            (self.older, self.newer) = (self.newest(), Some((Instant::now(), value)));
        }
    }

    fn newest(&self) -> Option<T> {
        self.newer.map(|(_, value)| value)
    }

    fn settled(&self) -> Option<T> {
        let aged = self.newer.filter(|(since, _)| since.elapsed() >= GRACE);
        aged.map(|(_, value)| value).or(self.older)
    }
}
