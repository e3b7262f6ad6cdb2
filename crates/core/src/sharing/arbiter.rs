//! The rule for granting. `arbiter.lua` is the same in Lua, and one set of seeded cases runs against both.
//!
//! Pipes that want slots wait in a FIFO. The first gets as many as it wants of those that are free under
//! its own limit and rate, up to an equal share, and goes to the back. One that lacks slots, or room in a
//! meter, holds back those behind it that need the same, unless their limit on it is higher. So a heavy or
//! costly task is not starved. A pipe that has to wait also holds back every pipe whose limits equal its own.

use std::collections::{BTreeMap, BTreeSet};

use super::meter::{Label, Tally};
use super::terms::{Bounds, Claim, Credit, Meter, NEVER, Notice, Request, Usage};
use super::waiters::{Place, Signature, Waiters};
use crate::task::Weight;

/// A turn is shorter if more pipes wait than there are slots, so that a round of them does not grow.
const MAX_TURN: f64 = 50_000.0;
const MIN_TURN: f64 = 5000.0;

/// A lease's end may be noticed this late, so that the death of many pipes does not bring a flood of calls.
const MAX_LATENESS: f64 = 250_000.0;

pub type Id = u64;

struct Member {
    limits: Bounds,
    signature: Signature,
    claim: Claim,
    granted: Credit,
    seen: Credit,
    expiry: f64,
    /// 0 if it does not wait.
    place: Place,
    turn: f64,
    /// It will call by then.
    due: f64,
}

impl Member {
    fn owed(&self) -> Credit {
        self.granted.since(self.seen)
    }

    fn wanted(&self) -> u64 {
        self.claim.wanted.saturating_sub(self.owed().starts)
    }

    /// What it counts for: its slots, and the starts and the cost that are not yet in the meters.
    fn load(&self) -> Credit {
        let owed = self.owed();
        let undated = if self.limits.meters.is_empty() { Credit::default() } else { owed };
        Credit { slots: self.claim.held.saturating_add(owed.slots), ..undated }
    }

    fn notice(&self) -> Notice {
        Notice { granted: self.granted, turn: self.turn, due: self.due }
    }
}

/// The limits of the pipes that have been found to lack something, in one pass over the queue.
#[derive(Default)]
struct Barriers {
    slots: Option<u64>,
    meters: BTreeMap<Label, f64>,
}

/// The state of one name. It has no clock, and its answers follow from the calls alone.
#[derive(Default)]
pub struct Arbiter {
    max_steps: usize,
    members: BTreeMap<Id, Member>,
    queue: Waiters,
    last_place: Place,
    /// By the bits of their expiry, which sort as the times do.
    leases: BTreeSet<(u64, Id)>,
    /// Of all the members.
    load: Credit,
    tallies: BTreeMap<Label, Tally>,
    paused_until: f64,
    next_opening: Option<f64>,
}

impl Arbiter {
    /// One call makes at most `max_steps` grants, passes over at most as many pipes that have to wait, and
    /// removes at most as many whose leases have run out.
    pub fn new(max_steps: usize) -> Self {
        Self { max_steps, ..Self::default() }
    }

    /// Stores a pipe's request and serves the queue. `tell` gets the notices for other pipes.
    pub fn sync(
        &mut self,
        id: Id,
        request: &Request,
        now: f64,
        mut tell: impl FnMut(Id, Notice),
    ) -> Notice {
        let &Request { ref limits, claim, taken, seen, ref usage, lease, .. } = request;
        self.tallies.retain(|_, tally| tally.blank_at > now);
        let first_expiry = Some(self.first_expiry()).filter(|&expiry| expiry > now);
        self.remove_lapsed(id, now);
        let old = self.remove(id);
        let signature = match &old {
            Some(old) if old.limits == *limits => old.signature,
            _ => {
                old.iter().for_each(|old| self.date_owed(old, &limits.meters, now));
                limits.signature()
            }
        };
        self.charge(&limits.meters, &[], usage.starts, usage.cost, now);
        for (meter, refund) in request.refunds() {
            self.tallies.entry(meter.label()).and_modify(|tally| tally.refund(meter, refund, now));
        }
        self.change_pause(usage, now);

        let granted = old.as_ref().map(|old| old.granted).filter(|old| old.starts > taken.starts);
        let (place, turn) = old.map_or((0, 0.0), |old| (old.place, old.turn));
        let (expiry, due) = ((now + lease).min(NEVER), (now + (lease / 3.0).floor()).min(NEVER));
        let member = Member {
            limits: limits.clone(),
            signature,
            claim,
            granted: granted.unwrap_or(taken),
            seen,
            expiry,
            place,
            turn,
            due,
        };
        let notice = member.notice();
        if lease == 0.0 {
            self.date_owed(&member, &[], now);
        } else if member.claim.held > 0 || member.claim.wanted > 0 || member.owed().starts > 0 {
            self.insert(id, member);
        }
        self.serve(Some(id), now, |other, notice| {
            if other != id {
                tell(other, notice);
            }
        });
        if self.members.get(&id).is_some_and(|member| member.place > 0) {
            // Each pipe that waits watches for the end of a lease, since the first in the queue may be dead.
            let expiry = first_expiry.unwrap_or_else(|| self.first_expiry());
            self.remind(
                id,
                expiry.max(now + (lease / 10.0).floor().min(MAX_LATENESS)),
                now,
                &mut |_, _| {},
            );
        }
        self.members.get(&id).map_or(notice, Member::notice)
    }

