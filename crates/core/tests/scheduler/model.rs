//! Drives a scheduler as JavaScript does, and checks each answer against the rules.

use std::collections::HashMap;

use bagpipe_core::{
    Admission, Charge, Cost, Event, Outcome, Permit, Receipt, Scheduler, Settings, Source, Span,
    TaskOptions, Ticket, Time, Totals,
};

use crate::rules::{Job, Key, Request, Rules, Run, Start};

#[derive(Default)]
pub struct Model {
    pub scheduler: Scheduler,
    pub rules: Rules,
    /// Whether a task that times out keeps its slots.
    pub holds_on_timeout: bool,
    backing_off: HashMap<Ticket, (Job, Time)>,
    totals: Totals,
    charges: usize,
    shutdown_deadline: Option<Time>,
    /// How often each task has been settled.
    pub settled: Vec<u32>,
}

impl Model {
    pub fn new(settings: Settings) -> Self {
        let mut model = Self::default();
        model.configure(|all| *all = settings);
        model
    }

    fn begin(&mut self, mut job: Job, permit: Permit) {
        let (now, rules) = (self.rules.now, &mut self.rules);
        (job.attempts, job.expires_at) = (job.attempts + 1, Time::NEVER);
        self.totals.started += 1;
        self.totals.retried += u64::from(job.attempts > 1);
        self.charges += 1;
        let (key, estimate, start) = (job.key(), job.cost(), rules.starts.len());
        rules.starts.push(Start {
            time: now,
            key,
            estimate,
            corrections: Vec::new(),
            order: self.charges,
        });
        if rules.settings.per_key.is_fair {
            rules.turns.insert(key, (self.settled.len(), rules.starts.len()));
        }
        let (charge, cost) = (self.scheduler.last_charge(), Cost::new(estimate));
        let receipt =
            Receipt { charge, surcharge: Charge::default(), estimate: cost, cost, granted_at: 0.0 };
        let times_out_at = now + job.request.options.timeout.unwrap_or(rules.settings.timeout);
        let slots = rules.slots_of(&job);
        rules.running.push(Run {
            job,
            permit,
            slots,
            times_out_at,
            is_late: false,
            receipt,
            start,
        });
        if self.scheduler.needs_confirmation() {
            self.scheduler.confirm_start(now).unwrap();
        }
    }

    pub fn submit(&mut self, mut request: Request) {
        let (rules, Request { source, options, .. }) = (&mut self.rules, request.clone());
        let overrides = request.overrides.as_ref();
        let admission =
            self.scheduler.submit(source, &TaskOptions { overrides, ..options }, rules.now);
        let (limit, id) = (rules.settings.limit, self.settled.len());
        let is_of_map = matches!(source, Source::MapItem | Source::MapProbe);
        let passes_others = source == Source::Push && limit == 0.0 && !rules.is_unmetered();
        if source == Source::Push && (passes_others || rules.is_unmetered()) {
            request.options.timeout = Some(Span::FOREVER);
        }
        let default_wait = if is_of_map { Span::FOREVER } else { rules.settings.max_wait };
        let expires_at = rules.now + options.max_wait.unwrap_or(default_wait);
        let job = Job { id, request, passes_others, expires_at, attempts: 0 };
        self.settled.push(0);

        if self.shutdown_deadline.is_some() {
            assert_eq!(admission, Admission::Closed);
            self.settled[id] += 1;
            return self.advance();
        }
        let may_wait = source != Source::Add || expires_at > rules.now;
        let is_too_heavy = limit > 0.0 && rules.slots_of(&job) as f64 > limit.ceil();
        if !is_too_heavy {
            rules.overrides.insert(job.key(), job.request.overrides.clone().unwrap_or_default());
        }
        let starts = rules.due(Some(&job)).is_some_and(|due| due.id == id);
        let is_refused = rules.is_refused(&job, starts);
        match admission {
            Admission::TooHeavy if is_too_heavy => self.settled[id] += 1,
            _ if is_too_heavy => panic!("{admission:?} for the heavy {job:?}"),
            Admission::TooCostly(_) if rules.is_too_costly(&job) => self.settled[id] += 1,
            _ if rules.is_too_costly(&job) => panic!("{admission:?} for the costly {job:?}"),
            _ if is_refused => {
                assert_eq!(admission, Admission::Refused);
                self.settled[id] += 1;
            }
            Admission::Ready if starts && source == Source::MapProbe => self.settled[id] += 1,
            Admission::Start(permit) if starts && source != Source::MapProbe => {
                self.begin(job, permit)
            }
            Admission::Expired if !starts && !may_wait => self.settled[id] += 1,
            Admission::Queued(ticket) if !starts && may_wait => {
                assert!(rules.queued.insert(ticket, job).is_none(), "ticket in use");
            }
            _ => panic!("{admission:?} for {job:?}"),
        }
        self.advance();
    }

