//! Carries out the ops of one pipe: decodes the operands, calls the scheduler, and encodes the answer.

use super::answer::Answer;
use super::codes::{Count, Flag, Float, Int, Notice, Op, Request, Verdict};
use super::operands::{self, KeyText};
use super::registers::Registers;
use crate::attempt::Outcome;
use crate::cost::Cost;
use crate::scheduler::{Admission, Event, Reason, Scheduler, Start};
use crate::task::{Source, TaskOptions, Ticket};
use crate::time::{Now, Span, Time};

/// What a back end gives the scheduler. Each pipe has a value of it.
pub trait Host {
    fn real_time() -> Time;

    /// Whether there is memory for a task with options, whose key may be long.
    fn has_memory() -> bool {
        true
    }

    /// Brings a shared limit up to date after an op. Returns whether `start_next` has something to do.
    fn exchange(&mut self, _op: Op, _scheduler: &mut Scheduler, _now: impl Now) -> bool {
        false
    }
}

/// What the pipes of a thread use during an op, or between two ops that belong together.
pub(super) struct Scratch {
    pub key: KeyText,
    pub listing: Vec<Ticket>,
    pub jitter: fastrand::Rng,
}

#[derive(Clone, Copy, PartialEq)]
struct Alarm {
    time: Time,
    is_awaited: bool,
}

pub struct Driver<H> {
    pub scheduler: Scheduler,
    pub host: H,
    /// What JavaScript was last told to set.
    alarm: Option<Alarm>,
}

impl<H: Host> Driver<H> {
    pub(super) fn new(scheduler: Scheduler, host: H) -> Self {
        Self { scheduler, host, alarm: None }
    }

    #[inline(always)]
    pub(super) fn execute(
        &mut self,
        op: Op,
        registers: &Registers,
        scratch: &mut Scratch,
        now: impl Now,
    ) -> Option<Answer> {
        let mut answer = match op {
            Op::Submit => {
                let source = Source::decode(registers.int(Int::Source))?;
                if let Some(ticket) =
                    self.scheduler.start_at_once(source, operands::arrival(registers, source))
                {
                    date_start(source, registers, now);
                    return Some(Answer::new(Verdict::Start, ticket));
                }
                self.submit_plain(registers, now)?
            }
            Op::End => {
                let outcome = Outcome::decode(registers.int(Int::Outcome))?;
                self.scheduler.end(Ticket(registers.int(Int::Ticket)), outcome, now)?;
                self.next(registers, now)
            }
            _ => self.execute_other(op, registers, scratch, now)?,
        };
        if op.may_continue() {
            answer = answer.with(Flag::More, self.host.exchange(op, &mut self.scheduler, now));
        }
        let has_time = self.alarm.is_some() || self.scheduler.uses_time();
        Some(if has_time { self.watch_deadline(answer, registers, now) } else { answer })
    }