    /// When it will have nothing left to remember, if it has no members.
    pub fn blank_at(&self) -> f64 {
        self.tallies.values().map(|tally| tally.blank_at).fold(self.paused_until, f64::max)
    }

    fn first_expiry(&self) -> f64 {
        self.leases.first().map_or(NEVER, |&(bits, _)| f64::from_bits(bits))
    }

    fn remove_lapsed(&mut self, caller: Id, now: f64) {
        let lapsed = self.leases.iter().take_while(|&&(expiry, _)| f64::from_bits(expiry) <= now);
        let ids: Vec<_> = lapsed.take(self.max_steps).map(|&(_, id)| id).collect();
        for id in ids.into_iter().chain([caller]) {
            if self.members.get(&id).is_some_and(|member| member.expiry <= now)
                && let Some(member) = self.remove(id)
            {
                self.date_owed(&member, &[], now);
            }
        }
    }

    /// A pipe that is gone, or has left a meter, may have used its grants. So they count as starts.
    fn date_owed(&mut self, member: &Member, except: &[Meter], now: f64) {
        let Credit { starts, cost, .. } = member.owed();
        self.charge(&member.limits.meters, except, starts, cost, now);
    }

    fn charge(&mut self, meters: &[Meter], except: &[Meter], starts: u64, cost: f64, now: f64) {
        for meter in Meter::distinct(meters) {
            let amount = if meter.counts_cost { cost } else { starts as f64 };
            if amount > 0.0 && except.iter().all(|other| other.label() != meter.label()) {
                self.tallies.entry(meter.label()).or_default().charge(meter, amount, now);
            }
        }
    }

    fn change_pause(&mut self, usage: &Usage, now: f64) {
        if usage.resumes {
            self.paused_until = 0.0;
        }
        if usage.pause > 0.0 {
            self.paused_until = self.paused_until.max(now + usage.pause);
        }
    }

    fn insert(&mut self, id: Id, mut member: Member) {
        if member.wanted() == 0 {
            member.place = 0;
        } else {
            if member.place == 0 {
                self.last_place += 1;
                member.place = self.last_place;
            }
            self.queue.insert(member.signature, member.place, id);
        }
        if member.expiry < NEVER {
            self.leases.insert((member.expiry.to_bits(), id));
        }
        self.load = self.load + member.load();
        self.members.insert(id, member);
    }

    fn remove(&mut self, id: Id) -> Option<Member> {
        let member = self.members.remove(&id)?;
        if member.place > 0 {
            self.queue.remove(member.signature, member.place);
        }
        self.leases.remove(&(member.expiry.to_bits(), id));
        self.load = self.load - member.load();
        if self.load.starts == 0 {
            // No rounding adds up.
            self.load.cost = 0.0;
        }
        Some(member)
    }

    /// When time alone may next make room, as the last call found. The pipe concerned has been told too.
    pub fn next_opening(&self) -> Option<f64> {
        self.next_opening.filter(|&time| time < NEVER)
    }

