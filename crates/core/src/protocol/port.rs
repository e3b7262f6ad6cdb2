//! Carries out one `Op`: decodes its operands, calls the scheduler, and encodes the answer.

use super::answer::Answer;
use super::codes::{Count, Flag, OUTCOMES, Op, SLOT_PERMIT, SOURCES, UNMETERED_PERMIT, Verdict};
use super::operands::{self, ABSENT, KeyText};
use super::registers::Registers;
use crate::policies::per_key::Overrides;
use crate::scheduler::{Admission, Event, Permit, Scheduler};
use crate::task::{Arrival, Source, TaskOptions, Ticket};
use crate::time::{Now, Span, Time};

pub struct Port {
    pub scheduler: Scheduler,
    jitter: fastrand::Rng,
    key: KeyText,
    overrides: Overrides,
    woke_at: Time,
}

impl Port {
    pub fn new(scheduler: Scheduler, seed: u64) -> Self {
        let jitter = fastrand::Rng::with_seed(seed);
        let (key, overrides, woke_at) = Default::default();
        Self { scheduler, jitter, key, overrides, woke_at }
    }

    /// The ops that every task needs are inlined into the caller.
    #[inline(always)]
    pub fn execute(&mut self, op: Op, registers: &Registers, now: impl Now) -> Option<Answer> {
        let [_, _, first, second] = registers.integers();
        match op {
            Op::Submit => submit(&mut self.scheduler, first, TaskOptions::PLAIN, registers, now),
            Op::Complete | Op::CompleteItem => {
                let permit = match first {
                    SLOT_PERMIT => Permit::Slot,
                    UNMETERED_PERMIT => Permit::Unmetered,
                    ticket => Permit::Tracked(Ticket(ticket)),
                };
                self.scheduler.complete(permit, *OUTCOMES.get(second as usize)?, now)?;
                let may_refill =
                    op == Op::CompleteItem && self.scheduler.only_a_probe_can_start(now);
                Some(if may_refill { Verdict::Refill.into() } else { self.next(registers, now) })
            }
            _ => self.execute_other(op, registers, now),
        }
    }

    #[inline(never)]
    fn execute_other(&mut self, op: Op, registers: &Registers, now: impl Now) -> Option<Answer> {
        let [_, _, first, second] = registers.integers();
        let [number] = registers.first_numbers();
        let (scheduler, ticket) = (&mut self.scheduler, Ticket(first));
        let until = || now.read() + Span::from_millis(number);
        let event = |event: Option<Event>| Some(event.map_or(Verdict::None.into(), Answer::from));
        match op {
            Op::Submit | Op::Complete | Op::CompleteItem | Op::CheckStack | Op::ReadClock => {}
            Op::SubmitWithOptions => {
                let key = self.key.read(registers, second);
                let options = operands::task_options(registers, key, &self.overrides)?;
                return submit(scheduler, first, options, registers, now);
            }
            Op::Next => return Some(self.next(registers, now)),
            Op::Retry => {
                let (outcome, jitter) =
                    (*OUTCOMES.get(second as usize)?, self.jitter.f64_inclusive());
                scheduler.retry(ticket, outcome, &operands::retry(registers), jitter, now)?;
                return Some(self.next(registers, now));
            }
            Op::Confirm => scheduler.confirm_start(now)?,
            Op::Configure => scheduler.configure(operands::settings(registers)?, now),
            Op::Pause => {
                scheduler.pause(self.key.read(registers, second), until(), now);
                if first == 1 && number > 0.0 {
                    scheduler.pause_others(Span::from_millis(number));
                }
            }
            Op::PauseFor => scheduler.pause_for(ticket, until(), now)?,
            Op::Resume => {
                scheduler.resume(self.key.read(registers, second), now);
                if first == 1 {
                    scheduler.pause_others(Span::ZERO);
                }
            }
            Op::SetCost => {
                let (old, cost, overrides) = operands::correction(registers, &self.overrides);
                let (key, now) = (self.key.read(registers, second), now.read());
                let new = match first {
                    ABSENT => scheduler.set_cost_by_key(key, overrides, old, cost, now),
                    _ => scheduler.set_cost(ticket, old, cost, now)?,
                };
                registers.set_numbers([new.surcharge.0 as f64]);
            }
            Op::SetOverrides => self.overrides = operands::overrides(registers)?,
            Op::CountTimeout => scheduler.count_timeout(ticket, now)?,
            Op::SetActive => scheduler.overwrite_active(number as u64),
            Op::Force => {
                let answer = Answer::from(scheduler.force(first == 1, now));
                let must_confirm = answer.is_start() && scheduler.needs_confirmation();
                return Some(answer.with(Flag::Confirm, must_confirm));
            }
            Op::Cancel => scheduler.cancel(ticket, now)?,
            Op::ShutDown => scheduler.shut_down(until(), now.read()),
            Op::CancelShutdownDeadline => scheduler.cancel_shutdown_deadline(),
            Op::CanRetry => {
                registers.set_numbers([scheduler.can_retry(ticket, number as u32).into()]);
            }
            Op::MoveBefore => {
                scheduler.move_before(ticket, (second != ABSENT).then_some(Ticket(second)), now)?
            }
            Op::AppendKey => self.key.append_part(registers, first == 1),
            Op::Wake => self.woke_at = now.read(),
            Op::FireDue => return event(scheduler.fire_due(self.woke_at)),
            Op::Fire => return event(scheduler.fire(ticket, now)),
            Op::Read => _ = registers.set_numbers([read(scheduler, Count::decode(first)?, now)]),
            Op::ReadKey => {
                let counts = scheduler.key_counts(self.key.read(registers, second)?);
                registers.set_numbers(counts.map(f64::from));
            }
            Op::Save => {
                if let Some(count) = scheduler.save().and_then(|state| registers.set_numbers(state))
                {
                    return Some(Answer::new(Verdict::Saved, Ticket(count as u32)));
                }
            }
            Op::Restore => {
                *scheduler = Scheduler::restore(registers.numbers().take(first as usize))
            }
        }
        Some(if op.may_continue() { self.status(now) } else { Verdict::None.into() })
    }

