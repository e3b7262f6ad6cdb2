//! Joins a scheduler to a clock, an alarm and perhaps a shared limit.

use std::cell::OnceCell;

use bagpipe_core::protocol::{Answer, Flag, Op, Port, Registers, Verdict};
use bagpipe_core::{Now, Scheduler, Ticket, Time, TimerChange};

use super::link::Link;
use super::wake::{KeepAlive, WakeHandle};
use crate::runtime::{Alarm, Clock};

pub struct Driver {
    port: Port,
    pub clock: Clock,
    link: Option<Box<Link>>,
    alarm: AlarmOwner,
    wake: WakeHandle,
}

enum AlarmOwner {
    Native(Alarm),
    /// `setTimeout` has been replaced, so JavaScript keeps the alarm. It was last told this.
    Host(Option<HostAlarm>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct HostAlarm {
    pub deadline: Time,
    /// Whether it should keep the process alive.
    pub is_awaited: bool,
}

impl HostAlarm {
    fn of(scheduler: &Scheduler) -> Option<Self> {
        let deadline = scheduler.next_deadline()?;
        Some(Self { deadline, is_awaited: scheduler.has_awaited_deadline() })
    }
}

/// Reads the clock at most once for each op.
struct LazyNow<'a>(&'a Clock, OnceCell<Time>);

impl Now for &LazyNow<'_> {
    #[inline(always)]
    fn read(self) -> Time {
        *self.1.get_or_init(|| self.0.read())
    }

    #[inline(always)]
    fn read_coarse(self) -> Time {
        self.0.read_coarse()
    }
}

impl Driver {
    pub fn new(wake: WakeHandle, link: Option<Link>) -> Self {
        let scheduler = if link.is_some() { Scheduler::shared() } else { Scheduler::default() };
        let (port, link) = (Port::new(scheduler, fastrand::u64(..)), link.map(Box::new));
        Self { port, clock: Clock::REAL, link, alarm: AlarmOwner::Native(Alarm::default()), wake }
    }

    pub fn scheduler(&self) -> &Scheduler {
        &self.port.scheduler
    }

    pub fn has_queue(&self) -> bool {
        self.scheduler().queued() + self.scheduler().probes() > 0
    }

    #[inline(always)]
    pub fn execute(&mut self, op: Op, registers: &Registers) -> Option<Answer> {
        if matches!(op, Op::Wake | Op::Save | Op::Restore | Op::ReadClock)
            && !self.prepare(op, registers)
        {
            return Some(Verdict::None.into());
        }
        let answer = self.port.execute(op, registers, &LazyNow(&self.clock, OnceCell::new()))?;
        let scheduler = self.scheduler();
        let is_native = matches!(self.alarm, AlarmOwner::Native(_));
        if is_native && self.link.is_none() && !scheduler.uses_time() && !scheduler.is_sparse() {
            self.wake.set_keep_alive(KeepAlive::Nothing);
            return Some(answer);
        }
        Some(self.follow_up(op, answer))
    }

    /// The driver's own part of some ops. False if the scheduler has no part in it.
    #[inline(never)]
    fn prepare(&mut self, op: Op, registers: &Registers) -> bool {
        if let Some(link) = self.link.as_mut().filter(|_| op == Op::Wake) {
            link.give_back_spare();
        }
        match (op, &mut self.alarm) {
            (Op::Wake, AlarmOwner::Native(alarm)) => alarm.forget_if_due(self.clock.read()),
            (Op::Wake, AlarmOwner::Host(told)) => *told = None,
            (Op::ReadClock, _) => {
                registers.set_time(self.clock.read());
                return false;
            }
            // Saved times mean the same to another driver only on the real clock.
            (Op::Save, _) => return self.clock == Clock::REAL,
            (Op::Restore, AlarmOwner::Host(_)) => self.alarm = AlarmOwner::Native(Alarm::default()),
            _ => {}
        }
        op != Op::Restore || self.link.is_none()
    }

    #[inline(never)]
    fn follow_up(&mut self, op: Op, mut answer: Answer) -> Answer {
        let scheduler = &mut self.port.scheduler;
        if let Some(link) = self.link.as_mut().filter(|_| op.may_continue()) {
            if op == Op::Configure {
                link.send_limits(scheduler);
            }
            answer = answer.with(Flag::More, link.exchange(scheduler, &self.clock));
        }
        if scheduler.is_sparse() {
            // JavaScript asks for `compact` on each wake, when it has no ticket on its stack.
            self.wake.waker().wake();
        }
        let has_changed = self.watch_deadline();
        answer.with(Flag::Timers, has_changed || self.scheduler().has_timer_changes())
    }

    /// Makes sure that a wake comes by the next deadline, and that the process lives until then.
    /// Returns whether JavaScript has to move its alarm.
    fn watch_deadline(&mut self) -> bool {
        let scheduler = &self.port.scheduler;
        let deadline = scheduler.next_deadline();
        let mut keep_alive =
            self.link.as_ref().map_or(KeepAlive::Nothing, |link| link.keep_alive());
        let has_changed = match (&mut self.alarm, deadline) {
            (AlarmOwner::Host(told), _) => *told != HostAlarm::of(scheduler),
            (AlarmOwner::Native(_), None) => false,
            (AlarmOwner::Native(alarm), Some(deadline)) => {
                if !alarm.rings_by(deadline)
                    && alarm.set(deadline, &self.clock, self.wake.waker()).is_err()
                {
                    // With no thread for the alarm, waking early and often still meets the deadline.
                    self.wake.waker().wake();
                }
                if scheduler.has_awaited_deadline() {
                    keep_alive = KeepAlive::Process;
                }
                false
            }
        };
        self.wake.set_keep_alive(keep_alive);
        has_changed
    }

    pub fn use_host_timers(&mut self, is_host: bool) {
        self.port.scheduler.export_timers(is_host, self.clock.read());
        self.alarm =
            if is_host { AlarmOwner::Host(None) } else { AlarmOwner::Native(Alarm::default()) };
    }

    /// What has changed among the exported timers, and the alarm if that has. With no alarm, its
    /// deadline is `Time::NEVER`.
    pub fn take_timer_changes(&mut self) -> (Vec<TimerChange>, Option<HostAlarm>) {
        let alarm = HostAlarm::of(self.scheduler());
        let moved = match &mut self.alarm {
            AlarmOwner::Host(told) if *told != alarm => {
                *told = alarm;
                Some(alarm.unwrap_or(HostAlarm { deadline: Time::NEVER, is_awaited: false }))
            }
            _ => None,
        };
        (self.port.scheduler.take_timer_changes(), moved)
    }

    /// The old ticket for each new one, or `None` if the pipe had no memory to give back.
    pub fn compact(&mut self) -> Option<Vec<Ticket>> {
        self.scheduler().is_sparse().then(|| self.port.scheduler.compact(self.clock.read()))
    }

    /// `None` if the pipe has no shared limit.
    pub fn with_link<T>(&mut self, operation: impl FnOnce(&mut Link) -> T) -> Option<T> {
        let outcome = operation(self.link.as_mut()?);
        self.watch_deadline();
        Some(outcome)
    }
}