    fn expire(&mut self, ticket: Ticket) {
        let job = self.rules.queued.remove(&ticket).expect("a queued task");
        assert!(job.expires_at <= self.rules.now, "early for {job:?}");
        self.settled[job.id] += 1;
    }

    fn advance(&mut self) {
        let Settings { limit, adaptive_min, .. } = self.rules.settings;
        let ceiling = limit.ceil() as u64;
        self.rules.capacity = self.scheduler.limit().unwrap_or(ceiling);
        assert!(
            (adaptive_min.unwrap_or(ceiling).min(ceiling)..=ceiling).contains(&self.rules.capacity)
        );
        while let Some(event) = self.scheduler.start_next(self.rules.now) {
            let (Event::Start(ticket, _) | Event::Ready(ticket) | Event::Expired(ticket)) = event
            else {
                panic!("{event:?} in place of a start");
            };
            let job = self.rules.queued[&ticket].clone();
            assert_eq!(self.rules.due(None).map(|due| due.id), Some(job.id));
            if event == Event::Expired(ticket) {
                self.expire(ticket);
                continue;
            }
            assert!(job.expires_at > self.rules.now, "overdue {job:?}");
            assert_eq!(event == Event::Ready(ticket), job.request.source == Source::MapProbe);
            self.rules.queued.remove(&ticket);
            match event {
                Event::Start(_, permit) => self.begin(job, permit),
                _ => self.settled[job.id] += 1,
            }
            assert_eq!(
                self.scheduler.should_continue(self.rules.now),
                self.rules.due(None).is_some()
            );
        }
        assert!(self.rules.due(None).is_none(), "a task waits that could start");
        assert_eq!(self.scheduler.active(), self.rules.active());
        assert_eq!(self.scheduler.running(), self.rules.running.len() as u64);
        assert_eq!(self.scheduler.totals(), self.totals);
        assert_eq!(self.scheduler.waiting_tickets(), self.waiting_tasks());
        assert_eq!(self.scheduler.waiting(), self.waiting_tasks().len());
        for key in self.rules.overrides.keys().flatten() {
            let is_its =
                |job: &Job| job.key() == Some(key) && job.request.source != Source::MapProbe;
            let waiting = self.waiting().iter().filter(|(_, job)| is_its(job)).count();
            let expected = [self.rules.running_in(Some(key)), waiting];
            assert_eq!(self.scheduler.key_counts(key).map(|count| count as usize), expected);
        }
        assert!(
            self.waiting().iter().all(|(ticket, job)| self.scheduler.key_of(*ticket) == job.key())
        );
        let queued = self.scheduler.queued_tickets(0..usize::MAX);
        assert_eq!(queued.len() + self.scheduler.probes(), self.rules.queued.len());
    }

    pub fn set_cost(&mut self, pick: usize, cost: f64) {
        let Rules { running, starts, now, .. } = &mut self.rules;
        let Some(index) = pick.checked_rem(running.len()) else { return };
        let run = &mut running[index];
        let (old, new) = (run.receipt, Cost::new(cost));
        run.receipt = match run.permit {
            Permit::Tracked(ticket) if pick.is_multiple_of(2) => {
                self.scheduler.set_cost(ticket, old, new, *now).unwrap()
            }
            _ => self.scheduler.set_cost_by_key(run.job.key(), None, old, new, *now),
        };
        self.charges += 1;
        starts[run.start].corrections.push((*now, cost, self.charges));
        self.advance();
    }

