//! Sliding windows: no span of `interval` holds more than `limit` starts.
//!
//! The time of each recent start is kept. A window has room once the start that is `limit` places
//! from the end is a whole `interval` old.

use std::collections::VecDeque;
use std::num::NonZeroUsize;

use crate::time::{Now, Span, Time};

/// A start is dated at most this fraction of the shortest interval after its decision.
const MAX_LAG_DIVISOR: u64 = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub limit: NonZeroUsize,
    pub interval: Span,
}

/// The times of recent starts, oldest first.
#[derive(Default)]
pub struct Starts(VecDeque<Time>);

impl Starts {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn record(&mut self, now: Time, keep_for: Span) {
        self.forget_before(now, keep_for);
        self.0.push_back(now);
    }

    pub fn forget_before(&mut self, now: Time, keep_for: Span) {
        while self.0.front().is_some_and(|&start| start + keep_for <= now) {
            self.0.pop_front();
        }
    }

    /// The moment from which `window` has room, or `None` if it never filled.
    pub fn room_from(&self, window: Window) -> Option<Time> {
        let index = self.0.len().checked_sub(window.limit.get())?;
        Some(self.0[index] + window.interval)
    }
}

#[derive(Default)]
pub struct Rate {
    windows: Vec<Window>,
    starts: Starts,
    longest: Span,
    max_lag: Span,
    /// The last start has the time of its decision, and the task has not been seen to run yet.
    is_provisional: bool,
}

impl Rate {
    /// Starts that the old windows remembered count in the new ones.
    pub fn set_windows(&mut self, windows: &[Window]) {
        let intervals = || windows.iter().map(|window| window.interval);
        self.longest = intervals().max().unwrap_or_default();
        self.max_lag = intervals().min().unwrap_or_default() / MAX_LAG_DIVISOR;
        self.windows = windows.to_vec();
    }

    pub fn room_from(&self) -> Option<Time> {
        self.windows.iter().filter_map(|&window| self.starts.room_from(window)).max()
    }

    pub fn has_room(&mut self, now: impl Now) -> bool {
        self.confirm(now);
        self.room_from().is_none_or(|from| from <= now.read())
    }

    pub fn record(&mut self, now: impl Now) {
        self.confirm(now);
        self.starts.record(now.read(), self.longest);
        self.is_provisional = true;
    }

    pub fn is_provisional(&self) -> bool {
        self.is_provisional
    }

    /// A task really starts a little after the decision, and much later if the thread is held up in
    /// between. The next call shows that it has begun, so the start is dated then. The cap keeps a
    /// task that blocks the thread from holding up the window.
    pub fn confirm(&mut self, now: impl Now) {
        if let (true, Some(last)) = (self.is_provisional, self.starts.0.back_mut()) {
            *last = now.read().min(*last + self.max_lag);
        }
        self.is_provisional = false;
    }
}
