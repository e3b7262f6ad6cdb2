//! All that can hold a task back: slots, a bound on the queue, a pause, policies, and other processes.
//!
//! The pipe has one `Limits` and each key has one, and a task starts only when both allow it. No count goes
//! below zero, whatever the caller does.

mod margin;

use std::any::Any;
use std::mem;
use std::rc::Rc;

use margin::Margins;

use crate::attempt::{Attempt, Outcome, Serial};
use crate::cost::{Cost, Receipt};
use crate::policies::{Controllers, Policy};
use crate::sharing::account::Account;
use crate::task::Weight;
use crate::time::{Now, Time};

#[derive(Clone, Debug)]
pub struct LimitOptions {
    /// It is rounded up, so 0.5 lets one task run and 2.5 lets three.
    pub limit: f64,
    /// A task that cannot start is refused once this many wait. NaN has room for none, as in the original.
    pub max_queue: f64,
    pub policies: Vec<Rc<dyn Policy>>,
}

impl LimitOptions {
    pub(crate) fn max_cost(&self) -> Option<Cost> {
        self.policies.iter().filter_map(|policy| policy.max_cost()).min()
    }
}

pub struct Limits {
    options: Rc<LimitOptions>,
    /// The slots that `options` allows, and those among them that the controllers allow now.
    ceiling: u64,
    capacity: u64,
    taken: u64,
    /// The queued tasks that count toward refusal.
    backlog: u32,
    /// `Time::ORIGIN` for no pause, and `Time::NEVER` for one that only `resume` ends.
    paused_until: Time,
    controllers: Controllers,
    /// Made by the first correction of a cost.
    margins: Option<Box<Margins>>,
    /// Only if the limits are shared with other pipes.
    pub account: Option<Box<Account>>,
}

impl Limits {
    pub fn new(options: Rc<LimitOptions>, account: Option<Box<Account>>) -> Self {
        let (ceiling, capacity, taken, backlog, paused_until, controllers, margins) =
            Default::default();
        let mut limits = Self {
            options,
            ceiling,
            capacity,
            taken,
            backlog,
            paused_until,
            controllers,
            margins,
            account,
        };
        limits.follow_options();
        limits
    }

    pub fn configure(&mut self, options: &Rc<LimitOptions>) {
        if !Rc::ptr_eq(&self.options, options) {
            self.options = Rc::clone(options);
            self.follow_options();
        }
    }

    fn follow_options(&mut self) {
        self.ceiling = self.options.limit.ceil() as u64;
        self.margins.take_if(|_| self.options.max_cost().is_none());
        self.account.iter_mut().for_each(|account| account.rate = Rc::default());
        let old = &mut mem::take(&mut self.controllers);
        for policy in self.options.policies.iter().cloned() {
            // A shared rate is counted by the arbiter.
            match (&mut self.account, (Rc::clone(&policy) as Rc<dyn Any>).downcast()) {
                (Some(account), Ok(rate)) => account.rate = rate,
                _ => self.controllers.push(policy.controller(self.ceiling, old)),
            }
        }
        self.update_capacity();
    }

    fn update_capacity(&mut self) {
        self.capacity =
            self.controllers.iter().map(|each| each.capacity()).fold(self.ceiling, u64::min);
    }

    pub fn options(&self) -> &Rc<LimitOptions> {
        &self.options
    }

    pub fn ceiling(&self) -> u64 {
        self.ceiling
    }

    pub fn capacity(&self) -> u64 {
        self.capacity
    }

    pub fn taken(&self) -> u64 {
        self.taken
    }

    pub fn free_slots(&self) -> u64 {
        self.capacity.saturating_sub(self.taken)
    }

    pub fn fit(&self, weight: Weight) -> bool {
        weight.fits(self.taken, self.capacity)
    }

    pub fn take(&mut self, slots: u64) {
        self.taken = self.taken.saturating_add(slots);
    }

    pub fn release(&mut self, slots: u64) {
        self.taken = self.taken.saturating_sub(slots);
    }

    pub fn backlog(&self) -> u32 {
        self.backlog
    }

    pub fn count_backlog(&mut self, change: i32) {
        self.backlog = self.backlog.saturating_add_signed(change);
    }

