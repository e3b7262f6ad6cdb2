//! The limits that hold for each key by itself.

use super::gates::Rate;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PerKey {
    pub limit: u64,
    pub rate: Rate,
    /// A task that cannot start is refused once this many of its key wait.
    pub max_queue: u64,
    pub is_fair: bool,
    /// Whether tasks may bring `Overrides`.
    pub has_overrides: bool,
}

impl Default for PerKey {
    fn default() -> Self {
        let (rate, is_fair, has_overrides) = Default::default();
        Self { limit: u64::MAX, rate, max_queue: u64::MAX, is_fair, has_overrides }
    }
}

/// What one key has in place of the pipe's `PerKey`. A key goes by those of its latest task.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Overrides {
    pub limit: Option<u64>,
    pub rate: Option<Rate>,
    pub max_queue: Option<u64>,
}

impl PerKey {
    pub(crate) fn limit_with(&self, overrides: Option<&Overrides>) -> u64 {
        overrides.and_then(|own| own.limit).unwrap_or(self.limit)
    }

    pub(crate) fn max_queue_with(&self, overrides: Option<&Overrides>) -> u64 {
        overrides.and_then(|own| own.max_queue).unwrap_or(self.max_queue)
    }

    pub(crate) fn rate_with<'a>(&'a self, overrides: Option<&'a Overrides>) -> &'a Rate {
        overrides.and_then(|own| own.rate.as_ref()).unwrap_or(&self.rate)
    }
}