    #[inline(always)]
    fn next(&mut self, registers: &Registers, now: impl Now) -> Answer {
        let Some(event) = self.scheduler.start_next(now) else {
            return if self.scheduler.take_idle() { Verdict::Idle } else { Verdict::None }.into();
        };
        let answer = Answer::from(event);
        if answer.is_start() {
            if self.scheduler.has_queued_promises() {
                registers.set_time(now.read_coarse());
            }
            return started(&mut self.scheduler, answer, now);
        }
        // The slot is still free, or the next call finds that the pipe is idle.
        answer.with(Flag::More, self.scheduler.can_start(now) || self.scheduler.is_idle())
    }

    /// The answer to a change that starts nothing by itself.
    fn status(&mut self, now: impl Now) -> Answer {
        let verdict = if self.scheduler.take_idle() { Verdict::Idle } else { Verdict::None };
        Answer::from(verdict).with(Flag::More, self.scheduler.should_continue(now))
    }
}

#[inline(always)]
fn submit(
    scheduler: &mut Scheduler,
    source: u32,
    mut options: TaskOptions,
    registers: &Registers,
    now: impl Now,
) -> Option<Answer> {
    let source = *SOURCES.get(source as usize)?;
    if matches!(source, Source::MapItem | Source::MapProbe) {
        let [arrival] = registers.first_numbers();
        options.arrival = (arrival > 0.0).then_some(Arrival(arrival as u64));
    }
    let admission = scheduler.submit(source, &options, now);
    if let Admission::TooCostly(limit) = admission {
        registers.set_numbers([limit.as_number()]);
    } else if source == Source::MapProbe {
        registers.set_numbers([options.arrival.unwrap_or(scheduler.last_arrival()).0 as f64]);
    }
    let answer = Answer::from(admission);
    if answer.is_start() {
        if source != Source::Push {
            registers.set_time(now.read_coarse());
        }
        return Some(started(scheduler, answer, now));
    }
    let is_full = matches!(source, Source::Push | Source::Add) && scheduler.backlog() > 1;
    Some(answer.with(Flag::Full, is_full).with(Flag::More, scheduler.can_start(now)))
}

/// Even a newcomer's start can let another task start, by filling the key of a heavy task at the front.
#[inline(always)]
fn started(scheduler: &mut Scheduler, answer: Answer, now: impl Now) -> Answer {
    answer
        .with(Flag::More, scheduler.should_continue(now))
        .with(Flag::Confirm, scheduler.needs_confirmation())
}

fn read(scheduler: &Scheduler, count: Count, now: impl Now) -> f64 {
    let totals = scheduler.totals();
    let value = match count {
        Count::Active => scheduler.active(),
        Count::Running => scheduler.running(),
        Count::Queued => scheduler.queued() as u64,
        Count::Waiting => scheduler.waiting() as u64,
        Count::Backlog => scheduler.backlog() as u64,
        Count::Started => totals.started,
        Count::Retried => totals.retried,
        Count::Finished => totals.finished,
        Count::TimedOut => totals.timed_out,
        Count::IsIdle => scheduler.is_idle().into(),
        Count::IsPaused => scheduler.is_paused(now).into(),
        Count::IsFifo => scheduler.is_fifo().into(),
        Count::Revision => scheduler.queue_revision().into(),
        Count::Limit => return scheduler.limit().map_or(f64::INFINITY, |limit| limit as f64),
        Count::GrantTime => return scheduler.granted_at(),
        Count::LastCharge => scheduler.last_charge().0,
    };
    value as f64
}
