//! A pipe's credit, and what it has yet to report.

use std::collections::VecDeque;
use std::mem;
use std::rc::Rc;

use super::terms::{Credit, Refund, Usage, micros};
use crate::cost::{Cost, Receipt};
use crate::policies::rate::Rate;
use crate::table::Table;
use crate::task::{Arrival, Ticket, Weight};
use crate::time::Span;

#[derive(Default)]
pub struct Account {
    /// The arbiter counts the starts and costs in it.
    pub rate: Rc<Rate>,
    credit: Credit,
    /// On the arbiter's clock.
    pub granted_at: f64,
    usage: Usage,
    /// Oldest first. Some may have started or left since.
    pub askers: VecDeque<Asker>,
    /// The arbiter has had no credit for the askers up to this one.
    pub denied: Arrival,
}

/// A task that lacks nothing but credit. It does not count as waiting until the arbiter has answered.
#[derive(Clone, Copy)]
pub struct Asker {
    pub ticket: Ticket,
    pub arrival: Arrival,
    /// The task's own arrival, which for a map's item is that of its placeholder.
    pub rank: Arrival,
    pub max_wait: Span,
}

impl Asker {
    /// Its ticket may be another task's by now.
    pub fn is_in(&self, table: &Table) -> bool {
        table.get(self.ticket).is_some_and(|task| task.is_asking && task.arrival == self.rank)
    }
}

impl Account {
    /// What the arbiter has to count of a task's cost.
    pub fn billable(&self, cost: Cost) -> f64 {
        if self.rate.quotas.is_empty() { 0.0 } else { cost.as_billionths() }
    }

    /// A task that takes no slot needs credit only if there is a rate to count it against.
    pub fn covers(&self, weight: Weight, cost: Cost) -> bool {
        let Credit { slots, starts, .. } = self.credit;
        (weight == Weight::UNMETERED && self.rate.is_empty())
            || (starts > 0 && slots >= weight.slots() && self.credit.cost >= self.billable(cost))
    }

    pub fn deposit(&mut self, credit: Credit, granted_at: f64) {
        (self.credit, self.granted_at) = (self.credit + credit, granted_at);
    }

    pub fn spend(&mut self, weight: Weight, cost: Cost) {
        let cost = self.billable(cost);
        self.credit = self.credit - Credit { slots: weight.slots(), starts: 1, cost };
        self.usage.starts += u64::from(!self.rate.is_empty());
        self.usage.cost += cost;
    }

    pub fn correct(&mut self, old: &Receipt, cost: Cost) {
        if !self.rate.quotas.is_empty() {
            self.usage.cost += (cost - old.cost).as_billionths();
            let refund =
                Refund { granted_at: old.granted_at, cost: (old.cost - cost).as_billionths() };
            self.usage.refunds.extend((refund.cost > 0.0).then_some(refund));
        }
    }

    /// `Span::ZERO` ends a pause.
    pub fn pause(&mut self, span: Span) {
        self.usage.append(Usage {
            resumes: span == Span::ZERO,
            pause: micros(span),
            ..Usage::default()
        });
    }

    /// Gives up the credit that is left.
    pub fn close_period(&mut self) -> Usage {
        self.credit = Credit::default();
        mem::take(&mut self.usage)
    }
}
