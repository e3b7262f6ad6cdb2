//! What a task asks for, beyond a slot in its turn.

use std::cmp::Ordering;

use super::policies::keys::Key;
use super::{Retry, Weight};
use crate::time::Span;

/// How a task came in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Push,
    Add,
    /// A map bounds its own tasks, so they are never refused.
    Map,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Terms {
    pub priority: Priority,
    pub timeout: Limit,
    pub max_wait: Limit,
    pub weight: Weight,
    pub key: Option<Key>,
    pub retry: Option<Retry>,
    /// It arrived while the pipe had no limit, and needs no slot for as long as that lasts.
    pub is_outsider: bool,
}

impl Terms {
    pub const PLAIN: Self = Self {
        priority: Priority::NORMAL,
        timeout: Limit::Inherit,
        max_wait: Limit::Inherit,
        weight: Weight::ONE,
        key: None,
        retry: None,
        is_outsider: false,
    };

    /// Whether they are needed again when the task ends.
    pub fn outlast_start(&self) -> bool {
        self.weight != Weight::ONE || self.key.is_some() || self.retry.is_some()
    }

    pub fn rank(&self, arrival: u64) -> Rank {
        Rank { needs_slot: !self.is_outsider, priority: self.priority, arrival }
    }
}

/// A time limit that a task may set for itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Inherit,
    Own(Option<Span>),
}

impl Limit {
    pub fn or(self, inherited: Option<Span>) -> Option<Span> {
        match self {
            Self::Inherit => inherited,
            Self::Own(own) => own,
        }
    }
}

/// Sorts the highest first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Priority(f64);

impl Priority {
    pub const NORMAL: Self = Self(0.0);

    pub fn new(priority: f64) -> Option<Self> {
        // Adding zero turns -0 into 0, which `total_cmp` would tell apart.
        (!priority.is_nan()).then_some(Self(priority + 0.0))
    }
}

impl Eq for Priority {}

impl Ord for Priority {
    fn cmp(&self, other: &Self) -> Ordering {
        other.0.total_cmp(&self.0)
    }
}

impl PartialOrd for Priority {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// The least rank starts first. Outsiders lead, or a limit of 0 would hold them behind the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    needs_slot: bool,
    priority: Priority,
    arrival: u64,
}
