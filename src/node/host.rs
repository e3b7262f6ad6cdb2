//! What the addon gives a pipe: an alarm on another thread, wakes, and perhaps a shared limit.

use bagpipe_core::protocol::{self, Deadline, Op};
use bagpipe_core::{Now, Scheduler, Time};

use super::link::Link;
use super::wake::{KeepAlive, WakeHandle};
use crate::runtime::{Alarm, RealClock};

pub type Driver = protocol::Driver<Host>;

pub struct Host {
    pub link: Option<Box<Link>>,
    alarm: Alarm,
    wake: WakeHandle,
}

impl Host {
    pub fn new(wake: WakeHandle, link: Option<Link>) -> Self {
        Self { link: link.map(Box::new), alarm: Alarm::default(), wake }
    }
}

impl protocol::Host for Host {
    type RealClock = RealClock;

    fn wake_soon(&mut self) {
        self.wake.waker().wake();
    }

    fn watch(&mut self, deadline: Option<Deadline>, now: impl Now) {
        if let Some(Deadline { time, .. }) = deadline
            && !self.alarm.rings_by(time)
            && self.alarm.set(time, now, self.wake.waker()).is_err()
        {
            // With no thread for the alarm, waking early and often still meets the deadline.
            self.wake_soon();
        }
        self.wake.set_keep_alive(match (deadline, &self.link) {
            (Some(Deadline { is_awaited: true, .. }), _) => KeepAlive::Process,
            (_, Some(link)) => link.keep_alive(),
            (_, None) => KeepAlive::Nothing,
        });
    }

    #[inline(always)]
    fn rest(&mut self) {
        self.wake.set_keep_alive(KeepAlive::Nothing);
    }

    fn on_wake(&mut self, now: Time) {
        self.alarm.forget_if_due(now);
        if let Some(link) = &mut self.link {
            link.give_back_spare();
        }
    }

    fn forget_alarm(&mut self) {
        self.alarm = Alarm::default();
    }

    #[inline(always)]
    fn is_shared(&self) -> bool {
        self.link.is_some()
    }

    fn exchange(&mut self, op: Op, scheduler: &mut Scheduler, now: impl Now) -> bool {
        let Some(link) = &mut self.link else { return false };
        if op == Op::Configure {
            link.send_limits(scheduler);
        }
        link.exchange(scheduler, now)
    }
}
