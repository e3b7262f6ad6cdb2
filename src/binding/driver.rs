//! Joins a scheduler to a clock and an alarm, and turns its decisions into answers.

use super::answer::{Answer, Layout, Verdict};
use super::host::Anchor;
use crate::runtime::{Alarm, Clock};
use crate::scheduler::{Admission, Hold, Origin, Scheduler, Terms};
use crate::time::{Now, Time};

pub struct Driver {
    pub scheduler: Scheduler,
    pub clock: Clock,
    alarm: Alarm,
    anchor: Anchor,
    /// Only what was due at the last wake expires, so the event loop gets a turn between batches.
    woke_at: Time,
}

impl Driver {
    pub fn new(scheduler: Scheduler, anchor: Anchor) -> Self {
        let (clock, woke_at) = (Clock::real(Time::ORIGIN), Time::ORIGIN);
        Self { scheduler, clock, alarm: Alarm::default(), anchor, woke_at }
    }

    #[inline(always)]
    pub fn admit(&mut self, origin: Origin, terms: &Terms) -> Answer {
        match self.scheduler.admit(origin, terms, &self.clock) {
            admission @ Admission::Start(_) => admission.into(),
            admission => Answer::from(admission)
                .with(Layout::Full, origin != Origin::Map && self.scheduler.overflow() > 0)
                .with(Layout::More, self.scheduler.can_start(&self.clock)),
        }
    }

    #[inline(always)]
    pub fn finish(&mut self, hold: Hold) -> Option<Answer> {
        self.scheduler.finish(hold)?;
        Some(if self.scheduler.is_idle() { Answer::IDLE } else { self.next() })
    }

    #[inline(always)]
    pub fn next(&mut self) -> Answer {
        match self.scheduler.start_next(&self.clock) {
            Some(start) => Answer::from(start).with(Layout::More, self.has_more()),
            None => Answer::REST,
        }
    }

    #[inline(always)]
    pub fn has_more(&mut self) -> bool {
        self.scheduler.has_more(&self.clock)
    }

    pub fn wake(&mut self) {
        self.woke_at = self.clock.read();
        self.alarm.forget_if_due(self.woke_at);
    }

    pub fn expire(&mut self) -> Answer {
        let expired = self.scheduler.expire(self.woke_at);
        expired.map_or(Answer::REST, |ticket| Answer::new(Verdict::TimedOut, ticket))
    }

    pub fn use_real_clock(&mut self) {
        self.clock = Clock::real(self.clock.read());
        self.alarm = Alarm::default();
    }

    /// Makes sure that a wake comes by the next deadline, and that the process lives until then.
    /// On a fake clock the alarm is JavaScript's to set.
    #[inline(always)]
    pub fn keep_watch(&mut self) {
        let deadline = self.scheduler.next_deadline().filter(|_| !self.clock.is_fake());
        if let Some(deadline) = deadline
            && !self.alarm.rings_by(deadline)
        {
            self.set_alarm(deadline);
        }
        self.anchor.hold(deadline.is_some());
    }

    #[cold]
    fn set_alarm(&mut self, deadline: Time) {
        self.alarm.set(deadline, &self.clock, self.anchor.waker());
    }
}
