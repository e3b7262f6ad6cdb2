//! Drives a scheduler as JavaScript does, and checks each answer against the rules.

use bagpipe_core::{
    Admission, Cost, Event, Outcome, Reason, Receipt, Retry, Scheduler, Serial, Source, Span,
    TaskOptions, Ticket, Time,
};

use crate::config::Config;
use crate::rules::{Job, Key, Request, Rules, Run, Start};

pub struct Model {
    pub scheduler: Scheduler,
    pub rules: Rules,
    /// Whether a task that times out keeps its slots.
    pub holds_on_timeout: bool,
    charges: usize,
    /// How far the recent estimates are above the recent costs.
    surplus: f64,
    shutdown_deadline: Option<Time>,
    /// How often each task has been settled.
    pub settled: Vec<u32>,
}

impl Model {
    pub fn new(config: Config, holds_on_timeout: bool) -> Self {
        let scheduler = Scheduler::new(config.settings(), false);
        let (rules, charges, surplus, shutdown_deadline, settled) = Default::default();
        let mut model = Self {
            scheduler,
            rules,
            holds_on_timeout,
            charges,
            surplus,
            shutdown_deadline,
            settled,
        };
        model.configure(|all| *all = config);
        model
    }

    fn begin(&mut self, mut job: Job, ticket: Ticket, serial: Option<Serial>) {
        let (now, rules) = (self.rules.now, &mut self.rules);
        (job.attempts, job.expires_at) = (job.attempts + 1, Time::NEVER);
        self.charges += 1;
        let (key, estimate, start) = (job.key(), job.cost(), rules.starts.len());
        rules.starts.push(Start {
            time: now,
            key,
            estimate,
            corrections: Vec::new(),
            order: self.charges,
        });
        rules.last_starts.insert(key, (self.settled.len(), rules.starts.len()));
        let (attempt, cost) = (serial.unwrap_or_default(), Cost::new(estimate));
        let receipt = Receipt {
            attempt,
            correction: Serial::default(),
            estimate: cost,
            cost,
            granted_at: 0.0,
        };
        let times_out_at = now + job.request.options.timeout.unwrap_or(rules.settings.timeout);
        let slots = rules.slots_of(&job);
        rules.running.push(Run {
            job,
            ticket,
            slots,
            times_out_at,
            is_late: false,
            receipt,
            start,
        });
        if serial.is_some() {
            self.scheduler.confirm_start(now).unwrap();
        }
    }

