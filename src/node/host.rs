//! What the addon gives a pipe: the real clock, and perhaps a shared limit.

use bagpipe_core::protocol::{self, Op};
use bagpipe_core::{Now, Scheduler, Time};

use super::link::Link;
use super::sys::Reference;
use crate::runtime::RealClock;

pub enum Host {
    /// The pipe's state is needed for as long as this object lives.
    Local(Reference),
    Shared(Box<Link>),
    /// The pipe has been shut down, and has left its shared limit.
    Left,
}

impl Host {
    pub fn link(&mut self) -> Option<&mut Link> {
        if let Self::Shared(link) = self { Some(link) } else { None }
    }
}

impl protocol::Host for Host {
    fn real_time() -> Time {
        RealClock.read()
    }

    #[inline]
    fn exchange(&mut self, op: Op, scheduler: &mut Scheduler, now: impl Now) -> bool {
        self.link().is_some_and(|link| link.follow(op, scheduler, now))
    }
}
