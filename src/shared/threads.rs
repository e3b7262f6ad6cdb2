//! A limit for the threads of one process. They all share the addon's memory, so a mutex is enough.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::mem;
use std::sync::Arc;
use std::task::{Wake, Waker};

use parking_lot::Mutex;
use slab::Slab;

use super::backend::{Backend, Event, Limits};
use crate::runtime::{Alarm, Clock};
use bagpipe_core::{Claim, Credit, SlidingWindow, Weight, Window};
use bagpipe_core::{Now, Span, Time};

/// A group lasts while it has members, or starts that a window may still count.
static GROUPS: Mutex<BTreeMap<Arc<str>, Group>> = Mutex::new(BTreeMap::new());

#[derive(Default)]
struct Group {
    members: Slab<Member>,
    /// The members that want slots, in the order in which they are served.
    waiting: VecDeque<usize>,
    /// Slots that are held or granted, by all the members.
    taken: u128,
    /// By interval.
    starts: HashMap<Span, SlidingWindow>,
    alarm: Alarm,
}

struct Member {
    waker: Waker,
    limits: Limits,
    claim: Claim,
    /// Granted, and not yet accounted for by a claim.
    owed: Credit,
    /// The part of `owed` that the member has not taken.
    offered: Credit,
}

impl Member {
    fn slots(&self) -> u128 {
        u128::from(self.claim.held) + u128::from(self.owed.slots)
    }

    fn wanted(&self) -> u64 {
        self.claim.wanted.saturating_sub(self.owed.starts)
    }

    fn intervals(&self) -> impl Iterator<Item = Span> {
        let rate = &self.limits.rate;
        let is_first =
            |index: usize| rate[..index].iter().all(|other| other.interval != rate[index].interval);
        (0..rate.len()).filter(move |&index| is_first(index)).map(|index| rate[index].interval)
    }
}

impl Group {
    fn apply(&mut self, id: usize, claim: Claim) {
        let member = &mut self.members[id];
        for interval in member.intervals().filter(|_| claim.started > 0) {
            let (starts, now) = (self.starts.entry(interval).or_default(), Clock::REAL.read());
            (0..claim.started).for_each(|_| starts.record(now, interval));
        }
        let (had, was_waiting) = (member.slots(), member.wanted() > 0);
        (member.claim, member.owed) = (claim, member.offered);
        self.taken = self.taken - had + member.slots();
        match (was_waiting, member.wanted() > 0) {
            (false, true) => self.waiting.push_back(id),
            (true, false) => self.waiting.retain(|&other| other != id),
            _ => {}
        }
    }

    /// How many starts fit in the window now, and if none do, when one will.
    fn room_in(&mut self, window: Window) -> (u64, Option<Time>) {
        let counts =
            |member: &&Member| member.intervals().any(|interval| interval == window.interval);
        let owed: u64 = self
            .members
            .iter()
            .map(|(_, member)| member)
            .filter(counts)
            .map(|member| member.owed.starts)
            .sum();
        let (starts, owed) = (self.starts.entry(window.interval).or_default(), owed as usize);
        let room = starts.room(window, owed, Clock::REAL.read()) as u64;
        (room, (room == 0).then(|| starts.opening(window, owed)))
    }

