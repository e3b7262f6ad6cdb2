//! Exponential backoff with jitter.

use crate::time::Span;

/// The longest wait that is drawn is this many times the shortest.
const SPREAD: f64 = 1.5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Retry {
    /// How many attempts may follow the first, and how many have.
    pub retries: u32,
    pub spent: u32,
    pub delay: Span,
    pub max_delay: Span,
}

impl Retry {
    /// The wait doubles from `delay` with each retry that is spent, up to `max_delay`, where it keeps
    /// its spread. `jitter` is from 0 to 1.
    pub(crate) fn backoff(&self, jitter: f64) -> Span {
        let (first, most) = (self.delay.as_millis(), self.max_delay.as_millis());
        let longest = (first * f64::from(self.spent.min(64)).exp2() * SPREAD).min(most);
        let shortest = (longest / SPREAD).max(first).min(longest);
        Span::from_millis(shortest + (longest - shortest) * jitter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_double_and_stay_within_their_bounds() {
        let (delay, max_delay) = (Span::from_millis(100.0), Span::from_millis(900.0));
        let retry = |spent| Retry { retries: u32::MAX, spent, delay, max_delay };
        let bounds = |spent| [0.0, 1.0].map(|jitter| retry(spent).backoff(jitter).as_millis());
        let expected =
            [[100.0, 150.0], [200.0, 300.0], [400.0, 600.0], [600.0, 900.0], [600.0, 900.0]];
        assert_eq!([0, 1, 2, 3, u32::MAX].map(bounds), expected);
    }
}
