//! The latency of the service when nothing queues there, and how far a round may differ by chance.

use super::round::Latency;

/// A round has enough tasks to bring the standard error of its mean down to this, within bounds.
const PRECISION: f64 = 0.13;
const ROUND_SIZES: (f64, f64) = (8.0, 200.0);

/// The least difference between two means that is acted on. As logarithms, 0.15 is about 15%.
const LEAST_MARGIN: f64 = 0.15;

/// The deviation that is assumed at first, and how many tasks its last estimate counts for.
const FIRST_DEVIATION: f64 = 0.5;
const DEVIATION_WEIGHT: f64 = 16.0;

/// Older rounds together count for at most this many new ones.
const MEMORY: f64 = 3.0;

pub struct Baseline {
    pub mean: f64,
    /// How many tasks `mean` is from.
    count: f64,
    deviation: f64,
}

impl Baseline {
    pub const UNKNOWN: Self = Self { mean: 0.0, count: 0.0, deviation: FIRST_DEVIATION };

    pub fn is_known(&self) -> bool {
        self.count > 0.0
    }

    pub fn replace(&mut self, latency: Latency) {
        self.count = 0.0;
        self.refine(latency);
    }

    pub fn refine(&mut self, Latency { mean, deviation, count }: Latency) {
        self.count = self.count.min(MEMORY * count) + count;
        self.mean += (mean - self.mean) * count / self.count;
        self.deviation += (deviation - self.deviation) * count / (count + DEVIATION_WEIGHT);
    }

    /// Two standard errors of the difference between the baseline and this round.
    pub fn margin(&self, latency: Latency) -> f64 {
        let error = self.deviation * (1.0 / latency.count + 1.0 / self.count).sqrt();
        (2.0 * error).max(LEAST_MARGIN)
    }

    /// The multiple of the baseline to aim for. Uneven service times need a longer queue to keep the
    /// service busy.
    pub fn tolerance(&self) -> f64 {
        1.3 + 0.3 * self.deviation.min(1.0)
    }

    pub fn round_size(&self) -> u64 {
        (self.deviation / PRECISION).powi(2).ceil().clamp(ROUND_SIZES.0, ROUND_SIZES.1) as u64
    }
}
