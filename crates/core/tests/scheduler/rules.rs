//! The scheduler's rules, over plain lists that forget nothing. All times are whole milliseconds.

use std::collections::HashMap;

use bagpipe_core::{Burst, Cost, Rate, Receipt, Retry, Source, TaskOptions, Ticket, Time};

use crate::config::{Config, Overrides};

pub type Key = Option<&'static [u8]>;

#[derive(Clone, Debug)]
pub struct Request {
    pub source: Source,
    /// Whether its options are `TaskOptions::PLAIN`, so that it may take the short cut.
    pub is_plain: bool,
    pub options: TaskOptions<'static>,
    /// With no room for jitter, so that the end of a backoff is known.
    pub retry: Option<Retry>,
    pub overrides: Option<Overrides>,
}

#[derive(Clone, Debug)]
pub struct Job {
    pub id: usize,
    pub request: Request,
    /// A push that came under a limit lowered to 0.
    pub passes_others: bool,
    pub expires_at: Time,
    pub attempts: u32,
}

impl Job {
    pub fn key(&self) -> Key {
        self.request.options.key
    }

    pub fn cost(&self) -> f64 {
        if self.request.source == Source::Placeholder { 0.0 } else { self.request.options.cost }
    }
}

pub struct Run {
    pub job: Job,
    pub ticket: Ticket,
    pub slots: u64,
    pub times_out_at: Time,
    /// It has timed out, and holds its slots.
    pub is_late: bool,
    pub receipt: Receipt,
    /// Its index in `Rules::starts`.
    pub start: usize,
}

pub struct Start {
    pub time: Time,
    pub key: Key,
    pub estimate: f64,
    /// The time, the cost and the `order` of each.
    pub corrections: Vec<(Time, f64, usize)>,
    /// Tells which of two starts or corrections came first.
    pub order: usize,
}

#[derive(Default)]
pub struct Rules {
    pub now: Time,
    pub settings: Config,
    /// The scheduler's word for it, since an adaptive limit has no simple rule.
    pub capacity: u64,
    pub has_had_limit: bool,
    /// The pipe's is under `None`.
    pub paused_until: HashMap<Key, Time>,
    pub overrides: HashMap<Key, Overrides>,
    /// How many tasks had arrived at each key's last start, and how many had started.
    pub last_starts: HashMap<Key, (usize, usize)>,
    pub queued: HashMap<Ticket, Job>,
    pub backing_off: HashMap<Ticket, (Job, Time)>,
    pub running: Vec<Run>,
    pub starts: Vec<Start>,
}

impl Rules {
    pub fn active(&self) -> u64 {
        self.running.iter().map(|run| run.slots).sum()
    }

    pub fn is_unmetered(&self) -> bool {
        self.settings.disabled || !self.has_had_limit
    }

    pub fn slots_of(&self, job: &Job) -> u64 {
        let is_free = self.is_unmetered() || (job.passes_others && self.settings.limit == 0.0);
        if is_free { 0 } else { job.request.options.weight.slots() }
    }

    /// That of a key, or with `None` of the pipe.
    pub fn rate_of(&self, scope: Key) -> &Rate {
        let own = self.overrides.get(&scope).and_then(|own| own.rate.as_ref());
        if scope.is_none() {
            &self.settings.rate
        } else {
            own.unwrap_or(&self.settings.per_key.rate)
        }
    }

    fn starts_in(&self, scope: Key) -> impl Iterator<Item = &Start> {
        self.starts.iter().filter(move |start| scope.is_none() || start.key == scope)
    }

    fn has_tokens(&self, scope: Key, burst: &Burst, cost: f64) -> bool {
        let tokens = |cost| if burst.counts_cost { cost } else { 1.0 };
        let mut changes = Vec::new();
        for start in self.starts_in(scope) {
            let mut last = start.estimate;
            changes.push((start.order, start.time, tokens(last), start.order));
            for &(time, cost, order) in &start.corrections {
                changes.push((order, time, tokens(cost) - tokens(last), start.order));
                last = cost;
            }
        }
        changes.sort_by_key(|&(order, ..)| order);
        changes.push((0, self.now, 0.0, 0));
        // In milliseconds of refilling, which are whole numbers.
        let millis = burst.interval.as_millis() / burst.limit.as_number();
        let (mut missing, mut since, mut last_full) = (0.0, Time::ORIGIN, 0);
        for (order, time, change, charge) in changes {
            missing = f64::max(missing - (time - since).as_millis(), 0.0);
            last_full = if missing == 0.0 { order } else { last_full };
            if change > 0.0 || charge >= last_full {
                missing = (missing + change * millis).max(0.0);
            }
            since = time;
        }
        let size = burst.size.as_number();
        missing + tokens(cost).min(size) * millis <= size * millis
    }