    /// Ends a task whose service has asked for a pause.
    pub fn end_with_pause(&mut self, pick: usize, until: Time) {
        let Rules { running, paused_until, now, .. } = &mut self.rules;
        if let Some(index) = pick.checked_rem(running.len())
            && let Run { permit: Permit::Tracked(ticket), job, .. } = &running[index]
        {
            self.scheduler.pause_for(*ticket, until, *now).unwrap();
            let end = paused_until.entry(job.key()).or_default();
            *end = until.max(*end);
        }
        self.end(pick, Outcome::Overloaded);
    }

    /// Returns whether any task was running.
    pub fn end(&mut self, pick: usize, outcome: Outcome) -> bool {
        let Some(index) = pick.checked_rem(self.rules.running.len()) else { return false };
        let Run { job, permit, is_late, .. } = self.rules.running.remove(index);
        let outcome = if is_late { Outcome::Late } else { outcome };
        match (permit, job.request.retry.filter(|_| outcome != Outcome::Fulfilled)) {
            (Permit::Tracked(ticket), Some(retry))
                if job.attempts <= retry.retries && self.shutdown_deadline.is_none() =>
            {
                self.scheduler.retry(ticket, outcome, &retry, 0.5, self.rules.now).unwrap();
                self.backing_off.insert(ticket, (job, self.rules.now + retry.delay));
            }
            (permit, retry) => {
                if let Some(retry) = retry {
                    let Permit::Tracked(ticket) = permit else { panic!("{job:?} is not tracked") };
                    assert!(!self.scheduler.can_retry(ticket, retry.retries));
                }
                self.scheduler.complete(permit, outcome, self.rules.now).unwrap();
                self.settled[job.id] += 1;
            }
        }
        match outcome {
            Outcome::TimedOut => self.totals.timed_out += 1,
            Outcome::Late => {}
            _ => self.totals.finished += 1,
        }
        self.advance();
        true
    }

    /// Moves to `end`, waking the scheduler at each deadline that it names, and only then.
    pub fn run_until(&mut self, end: Time) {
        while let Some(deadline) = self.scheduler.next_deadline().filter(|&time| time <= end) {
            self.skip_to(deadline);
            self.wake();
        }
        self.skip_to(end);
    }

    /// Checks that nothing should have happened on the way. All times are whole milliseconds.
    fn skip_to(&mut self, time: Time) {
        if time > self.rules.now {
            let timeouts = self.rules.running.iter().map(|run| run.times_out_at);
            let waits = self.rules.queued.values().map(|job| job.expires_at);
            let backoffs = self.backing_off.values().map(|&(_, end)| end);
            assert!(
                timeouts
                    .chain(waits)
                    .chain(backoffs)
                    .chain(self.shutdown_deadline)
                    .all(|due| due >= time),
                "a missed timer"
            );
            self.rules.now = Time::from_millis(time.as_millis() - 0.5);
            assert!(self.rules.due(None).is_none(), "a task waited longer than it had to");
            self.rules.now = time;
        }
    }

    /// Fires every timer that is due before it ends a task, so that the lists are up to date by then.
    pub fn wake(&mut self) {
        let events: Vec<_> =
            std::iter::from_fn(|| self.scheduler.fire_due(self.rules.now)).collect();
        let resumed = self.backing_off.extract_if(|_, (_, end)| *end <= self.rules.now);
        self.rules.queued.extend(resumed.map(|(ticket, (job, _))| (ticket, job)));
        for &event in &events {
            if let Event::Expired(ticket) = event {
                self.expire(ticket);
            }
        }
        let overdue =
            self.shutdown_deadline.as_mut().filter(|deadline| **deadline <= self.rules.now);
        assert_eq!(
            overdue.map(|deadline| *deadline = Time::NEVER).is_some(),
            events.contains(&Event::Overdue)
        );
        for event in events {
            if let Event::TimedOut(ticket) = event {
                let is_it = |run: &Run| run.permit == Permit::Tracked(ticket);
                let index = self.rules.running.iter().position(is_it).expect("a running task");
                assert!(
                    self.rules.running[index].times_out_at <= self.rules.now,
                    "an early timeout"
                );
                if self.holds_on_timeout {
                    self.scheduler.count_timeout(ticket, self.rules.now).unwrap();
                    self.totals.timed_out += 1;
                    let run = &mut self.rules.running[index];
                    (run.is_late, run.times_out_at) = (true, Time::NEVER);
                } else {
                    self.end(index, Outcome::TimedOut);
                }
            }
        }
        self.advance();
    }

