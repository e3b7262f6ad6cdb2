//! Drives a scheduler as the binding does, and checks each answer against plain lists.

use std::collections::HashMap;

use crate::scheduler::{
    Admission, Event, Hold, Origin, Priority, Scheduler, Settings, Terms, Ticket,
};
use crate::time::Time;

#[derive(Clone, Debug)]
struct Job {
    id: usize,
    terms: Terms,
    key: Option<u8>,
    give_up_at: Option<Time>,
    attempts: u32,
}

struct Run {
    job: Job,
    hold: Hold,
    slots: u64,
    timeout_at: Option<Time>,
}

pub struct Model {
    pub scheduler: Scheduler,
    pub now: Time,
    settings: Settings,
    paused_until: Time,
    queued: HashMap<Ticket, Job>,
    /// With the end of the backoff, which tests make exact by leaving no room for jitter.
    backing_off: HashMap<Ticket, (Job, Time)>,
    running: Vec<Run>,
    starts: Vec<Time>,
    /// How often each task has been settled.
    pub settled: Vec<u32>,
}

impl Model {
    pub fn new(settings: Settings) -> Self {
        let mut scheduler = Scheduler::default();
        scheduler.configure(settings.clone());
        Self {
            scheduler,
            now: Time::ORIGIN,
            settings,
            paused_until: Time::ORIGIN,
            queued: HashMap::new(),
            backing_off: HashMap::new(),
            running: Vec::new(),
            starts: Vec::new(),
            settled: Vec::new(),
        }
    }

    fn active(&self) -> u64 {
        self.running.iter().map(|run| run.slots).sum()
    }

    fn slots_of(&self, job: &Job) -> u64 {
        let is_free = job.terms.is_outsider && self.settings.is_unlimited();
        if is_free { 0 } else { job.terms.weight.slots() }
    }

    /// The task that the rule would start now, of those that wait and a newcomer.
    fn due<'a>(&'a self, newcomer: Option<&'a Job>) -> Option<&'a Job> {
        let has_room = |job: &&Job| {
            let running = self.running.iter().filter(|run| run.job.key == job.key).count() as u64;
            job.key.is_none() || self.settings.per_key.is_none_or(|most| running < most)
        };
        let order = |job: &&Job| -> (bool, Priority, usize) {
            (!job.terms.is_outsider, job.terms.priority, job.id)
        };
        let next = self.queued.values().chain(newcomer).filter(has_room).min_by_key(order)?;
        let (slots, capacity) = (self.slots_of(next), self.settings.limit.ceil() as u64);
        let runs_alone = self.active() == 0 && capacity > 0;
        let fits = slots == 0 || runs_alone || self.active() + slots <= capacity;
        let is_within_rate = self.settings.rate.iter().all(|window| {
            let recent = self.starts.iter().filter(|&&start| start + window.interval > self.now);
            recent.count() < window.limit.get()
        });
        (fits && is_within_rate && self.paused_until <= self.now).then_some(next)
    }

    fn begin(&mut self, mut job: Job, hold: Hold) {
        job.attempts += 1;
        job.give_up_at = None;
        let timeout_at = job.terms.timeout.or(self.settings.timeout).map(|span| self.now + span);
        self.starts.push(self.now);
        self.running.push(Run { slots: self.slots_of(&job), job, hold, timeout_at });
    }

    pub fn add(&mut self, origin: Origin, terms: Terms, key: Option<u8>) {
        let name = key.map(|key| key.to_string());
        let admission = self.scheduler.admit_keyed(origin, &terms, name.as_deref(), self.now);
        let is_outsider = self.settings.is_unlimited();
        let give_up_at = terms.max_wait.or(self.settings.max_wait).map(|span| self.now + span);
        let id = self.settled.len();
        let job = Job { id, terms: Terms { is_outsider, ..terms }, key, give_up_at, attempts: 0 };
        self.settled.push(0);

        let is_too_heavy = terms.weight.slots() as f64 > self.settings.limit.ceil();
        let is_full = self.settings.refuse_at.is_some_and(|most| self.queued.len() as f64 >= most);
        let starts = self.due(Some(&job)).is_some_and(|due| due.id == id);
        if !is_outsider && (is_too_heavy || (is_full && origin != Origin::Map)) {
            assert_eq!(
                admission,
                if is_too_heavy { Admission::TooHeavy } else { Admission::Refused }
            );
            self.settled[id] += 1;
        } else {
            match admission {
                Admission::Start(hold) if starts => self.begin(job, hold),
                Admission::Queued(ticket) if !starts => {
                    assert!(self.queued.insert(ticket, job).is_none(), "ticket in use");
                }
                _ => panic!("{admission:?} for {job:?}"),
            }
        }
        self.advance();
    }

    fn give_up(&mut self, ticket: Ticket) {
        let job = self.queued.remove(&ticket).expect("a queued task");
        assert!(job.give_up_at.is_some_and(|time| time <= self.now), "early for {job:?}");
        self.settled[job.id] += 1;
    }

