//! Carries out one `Op`: decodes its operands, calls the scheduler, and encodes the answer.

use std::num::NonZeroUsize;

use super::answer::Answer;
use super::codes::{Count, Flag, OUTCOMES, Op, SLOT_PERMIT, SOURCES, UNMETERED_PERMIT, Verdict};
use super::registers::{Registers, TEXT};
use crate::policies::rate::Window;
use crate::policies::retry::Retry;
use crate::scheduler::{Event, Permit, Scheduler};
use crate::settings::{PerKey, Settings};
use crate::task::{Arrival, Priority, Source, TaskOptions, Ticket, Weight};
use crate::time::{Now, Span, Time};

const ABSENT: u32 = u32::MAX;

pub struct Port {
    pub scheduler: Scheduler,
    jitter: fastrand::Rng,
    /// The key of the task that is being submitted.
    key: Vec<u8>,
    woke_at: Time,
}

impl Port {
    pub fn new(scheduler: Scheduler, seed: u64) -> Self {
        let jitter = fastrand::Rng::with_seed(seed);
        Self { scheduler, jitter, key: Vec::new(), woke_at: Time::ORIGIN }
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
                Some(if may_refill { Verdict::Refill.into() } else { self.next(now) })
            }
            _ => self.execute_other(op, registers, now),
        }
    }

    #[inline(never)]
    fn execute_other(&mut self, op: Op, registers: &Registers, now: impl Now) -> Option<Answer> {
        let [_, _, first, second] = registers.integers();
        let [number] = registers.first_numbers();
        let (scheduler, ticket) = (&mut self.scheduler, Ticket(first));
        let event = |event: Option<Event>| Some(event.map_or(Verdict::None.into(), Answer::from));
        match op {
            Op::Submit | Op::Complete | Op::CompleteItem | Op::CheckStack => {}
            Op::SubmitWithOptions => return self.submit_with_options(registers, now),
            Op::Next => return Some(self.next(now)),
            Op::Retry => {
                let (outcome, jitter) =
                    (*OUTCOMES.get(second as usize)?, self.jitter.f64_inclusive());
                scheduler.retry(ticket, outcome, &retry(registers), jitter, now)?;
                return Some(self.next(now));
            }
            Op::Confirm => scheduler.confirm_start(now)?,
            Op::Configure => scheduler.configure(settings(registers, first as usize)?, now),
            Op::Pause => scheduler.pause(None, now.read() + Span::from_millis(number), now),
            Op::Resume => scheduler.resume(None, now),
            Op::SetActive => scheduler.overwrite_active(number as u64),
            Op::Force => {
                let answer = Answer::from(scheduler.force(first == 1, now));
                let must_confirm = answer.is_start() && scheduler.needs_confirmation();
                return Some(answer.with(Flag::Confirm, must_confirm));
            }
            Op::Cancel => scheduler.cancel(ticket, second == 1)?,
            Op::CountAbort => scheduler.count_abort(),
            Op::CanRetry => {
                registers.set_numbers([scheduler.can_retry(ticket, &retry(registers)).into()]);
            }
            Op::MoveBefore => {
                scheduler.move_before(ticket, (second != ABSENT).then_some(Ticket(second)))?
            }
            Op::AppendKey => self.append_key(registers, TEXT, first == 1),
            Op::Wake => self.woke_at = now.read(),
            Op::FireDue => return event(scheduler.fire_due(self.woke_at)),
            Op::Fire => return event(scheduler.fire(ticket)),
            Op::Read => _ = registers.set_numbers([read(scheduler, Count::decode(first)?, now)]),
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

    fn submit_with_options(&mut self, registers: &Registers, now: impl Now) -> Option<Answer> {
        let [_, _, source, key_length] = registers.integers();
        let [_, priority, weight, timeout, max_wait, may_retry] = registers.first_numbers();
        if key_length != ABSENT {
            self.append_key(registers, key_length as usize % TEXT, (key_length as usize) < TEXT);
        }
        let span = |millis: f64| (!millis.is_nan()).then(|| Span::from_millis(millis));
        let options = TaskOptions {
            priority: Priority::new(priority)?,
            weight: Weight::new(weight as u64)?,
            key: (key_length != ABSENT).then_some(&self.key),
            // The shortest timeout is still longer than none at all.
            timeout: span(if timeout < 1e-6 { 1e-6 } else { timeout }),
            max_wait: span(max_wait),
            may_retry: may_retry > 0.0,
            arrival: None,
        };
        submit(&mut self.scheduler, source, options, registers, now)
    }

    /// Any two strings give different bytes, also those with lone surrogates, which UTF-8 would merge.
    fn append_key(&mut self, registers: &Registers, length: usize, is_first: bool) {
        if is_first {
            self.key.clear();
            self.key.shrink_to(TEXT);
        }
        if registers.text(length).all(|unit| unit < 0xFF) {
            return self.key.extend(registers.text(length).map(|unit| unit as u8));
        }
        for unit in registers.text(length) {
            match unit.to_be_bytes() {
                [0, byte @ ..=0xFE] => self.key.push(byte),
                [high, low] => self.key.extend([0xFF, high, low]),
            }
        }
    }

    #[inline(always)]
    fn next(&mut self, now: impl Now) -> Answer {
        let Some(event) = self.scheduler.start_next(now) else {
            return if self.scheduler.take_idle() { Verdict::Idle } else { Verdict::None }.into();
        };
        let answer = Answer::from(event);
        if answer.is_start() {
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
    if source == Source::MapProbe {
        registers.set_numbers([options.arrival.unwrap_or(scheduler.last_arrival()).0 as f64]);
    }
    let answer = Answer::from(admission);
    if answer.is_start() {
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

fn retry(registers: &Registers) -> Retry {
    let [retries, delay, max_delay] = registers.first_numbers();
    let [delay, max_delay] = [delay, max_delay].map(Span::from_millis);
    Retry { retries: retries as u32, delay, max_delay }
}

fn settings(registers: &Registers, windows: usize) -> Option<Settings> {
    let fixed @ [limit, disabled, max_queue, timeout, max_wait, per_key] =
        registers.first_numbers();
    let mut rest = registers.numbers().skip(fixed.len());
    let mut window = |_| {
        let limit = NonZeroUsize::new(rest.next()? as usize)?;
        Some(Window { limit, interval: Span::from_millis(rest.next()?) })
    };
    Some(Settings {
        limit,
        disabled: disabled > 0.0,
        max_queue,
        timeout: Span::from_millis(timeout),
        max_wait: Span::from_millis(max_wait),
        rate: (0..windows).map(&mut window).collect::<Option<_>>()?,
        per_key: PerKey { limit: per_key as u64, rate: Vec::new() },
    })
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
        Count::Finished => totals.finished,
        Count::TimedOut => totals.timed_out,
        Count::Expired => totals.expired,
        Count::Refused => totals.refused,
        Count::Aborted => totals.aborted,
        Count::IsIdle => scheduler.is_idle().into(),
        Count::IsPaused => scheduler.is_paused(now).into(),
        Count::IsFifo => scheduler.is_fifo().into(),
        Count::Revision => scheduler.queue_revision().into(),
    };
    value as f64
}