    /// The ops that a plain task does not need, kept apart so that they do not slow it down.
    #[inline(never)]
    fn execute_other(
        &mut self,
        op: Op,
        registers: &Registers,
        scratch: &mut Scratch,
        now: impl Now,
    ) -> Option<Answer> {
        let Scratch { key, listing, jitter } = scratch;
        let (scheduler, ticket) = (&mut self.scheduler, Ticket(registers.int(Int::Ticket)));
        let value = registers.float(Float::Value);
        match op {
            Op::SubmitWithOptions if !H::has_memory() => return Some(rejected(Reason::QueueFull)),
            Op::SubmitWithOptions => {
                let key_limits = operands::key_limits(registers);
                let options =
                    operands::task_options(registers, key.read(registers), key_limits.as_ref())?;
                return self.submit(options, registers, now);
            }
            Op::Next => return Some(self.next(registers, now)),
            Op::EndOrRetry => {
                let (outcome, retry) =
                    (Outcome::decode(registers.int(Int::Outcome))?, operands::retry(registers));
                if scheduler.end_or_retry(ticket, outcome, &retry, jitter.f64_inclusive(), now)? {
                    return Some(
                        Answer::from(Verdict::Retry).with(Flag::More, scheduler.can_start(now)),
                    );
                }
            }
            Op::Confirm => scheduler.confirm_start(now)?,
            Op::Configure => {
                scheduler.configure(operands::settings(registers, Some(scheduler.settings()))?, now)
            }
            Op::Pause => {
                let span = Span::from_millis(registers.float(Float::Millis));
                scheduler.pause(key.read(registers), now.read() + span, now);
                if registers.int(Int::IsShared) == 1 && span > Span::ZERO {
                    scheduler.pause_others(span);
                }
            }
            Op::Resume => {
                scheduler.resume(key.read(registers), now);
                if registers.int(Int::IsShared) == 1 {
                    scheduler.pause_others(Span::ZERO);
                }
            }
            Op::SetCost => {
                let (old, cost) =
                    (operands::receipt(registers), Cost::new(registers.float(Float::Cost)));
                let key_limits = operands::key_limits(registers);
                let new = scheduler.set_cost(
                    key.read(registers),
                    key_limits.as_ref(),
                    old,
                    cost,
                    now.read(),
                );
                registers.set_float(Float::Correction, new.correction.0 as f64);
            }
            Op::Force => {
                return Some(match scheduler.force(value == 1.0, now) {
                    Admission::Start(start) => self.started(start, registers, now),
                    admission => admitted(admission, registers),
                });
            }
            Op::SetActive => *listing = scheduler.overwrite_active(value as u64, now),
            Op::FreeSlot => *listing = scheduler.free_slot(value as u64, now),
            Op::Cancel => scheduler.cancel(ticket, now)?,
            Op::Untrack => {
                registers.set_float(Float::Value, scheduler.untrack(ticket, now)? as f64)
            }
            Op::Hold => scheduler.hold(ticket, now)?,
            Op::SetKeyLimits => scheduler.set_key_limits(
                key.read(registers)?,
                &operands::key_limits(registers)?,
                now,
            ),
            Op::MoveBefore => scheduler.move_before(
                ticket,
                (value >= 0.0).then_some(Ticket(value as u32)),
                now,
            )?,
            Op::ShutDown => {
                scheduler.shut_down(now.read() + Span::from_millis(registers.float(Float::Millis)))
            }
            Op::CancelShutdownDeadline => scheduler.cancel_shutdown_deadline(),
            Op::Wake => {
                self.host.exchange(op, scheduler, now);
                registers.set_float(Float::Now, now.read().as_millis());
            }
            Op::FireDue => {
                if let Some(event) = scheduler.fire_due(Time::from_millis(value), now) {
                    return Some(self.tell(event, registers, now));
                }
                self.alarm = Some(Alarm { time: Time::NEVER, is_awaited: false });
            }
            Op::Read => {
                let count = Count::decode(registers.int(Int::Count))?;
                registers.set_float(Float::Value, read(scheduler, count, now));
            }
            Op::ReadKey => {
                let [running, waiting] = scheduler.key_counts(key.read(registers)?);
                registers.set_float(Float::Running, running.into());
                registers.set_float(Float::Waiting, waiting.into());
            }
            Op::ListQueued => {
                let [start, end] =
                    [Float::Start, Float::End].map(|name| registers.float(name) as usize);
                *listing = scheduler.queued_tickets(start..end);
            }
            Op::ListWaiting => *listing = scheduler.waiting_tickets(key.read(registers)),
            Op::ListRunning => *listing = scheduler.running_tickets(),
            _ => {}
        }
        Some(if op.may_continue() { self.status(now) } else { Verdict::None.into() })
    }

    #[inline(never)]
    fn submit_plain(&mut self, registers: &Registers, now: impl Now) -> Option<Answer> {
        self.submit(TaskOptions::PLAIN, registers, now)
    }

    #[inline(always)]
    fn submit(
        &mut self,
        mut options: TaskOptions,
        registers: &Registers,
        now: impl Now,
    ) -> Option<Answer> {
        let source = Source::decode(registers.int(Int::Source))?;
        options.arrival = operands::arrival(registers, source);
        let admission = self.scheduler.submit(source, &options, now);
        if let Admission::Start(start) = admission {
            return Some(self.started(start, registers, now));
        } else if source == Source::Placeholder {
            let arrival = options.arrival.unwrap_or(self.scheduler.last_arrival());
            registers.set_float(Float::Arrival, arrival.0 as f64);
        }
        let answer = match admission {
            Admission::Queued(ticket) if !source.is_of_map() && self.scheduler.backlog() > 1 => {
                Answer::new(Verdict::QueuedFull, ticket)
            }
            _ => admitted(admission, registers),
        };
        Some(answer.with(Flag::More, self.scheduler.can_start(now)))
    }

    #[inline(always)]
    fn next(&mut self, registers: &Registers, now: impl Now) -> Answer {
        match self.scheduler.start_next(now) {
            None if self.scheduler.take_idle() => Verdict::Idle.into(),
            None => Verdict::None.into(),
            Some(Event::Start(start)) => self.started(start, registers, now),
            Some(Event::Ready(ticket)) => Answer::new(Verdict::Ready, ticket),
            // The slot is still free, or the next call finds that the pipe is idle.
            Some(event) => self.tell(event, registers, now).with(Flag::More, true),
        }
    }

