//! The rule for granting. `arbiter.lua` is the same in Lua, and one set of seeded cases runs against both.
//!
//! Pipes that want slots wait in a FIFO. The first gets as many as it wants of those that are free under
//! its own limit and rate, up to an equal share, and goes to the back. One that is blocked holds back
//! those behind it that have the same limits. If it lacks slots, it also holds back all whose limit is no
//! higher. So a heavy or costly task is never starved.
//!
//! The work of a call does not grow with the number of pipes.

use std::collections::{BTreeMap, BTreeSet};

use super::meter::{Label, Tally};
use super::terms::{Claim, Credit, Limits, Meter, NEVER, Notice, Request, Usage};
use crate::task::Weight;

/// The most waiting pipes that one call looks at, and the most lapsed ones that it removes.
const MAX_STEPS: usize = 32;

/// A turn is shorter if more pipes wait than there are slots, so that a round of them does not grow.
const MAX_TURN: f64 = 50_000.0;
const MIN_TURN: f64 = 5000.0;

pub type Id = u64;

struct Member {
    limits: Limits,
    claim: Claim,
    granted: Credit,
    seen: Credit,
    expiry: f64,
    /// Its key in the queue, or 0 if it does not wait.
    place: u64,
    turn: f64,
    /// It will call by then.
    due: f64,
}