    fn advance(&mut self) {
        while let Some(event) = self.scheduler.start_next(self.now) {
            let (Event::Start(ticket, _) | Event::Overdue(ticket) | Event::TimedOut(ticket)) =
                event;
            assert_eq!(self.due(None).map(|job| job.id), Some(self.queued[&ticket].id));
            if let Event::Start(_, hold) = event {
                let job = self.queued.remove(&ticket).unwrap();
                assert!(job.give_up_at.is_none_or(|time| time > self.now), "overdue {job:?}");
                self.begin(job, hold);
            } else {
                self.give_up(ticket);
            }
            assert!(self.scheduler.has_more(self.now) || self.due(None).is_none());
        }
        assert!(self.due(None).is_none(), "a task waits that could start");
        assert_eq!(self.scheduler.active(), self.active());
        assert_eq!(self.scheduler.running(), self.running.len() as u64);
        assert_eq!(self.scheduler.queue(usize::MAX).len(), self.queued.len());
        assert_eq!(self.scheduler.waiting(), self.queued.len() + self.backing_off.len());
    }

    /// Returns whether any task was running.
    pub fn end(&mut self, pick: usize, has_failed: bool) -> bool {
        let Some(index) = pick.checked_rem(self.running.len()) else { return false };
        let Run { job, hold, .. } = self.running.remove(index);
        let retry = job.terms.retry.filter(|retry| job.attempts <= retry.retries);
        match (hold, retry) {
            (Hold::Ticket(ticket), Some(retry)) if has_failed => {
                self.scheduler.back_off(ticket, 0.5, self.now).unwrap();
                self.backing_off.insert(ticket, (job, self.now + retry.delay));
            }
            _ => {
                if let Hold::Ticket(ticket) = hold {
                    assert_eq!(self.scheduler.can_retry(ticket), retry.is_some());
                }
                self.scheduler.finish(hold).unwrap();
                self.settled[job.id] += 1;
            }
        }
        self.advance();
        true
    }

    /// Moves to `end`, waking the scheduler at each deadline that it names, and only then.
    pub fn run_until(&mut self, end: Time) {
        while let Some(deadline) = self.scheduler.next_deadline().filter(|&time| time <= end) {
            if deadline > self.now {
                self.expect_nothing_due_before(deadline);
            }
            self.now = self.now.max(deadline);
            self.wake();
        }
        if end > self.now {
            self.expect_nothing_due_before(end);
            self.now = end;
        }
    }

    fn expect_nothing_due_before(&mut self, time: Time) {
        let timeouts = self.running.iter().filter_map(|run| run.timeout_at);
        let waits = self.queued.values().filter_map(|job| job.give_up_at);
        let backoffs = self.backing_off.values().map(|&(_, end)| end);
        assert!(
            timeouts.chain(waits).chain(backoffs).all(|due| due >= time),
            "a deadline was missed"
        );
        let just_before = (time - Time::ORIGIN).as_millis() - 0.5;
        self.now = Time::ORIGIN + crate::time::Span::from_millis(just_before);
        assert!(self.due(None).is_none(), "a task waited longer than it had to");
    }

    pub fn wake(&mut self) {
        loop {
            let event = self.scheduler.expire(self.now);
            let has_ended = |ticket: &Ticket, _: &mut _| {
                self.scheduler.table.state(*ticket) == Some(crate::scheduler::table::State::Queued)
            };
            for (ticket, (job, end)) in self.backing_off.extract_if(has_ended) {
                assert!(end <= self.now, "a backoff was cut short");
                self.queued.insert(ticket, job);
            }
            match event {
                None => return self.advance(),
                Some(Event::TimedOut(ticket)) => {
                    let is_it = |run: &Run| run.hold == Hold::Ticket(ticket);
                    let index = self.running.iter().position(is_it).expect("a running task");
                    assert!(self.running[index].timeout_at.is_some_and(|time| time <= self.now));
                    self.end(index, true);
                }
                Some(Event::Overdue(ticket) | Event::Start(ticket, _)) => self.give_up(ticket),
            }
        }
    }

    fn waiting(&self) -> Vec<(usize, Ticket)> {
        let backing_off = self.backing_off.iter().map(|(ticket, (job, _))| (ticket, job));
        let mut all: Vec<_> =
            self.queued.iter().chain(backing_off).map(|(&t, job)| (job.id, t)).collect();
        all.sort();
        all
    }

    fn note_removal(&mut self, (id, ticket): (usize, Ticket)) {
        self.queued.remove(&ticket);
        self.backing_off.remove(&ticket);
        self.settled[id] += 1;
    }

    pub fn abort(&mut self, pick: usize) {
        let waiting = self.waiting();
        if let Some(index) = pick.checked_rem(waiting.len()) {
            self.scheduler.abort(Some(waiting[index].1)).unwrap();
            assert_eq!(self.scheduler.abort(Some(waiting[index].1)), None);
            self.note_removal(waiting[index]);
            self.advance();
        }
    }

    pub fn clear(&mut self) {
        let waiting = self.waiting();
        assert!(self.scheduler.clear().iter().eq(waiting.iter().map(|(_, ticket)| ticket)));
        waiting.into_iter().for_each(|task| self.note_removal(task));
        self.advance();
    }

    /// `None` resumes.
    pub fn pause(&mut self, until: Option<Time>) {
        self.paused_until = until.map_or(Time::ORIGIN, |until| until.max(self.paused_until));
        match until {
            Some(until) => self.scheduler.pause(until),
            None => self.scheduler.resume(),
        }
        self.advance();
    }

    pub fn configure(&mut self, change: impl FnOnce(&mut Settings)) {
        change(&mut self.settings);
        self.scheduler.configure(self.settings.clone());
        self.advance();
    }
}