    fn is_open(&self, scope: Key, cost: f64) -> bool {
        let Rate { windows, quotas, bursts } = self.rate_of(scope);
        let is_within = |time: Time, interval| time + interval > self.now;
        let cost_within = |start: &Start, interval| {
            let last = start.corrections.last().map(|&(time, cost, _)| (time, cost));
            let (corrected_at, cost) = last.unwrap_or((start.time, start.estimate));
            let parts =
                [(start.time, cost.min(start.estimate)), (corrected_at, cost - start.estimate)];
            let counted = parts.into_iter().filter(|&(time, _)| is_within(time, interval));
            counted.map(|(_, cost)| cost.max(0.0)).sum::<f64>()
        };
        windows.iter().all(|window| {
            let recent =
                self.starts_in(scope).filter(|start| is_within(start.time, window.interval));
            recent.count() < window.limit.get()
        }) && quotas.iter().all(|quota| {
            let used: f64 =
                self.starts_in(scope).map(|start| cost_within(start, quota.interval)).sum();
            used + cost <= quota.limit.as_number()
        }) && bursts.iter().all(|burst| self.has_tokens(scope, burst, cost))
            && self.paused_until.get(&scope).is_none_or(|&end| end <= self.now)
    }

    pub fn is_too_costly(&self, job: &Job) -> bool {
        let mut quotas =
            [None, job.key()].into_iter().flat_map(|scope| &self.rate_of(scope).quotas);
        quotas.any(|quota| Cost::new(job.cost()) > quota.limit)
    }

    pub fn running_in(&self, key: Key) -> usize {
        self.running.iter().filter(|run| run.job.key() == key).count()
    }

    pub fn is_refused(&self, job: &Job, can_start: bool) -> bool {
        let counts = |job: &&Job| matches!(job.request.source, Source::Push | Source::Add);
        let backlog = self.queued.values().filter(counts);
        let is_full = match job.request.source {
            Source::Push if can_start => self.settings.max_queue == 0.0,
            _ => !can_start && backlog.clone().count() as f64 >= self.settings.max_queue,
        };
        let own = self.overrides.get(&job.key()).and_then(|own| own.max_queue);
        let is_key_full = backlog.filter(|other| other.key() == job.key()).count() as u64
            >= own.unwrap_or(self.settings.per_key.max_queue);
        counts(&job)
            && ((is_full && self.slots_of(job) > 0)
                || (job.key().is_some() && !can_start && is_key_full))
    }

    /// The task that the rule would start now, of those that wait and a newcomer.
    pub fn due<'a>(&'a self, newcomer: Option<&'a Job>) -> Option<&'a Job> {
        let jobs = self.queued.values().chain(newcomer);
        let urgency = |job: &Job| (!job.passes_others, job.request.options.priority);
        // A task that waits for a retry keeps the slot of its key.
        let has_key_slot = |job: &&Job| {
            let others = self.queued.values().chain(self.backing_off.values().map(|(job, _)| job));
            let kept =
                others.filter(|other| other.key() == job.key() && other.attempts > 0).count();
            let taken = self.running_in(job.key()) + if job.attempts > 0 { 0 } else { kept };
            let own = self.overrides.get(&job.key()).and_then(|own| own.limit);
            job.key().is_none() || (taken as u64) < own.unwrap_or(self.settings.per_key.limit)
        };
        let jobs = jobs.filter(has_key_slot);
        let is_first = |job: &&Job| {
            let is_behind = |other: &Job| (urgency(other), other.id) >= (urgency(job), job.id);
            jobs.clone().filter(|other| other.key() == job.key()).all(is_behind)
        };
        let has_room = |job: &&Job| job.key().is_none() || self.is_open(job.key(), job.cost());
        let order = |job: &&Job| {
            let last_start = self.last_starts.get(&job.key()).copied().unwrap_or_default();
            let standing =
                self.settings.per_key.is_fair.then(|| (self.running_in(job.key()), last_start));
            let (running, last_start) = standing.unwrap_or_default();
            (urgency(job), running, last_start.max((job.id + 1, 0)))
        };
        let next = jobs.clone().filter(is_first).filter(has_room).min_by_key(order)?;
        let slots = self.slots_of(next);
        let runs_alone = self.active() == 0 && self.capacity > 0;
        let fits = slots == 0 || runs_alone || self.active() + slots <= self.capacity;
        (fits && self.is_open(None, next.cost())).then_some(next)
    }
}
