//! What a pipe is set to. All of it can change at any moment.

use super::Window;
use crate::time::Span;

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub limit: f64,
    pub disabled: bool,
    /// Refuse a task once this many wait.
    pub refuse_at: Option<f64>,
    pub timeout: Option<Span>,
    pub max_wait: Option<Span>,
    pub per_key: Option<u64>,
    pub rate: Vec<Window>,
}

impl Settings {
    #[inline]
    pub fn is_unlimited(&self) -> bool {
        self.disabled || self.limit < 1.0
    }

    #[inline]
    pub fn refuses_at(&self, queue_length: usize) -> bool {
        // Put this way round, a length of NaN refuses everything, as in the original.
        !self.refuse_at.is_none_or(|length| (queue_length as f64) < length)
    }
}
