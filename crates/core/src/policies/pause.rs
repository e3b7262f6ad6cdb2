//! Nothing starts during a pause.

use crate::time::{Now, Time};

#[derive(Clone, Copy, Debug, Default)]
pub struct Pause {
    /// `Time::ORIGIN` for no pause, and `Time::NEVER` for one that only `resume` ends.
    until: Time,
}

impl Pause {
    /// A pause is never cut short by another, so each of several `Retry-After`s is honoured.
    pub fn extend(&mut self, until: Time) {
        self.until = self.until.max(until);
    }

    pub fn resume(&mut self) {
        self.until = Time::ORIGIN;
    }

    /// Forgets a pause that has ended, so that later calls need not read the clock.
    pub fn holds(&mut self, now: impl Now) -> bool {
        if self.until != Time::ORIGIN && self.until <= now.read() {
            self.resume();
        }
        self.until != Time::ORIGIN
    }

    pub fn end(&self) -> Time {
        self.until
    }
}