impl Member {
    fn owed(&self) -> Credit {
        self.granted - self.seen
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

/// The state of one name. It has no clock, and its answers follow from the calls alone.
#[derive(Default)]
pub struct Arbiter {
    members: BTreeMap<Id, Member>,
    queue: BTreeMap<u64, Id>,
    last_place: u64,
    /// By the bits of their expiry, which sort as the times do.
    leases: BTreeSet<(u64, Id)>,
    /// Of all the members.
    load: Credit,
    tallies: BTreeMap<Label, Tally>,
    paused_until: f64,
    next_opening: Option<f64>,
    /// The limits of every member, or `None` if they have differed since there were last no members.
    common_limits: Option<Limits>,
}

impl Arbiter {
    /// Stores a pipe's request and serves the queue. `tell` gets the notices for other pipes.
    pub fn sync(
        &mut self,
        id: Id,
        request: &Request,
        now: f64,
        mut tell: impl FnMut(Id, Notice),
    ) -> Notice {
        let &Request { ref limits, claim, taken, seen, ref usage, lease } = request;
        self.tallies.retain(|_, tally| tally.blank_at > now);
        let first_expiry = Some(self.first_expiry()).filter(|&expiry| expiry > now);
        self.remove_lapsed(id, now);
        let old = self.remove(id);
        self.apply(&limits.meters, usage, now);

        let granted = old.as_ref().map(|old| old.granted).filter(|old| old.starts > taken.starts);
        let (place, turn) = old.map_or((0, 0.0), |old| (old.place, old.turn));
        let (expiry, due) = ((now + lease).min(NEVER), (now + (lease / 3.0).floor()).min(NEVER));
        let member = Member {
            limits: limits.clone(),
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
            self.date_owed(&member, now);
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
            self.remind(id, expiry.max(now + (lease / 10.0).floor()), now, &mut |_, _| {});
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
        let ids: Vec<_> = lapsed.take(MAX_STEPS).map(|&(_, id)| id).collect();
        for id in ids.into_iter().chain([caller]) {
            if self.members.get(&id).is_some_and(|member| member.expiry <= now)
                && let Some(member) = self.remove(id)
            {
                self.date_owed(&member, now);
            }
        }
    }

    /// A pipe that is gone may have used its grants, so they count as starts.
    fn date_owed(&mut self, member: &Member, now: f64) {
        let Credit { starts, cost, .. } = member.owed();
        self.apply(&member.limits.meters, &Usage { starts, cost, ..Usage::default() }, now);
    }

    fn apply(&mut self, meters: &[Meter], usage: &Usage, now: f64) {
        for (index, meter) in meters.iter().enumerate() {
            let amount = if meter.counts_cost { usage.cost } else { usage.starts as f64 };
            if meters[..index].iter().any(|other| other.label() == meter.label()) {
                continue;
            } else if amount > 0.0 {
                self.tallies.entry(meter.label()).or_default().charge(meter, amount, now);
            }
            if let Some(tally) = self.tallies.get_mut(&meter.label()).filter(|_| meter.counts_cost)
            {
                usage.refunds.iter().for_each(|&refund| tally.refund(meter, refund, now));
            }
        }
        if let Some(pause) = usage.pause {
            self.paused_until = if pause > 0.0 { self.paused_until.max(now + pause) } else { 0.0 };
        }
    }

    fn insert(&mut self, id: Id, mut member: Member) {
        if self.members.is_empty() && self.common_limits.as_ref() != Some(&member.limits) {
            self.common_limits = Some(member.limits.clone());
        }
        self.common_limits.take_if(|common| *common != member.limits);
        if member.wanted() == 0 {
            member.place = 0;
        } else {
            if member.place == 0 {
                self.last_place += 1;
                member.place = self.last_place;
            }
            self.queue.insert(member.place, id);
        }
        if member.expiry < NEVER {
            self.leases.insert((member.expiry.to_bits(), id));
        }
        self.load = self.load + member.load();
        self.members.insert(id, member);
    }

    fn remove(&mut self, id: Id) -> Option<Member> {
        let member = self.members.remove(&id)?;
        self.queue.remove(&member.place);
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
        let waiting = self.queue.len() as u64;
        let (mut barrier, mut blocked) = (None, Vec::<Id>::new());
        self.next_opening = None;
        let (mut passed, mut has_granted) = (0, false);
        for step in 0..=MAX_STEPS {
            let Some((_, &first)) = self.queue.range(passed + 1..).next() else { break };
            let mut id = first;
            if step == MAX_STEPS {
                // If there may be more to grant, the next pipe calls. Otherwise the caller is looked at,
                // which the pipes ahead of it could keep from ever happening.
                if has_granted {
                    self.remind(first, now, now, &mut tell);
                    return self.next_opening = Some(now);
                }
                let is_unseen =
                    |id: &Id| self.members.get(id).is_some_and(|member| member.place > passed);
                let Some(caller) = caller.filter(is_unseen) else { break };
                id = caller;
            }
            let Member { ref limits, place, .. } = self.members[&id];
            if blocked.iter().any(|other| self.members[other].limits == *limits) {
                passed = place;
                continue;
            }
            match self.room_for(id, waiting, &mut barrier, now) {
                Ok(count) => {
                    tell(id, self.grant(id, count, waiting));
                    has_granted = true;
                }
                Err(opening) => {
                    self.next_opening = Some(opening.min(self.next_opening.unwrap_or(NEVER)));
                    self.remind(id, opening, now, &mut tell);
                    if self.common_limits.is_some() || self.paused_until > now {
                        break;
                    }
                    blocked.push(id);
                    passed = place;
                }
            }
        }
    }

    /// How many tasks a pipe may start now, or if none, when time alone may change that.
    fn room_for(
        &mut self,
        id: Id,
        waiting: u64,
        barrier: &mut Option<u64>,
        now: f64,
    ) -> Result<u64, f64> {
        let member = &self.members[&id];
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
                Err(time) => opening = Some(time.max(opening.unwrap_or(0.0))),
            }
        }
        opening.map_or(Ok(()), Err)?;
        let Some(weight) = Weight::new(member.claim.weight) else { return Ok(count) };
        let (capacity, taken) = (member.limits.capacity, self.load.slots);
        if *barrier >= Some(capacity) || !weight.fits(taken, capacity) {
            *barrier = Some(capacity).max(*barrier);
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
        member.granted = before + credit;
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