    pub fn submit(&mut self, mut request: Request) {
        let (rules, Request { source, options, .. }) = (&mut self.rules, request.clone());
        let key_limits = request.overrides.as_ref().map(|own| rules.settings.key_limits(own));
        let options = TaskOptions { key_limits: key_limits.as_ref(), ..options };
        let quick = request.is_plain.then(|| self.scheduler.start_at_once(source, None)).flatten();
        let admission = match quick {
            Some(ticket) => Admission::Start(bagpipe_core::Start { ticket, source, serial: None }),
            None => self.scheduler.submit(source, &options, rules.now),
        };
        let (limit, id) = (rules.settings.limit, self.settled.len());
        let is_of_map = matches!(source, Source::MapItem | Source::Placeholder);
        let passes_others = source == Source::Push && limit == 0.0 && !rules.is_unmetered();
        if source == Source::Push && (passes_others || rules.is_unmetered()) {
            request.options.timeout = Some(Span::FOREVER);
        }
        let default_wait = if is_of_map { Span::FOREVER } else { rules.settings.max_wait };
        let expires_at = rules.now + options.max_wait.unwrap_or(default_wait);
        let job = Job { id, request, passes_others, expires_at, attempts: 0 };
        self.settled.push(0);

        if self.shutdown_deadline.is_some() {
            assert_eq!(admission, Admission::Rejected(Reason::Closed));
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
            Admission::Rejected(Reason::TooHeavy) if is_too_heavy => self.settled[id] += 1,
            _ if is_too_heavy => panic!("{admission:?} for the heavy {job:?}"),
            Admission::TooCostly(_) if rules.is_too_costly(&job) => self.settled[id] += 1,
            _ if rules.is_too_costly(&job) => panic!("{admission:?} for the costly {job:?}"),
            _ if is_refused => {
                assert_eq!(admission, Admission::Rejected(Reason::QueueFull));
                self.settled[id] += 1;
            }
            Admission::Ready if starts && source == Source::Placeholder => self.settled[id] += 1,
            Admission::Start(start) if starts && source != Source::Placeholder => {
                self.begin(job, start.ticket, start.serial)
            }
            Admission::Rejected(Reason::Expired) if !starts && !may_wait => self.settled[id] += 1,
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
        let Config { limit, adaptive_min, .. } = self.rules.settings;
        let ceiling = limit.ceil() as u64;
        self.rules.capacity = self.scheduler.limit().unwrap_or(ceiling);
        assert!(
            (adaptive_min.unwrap_or(ceiling).min(ceiling)..=ceiling).contains(&self.rules.capacity)
        );
        while let Some(event) = self.scheduler.start_next(self.rules.now) {
            let (Event::Start(bagpipe_core::Start { ticket, .. })
            | Event::Ready(ticket)
            | Event::Expired(ticket)) = event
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
            assert_eq!(event == Event::Ready(ticket), job.request.source == Source::Placeholder);
            self.rules.queued.remove(&ticket);
            match event {
                Event::Start(start) => self.begin(job, ticket, start.serial),
                _ => {
                    self.settled[job.id] +=
                        self.scheduler.cancel(ticket, self.rules.now).map_or(0, |()| 1)
                }
            }
            assert_eq!(
                self.scheduler.should_continue(self.rules.now),
                self.rules.due(None).is_some()
            );
        }
        assert!(self.rules.due(None).is_none(), "a task waits that could start");
        assert_eq!(self.scheduler.active(), self.rules.active());
        assert_eq!(self.scheduler.running(), self.rules.running.len() as u64);
        let running: Vec<_> = self.rules.running.iter().map(|run| run.ticket).collect();
        assert_eq!(self.scheduler.running_tickets(), running);
        assert_eq!(self.scheduler.waiting_tickets(None), self.waiting_tasks());
        assert_eq!(self.scheduler.waiting(), self.waiting_tasks().len());
        for key in self.rules.overrides.keys().flatten() {
            let is_its =
                |job: &Job| job.key() == Some(key) && job.request.source != Source::Placeholder;
            let waiting = self.waiting().iter().filter(|(_, job)| is_its(job)).count();
            assert_eq!(self.scheduler.waiting_tickets(Some(key)).len(), waiting);
            let expected = [self.rules.running_in(Some(key)), waiting];
            assert_eq!(self.scheduler.key_counts(key).map(|count| count as usize), expected);
        }
        let queued = self.scheduler.queued_tickets(0..usize::MAX);
        assert_eq!(queued.len() + self.scheduler.placeholders(), self.rules.queued.len());
    }

    /// The rules know nothing of margins, so a cost is above its estimate only if that brings none.
    pub fn set_cost(&mut self, pick: usize, cost: f64) {
        let Some(index) = pick.checked_rem(self.rules.running.len()) else { return };
        let Run { job, receipt: old, .. } = &self.rules.running[index];
        let (key, old) = (job.key(), *old);
        let has_key_quota = key.is_some() && !self.rules.rate_of(key).quotas.is_empty();
        let cost = if has_key_quota { cost.min(old.cost.as_number()) } else { cost };
        let decay = if old.correction == Serial::default() { 31.0 / 32.0 } else { 1.0 };
        let surplus = self.surplus * decay + old.cost.as_number() - cost;
        if surplus < 0.01 {
            return;
        }
        let Rules { running, starts, now, .. } = &mut self.rules;
        running[index].receipt = self.scheduler.set_cost(key, None, old, Cost::new(cost), *now);
        (self.charges, self.surplus) = (self.charges + 1, surplus);
        starts[running[index].start].corrections.push((*now, cost, self.charges));
        self.advance();
    }

    /// Ends a task whose service has asked for a pause.
    pub fn end_with_pause(&mut self, pick: usize, until: Time) {
        let Rules { running, paused_until, now, .. } = &mut self.rules;
        if let Some(index) = pick.checked_rem(running.len()) {
            self.scheduler.pause(running[index].job.key(), until, *now);
            let end = paused_until.entry(running[index].job.key()).or_default();
            *end = until.max(*end);
        }
        self.end(pick, Outcome::Overloaded);
    }

    /// Returns whether any task was running.
    pub fn end(&mut self, pick: usize, outcome: Outcome) -> bool {
        let Some(index) = pick.checked_rem(self.rules.running.len()) else { return false };
        let (Run { job, ticket, is_late, .. }, now) =
            (self.rules.running.remove(index), self.rules.now);
        let outcome = if is_late { Outcome::TimedOut } else { outcome };
        if let Some(retry) = job.request.retry.filter(|_| outcome != Outcome::Fulfilled) {
            let retry = Retry { spent: job.attempts - 1, ..retry };
            let is_retried = job.attempts <= retry.retries && self.shutdown_deadline.is_none();
            assert_eq!(
                self.scheduler.end_or_retry(ticket, outcome, &retry, 0.5, now),
                Some(is_retried)
            );
            self.settled[job.id] += u32::from(!is_retried);
            self.rules.backing_off.extend(is_retried.then_some((ticket, (job, now + retry.delay))));
        } else {
            self.scheduler.end(ticket, outcome, now).unwrap();
            self.settled[job.id] += 1;
        }
        self.advance();
        true
    }

    /// Moves to `end`, waking the scheduler at each deadline that it names, and only then.
    pub fn run_until(&mut self, end: Time) {
        while let Some(deadline) =
            self.scheduler.next_deadline(self.rules.now).filter(|&time| time <= end)
        {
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
            let backoffs = self.rules.backing_off.values().map(|&(_, end)| end);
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
            std::iter::from_fn(|| self.scheduler.fire_due(self.rules.now, self.rules.now))
                .collect();
        let resumed = self.rules.backing_off.extract_if(|_, (_, end)| *end <= self.rules.now);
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
                let is_it = |run: &Run| run.ticket == ticket;
                let index = self.rules.running.iter().position(is_it).expect("a running task");
                assert!(
                    self.rules.running[index].times_out_at <= self.rules.now,
                    "an early timeout"
                );
                if self.holds_on_timeout {
                    self.scheduler.hold(ticket, self.rules.now).unwrap();
                    let run = &mut self.rules.running[index];
                    (run.is_late, run.times_out_at) = (true, Time::NEVER);
                } else {
                    self.end(index, Outcome::TimedOut);
                }
            }
        }
        self.advance();
    }

