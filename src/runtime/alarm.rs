//! Wakes a task no later than the earliest deadline that it was given.
//!
//! An alarm is moved only to an earlier time, or after it has rung. Deadlines are mostly cancelled, and each
//! new one is mostly later than the last, so a busy pipe touches tokio once for each ring and not
//! once for each task. The price is a needless wake, which is harmless.

use std::io;
use std::task::Waker;

use tokio::runtime::Builder;
use tokio::task::AbortHandle;

use super::reactor::Reactor;
use bagpipe_core::{Now, Time};

/// It has no I/O driver and so needs no descriptor: timeouts must work when none is left.
static TIMERS: Reactor = Reactor::new("bagpipe-timers", Builder::enable_time);

#[derive(Default)]
pub struct Alarm(Option<Armed>);

struct Armed {
    deadline: Time,
    sleeper: AbortHandle,
}

impl Alarm {
    pub fn rings_by(&self, deadline: Time) -> bool {
        matches!(&self.0, Some(armed) if armed.deadline <= deadline)
    }

    /// Fails if the system has no thread to spare.
    pub fn set(&mut self, deadline: Time, now: impl Now, waker: Waker) -> io::Result<()> {
        let reactor = TIMERS.handle()?;
        let _entered = reactor.enter();
        let sleep = tokio::time::sleep((deadline - now.read()).into());
        let sleeper = reactor.spawn(async move {
            sleep.await;
            waker.wake();
        });
        let sleeper = sleeper.abort_handle();
        self.0 = Some(Armed { deadline, sleeper });
        Ok(())
    }
}

impl Drop for Armed {
    fn drop(&mut self) {
        self.sleeper.abort();
    }
}