    /// Grants what can be granted.
    pub fn serve(&mut self, caller: Option<Id>, now: f64, mut tell: impl FnMut(Id, Notice)) {
        self.tallies.retain(|_, tally| tally.blank_at > now);
        self.next_opening = None;
        let (waiting, barriers) = (self.queue.len() as u64, &mut Barriers::default());
        let (mut passed, mut grants) = (0, 0);
        while let Some((place, mut id)) = self.queue.head_after(passed) {
            let is_last_look = self.queue.is_behind(place, self.max_steps);
            if is_last_look {
                // The caller is looked at, which the pipes ahead of it could keep from ever happening.
                let is_unseen = |id: &Id| {
                    let member = self.members.get(id).filter(|member| member.place > 0);
                    member.and_then(|member| self.queue.head_of(member.signature)) > Some(passed)
                };
                let Some(caller) = caller.filter(is_unseen) else { return };
                id = caller;
            } else if grants == self.max_steps {
                // There may be more to grant, so the next pipe calls.
                return self.remind(id, now, now, &mut tell);
            }
            match self.room_for(id, waiting, barriers, now) {
                Ok(count) => {
                    tell(id, self.grant(id, count, waiting));
                    grants += 1;
                }
                Err(opening) => {
                    self.next_opening = Some(opening.min(self.next_opening.unwrap_or(NEVER)));
                    self.remind(id, opening, now, &mut tell);
                    passed = place;
                }
            }
            if is_last_look || self.paused_until > now {
                return;
            }
        }
    }

    /// How many tasks a pipe may start now, or if none, when time alone may change that.
    fn room_for(
        &mut self,
        id: Id,
        waiting: u64,
        barriers: &mut Barriers,
        now: f64,
    ) -> Result<u64, f64> {
        let member = &self.members[&id];
        let is_behind = |meter: &Meter| {
            barriers.meters.get(&meter.label()).is_some_and(|&size| size >= meter.size())
        };
        if member.limits.meters.iter().any(is_behind) {
            return Err(NEVER);
        }
        let (mut count, mut opening) =
            (member.wanted(), (self.paused_until > now).then_some(self.paused_until));
        for meter in &member.limits.meters {
            let (amount, owed) = if meter.counts_cost {
                (member.claim.cost, self.load.cost)
            } else {
                (1.0, self.load.starts as f64)
            };
            let mut blank = Tally::default();
            match self
                .tallies
                .get_mut(&meter.label())
                .unwrap_or(&mut blank)
                .room(meter, amount, owed, now)
            {
                Ok(room) => count = count.min(room as u64),
                Err(time) => {
                    opening = Some(time.max(opening.unwrap_or(0.0)));
                    barriers.meters.insert(meter.label(), meter.size());
                }
            }
        }
        opening.map_or(Ok(()), Err)?;
        let Some(weight) = Weight::new(member.claim.weight) else { return Ok(count) };
        let (capacity, taken) = (member.limits.capacity, self.load.slots);
        if barriers.slots >= Some(capacity) || !weight.fits(taken, capacity) {
            barriers.slots = Some(capacity).max(barriers.slots);
            return Err(NEVER);
        }
        let slots = (capacity - taken).min(capacity.div_ceil(waiting));
        Ok(count.min((slots / weight.slots()).max(1)))
    }

    fn grant(&mut self, id: Id, count: u64, waiting: u64) -> Notice {
        let Some(mut member) = self.remove(id) else { return Notice::default() };
        let (before, Claim { weight, cost, .. }) = (member.granted, member.claim);
        let credit = Credit {
            slots: count.saturating_mul(weight),
            starts: count,
            cost: count as f64 * cost,
        };
        member.granted = before.after(credit);
        if member.granted.cost - before.cost < credit.cost {
            // A total that was rounded down would not cover the task.
            member.granted.cost *= 1.0 + f64::EPSILON;
        }
        let turn = MAX_TURN * member.limits.capacity as f64 / waiting as f64;
        (member.place, member.turn) = (0, turn.floor().clamp(MIN_TURN, MAX_TURN));
        let notice = member.notice();
        self.insert(id, member);
        notice
    }

    /// Nobody calls when a window opens or a lease runs out, so a pipe that waits for that is told when.
    fn remind(&mut self, id: Id, due: f64, now: f64, tell: &mut impl FnMut(Id, Notice)) {
        if let Some(member) = self.members.get_mut(&id).filter(|member| due.max(now) < member.due) {
            member.due = due.max(now);
            tell(id, member.notice());
        }
    }
}
