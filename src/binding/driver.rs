//! Joins a scheduler to a clock, an alarm and perhaps a shared limit, and gives its decisions as
//! answers.

use super::answer::{Answer, Layout};
use super::host::{Anchor, Grip};
use super::link::Link;
use crate::runtime::{Alarm, Clock};
use crate::scheduler::{Admission, Hold, Origin, Scheduler, Settings, Terms};
use crate::time::{Now, Time};

pub struct Driver {
    pub scheduler: Scheduler,
    pub clock: Clock,
    pub link: Option<Box<Link>>,
    alarm: Alarm,
    anchor: Anchor,
    /// Only what was due at the last wake expires, so the event loop gets a turn between batches.
    woke_at: Time,
}

impl Driver {
    pub fn new(settings: Settings, anchor: Anchor, link: Option<Link>) -> Self {
        let scheduler = if link.is_some() { Scheduler::shared() } else { Scheduler::default() };
        let (clock, woke_at) = (Clock::real(Time::ORIGIN), Time::ORIGIN);
        let link = link.map(Box::new);
        let mut driver = Self { scheduler, clock, link, alarm: Alarm::default(), anchor, woke_at };
        driver.configure(settings);
        driver
    }

    pub fn configure(&mut self, settings: Settings) {
        self.scheduler.configure(settings);
        if let Some(link) = &mut self.link {
            link.tell_limits(&self.scheduler);
        }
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
        let can_start = self.scheduler.can_start(&self.clock) || self.exchange();
        answer
            .with(Layout::Full, origin != Origin::Map && self.scheduler.overflow() > 0)
            .with(Layout::More, can_start)
    }

    #[inline(always)]
    pub fn finish(&mut self, hold: Hold) -> Option<Answer> {
        self.scheduler.finish(hold)?;
        if !self.scheduler.is_idle() {
            return Some(self.next());
        }
        self.exchange();
        Some(Answer::IDLE)
    }

    #[inline(always)]
    pub fn next(&mut self) -> Answer {
        loop {
            if let Some(event) = self.scheduler.start_next(&self.clock) {
                return Answer::from(event).with(Layout::More, self.has_more());
            }
            if !self.exchange() {
                return Answer::REST;
            }
        }
    }

    /// Whether to call `next`. A shared limit learns of every change that way.
    #[inline(always)]
    pub fn has_more(&mut self) -> bool {
        self.link.is_some() || self.scheduler.has_more(&self.clock)
    }

    /// Brings a shared limit up to date, and returns whether a task can now start.
    #[inline(always)]
    fn exchange(&mut self) -> bool {
        self.link.as_mut().is_some_and(|link| link.exchange(&mut self.scheduler, &self.clock))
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
            && self.alarm.set(deadline, &self.clock, self.anchor.waker()).is_err()
        {
            // With no thread for the alarm, waking early and often still meets the deadline.
            self.anchor.waker().wake();
        }
        let for_link = || self.link.as_ref().map_or(Grip::Nothing, |link| link.grip());
        self.anchor.set_grip(if deadline.is_some() { Grip::Process } else { for_link() });
    }
}
