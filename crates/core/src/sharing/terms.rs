//! What a pipe and the arbiter say to each other.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem;
use std::ops::{Add, Sub};

use super::meter::Label;
use super::waiters::Signature;
use crate::cost::Cost;
use crate::policies::rate::Rate;
use crate::task::Arrival;
use crate::time::Span;

/// Later than any time, and still exact.
pub const NEVER: f64 = (1_u64 << 53) as f64;

/// Bounded, so that the present time can be added.
pub fn micros(span: Span) -> f64 {
    (span.as_nanos() / 1e3).ceil().min(NEVER / 2.0)
}

/// The most slots that a shared limit or a task has. Running totals of slots wrap at four times as many, and so stay exact.
pub const MAX_SLOTS: u64 = 1 << 50;
const WRAP: u64 = 4 * MAX_SLOTS;

/// An amount, whose subtraction stops at zero, or a running total.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Credit {
    pub slots: u64,
    pub starts: u64,
    pub cost: f64,
}

impl Credit {
    /// This total, after another grant.
    pub(super) fn after(self, grant: Self) -> Self {
        Self { slots: (self.slots + grant.slots) % WRAP, ..self + grant }
    }

    /// What this total has beyond an earlier one.
    pub fn since(self, earlier: Self) -> Self {
        let slots = self.slots.wrapping_sub(earlier.slots) % WRAP;
        if self.starts > earlier.starts {
            Self { slots, ..self - earlier }
        } else {
            Self::default()
        }
    }
}

impl Add for Credit {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let (slots, starts) = (self.slots.saturating_add(other.slots), self.starts + other.starts);
        Self { slots, starts, cost: self.cost + other.cost }
    }
}

impl Sub for Credit {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        let slots = self.slots.saturating_sub(other.slots);
        let starts = self.starts.saturating_sub(other.starts);
        Self { slots, starts, cost: (self.cost - other.cost).max(0.0) }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Claim {
    /// Slots in use.
    pub held: u64,
    /// The pipe could start this many tasks now, the first of which has this weight and cost.
    pub wanted: u64,
    pub weight: u64,
    pub cost: f64,
    /// The youngest task that has to hear if there is no credit for it.
    pub asker: Arrival,
}

/// What a pipe has to report once.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Usage {
    pub starts: u64,
    pub cost: f64,
    pub refunds: Vec<Refund>,
    /// Whether to end the pause of every pipe, and then how long to pause them for.
    pub resumes: bool,
    pub pause: f64,
}

/// A cost that turned out less than its estimate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Refund {
    /// When the task's credit was granted. That is before its charge, so the refund never outlasts it.
    pub granted_at: f64,
    pub cost: f64,
}

impl Usage {
    pub fn is_empty(&self) -> bool {
        self.starts == 0 && self.cost == 0.0 && self.refunds.is_empty() && !self.changes_pause()
    }

    pub fn append(&mut self, later: Self) {
        (self.starts, self.cost) = (self.starts + later.starts, self.cost + later.cost);
        self.refunds.extend(later.refunds);
        self.pause = if later.resumes { later.pause } else { self.pause.max(later.pause) };
        self.resumes |= later.resumes;
    }

    pub fn changes_pause(&self) -> bool {
        self.resumes || self.pause > 0.0
    }
}

/// One part of a rate: a sliding window, or with a `burst` above 0 a token bucket.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Meter {
    pub limit: f64,
    pub interval: f64,
    pub counts_cost: bool,
    pub burst: f64,
}

/// One pipe's limit and rate. The arbiter stores no configuration, and judges each pipe by its own.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bounds {
    pub capacity: u64,
    pub meters: Vec<Meter>,
}

impl Bounds {
    pub fn new(capacity: u64, rate: &Rate) -> Self {
        let meter = |limit, interval, counts_cost, burst| Meter {
            limit,
            interval: micros(interval),
            counts_cost,
            burst,
        };
        let windows = rate.windows.iter().map(|window| {
            meter((window.limit.get() as f64).min(NEVER), window.interval, false, 0.0)
        });
        let quotas = rate
            .quotas
            .iter()
            .map(|quota| meter(quota.limit.as_billionths(), quota.interval, true, 0.0));
        let buckets = rate.bursts.iter().map(|burst| {
            let amount = if burst.counts_cost { Cost::as_billionths } else { Cost::as_number };
            meter(amount(burst.limit), burst.interval, burst.counts_cost, amount(burst.size))
        });
        Self {
            capacity: capacity.min(MAX_SLOTS),
            meters: windows.chain(quotas).chain(buckets).collect(),
        }
    }

    pub(super) fn signature(&self) -> Signature {
        let mut hasher = DefaultHasher::new();
        self.capacity.hash(&mut hasher);
        for meter in &self.meters {
            (meter.label(), meter.size().to_bits()).hash(&mut hasher);
        }
        hasher.finish()
    }
}

/// All that the arbiter needs to know of a pipe.
///
/// Grants are running totals, so that a message that is lost or repeated does no harm.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Request {
    pub limits: Bounds,
    pub claim: Claim,
    /// The grants that the pipe has taken, and those among them that `claim` and `usage` account for.
    pub taken: Credit,
    pub seen: Credit,
    pub usage: Usage,
    /// How long its record lasts: `NEVER` for ever, and 0 to end it.
    pub lease: f64,
    pub history: History,
}

/// Which of a pipe's grants each of its meters has been charged for.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct History {
    last_granted_at: f64,
    /// For each meter that counts cost, the time of the last grant before the pipe had that meter.
    added_after: Vec<(Label, f64)>,
}

impl History {
    fn added_after(&self, meter: &Meter) -> Option<f64> {
        self.added_after.iter().find(|(label, _)| *label == meter.label()).map(|&(_, time)| time)
    }
}

impl Request {
    pub fn set_limits(&mut self, limits: Bounds) {
        let history = &self.history;
        let entry = |meter: &Meter| {
            (meter.label(), history.added_after(meter).unwrap_or(history.last_granted_at))
        };
        self.history.added_after =
            limits.meters.iter().filter(|meter| meter.counts_cost).map(entry).collect();
        self.limits = limits;
    }

    /// Takes what the running total `granted` has beyond the grants that were taken before.
    pub fn take(&mut self, granted: Credit, granted_at: f64) -> Credit {
        self.history.last_granted_at = self.history.last_granted_at.max(granted_at);
        granted.since(mem::replace(&mut self.taken, granted))
    }

    /// Each refund, with each meter that had its charge. A meter that came after the grant did not.
    pub fn refunds(&self) -> impl Iterator<Item = (&Meter, Refund)> {
        self.usage.refunds.iter().flat_map(move |&refund| {
            let had_charge = move |meter: &&Meter| {
                self.history.added_after(meter).is_some_and(|time| time < refund.granted_at)
            };
            Meter::distinct(&self.limits.meters)
                .filter(had_charge)
                .map(move |meter| (meter, refund))
        })
    }
}

/// The answer to a request, or news that another pipe's request has caused.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Notice {
    pub granted: Credit,
    /// For how long the pipe may pass the slots of its last grant from task to task.
    pub turn: f64,
    /// When to send a request again, since time alone may have made room.
    pub due: f64,
}
