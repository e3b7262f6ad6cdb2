//! A pipe that shares its limit starts a task only on credit from whoever keeps that limit.
//!
//! The pipe still picks the task. It says what it holds and wants in a `Claim`, is granted `Credit`,
//! spends that at once, and returns the rest with its next claim.

use std::mem;

use super::rate::Window;
use crate::task::Weight;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Credit {
    pub slots: u64,
    pub starts: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Claim {
    /// Slots in use.
    pub held: u64,
    /// Tasks that have started since the last claim.
    pub started: u64,
    /// The pipe could start this many tasks now, the first of which takes `weight` slots.
    pub wanted: u64,
    pub weight: u64,
}

#[derive(Default)]
pub struct Account {
    /// Whoever keeps the limit counts the starts in these.
    pub windows: Vec<Window>,
    credit: Credit,
    started: u64,
}

impl Account {
    /// A task that takes no slot needs credit only if there is a rate to count it against.
    pub fn covers(&self, weight: Weight) -> bool {
        (weight == Weight::UNMETERED && self.windows.is_empty())
            || (self.credit.starts > 0 && self.credit.slots >= weight.slots())
    }

    pub fn deposit(&mut self, credit: Credit) {
        self.credit.slots = self.credit.slots.saturating_add(credit.slots);
        self.credit.starts += credit.starts;
    }

    pub fn spend(&mut self, weight: Weight) {
        self.credit.slots = self.credit.slots.saturating_sub(weight.slots());
        self.credit.starts = self.credit.starts.saturating_sub(1);
        self.started += 1;
    }

    /// Gives up the credit that is left, and returns how many tasks have started since the last call.
    pub fn close_period(&mut self) -> u64 {
        self.credit = Credit::default();
        mem::take(&mut self.started)
    }
}