    /// Placeholders included, oldest first.
    fn waiting(&self) -> Vec<(Ticket, &Job)> {
        let backing_off = self.rules.backing_off.iter().map(|(&ticket, (job, _))| (ticket, job));
        let mut all: Vec<_> =
            self.rules.queued.iter().map(|(&t, job)| (t, job)).chain(backing_off).collect();
        all.sort_by_key(|(_, job)| job.id);
        all
    }

    fn waiting_tasks(&self) -> Vec<Ticket> {
        let tasks = self.waiting().into_iter();
        tasks.filter(|(_, job)| job.request.source != Source::Placeholder).map(|(t, _)| t).collect()
    }

    pub fn cancel(&mut self, pick: usize) {
        let waiting = self.waiting();
        let Some(index) = pick.checked_rem(waiting.len()) else { return };
        let (ticket, id) = (waiting[index].0, waiting[index].1.id);
        self.scheduler.cancel(ticket, self.rules.now).unwrap();
        assert_eq!(self.scheduler.cancel(ticket, self.rules.now), None);
        self.rules.queued.remove(&ticket);
        self.rules.backing_off.remove(&ticket);
        self.settled[id] += 1;
        self.advance();
    }

    pub fn shut_down(&mut self, deadline: Time) {
        self.scheduler.shut_down(deadline);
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

    pub fn configure(&mut self, change: impl FnOnce(&mut Config)) {
        change(&mut self.rules.settings);
        self.rules.has_had_limit |= self.rules.settings.limit > 0.0;
        let Rules { settings, overrides, now, .. } = &self.rules;
        for (key, own) in overrides.iter().filter(|_| settings.per_key.has_overrides) {
            key.inspect(|key| self.scheduler.set_key_limits(key, &settings.key_limits(own), *now));
        }
        self.scheduler.configure(settings.settings(), *now);
        self.advance();
    }

    /// That must not show.
    pub fn drop_if_blank(&mut self) {
        self.scheduler.take_idle();
        if self.scheduler.is_blank() {
            self.scheduler = Scheduler::new(self.rules.settings.settings(), false);
        }
    }
}
