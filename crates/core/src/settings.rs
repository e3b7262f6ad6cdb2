//! What a pipe is set to. Any of it can change at any moment.

use std::rc::Rc;

use crate::limits::LimitOptions;
use crate::time::Span;

#[derive(Clone, Debug)]
pub struct Settings {
    pub pipe: Rc<LimitOptions>,
    /// For each key by itself.
    pub per_key: Rc<LimitOptions>,
    /// Whether a task may bring other limits for its key.
    pub has_overrides: bool,
    /// Whether the key with the fewest running tasks goes first.
    pub is_fair: bool,
    pub is_disabled: bool,
    pub timeout: Span,
    pub max_wait: Span,
}

/// What the limit of a pipe means, which as in the original depends on its sign.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Limited,
    /// The pipe is disabled, or its limit has never been above 0. Tasks take no slot.
    Unmetered,
    /// The limit was lowered to 0 or less. New pushes take no slot, and every other task waits.
    Zero,
    /// The limit is not a number.
    Invalid,
}

impl Settings {
    pub(crate) fn mode(&self, has_had_limit: bool) -> Mode {
        match self.pipe.limit {
            _ if self.is_disabled => Mode::Unmetered,
            limit if limit.is_nan() => Mode::Invalid,
            ..=0.0 if has_had_limit => Mode::Zero,
            ..=0.0 => Mode::Unmetered,
            _ => Mode::Limited,
        }
    }

    pub(crate) fn bounds_a_queue(&self) -> bool {
        let is_bounded = |options: &LimitOptions| options.max_queue != f64::INFINITY;
        is_bounded(&self.pipe) || is_bounded(&self.per_key) || self.has_overrides
    }

    pub(crate) fn has_policies(&self) -> bool {
        !(self.pipe.policies.is_empty() && self.per_key.policies.is_empty()) || self.has_overrides
    }
}
