//! The pipes of one JavaScript thread, by id, and the one function through which ops reach them.

use std::cell::OnceCell;
use std::marker::PhantomData;

use slab::Slab;

use super::answer::Answer;
use super::codes::{Float, Int, LIST, Notice, Op, Request, Verdict};
use super::driver::{Driver, Host, Scratch};
use super::operands::{self, KeyText};
use super::registers::Registers;
use crate::scheduler::Scheduler;
use crate::task::Arrival;
use crate::time::{Now, Time};

/// Reads the clock at most once for each op.
struct OpTime<H>(OnceCell<Time>, PhantomData<H>);

impl<H: Host> Now for &OpTime<H> {
    fn read(self) -> Time {
        *self.0.get_or_init(H::real_time)
    }
}

/// Tasks that wait, and the running tasks of the same pipes. A map that waits counts as one task.
#[derive(Clone, Copy)]
struct Stuck {
    waiting: f64,
    running: f64,
}

impl Stuck {
    fn plus(self, scheduler: &Scheduler) -> Self {
        match scheduler.waiting() + scheduler.placeholders() {
            0 => self,
            waiting => Self {
                waiting: self.waiting + waiting as f64,
                running: self.running + scheduler.running() as f64,
            },
        }
    }
}

pub struct Pipes<H> {
    pub drivers: Slab<Box<Driver<H>>>,
    /// The tasks that were left in pipes which have been collected.
    abandoned: Stuck,
    /// A map may remember its arrival from a state that has been dropped, so a new state counts on from here.
    last_arrival: Arrival,
    scratch: Scratch,
}

impl<H: Host> Pipes<H> {
    pub fn new(seed: u64) -> Self {
        let scratch = Scratch {
            key: KeyText(Vec::new()),
            listing: Vec::new(),
            jitter: fastrand::Rng::with_seed(seed),
        };
        Self {
            drivers: Slab::new(),
            abandoned: Stuck { waiting: 0.0, running: 0.0 },
            last_arrival: Arrival(0),
            scratch,
        }
    }

    /// Makes the state of a pipe whose settings are in the registers, and returns its id.
    pub fn open(&mut self, registers: &Registers, host: H, is_shared: bool) -> Option<u32> {
        let scheduler = Scheduler::new(operands::settings(registers, None)?, is_shared)
            .after(self.last_arrival);
        Some(self.drivers.insert(Box::new(Driver::new(scheduler, host))) as u32)
    }

    pub fn remove(&mut self, id: u32) -> Option<Box<Driver<H>>> {
        let driver = self.drivers.try_remove(id as usize)?;
        self.abandoned = self.abandoned.plus(&driver.scheduler);
        self.last_arrival = self.last_arrival.max(driver.scheduler.last_arrival());
        Some(driver)
    }

    /// Carries out the op in the registers, and writes the answer there. `is_deep` is whether much of the
    /// JavaScript stack is in use, which `lib/core/stack.js` explains.
    #[inline]
    pub fn call(&mut self, registers: &Registers, is_deep: bool) -> Option<()> {
        let (op, id) = (Op::decode(registers.int(Int::Op))?, registers.int(Int::Pipe));
        let now = &OpTime::<H>(OnceCell::new(), PhantomData);
        if registers.has(Request::AtGivenTime) {
            now.0.get_or_init(|| Time::from_millis(registers.float(Float::Now)));
        }
        let answer = if is_deep && op.minds_stack() && !registers.has(Request::DespiteDepth) {
            self.refuse_deep(op, id)
        } else if op == Op::CheckStack || !op.needs_pipe() {
            self.execute_common(op, registers)
        } else {
            let driver = self.drivers.get_mut(id as usize)?;
            let answer = driver.execute(op, registers, &mut self.scratch, now)?;
            let is_dropped = registers.has(Request::MayDrop) && driver.scheduler.is_blank();
            answer.noting(Notice::Dropped, is_dropped && self.remove(id).is_some())
        };
        answer.write(registers);
        Some(())
    }

    #[cold]
    fn refuse_deep(&self, op: Op, id: u32) -> Answer {
        let has_queue = |scheduler: &Scheduler| scheduler.queued() + scheduler.placeholders() > 0;
        let may_start = matches!(op, Op::End | Op::Next)
            && self.drivers.get(id as usize).is_some_and(|driver| has_queue(&driver.scheduler));
        Answer::from(if may_start { Verdict::TooDeep } else { Verdict::None })
            .noting(Notice::Deep, true)
    }

    /// The ops that are about no one pipe.
    #[inline(never)]
    fn execute_common(&mut self, op: Op, registers: &Registers) -> Answer {
        let Scratch { key, listing, .. } = &mut self.scratch;
        match op {
            Op::TakeList => {
                let start = (registers.float(Float::Start) as usize).min(listing.len());
                registers.set_list(listing[start..].iter().map(|ticket| ticket.0.into()));
                registers.set_float(Float::Value, listing.len() as f64);
                if start + LIST >= listing.len() {
                    *listing = Vec::new();
                }
            }
            Op::AppendKey => key.append_part(registers),
            Op::ReadClock => registers.set_float(Float::Now, H::real_time().as_millis()),
            Op::CountStuck => {
                let stuck = self
                    .drivers
                    .iter()
                    .fold(self.abandoned, |sum, (_, each)| sum.plus(&each.scheduler));
                registers.set_float(Float::Waiting, stuck.waiting);
                registers.set_float(Float::Running, stuck.running);
            }
            _ => {}
        }
        Verdict::None.into()
    }
}
