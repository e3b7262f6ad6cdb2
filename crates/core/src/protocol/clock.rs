//! A clock that a test's fake timers can take over, and hand back, without a jump.

use crate::time::{Now, Span, Time};

#[derive(Clone, Copy)]
pub struct Clock<Real> {
    real: Real,
    base: Time,
    /// What the real clock read when this one read `base`. With `None` it moves only when told to.
    since: Option<Time>,
}

impl<Real: Now> Clock<Real> {
    pub fn new(real: Real) -> Self {
        Self { real, base: Time::ORIGIN, since: Some(Time::ORIGIN) }
    }

    pub fn is_real(&self) -> bool {
        self.since == Some(self.base)
    }

    pub fn freeze(&mut self, is_frozen: bool) {
        if is_frozen {
            (self.base, self.since) = ((&*self).read(), None);
        } else {
            self.since.get_or_insert_with(|| self.real.read());
        }
    }

    /// Moves it forward by `span`, and then further if it has not reached `at_least`.
    pub fn advance(&mut self, span: Span, at_least: Time) {
        self.base = self.base + span.max(at_least - (&*self).read());
    }
}

impl<Real: Now> Now for &Clock<Real> {
    #[inline(never)]
    fn read(self) -> Time {
        self.since.map_or(self.base, |since| self.base + (self.real.read() - since))
    }

    #[inline(always)]
    fn read_coarse(self) -> Time {
        self.since.map_or(self.base, |since| self.base + (self.real.read_coarse() - since))
    }
}