    pub fn has_room_behind(&self, backlog: u32) -> bool {
        f64::from(backlog) < self.options.max_queue
    }

    /// A pause is never cut short by another, so each of several `Retry-After`s is honoured.
    pub fn pause(&mut self, until: Time) {
        self.paused_until = self.paused_until.max(until);
    }

    pub fn resume(&mut self) {
        self.paused_until = Time::ORIGIN;
    }

    pub fn is_paused(&self, now: impl Now) -> bool {
        self.paused_until > now.read()
    }

    /// Whether only the count of slots can hold a task back. Nothing below matters then.
    pub fn are_plain(&self) -> bool {
        self.paused_until == Time::ORIGIN && !self.hear_attempts()
    }

    /// Whether `on_start` and `on_end` have anyone to tell.
    pub fn hear_attempts(&self) -> bool {
        !self.controllers.is_empty() || self.account.is_some()
    }

    /// What a task with this estimate would be charged now.
    pub fn charge_for(&self, estimate: f64) -> Cost {
        let Some(margins) = &self.margins else { return Cost::new(estimate) };
        let most = self.options.max_cost().unwrap_or(Cost::MAX);
        Cost::new(margins.expected_cost(estimate)).min(most).max(Cost::new(estimate))
    }

    /// When the pause and the policies let a task with this estimate start, if nothing else happens.
    pub fn opening(&self, estimate: f64) -> Time {
        let openings = self.controllers.iter().map(|each| each.opening(self.charge_for(estimate)));
        openings.fold(self.paused_until, Time::max)
    }

    /// Reads the clock only if something has been shut.
    #[inline(never)]
    pub fn are_open(&self, estimate: f64, now: impl Now) -> bool {
        let opening = self.opening(estimate);
        opening == Time::ORIGIN || opening <= now.read()
    }

    pub fn have_credit(&self, weight: Weight, estimate: f64) -> bool {
        self.account
            .as_ref()
            .is_none_or(|account| account.covers(weight, self.charge_for(estimate)))
    }

    /// From when on these limits are as good as new, if no task comes.
    pub fn blank_at(&self) -> Time {
        let of_policies = self.controllers.iter().map(|each| each.blank_at());
        let of_margins = self.margins.iter().map(|margins| margins.blank_at());
        of_policies.chain(of_margins).fold(self.paused_until, Time::max)
    }

    /// Call it after `take`.
    pub fn on_start(&mut self, attempt: Attempt, weight: Weight, estimate: f64) {
        let (charge, is_full) = (self.charge_for(estimate), !self.fit(weight));
        self.controllers.iter_mut().for_each(|each| each.on_start(attempt, charge, is_full));
        self.account.iter_mut().for_each(|account| account.spend(weight, charge));
        let (estimate, granted_at) = (Cost::new(estimate), self.granted_at());
        if let Some(margins) = &mut self.margins {
            let (attempt, correction) = (attempt.serial, Serial::default());
            margins.open(
                Receipt { attempt, correction, estimate, cost: estimate, granted_at },
                charge,
            );
        }
    }

    /// For a shared limit, when the credit for the last start was granted.
    pub fn granted_at(&self) -> f64 {
        self.account.as_ref().map_or(0.0, |account| account.granted_at)
    }

    pub fn on_confirm(&mut self, now: Time) {
        self.controllers.iter_mut().for_each(|each| each.on_confirm(now));
    }

    pub fn on_correction(&mut self, old: &Receipt, new: &Receipt, now: Time) {
        if self.options.max_cost().is_some() {
            let old = self.margins.get_or_insert_default().settle(old, new.cost, now);
            self.controllers.iter_mut().for_each(|each| each.on_correction(&old, new, now));
            self.account.iter_mut().for_each(|account| account.correct(&old, new.cost));
        }
    }

    /// An attempt that has not told its cost is taken to have cost its estimate.
    pub fn on_end(&mut self, attempt: Attempt, outcome: Outcome, now: Time) {
        if let Some(receipt) =
            self.margins.as_ref().and_then(|all| all.open_receipt(attempt.serial))
        {
            self.on_correction(&receipt, &receipt, now);
        }
        self.controllers.iter_mut().for_each(|each| each.on_end(attempt, outcome, now));
        self.update_capacity();
    }
}
