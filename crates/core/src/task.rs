//! A task as the scheduler knows it: where it came from, what it asks for, and its state.

use std::num::NonZeroU32;
use std::rc::Rc;

use crate::attempt::{Attempt, Serial};
use crate::limits::LimitOptions;
use crate::time::{Span, Time};
use crate::timers::Deadline;

/// Names a task from its arrival to its end. Tickets are small and reused, so they index an array.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ticket(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct KeyId(NonZeroU32);

impl KeyId {
    pub fn new(index: usize) -> Self {
        Self(NonZeroU32::MIN.saturating_add(index as u32))
    }

    pub fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

/// Rises with each task, and so orders tasks by age.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Arrival(pub u64);

codes! {
    Source {
        Push,
        Add,
        /// An item that a map has pulled. A map bounds its own items, so they are never refused, do not
        /// count toward the refusal of others, and are exempt from the pipe's `max_wait`.
        MapItem,
        /// Keeps a map's place in the queue, and never runs. When it could start, the map is told to pull.
        Placeholder,
    }
}

impl Source {
    pub(crate) fn is_of_map(self) -> bool {
        matches!(self, Self::MapItem | Self::Placeholder)
    }
}

/// Sorts the highest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Priority(u64);

impl Priority {
    pub const NORMAL: Self = Self(i64::MAX as u64);
    /// Of a push under a limit that was lowered to 0. It needs no slot, so it passes those that do.
    pub(crate) const UNMETERED: Self = Self(0);

    pub fn new(priority: f64) -> Option<Self> {
        // The bits of a float sort by magnitude, so only those of positive numbers are reversed.
        let bits = priority.abs().to_bits();
        let order = if priority > 0.0 { Self::NORMAL.0 - bits } else { Self::NORMAL.0 + bits };
        (!priority.is_nan()).then_some(Self(order))
    }
}

/// How many slots a task takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Weight(u64);

impl Weight {
    pub(crate) const UNMETERED: Self = Self(0);
    pub const ONE: Self = Self(1);

    pub fn new(slots: u64) -> Option<Self> {
        (slots > 0).then_some(Self(slots))
    }

    pub fn slots(self) -> u64 {
        self.0
    }

    /// A task that is heavier than the limit, which must have been lowered since it came, runs alone.
    pub fn fits(self, taken: u64, capacity: u64) -> bool {
        self == Self::UNMETERED || (taken < capacity && (taken == 0 || self.0 <= capacity - taken))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct TaskOptions<'a> {
    pub priority: Priority,
    pub weight: Weight,
    pub cost: f64,
    pub key: Option<&'a [u8]>,
    /// For its key from now on, if the pipe `has_overrides`. `None` is the pipe's `per_key`.
    pub key_limits: Option<&'a Rc<LimitOptions>>,
    /// `None` for the pipe's, as with `max_wait`.
    pub timeout: Option<Span>,
    pub max_wait: Option<Span>,
    /// For a map's item or placeholder, the arrival of an earlier placeholder, whose place it takes.
    pub arrival: Option<Arrival>,
}

impl TaskOptions<'_> {
    pub const PLAIN: Self = Self {
        priority: Priority::NORMAL,
        weight: Weight::ONE,
        cost: 1.0,
        key: None,
        key_limits: None,
        timeout: None,
        max_wait: None,
        arrival: None,
    };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Queued,
    BackingOff,
    Running,
    /// A pushed task whose slot is no longer known to be its own. Only its timeout is left.
    Untracked,
}

/// A task's neighbours in the `List` that it is in. Each is meaningless at that end of the list.
#[derive(Clone, Copy)]
pub struct Links {
    pub previous: Ticket,
    pub next: Ticket,
}

pub struct Task {
    pub source: Source,
    pub state: State,
    pub priority: Priority,
    pub arrival: Arrival,
    pub weight: Weight,
    pub cost: f64,
    pub key: Option<KeyId>,
    /// `Span::ZERO` for the pipe's, which is half the size of an `Option`.
    pub timeout: Span,
    /// The end of its wait, backoff or attempt, according to `state`.
    pub deadline: Deadline,
    /// The attempt whose end the limits are waiting to hear of. Its serial is 0 if there is none.
    pub attempt: Attempt,
    /// While it runs, whether it has taken its weight in slots of the pipe.
    pub is_metered: bool,
    /// A task takes a slot of its key as it first starts, and keeps that slot between attempts.
    pub holds_key: bool,
    /// Whether it counts toward the refusal of other tasks.
    pub is_backlog: bool,
    /// See `sharing::account::Asker`.
    pub is_asking: bool,
    pub is_linked: bool,
    pub links: Links,
}

impl Task {
    pub const BLANK: Self = Self {
        source: Source::Push,
        state: State::Queued,
        priority: Priority::NORMAL,
        arrival: Arrival(0),
        weight: Weight::ONE,
        cost: 1.0,
        key: None,
        timeout: Span::ZERO,
        deadline: Deadline::NONE,
        attempt: Attempt { serial: Serial(0), started_at: Time::ORIGIN },
        is_metered: false,
        holds_key: false,
        is_backlog: false,
        is_asking: false,
        is_linked: false,
        links: Links { previous: Ticket(0), next: Ticket(0) },
    };

    /// Within a key, the task of least rank is the next to start.
    pub fn rank(&self) -> (Priority, Arrival) {
        (self.priority, self.arrival)
    }

    pub fn is_waiting(&self) -> bool {
        matches!(self.state, State::Queued | State::BackingOff)
    }
}

#[cfg(test)]
mod tests {
    use super::Priority;

    #[test]
    fn priorities_sort_from_the_highest() {
        let numbers = [f64::INFINITY, 2.0, 1e-300, 0.0, -1e-300, -2.0, f64::NEG_INFINITY];
        let priorities = numbers.map(|number| Priority::new(number).unwrap());
        assert!(priorities.is_sorted_by(|a, b| a < b) && Priority::UNMETERED < priorities[0]);
        assert_eq!([-0.0, f64::NAN].map(Priority::new), [Some(Priority::NORMAL), None]);
    }
}
