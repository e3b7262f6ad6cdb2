//! A limit for the threads of one process. They all share the addon's memory, so a mutex is enough.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;
use std::task::{Wake, Waker};

use bagpipe_core::sharing::{Arbiter, Bounds, Claim, Credit, NEVER, Notice, Request, Usage};
use bagpipe_core::{Arrival, Now, Time};
use parking_lot::Mutex;
use slab::Slab;

use super::share::{Event, Grant, Share};
use crate::runtime::{Alarm, RealClock};

/// A group lasts while it has members, a pause, or starts that a window may still count.
static GROUPS: Mutex<BTreeMap<Arc<str>, Group>> = Mutex::new(BTreeMap::new());

struct Group {
    arbiter: Arbiter,
    members: Slab<Member>,
    alarm: Alarm,
}

impl Default for Group {
    fn default() -> Self {
        // No member calls by itself, so each that waits has to be looked at.
        Self { arbiter: Arbiter::new(usize::MAX), members: Slab::new(), alarm: Alarm::default() }
    }
}

struct Member {
    waker: Waker,
    granted: Credit,
    granted_at: f64,
}

impl Member {
    /// Returns whether that is new credit.
    fn note(&mut self, notice: Notice, now: f64) -> bool {
        let is_new = mem::replace(&mut self.granted, notice.granted) != notice.granted;
        self.granted_at = if is_new { now } else { self.granted_at };
        is_new
    }
}

/// Lets the arbiter of a group act, and then sets the group's alarm or removes the group.
fn serve(name: &Arc<str>, request: Option<(usize, &Request)>) {
    let mut groups = GROUPS.lock();
    let Some(Group { arbiter, members, alarm }) = groups.get_mut(name) else { return };
    let now = (RealClock.read().as_millis() * 1e3).floor();
    let mut tell = |id, notice: Notice, should_wake| {
        let member = &mut members[id as usize];
        if member.note(notice, now) && should_wake {
            member.waker.wake_by_ref();
        }
    };
    match request {
        Some((id, request)) => {
            let own =
                arbiter.sync(id as u64, request, now, |other, notice| tell(other, notice, true));
            tell(id as u64, own, false);
            if request.lease == 0.0 {
                members.remove(id);
            }
        }
        None => {
            *alarm = Alarm::default();
            arbiter.serve(None, now, |id, notice| tell(id, notice, true));
        }
    }
    if members.is_empty() && arbiter.blank_at() <= now {
        return drop(groups.remove(name));
    }
    let due = if members.is_empty() { Some(arbiter.blank_at()) } else { arbiter.next_opening() };
    if let Some(time) =
        due.map(|due| Time::from_millis(due / 1e3)).filter(|&time| !alarm.rings_by(time))
    {
        let reminder = Arc::new(Reminder(Arc::clone(name))).into();
        if alarm.set(time, RealClock, reminder).is_err() {
            // With no thread for the alarm, the members are woken to ask again.
            members.iter().for_each(|(_, member)| member.waker.wake_by_ref());
        }
    }
}

struct Reminder(Arc<str>);

impl Wake for Reminder {
    fn wake(self: Arc<Self>) {
        serve(&self.0, None);
    }
}

pub struct Membership {
    name: Arc<str>,
    id: usize,
    request: Request,
    waker: Waker,
    is_connecting: bool,
}

impl Membership {
    pub fn join(name: &str, waker: Waker) -> Self {
        let name = Arc::from(name);
        let member = Member { waker: waker.clone(), granted: Credit::default(), granted_at: 0.0 };
        let id = GROUPS.lock().entry(Arc::clone(&name)).or_default().members.insert(member);
        let request = Request { lease: NEVER, ..Request::default() };
        Self { name, id, request, waker, is_connecting: false }
    }

    fn sync(&mut self) {
        serve(&self.name, Some((self.id, &self.request)));
        self.request.usage = Usage::default();
    }
}

impl Share for Membership {
    fn set_limits(&mut self, limits: Bounds) {
        self.request.set_limits(limits);
        self.sync();
    }

    fn claim(&mut self, claim: Claim, usage: Usage) {
        (self.request.claim, self.request.usage, self.request.seen) =
            (claim, usage, self.request.taken);
        self.sync();
    }

    fn take_grant(&mut self) -> Option<Grant> {
        let &Member { granted, granted_at, .. } =
            GROUPS.lock().get(&self.name)?.members.get(self.id)?;
        let credit = self.request.take(granted, granted_at);
        // Asking costs no round trip, so there is no reason for a turn.
        (credit.starts > 0).then_some(Grant { credit, granted_at, turn_end: None })
    }

    fn denied(&self) -> Arrival {
        self.request.claim.asker
    }

    fn take_event(&mut self) -> Option<Event> {
        // The wake may be in place of an alarm that could not be set.
        if self.request.claim.wanted > 0 && !self.request.limits.meters.is_empty() {
            self.sync();
        }
        mem::take(&mut self.is_connecting).then_some(Event::Connected)
    }

    fn connect(&mut self) {
        self.is_connecting = true;
        self.waker.wake_by_ref();
    }

    fn is_busy(&self) -> bool {
        self.is_connecting
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        (self.request.claim, self.request.lease) = (Claim::default(), 0.0);
        self.sync();
    }
}