    /// Serves each waiting member once, waking all but `caller`. Returns when a rate next lets someone in.
    fn serve(&mut self, caller: Option<usize>) -> Option<Time> {
        let (mut position, mut barrier, mut next_opening) = (0, None, Time::NEVER);
        for _ in 0..self.waiting.len() {
            let id = self.waiting[position];
            let (mut count, mut opening) = (self.members[id].wanted(), None);
            for index in 0..self.members[id].limits.rate.len() {
                let (room, from) = self.room_in(self.members[id].limits.rate[index]);
                (count, opening) = (count.min(room), opening.max(from));
            }
            next_opening = next_opening.min(opening.unwrap_or(Time::NEVER));

            let member = &mut self.members[id];
            let (capacity, taken) =
                (member.limits.capacity, u64::try_from(self.taken).unwrap_or(u64::MAX));
            if let Some(weight) = Weight::new(member.claim.weight).filter(|_| count > 0) {
                if barrier < Some(capacity) && weight.fits(taken, capacity) {
                    count = count.min(((capacity - taken) / weight.slots()).max(1));
                } else {
                    (count, barrier) = (0, barrier.max(Some(capacity)));
                }
            }
            if count == 0 {
                position += 1;
                continue;
            }
            let slots = count * member.claim.weight;
            for credit in [&mut member.owed, &mut member.offered] {
                *credit = Credit { slots: credit.slots + slots, starts: credit.starts + count };
            }
            self.taken += u128::from(slots);
            self.waiting.remove(position);
            self.waiting.extend((member.wanted() > 0).then_some(id));
            if caller != Some(id) {
                member.waker.wake_by_ref();
            }
        }
        (next_opening != Time::NEVER).then_some(next_opening)
    }

    /// When no window will count any of the starts, or `None` if that time has passed.
    fn forgetting_time(&self) -> Option<Time> {
        let times = self.starts.iter().map(|(&interval, starts)| starts.empty_at(interval));
        times.max().filter(|&time| time > Clock::REAL.read())
    }
}

/// Changes a group, which is made if need be.
fn change<T>(name: &Arc<str>, change: impl FnOnce(&mut Group) -> T) -> T {
    change(GROUPS.lock().entry(Arc::clone(name)).or_default())
}

/// Serves a group, and sets its alarm or removes it. Returns the credit on offer to `caller`.
fn serve_group(name: &Arc<str>, caller: Option<usize>) -> Credit {
    let mut groups = GROUPS.lock();
    let Some(group) = groups.get_mut(name) else { return Credit::default() };
    let due = if group.members.is_empty() { group.forgetting_time() } else { group.serve(caller) };
    let credit = caller.map(|id| mem::take(&mut group.members[id].offered));
    match due {
        Some(due) if !group.alarm.rings_by(due) => {
            let reminder = Arc::new(Reminder(Arc::clone(name))).into();
            if group.alarm.set(due, &Clock::REAL, reminder).is_err() {
                // With no thread for the alarm, those who wait are woken to ask again.
                group.waiting.iter().for_each(|&id| group.members[id].waker.wake_by_ref());
            }
        }
        None if group.members.is_empty() => _ = groups.remove(name),
        _ => {}
    }
    credit.unwrap_or_default()
}

struct Reminder(Arc<str>);

impl Wake for Reminder {
    fn wake(self: Arc<Self>) {
        change(&self.0, |group| group.alarm = Alarm::default());
        serve_group(&self.0, None);
    }
}

pub struct Membership {
    name: Arc<str>,
    id: usize,
    waker: Waker,
    is_connecting: bool,
}

impl Membership {
    pub fn join(name: &str, waker: Waker) -> Self {
        let name = Arc::from(name);
        let (limits, claim, owed) = Default::default();
        let member = Member { waker: waker.clone(), limits, claim, owed, offered: owed };
        let id = change(&name, |group| group.members.insert(member));
        Self { name, id, waker, is_connecting: false }
    }
}

impl Backend for Membership {
    fn set_limits(&mut self, limits: Limits) {
        change(&self.name, |group| group.members[self.id].limits = limits);
    }

    fn claim(&mut self, claim: Claim) {
        change(&self.name, |group| group.apply(self.id, claim));
    }

    fn take_credit(&mut self) -> Credit {
        serve_group(&self.name, Some(self.id))
    }

    fn take_event(&mut self) -> Option<Event> {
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
        change(&self.name, |group| {
            // A thread that ends in the middle of a task has spent credit that it never accounted for.
            let member = &mut group.members[self.id];
            let started = member.owed.starts - member.offered.starts;
            member.offered = Credit::default();
            group.apply(self.id, Claim { started, ..Claim::default() });
            group.members.remove(self.id);
        });
        serve_group(&self.name, None);
    }
}
