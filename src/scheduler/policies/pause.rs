//! Nothing starts during a pause.

use crate::time::{Now, Time};

#[derive(Clone, Copy, Debug, Default)]
pub struct Pause {
    /// `Time::NEVER` for a pause that only `resume` ends.
    until: Option<Time>,
}

impl Pause {
    /// A pause is never cut short by another, so each of several `Retry-After`s is honoured.
    pub fn extend(&mut self, until: Time) {
        self.until = self.until.max(Some(until));
    }

    pub fn resume(&mut self) {
        self.until = None;
    }

    #[inline]
    pub fn holds(&mut self, now: impl Now) -> bool {
        self.until.take_if(|until| *until <= now.read());
        self.until.is_some()
    }

    pub fn end(&self) -> Option<Time> {
        self.until
    }
}
