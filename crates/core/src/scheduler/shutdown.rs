//! A pipe that has been shut down admits no task and retries none. The caller cancels those that wait.

use super::Scheduler;
use crate::time::Time;
use crate::timers::Timer;

impl Scheduler {
    /// `Event::Overdue` comes at the earliest deadline of all the calls.
    pub fn shut_down(&mut self, deadline: Time, now: Time) {
        let pending = self.shutdown_deadline.get_or_insert(Time::NEVER);
        if deadline < *pending {
            self.timers.cancel(Timer::Shutdown, pending);
            self.timers.set(Timer::Shutdown, deadline, now);
            *pending = deadline;
        }
    }

    pub fn cancel_shutdown_deadline(&mut self) {
        if let Some(pending) = &mut self.shutdown_deadline {
            self.timers.cancel(Timer::Shutdown, pending);
        }
    }

    #[inline(always)]
    pub fn is_closed(&self) -> bool {
        self.shutdown_deadline.is_some()
    }
}
