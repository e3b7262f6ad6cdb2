//! Joins a scheduler to what its `Host` has: a clock, an alarm and perhaps a shared limit.

use std::cell::OnceCell;

use super::answer::Answer;
use super::clock::Clock;
use super::codes::{Flag, Op, Verdict};
use super::operands::key_text;
use super::port::Port;
use super::registers::Registers;
use crate::scheduler::{Admission, Scheduler};
use crate::task::Ticket;
use crate::time::{Now, Time};
use crate::timers::TimerChange;

/// What a back end gives one pipe. To wake the pipe is to have JavaScript ask `Op::Wake`, from the event loop.
pub trait Host {
    type RealClock: Now + Default;

    fn wake_soon(&mut self);

    /// Makes sure that a wake comes by the deadline, and that the process lives until then if it is awaited.
    fn watch(&mut self, deadline: Option<Deadline>, now: impl Now);

    /// `watch` with no deadline, for a pipe that is not shared. Nearly every op calls it.
    fn rest(&mut self);

    fn on_wake(&mut self, now: Time);

    /// The pipe's clock is about to run differently.
    fn forget_alarm(&mut self);

    fn is_shared(&self) -> bool {
        false
    }

    /// Whether there is memory for a task with options, whose key may be long.
    fn has_memory(&self) -> bool {
        true
    }

    /// Brings a shared limit up to date after an op. Returns whether `start_next` has something to do.
    fn exchange(&mut self, _op: Op, _scheduler: &mut Scheduler, _now: impl Now) -> bool {
        false
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Deadline {
    pub time: Time,
    /// Whether it should keep the process alive.
    pub is_awaited: bool,
}

pub struct Driver<H: Host> {
    port: Port,
    pub clock: Clock<H::RealClock>,
    pub host: H,
    /// Whether `setTimeout` has been replaced, so that JavaScript keeps the alarm.
    is_exporting: bool,
    /// What JavaScript was last told of the alarm.
    exported: Option<Deadline>,
    /// Whether an op that starts or queues a task sets the time register exactly. That saves a call.
    is_stamping: bool,
}

/// Reads the clock at most once for each op.
struct LazyNow<'a, Real>(&'a Clock<Real>, OnceCell<Time>);

impl<Real: Now> Now for &LazyNow<'_, Real> {
    #[inline(always)]
    fn read(self) -> Time {
        *self.1.get_or_init(|| self.0.read())
    }

    #[inline(always)]
    fn read_coarse(self) -> Time {
        self.0.read_coarse()
    }
}

impl<H: Host> Driver<H> {
    pub fn new(host: H, seed: u64) -> Self {
        let scheduler = if host.is_shared() { Scheduler::shared() } else { Scheduler::default() };
        let (port, clock) = (Port::new(scheduler, seed), Clock::new(H::RealClock::default()));
        Self { port, clock, host, is_exporting: false, exported: None, is_stamping: false }
    }

    pub fn scheduler(&self) -> &Scheduler {
        &self.port.scheduler
    }

    #[inline(always)]
    pub(super) fn execute(&mut self, op: Op, registers: &Registers) -> Option<Answer> {
        if matches!(op, Op::Wake | Op::Save | Op::Restore | Op::ReadClock)
            && !self.prepare(op, registers)
        {
            return Some(Verdict::None.into());
        }
        if op == Op::SubmitWithOptions && !self.host.has_memory() {
            return Some(Admission::Refused.into());
        }
        let now = &LazyNow(&self.clock, OnceCell::new());
        let answer = self.port.execute(op, registers, now)?;
        if self.is_stamping && (answer.is_start() || answer.is_queued()) {
            registers.set_time(now.read());
        }
        let scheduler = self.scheduler();
        if self.is_exporting
            || self.host.is_shared()
            || scheduler.uses_time()
            || scheduler.is_sparse()
        {
            return Some(self.follow_up(op, answer));
        }
        self.host.rest();
        Some(answer)
    }

    /// The driver's own part of some ops. False if the scheduler has no part in it.
    #[inline(never)]
    fn prepare(&mut self, op: Op, registers: &Registers) -> bool {
        match op {
            Op::ReadClock => {
                self.is_stamping = registers.integers()[2] == 1;
                registers.set_time(self.clock.read());
                false
            }
            // Saved times mean the same to another driver only on the real clock.
            Op::Save => self.clock.is_real(),
            Op::Restore => {
                (self.is_exporting, self.is_stamping) = (false, false);
                !self.host.is_shared()
            }
            _ => {
                self.exported = None;
                self.host.on_wake(self.clock.read());
                true
            }
        }
    }

    #[inline(never)]
    fn follow_up(&mut self, op: Op, answer: Answer) -> Answer {
        let has_more =
            op.may_continue() && self.host.exchange(op, &mut self.port.scheduler, &self.clock);
        if self.scheduler().is_sparse() {
            // JavaScript asks for `compact` on each wake, when it has no ticket on its stack.
            self.host.wake_soon();
        }
        self.watch_deadline();
        let has_moved = self.is_exporting && self.exported != self.deadline();
        answer
            .with(Flag::More, has_more)
            .with(Flag::Timers, has_moved || self.scheduler().has_timer_changes())
    }

    fn deadline(&self) -> Option<Deadline> {
        let time = self.scheduler().next_deadline()?;
        Some(Deadline { time, is_awaited: self.scheduler().has_awaited_deadline() })
    }

    pub fn watch_deadline(&mut self) {
        let deadline = if self.is_exporting { None } else { self.deadline() };
        self.host.watch(deadline, &self.clock);
    }

    /// Whether JavaScript keeps the alarm, and the timers of tasks that are pending or set from now on.
    pub fn use_host_timers(&mut self, is_host: bool) {
        self.port.scheduler.export_timers(is_host, self.clock.read());
        (self.is_exporting, self.exported) = (is_host, None);
        self.host.forget_alarm();
    }

    /// For each change a ticket, or -1 for the alarm; a delay, or -1 to clear the timer; a deadline; and 1
    /// if the timer should keep the process alive.
    pub fn take_timer_changes(&mut self) -> Vec<f64> {
        let cleared = |ticket| [ticket, -1.0, 0.0, 0.0];
        let deadline = self.deadline();
        let has_moved =
            self.is_exporting && std::mem::replace(&mut self.exported, deadline) != deadline;
        let alarm = has_moved.then(|| {
            deadline.map_or(cleared(-1.0), |Deadline { time, is_awaited }| {
                [-1.0, (time - self.clock.read()).as_millis(), time.as_millis(), is_awaited.into()]
            })
        });
        let tasks =
            self.port.scheduler.take_timer_changes().into_iter().map(|change| match change {
                TimerChange::Clear(ticket) => cleared(ticket.0.into()),
                TimerChange::Set { ticket, delay, deadline } => {
                    [ticket.0.into(), delay.as_millis(), deadline.as_millis(), 1.0]
                }
            });
        tasks.chain(alarm).flatten().collect()
    }

    /// The old ticket for each new one, or `None` if the pipe had no memory to give back.
    pub fn compact(&mut self) -> Option<Vec<Ticket>> {
        self.scheduler().is_sparse().then(|| self.port.scheduler.compact(self.clock.read()))
    }

    /// As UTF-16 code units.
    pub fn key_of(&self, ticket: Ticket) -> Option<Vec<u16>> {
        self.scheduler().key_of(ticket).map(|name| key_text(name).collect())
    }
}