    fn tell(&self, event: Event, registers: &Registers, now: impl Now) -> Answer {
        match event {
            Event::Start(start) => self.started(start, registers, now),
            Event::Ready(ticket) => Answer::new(Verdict::Ready, ticket),
            Event::Expired(ticket) => Answer::new(Verdict::Expired, ticket),
            Event::Refused(ticket) => Answer::new(Verdict::Refused, ticket),
            Event::TimedOut(ticket) => Answer::new(Verdict::TimedOut, ticket),
            Event::Overdue => Verdict::Overdue.into(),
        }
    }

    /// Even a newcomer's start can let another task start, by filling the key of a heavy task at the front.
    #[inline(always)]
    fn started(
        &self,
        Start { ticket, source, serial }: Start,
        registers: &Registers,
        now: impl Now,
    ) -> Answer {
        date_start(source, registers, now);
        if let Some(serial) = serial {
            registers.set_float(Float::Serial, serial.0 as f64);
            registers.set_float(Float::GrantTime, self.scheduler.granted_at());
        }
        Answer::new(Verdict::Start, ticket)
            .with(Flag::More, self.scheduler.should_continue(now))
            .with(Flag::Confirm, serial.is_some())
    }

    /// The answer to a change that starts nothing by itself.
    fn status(&mut self, now: impl Now) -> Answer {
        let verdict = if self.scheduler.take_idle() { Verdict::Idle } else { Verdict::None };
        Answer::from(verdict).with(Flag::More, self.scheduler.should_continue(now))
    }

    /// An alarm is moved only to an earlier time. Most deadlines are cancelled, and each new one is mostly
    /// later than the last, so a busy pipe sets one timer for each ring and not one for each task.
    fn watch_deadline(&mut self, answer: Answer, registers: &Registers, now: impl Now) -> Answer {
        let scheduler = &self.scheduler;
        // The limits may have opened just now, and then only the alarm is sure to start the next task.
        let needed = self.alarm.filter(|alarm| alarm.is_awaited && scheduler.is_open(now));
        let alarm = scheduler.next_deadline(now).map_or(needed, |time| {
            let time = self.alarm.map_or(time, |set| set.time.min(time));
            Some(Alarm {
                time,
                is_awaited: needed.is_some() || scheduler.has_awaited_deadline(now),
            })
        });
        if alarm == self.alarm {
            return answer;
        }
        self.alarm = alarm;
        registers.set_float(
            Float::AlarmTime,
            alarm.map_or(f64::INFINITY, |alarm| alarm.time.as_millis()),
        );
        registers.set_float(Float::Now, now.read().as_millis());
        answer
            .noting(Notice::Alarm, true)
            .noting(Notice::AlarmIsAwaited, alarm.is_some_and(|alarm| alarm.is_awaited))
    }
}

/// Reading the clock would add a third to the cost of a push, so JavaScript asks for that if somebody listens.
#[inline(always)]
fn date_start(source: Source, registers: &Registers, now: impl Now) {
    if source != Source::Push && !registers.has(Request::AtGivenTime) {
        registers.set_float(Float::Now, now.read().as_rough_millis());
    }
}

/// For a task that has not started.
fn admitted(admission: Admission, registers: &Registers) -> Answer {
    match admission {
        Admission::Queued(ticket) => Answer::new(Verdict::Queued, ticket),
        Admission::Start(_) | Admission::Ready => Verdict::Ready.into(),
        Admission::Rejected(reason) => rejected(reason),
        Admission::TooCostly(limit) => {
            registers.set_float(Float::Value, limit.as_number());
            rejected(Reason::TooCostly)
        }
    }
}

fn rejected(reason: Reason) -> Answer {
    Answer::new(Verdict::Rejected, Ticket(reason as u32))
}

fn read(scheduler: &Scheduler, count: Count, now: impl Now) -> f64 {
    match count {
        Count::Active => scheduler.active() as f64,
        Count::Running => scheduler.running() as f64,
        Count::Queued => scheduler.queued() as f64,
        Count::Waiting => scheduler.waiting() as f64,
        Count::Backlog => scheduler.backlog().into(),
        Count::IsIdle => scheduler.is_idle().into(),
        Count::IsPaused => scheduler.is_paused(now).into(),
        Count::IsFifo => scheduler.is_fifo().into(),
        Count::Limit => scheduler.limit().map_or(f64::INFINITY, |limit| limit as f64),
    }
}
