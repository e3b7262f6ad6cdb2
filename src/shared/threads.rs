//! A limit for the threads of one process. The addon's memory is common to them all, so it is a lock.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::mem;
use std::num::NonZeroUsize;
use std::sync::{Arc, LazyLock};
use std::task::{Wake, Waker};

use parking_lot::Mutex;
use slab::Slab;

use super::{Backend, Limits, News};
use crate::runtime::{Alarm, Clock};
use crate::scheduler::{Claim, Credit, Starts, Weight, Window};
use crate::time::{Now, Span, Time};

/// A group lasts while it has members, or starts that a window may still count.
static GROUPS: Mutex<BTreeMap<Arc<str>, Group>> = Mutex::new(BTreeMap::new());

static CLOCK: LazyLock<Clock> = LazyLock::new(|| Clock::real(Time::ORIGIN));

#[derive(Default)]
struct Group {
    seats: Slab<Seat>,
    line: VecDeque<usize>,
    /// Slots that are held or granted, by all the seats.
    taken: u128,
    /// By interval.
    starts: HashMap<Span, Starts>,
    alarm: Alarm,
}

struct Seat {
    waker: Waker,
    limits: Limits,
    claim: Claim,
    /// Granted, and not yet accounted for by a claim.
    owed: Credit,
    /// The part of `owed` that the member has not taken.
    offered: Credit,
}

impl Seat {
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
        let seat = &mut self.seats[id];
        for interval in seat.intervals().filter(|_| claim.started > 0) {
            let (starts, now) = (self.starts.entry(interval).or_default(), CLOCK.read());
            (0..claim.started).for_each(|_| starts.record(now, interval));
        }
        let (had, was_in_line) = (seat.slots(), seat.wanted() > 0);
        (seat.claim, seat.owed) = (claim, seat.offered);
        self.taken = self.taken - had + seat.slots();
        match (was_in_line, seat.wanted() > 0) {
            (false, true) => self.line.push_back(id),
            (true, false) => self.line.retain(|&other| other != id),
            _ => {}
        }
    }

    /// How many starts fit in the window now, and if none do, when one will.
    fn room_in(&mut self, window: Window) -> (u64, Option<Time>) {
        let counts = |seat: &&Seat| seat.intervals().any(|interval| interval == window.interval);
        let owed: u64 = self
            .seats
            .iter()
            .map(|(_, seat)| seat)
            .filter(counts)
            .map(|seat| seat.owed.starts)
            .sum();
        let Some(limit) = NonZeroUsize::new(window.limit.get().saturating_sub(owed as usize))
        else {
            return (0, None);
        };
        let starts = self.starts.entry(window.interval).or_default();
        starts.forget_before(CLOCK.read(), window.interval);
        (
            limit.get().saturating_sub(starts.len()) as u64,
            starts.room_from(Window { limit, ..window }),
        )
    }

    /// Serves the line once, waking all but `caller`. Returns when a rate next lets someone in.
    fn serve(&mut self, caller: Option<usize>) -> Option<Time> {
        let (mut position, mut barrier, mut next_opening) = (0, None, Time::NEVER);
        for _ in 0..self.line.len() {
            let id = self.line[position];
            let (mut count, mut opening) = (self.seats[id].wanted(), None);
            for index in 0..self.seats[id].limits.rate.len() {
                let (room, from) = self.room_in(self.seats[id].limits.rate[index]);
                (count, opening) = (count.min(room), opening.max(from));
            }
            next_opening = next_opening.min(opening.unwrap_or(Time::NEVER));

            let seat = &mut self.seats[id];
            let (capacity, taken) =
                (seat.limits.capacity, u64::try_from(self.taken).unwrap_or(u64::MAX));
            if let Some(weight) = Weight::new(seat.claim.weight).filter(|_| count > 0) {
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
            let slots = count * seat.claim.weight;
            for credit in [&mut seat.owed, &mut seat.offered] {
                *credit = Credit { slots: credit.slots + slots, starts: credit.starts + count };
            }
            self.taken += u128::from(slots);
            self.line.remove(position);
            self.line.extend((seat.wanted() > 0).then_some(id));
            if caller != Some(id) {
                seat.waker.wake_by_ref();
            }
        }
        (next_opening != Time::NEVER).then_some(next_opening)
    }

    /// When no window will count any of the starts, unless that is so already.
    fn forgetting_time(&self) -> Option<Time> {
        let last = |(&interval, starts): (&Span, &Starts)| {
            starts.room_from(Window { limit: NonZeroUsize::MIN, interval })
        };
        self.starts.iter().filter_map(last).max().filter(|&time| time > CLOCK.read())
    }
}

/// Changes a group, which is made if need be.
fn change<T>(name: &Arc<str>, change: impl FnOnce(&mut Group) -> T) -> T {
    change(GROUPS.lock().entry(Arc::clone(name)).or_default())
}

/// Serves a group, and sets its alarm or removes it. Returns the credit on offer to `caller`.
fn tend(name: &Arc<str>, caller: Option<usize>) -> Credit {
    let mut groups = GROUPS.lock();
    let Some(group) = groups.get_mut(name) else { return Credit::default() };
    let due = if group.seats.is_empty() { group.forgetting_time() } else { group.serve(caller) };
    let credit = caller.map(|id| mem::take(&mut group.seats[id].offered));
    match due {
        Some(due) if !group.alarm.rings_by(due) => {
            let reminder = Arc::new(Reminder(Arc::clone(name))).into();
            if group.alarm.set(due, &*CLOCK, reminder).is_err() {
                // With no thread for the alarm, those who wait are woken to ask again.
                group.line.iter().for_each(|&id| group.seats[id].waker.wake_by_ref());
            }
        }
        None if group.seats.is_empty() => _ = groups.remove(name),
        _ => {}
    }
    credit.unwrap_or_default()
}

struct Reminder(Arc<str>);

impl Wake for Reminder {
    fn wake(self: Arc<Self>) {
        change(&self.0, |group| group.alarm = Alarm::default());
        tend(&self.0, None);
    }
}

pub struct Member {
    name: Arc<str>,
    id: usize,
    waker: Waker,
    is_connecting: bool,
}

impl Member {
    pub fn join(name: &str, waker: Waker) -> Self {
        let name = Arc::from(name);
        let (limits, claim, owed) = Default::default();
        let seat = Seat { waker: waker.clone(), limits, claim, owed, offered: owed };
        let id = change(&name, |group| group.seats.insert(seat));
        Self { name, id, waker, is_connecting: false }
    }
}

impl Backend for Member {
    fn set_limits(&mut self, limits: Limits) {
        change(&self.name, |group| group.seats[self.id].limits = limits);
    }

    fn claim(&mut self, claim: Claim) {
        change(&self.name, |group| group.apply(self.id, claim));
    }

    fn take_credit(&mut self) -> Credit {
        tend(&self.name, Some(self.id))
    }

    fn take_news(&mut self) -> Option<News> {
        mem::take(&mut self.is_connecting).then_some(News::Connected)
    }

    fn connect(&mut self) {
        self.is_connecting = true;
        self.waker.wake_by_ref();
    }

    fn is_busy(&self) -> bool {
        self.is_connecting
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        change(&self.name, |group| {
            // A thread that ends in the middle of a task has spent credit that it never accounted for.
            let seat = &mut group.seats[self.id];
            let started = seat.owed.starts - seat.offered.starts;
            seat.offered = Credit::default();
            group.apply(self.id, Claim { started, ..Claim::default() });
            group.seats.remove(self.id);
        });
        tend(&self.name, None);
    }
}
