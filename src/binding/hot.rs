//! The methods of `Pipe` that are called for every task. Each takes the pipe's id first.

use std::ffi::CStr;

use napi::bindgen_prelude::Object;
use napi::{Env, Result};
use napi_derive::napi;

use super::answer::{Answer, Verdict};
use super::driver::Driver;
use super::host::Host;
use super::options::Source;
use super::sys::{HotCall, define_hot_call};

pub fn define_all(env: &Env, prototype: &Object) -> Result<()> {
    define_hot_call::<Push>(env, prototype)?;
    define_hot_call::<Finish>(env, prototype)?;
    define_hot_call::<Next>(env, prototype)?;
    define_hot_call::<Read>(env, prototype)
}

/// `push(id, source)`: a task with plain terms arrives.
struct Push;

impl HotCall for Push {
    const NAME: &CStr = c"push";
    const USUAL: Option<u64> = Some(Verdict::Start as u64);

    #[inline(always)]
    fn call(host: &Host, id: u32, source: u32) -> Option<u64> {
        let origin = Source::decode(source)?;
        host.pipes.with(id, |driver| Some(driver.push(origin).0.into()))
    }
}

/// `finish(id, receipt)`: a task has ended, and the answer may start the next.
struct Finish;

impl HotCall for Finish {
    const NAME: &CStr = c"finish";
    const USUAL: Option<u64> = Some(Verdict::Rest as u64);

    #[inline(always)]
    fn call(host: &Host, id: u32, receipt: u32) -> Option<u64> {
        host.pipes.with(id, |driver| Some(driver.finish(Answer(receipt).hold()?)?.0.into()))
    }
}

/// `next(id)`: may a waiting task start?
struct Next;

impl HotCall for Next {
    const NAME: &CStr = c"next";

    #[inline(always)]
    fn call(host: &Host, id: u32, _: u32) -> Option<u64> {
        host.pipes.with(id, |driver| Some(driver.next().0.into()))
    }
}

#[napi]
pub enum Gauge {
    Active,
    QueueLength,
    /// The length to emit with 'full', or 0.
    Overflow,
    /// Changes whenever the queue does.
    Revision,
    Waiting,
    /// 1 or 0.
    IsIdle,
}

/// `read(id, gauge)`: one of the counts that programs poll.
struct Read;

impl HotCall for Read {
    const NAME: &CStr = c"read";

    #[inline(always)]
    fn call(host: &Host, id: u32, gauge: u32) -> Option<u64> {
        const ACTIVE: u32 = Gauge::Active as u32;
        const QUEUE_LENGTH: u32 = Gauge::QueueLength as u32;
        const OVERFLOW: u32 = Gauge::Overflow as u32;
        const REVISION: u32 = Gauge::Revision as u32;
        const WAITING: u32 = Gauge::Waiting as u32;
        const IS_IDLE: u32 = Gauge::IsIdle as u32;
        host.pipes.with(id, |Driver { scheduler, .. }| match gauge {
            ACTIVE => Some(scheduler.active()),
            QUEUE_LENGTH => Some(scheduler.queue_length() as u64),
            OVERFLOW => Some(scheduler.overflow() as u64),
            REVISION => Some(scheduler.revision().into()),
            WAITING => Some(scheduler.waiting() as u64),
            IS_IDLE => Some(scheduler.is_idle().into()),
            _ => None,
        })
    }
}
