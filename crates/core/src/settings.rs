//! What a pipe is set to. Any of it can change at any moment.

use crate::policies::gates::Rate;
use crate::policies::per_key::PerKey;
use crate::time::Span;

#[derive(Clone, Debug)]
pub struct Settings {
    pub limit: f64,
    pub disabled: bool,
    /// A task that cannot start is refused once this many wait.
    pub max_queue: f64,
    pub timeout: Span,
    pub max_wait: Span,
    pub rate: Rate,
    pub per_key: PerKey,
    /// With this, the limit adapts itself between this many slots and `limit`.
    pub adaptive_min: Option<u64>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            limit: 0.0,
            disabled: false,
            max_queue: f64::INFINITY,
            timeout: Span::FOREVER,
            max_wait: Span::FOREVER,
            rate: Rate::default(),
            per_key: PerKey::default(),
            adaptive_min: None,
        }
    }
}

impl Settings {
    pub(crate) fn bounds_a_queue(&self) -> bool {
        self.max_queue != f64::INFINITY
            || self.per_key.max_queue < u64::MAX
            || self.per_key.has_overrides
    }

    /// A `max_queue` of NaN has room for nothing, as in the original.
    #[inline(always)]
    pub(crate) fn has_room_behind(&self, backlog: usize) -> bool {
        f64::from(backlog as u32) < self.max_queue
    }
}