    /// Probes included, oldest first.
    fn waiting(&self) -> Vec<(Ticket, &Job)> {
        let backing_off = self.backing_off.iter().map(|(&ticket, (job, _))| (ticket, job));
        let mut all: Vec<_> =
            self.rules.queued.iter().map(|(&t, job)| (t, job)).chain(backing_off).collect();
        all.sort_by_key(|(_, job)| job.id);
        all
    }

    fn waiting_tasks(&self) -> Vec<Ticket> {
        let tasks = self.waiting().into_iter();
        tasks.filter(|(_, job)| job.request.source != Source::MapProbe).map(|(t, _)| t).collect()
    }

    pub fn cancel(&mut self, pick: usize) {
        let waiting = self.waiting();
        let Some(index) = pick.checked_rem(waiting.len()) else { return };
        let (ticket, id) = (waiting[index].0, waiting[index].1.id);
        self.scheduler.cancel(ticket, self.rules.now).unwrap();
        assert_eq!(self.scheduler.cancel(ticket, self.rules.now), None);
        self.rules.queued.remove(&ticket);
        self.backing_off.remove(&ticket);
        self.settled[id] += 1;
        self.advance();
    }

    pub fn shut_down(&mut self, deadline: Time) {
        self.scheduler.shut_down(deadline, self.rules.now);
        self.shutdown_deadline = Some(deadline.min(self.shutdown_deadline.unwrap_or(Time::NEVER)));
    }

    pub fn cancel_shutdown_deadline(&mut self) {
        self.scheduler.cancel_shutdown_deadline();
        self.shutdown_deadline = self.shutdown_deadline.and(Some(Time::NEVER));
    }

    /// An `until` of `None` resumes.
    pub fn pause(&mut self, scope: Key, until: Option<Time>) {
        let end = self.rules.paused_until.entry(scope).or_default();
        *end = until.map_or(Time::ORIGIN, |until| until.max(*end));
        match until {
            Some(until) => self.scheduler.pause(scope, until, self.rules.now),
            None => self.scheduler.resume(scope, self.rules.now),
        }
        self.advance();
    }

    pub fn configure(&mut self, change: impl FnOnce(&mut Settings)) {
        change(&mut self.rules.settings);
        self.rules.has_had_limit |= self.rules.settings.limit > 0.0;
        self.rules.turns.retain(|_, _| self.rules.settings.per_key.is_fair);
        self.scheduler.configure(self.rules.settings.clone(), self.rules.now);
        self.advance();
    }

    /// Compacts the scheduler, and replaces it with a restored copy if it can be saved. Neither may show.
    pub fn move_memory(&mut self) {
        let order = self.scheduler.compact(self.rules.now);
        let new = |old: Ticket| Ticket(order.iter().position(|&t| t == old).unwrap() as u32);
        self.rules.queued =
            self.rules.queued.drain().map(|(ticket, job)| (new(ticket), job)).collect();
        self.backing_off = self.backing_off.drain().map(|(t, job)| (new(t), job)).collect();
        for run in &mut self.rules.running {
            if let Permit::Tracked(ticket) = &mut run.permit {
                *ticket = new(*ticket);
            }
        }
        if let Some(numbers) = self.scheduler.save().map(Vec::from_iter) {
            self.scheduler = Scheduler::restore(numbers.into_iter());
        }
        self.configure(|_| {});
    }
}
