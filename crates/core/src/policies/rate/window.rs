//! Sliding windows: no span of `interval` holds more than `limit` starts.
//!
//! A task really starts some time after it is let in, and much later if its thread is held up. So a
//! start is first *reserved*, and counts in every window for as long as it is. It is *recorded* once
//! it is known to have happened, with that later time. The next start may so be late, but never early.

use std::collections::VecDeque;
use std::num::NonZeroUsize;

use crate::time::{Span, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub limit: NonZeroUsize,
    pub interval: Span,
}

/// The recent starts. It can be asked about any window, so the limits can change while it is in use.
#[derive(Default)]
pub struct SlidingWindow {
    /// Oldest first.
    starts: VecDeque<Time>,
}

impl SlidingWindow {
    /// Also forgets the starts that are `keep_for` old.
    pub fn record(&mut self, now: Time, keep_for: Span) {
        while self.starts.front().is_some_and(|&start| start + keep_for <= now) {
            self.starts.pop_front();
        }
        if self.starts.len() < self.starts.capacity() / 8 {
            self.starts.shrink_to(2 * self.starts.len() + 8);
        }
        self.starts.push_back(now);
    }

    /// When `window` has room for one more start beside `reserved` others. It is `Time::ORIGIN` if the
    /// window never filled, and `Time::NEVER` if the reserved starts fill it by themselves.
    pub fn opening(&self, window: Window, reserved: usize) -> Time {
        let room = window.limit.get().saturating_sub(reserved);
        match self.starts.len().checked_sub(room) {
            _ if room == 0 => Time::NEVER,
            Some(index) => self.starts[index] + window.interval,
            None => Time::ORIGIN,
        }
    }

    /// When a window of this interval no longer counts any of the starts.
    pub fn empty_at(&self, interval: Span) -> Time {
        self.starts.back().map_or(Time::ORIGIN, |&last| last + interval)
    }
}
