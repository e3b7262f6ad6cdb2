//! A task whose first attempt has not started in time fails, and never starts.
//!
//! The limit is the deadline of a queued task. It is cancelled at the first start, so it does not
//! hold for retries.

use crate::scheduler::{Scheduler, Terms, Ticket};
use crate::time::{Now, Time};

impl Scheduler {
    #[inline(always)]
    pub(in crate::scheduler) fn limit_wait(
        &mut self,
        ticket: Ticket,
        terms: &Terms,
        now: impl Now,
    ) {
        if let Some(max_wait) = terms.max_wait.or(self.settings.max_wait) {
            self.deadlines.set(&mut self.table, ticket, now.read() + max_wait);
        }
    }

    /// Asked before each start, since after a blocked event loop a slot can come before the alarm.
    #[inline(always)]
    pub(in crate::scheduler) fn is_overdue(&self, ticket: Ticket, now: impl Now) -> bool {
        let deadline = self.table[ticket].deadline;
        deadline != Time::NEVER && deadline <= now.read()
    }

    #[cold]
    pub(in crate::scheduler) fn give_up_on(&mut self, ticket: Ticket) {
        self.forget_waiting(ticket);
        self.totals.overdue += 1;
    }
}
