//! The policies that hold tasks back for a time: a pause and a rate. A pipe and each of its keys have
//! their own `Gates`, so a policy that is added here works for both.

use super::pause::Pause;
use super::rate::{SlidingWindow, Window};
use crate::time::{Now, Span, Time};

#[derive(Default)]
pub struct Gates {
    pub pause: Pause,
    pub window: SlidingWindow,
    /// Starts whose time is not known yet.
    reserved: usize,
}

impl Gates {
    /// Reads the clock only if a gate has been shut.
    #[inline(never)]
    pub fn are_open(&mut self, rate: &[Window], now: impl Now) -> bool {
        let opening = self.opening(rate);
        opening == Time::ORIGIN || (!self.pause.holds(now) && opening <= now.read())
    }

    /// When all the gates are open, if nothing changes.
    pub fn opening(&self, rate: &[Window]) -> Time {
        let openings = rate.iter().map(|&window| self.window.opening(window, self.reserved));
        openings.fold(self.pause.end(), Time::max)
    }

    pub fn reserve_start(&mut self) {
        self.reserved += 1;
    }

    pub fn confirm_start(&mut self, rate: &[Window], now: impl Now) {
        if self.reserved > 0 {
            self.reserved -= 1;
            self.window.record(now.read(), longest_interval(rate));
        }
    }

    /// From when on these gates are the same as new ones.
    pub fn blank_at(&self, rate: &[Window]) -> Time {
        match self.reserved {
            0 => self.pause.end().max(self.window.empty_at(longest_interval(rate))),
            _ => Time::NEVER,
        }
    }
}

fn longest_interval(rate: &[Window]) -> Span {
    rate.iter().map(|window| window.interval).max().unwrap_or(Span::ZERO)
}
