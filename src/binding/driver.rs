//! Joins a scheduler to a clock and an alarm, and turns its decisions into answers.

use super::answer::{Answer, Layout};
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
    pub fn push(&mut self, origin: Origin) -> Answer {
        let admission = self.scheduler.admit(origin, &Terms::PLAIN, &self.clock);
        self.answer_arrival(origin, admission)
    }

    #[inline(always)]
    pub fn answer_arrival(&mut self, origin: Origin, admission: Admission) -> Answer {
        let answer = Answer::from(admission);
        if let Admission::Start(_) = admission {
            return answer.with(Layout::More, self.scheduler.awaits_confirmation());
        }
        answer
            .with(Layout::Full, origin != Origin::Map && self.scheduler.overflow() > 0)
            .with(Layout::More, self.scheduler.can_start(&self.clock))
    }

    #[inline(always)]
    pub fn finish(&mut self, hold: Hold) -> Option<Answer> {
        self.scheduler.finish(hold)?;
        Some(if self.scheduler.is_idle() { Answer::IDLE } else { self.next() })
    }

    #[inline(always)]
    pub fn next(&mut self) -> Answer {
        match self.scheduler.start_next(&self.clock) {
            Some(event) => Answer::from(event).with(Layout::More, self.has_more()),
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
        self.scheduler.expire(self.woke_at).map_or(Answer::REST, Answer::from)
    }

    pub fn use_real_clock(&mut self) {
        self.clock = Clock::real(self.clock.read());
        self.alarm = Alarm::default();
    }

    /// Makes sure that a wake comes by the next deadline, and that the process lives until then.
    /// On a fake clock the alarm is JavaScript's to set.
    #[inline(always)]
    pub fn keep_watch(&mut self) {
        if self.scheduler.keeps_time() {
            self.watch_deadline();
        } else {
            self.anchor.hold(false);
        }
    }

    #[inline(never)]
    fn watch_deadline(&mut self) {
        let deadline = self.scheduler.next_deadline().filter(|_| !self.clock.is_fake());
        if let Some(deadline) = deadline
            && !self.alarm.rings_by(deadline)
        {
            self.alarm.set(deadline, &self.clock, self.anchor.waker());
        }
        self.anchor.hold(deadline.is_some());
    }
}
