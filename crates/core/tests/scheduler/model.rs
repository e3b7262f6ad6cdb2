//! Drives a scheduler as JavaScript does, and checks each answer against plain lists.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use bagpipe_core::{
    Admission, Completion, Event, Observer, Outcome, Permit, Priority, Retry, Scheduler, Settings,
    Source, Span, TaskOptions, Ticket, Time, Totals, Window,
};

#[derive(Clone, Debug)]
pub struct Request {
    pub source: Source,
    pub options: TaskOptions<'static>,
    /// With no room for jitter, so that the end of a backoff is known.
    pub retry: Option<Retry>,
}

type Key = Option<&'static [u8]>;

#[derive(Clone, Debug)]
struct Job {
    id: usize,
    request: Request,
    /// A push that came under a limit lowered to 0.
    passes_others: bool,
    expires_at: Time,
    attempts: u32,
}

impl Job {
    fn key(&self) -> Key {
        self.request.options.key
    }
}

struct Run {
    job: Job,
    permit: Permit,
    slots: u64,
    started_at: Time,
    times_out_at: Time,
}

struct Recorder(Rc<RefCell<Vec<Completion>>>);

impl Observer for Recorder {
    fn on_complete(&mut self, completion: Completion) {
        self.0.borrow_mut().push(completion);
    }
}

#[derive(Default)]
pub struct Model {
    pub scheduler: Scheduler,
    pub now: Time,
    settings: Settings,
    has_had_limit: bool,
    /// The pipe's is under `None`.
    paused_until: HashMap<Key, Time>,
    queued: HashMap<Ticket, Job>,
    backing_off: HashMap<Ticket, (Job, Time)>,
    running: Vec<Run>,
    starts: Vec<(Time, Key)>,
    totals: Totals,
    observed: Option<Rc<RefCell<Vec<Completion>>>>,
    /// How often each task has been settled.
    pub settled: Vec<u32>,
}

impl Model {
    pub fn new(settings: Settings, is_observed: bool) -> Self {
        let mut model = Self::default();
        if is_observed {
            let observed = model.observed.insert(Rc::default());
            model.scheduler.observe(Box::new(Recorder(Rc::clone(observed))));
        }
        model.configure(|all| *all = settings);
        model
    }

    fn active(&self) -> u64 {
        self.running.iter().map(|run| run.slots).sum()
    }

    fn is_unmetered(&self) -> bool {
        self.settings.disabled || !self.has_had_limit
    }

    fn slots_of(&self, job: &Job) -> u64 {
        let is_free = self.is_unmetered() || (job.passes_others && self.settings.limit == 0.0);
        if is_free { 0 } else { job.request.options.weight.slots() }
    }

    /// Whether the pause and rate of a key, or with `None` of the pipe, allow a start.
    fn is_open(&self, scope: Key, rate: &[Window]) -> bool {
        let has_room = |window: &Window| {
            let counts = |&&(time, key): &&(Time, Key)| {
                (scope.is_none() || key == scope) && time + window.interval > self.now
            };
            self.starts.iter().filter(counts).count() < window.limit.get()
        };
        rate.iter().all(has_room)
            && self.paused_until.get(&scope).is_none_or(|&end| end <= self.now)
    }

    /// The task that the rule would start now, of those that wait and a newcomer.
    fn due<'a>(&'a self, newcomer: Option<&'a Job>) -> Option<&'a Job> {
        let per_key = &self.settings.per_key;
        let has_room = |job: &&Job| {
            let running = self.running.iter().filter(|run| run.job.key() == job.key()).count();
            job.key().is_none()
                || ((running as u64) < per_key.limit && self.is_open(job.key(), &per_key.rate))
        };
        let order = |job: &&Job| -> (bool, Priority, usize) {
            (!job.passes_others, job.request.options.priority, job.id)
        };
        let next = self.queued.values().chain(newcomer).filter(has_room).min_by_key(order)?;
        let (slots, capacity) = (self.slots_of(next), self.settings.limit.ceil() as u64);
        let runs_alone = self.active() == 0 && capacity > 0;
        let fits = slots == 0 || runs_alone || self.active() + slots <= capacity;
        (fits && self.is_open(None, &self.settings.rate)).then_some(next)
    }

    fn begin(&mut self, mut job: Job, permit: Permit) {
        (job.attempts, job.expires_at) = (job.attempts + 1, Time::NEVER);
        let times_out_at = self.now + job.request.options.timeout.unwrap_or(self.settings.timeout);
        self.starts.push((self.now, job.key()));
        self.totals.started += 1;
        let (slots, started_at) = (self.slots_of(&job), self.now);
        self.running.push(Run { job, permit, slots, started_at, times_out_at });
        if self.scheduler.needs_confirmation() {
            self.scheduler.confirm_start(self.now).unwrap();
        }
    }

    pub fn submit(&mut self, mut request: Request) {
        let Request { source, options, .. } = request;
        let admission = self.scheduler.submit(source, &options, self.now);
        let (limit, id) = (self.settings.limit, self.settled.len());
        let is_of_map = matches!(source, Source::MapItem | Source::MapProbe);
        let passes_others = source == Source::Push && limit == 0.0 && !self.is_unmetered();
        if source == Source::Push && (passes_others || self.is_unmetered()) {
            request.options.timeout = Some(Span::FOREVER);
        }
        let default_wait = if is_of_map { Span::FOREVER } else { self.settings.max_wait };
        let expires_at = self.now + options.max_wait.unwrap_or(default_wait);
        let job = Job { id, request, passes_others, expires_at, attempts: 0 };
        self.settled.push(0);

        let starts = self.due(Some(&job)).is_some_and(|due| due.id == id);
        let is_counted = |job: &&Job| matches!(job.request.source, Source::Push | Source::Add);
        let backlog = self.queued.values().filter(is_counted).count() as f64;
        let is_full = match source {
            Source::Push if starts => self.settings.max_queue == 0.0,
            _ => !starts && !is_of_map && backlog >= self.settings.max_queue,
        };
        let slots = self.slots_of(&job);
        match admission {
            _ if limit > 0.0 && slots as f64 > limit.ceil() => {
                assert_eq!(admission, Admission::TooHeavy);
                self.settled[id] += 1;
            }
            _ if is_full && slots > 0 => {
                assert_eq!(admission, Admission::Refused);
                self.totals.refused += 1;
                self.settled[id] += 1;
            }
            Admission::Ready if starts && source == Source::MapProbe => self.settled[id] += 1,
            Admission::Start(permit) if starts && source != Source::MapProbe => {
                self.begin(job, permit)
            }
            Admission::Queued(ticket) if !starts => {
                assert!(self.queued.insert(ticket, job).is_none(), "ticket in use");
            }
            _ => panic!("{admission:?} for {job:?}"),
        }
        self.advance();
    }

    fn expire(&mut self, ticket: Ticket) {
        let job = self.queued.remove(&ticket).expect("a queued task");
        assert!(job.expires_at <= self.now, "early for {job:?}");
        self.totals.expired += 1;
        self.settled[job.id] += 1;
    }

    fn advance(&mut self) {
        while let Some(event) = self.scheduler.start_next(self.now) {
            let (Event::Start(ticket, _)
            | Event::Ready(ticket)
            | Event::Expired(ticket)
            | Event::TimedOut(ticket)) = event;
            let job = self.queued[&ticket].clone();
            assert_eq!(self.due(None).map(|due| due.id), Some(job.id));
            if event == Event::Expired(ticket) {
                self.expire(ticket);
                continue;
            }
            assert!(job.expires_at > self.now, "overdue {job:?}");
            assert_eq!(event == Event::Ready(ticket), job.request.source == Source::MapProbe);
            self.queued.remove(&ticket);
            match event {
                Event::Start(_, permit) => self.begin(job, permit),
                _ => self.settled[job.id] += 1,
            }
            assert_eq!(self.scheduler.should_continue(self.now), self.due(None).is_some());
        }
        assert!(self.due(None).is_none(), "a task waits that could start");
        assert_eq!(self.scheduler.active(), self.active());
        assert_eq!(self.scheduler.running(), self.running.len() as u64);
        assert_eq!(self.scheduler.totals(), self.totals);
        assert_eq!(self.scheduler.waiting_tickets(), self.waiting_tasks());
        assert_eq!(self.scheduler.waiting(), self.waiting_tasks().len());
        let queued = self.scheduler.queued_tickets(0..usize::MAX);
        assert_eq!(queued.len() + self.scheduler.probes(), self.queued.len());
    }

    /// Returns whether any task was running.
    pub fn end(&mut self, pick: usize, outcome: Outcome) -> bool {
        let Some(index) = pick.checked_rem(self.running.len()) else { return false };
        let Run { job, permit, started_at, .. } = self.running.remove(index);
        match (permit, job.request.retry.filter(|_| outcome != Outcome::Fulfilled)) {
            (Permit::Tracked(ticket), Some(retry)) if job.attempts <= retry.retries => {
                self.scheduler.retry(ticket, outcome, &retry, 0.5, self.now).unwrap();
                self.backing_off.insert(ticket, (job, self.now + retry.delay));
            }
            (permit, retry) => {
                if let Some(retry) = retry {
                    let Permit::Tracked(ticket) = permit else { panic!("{job:?} is not tracked") };
                    assert!(!self.scheduler.can_retry(ticket, &retry));
                }
                self.scheduler.complete(permit, outcome, self.now).unwrap();
                self.settled[job.id] += 1;
            }
        }
        let Totals { timed_out, finished, .. } = &mut self.totals;
        *if outcome == Outcome::TimedOut { timed_out } else { finished } += 1;
        if let Some(observed) = &self.observed {
            assert_eq!(observed.take(), [Completion { started_at, ended_at: self.now, outcome }]);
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
        if time > self.now {
            let timeouts = self.running.iter().map(|run| run.times_out_at);
            let waits = self.queued.values().map(|job| job.expires_at);
            let backoffs = self.backing_off.values().map(|&(_, end)| end);
            assert!(timeouts.chain(waits).chain(backoffs).all(|due| due >= time), "a missed timer");
            self.now = Time::from_millis(time.as_millis() - 0.5);
            assert!(self.due(None).is_none(), "a task waited longer than it had to");
            self.now = time;
        }
    }

    /// Fires every timer that is due before it ends a task, so that the lists are up to date by then.
    pub fn wake(&mut self) {
        let events: Vec<_> = std::iter::from_fn(|| self.scheduler.fire_due(self.now)).collect();
        let resumed = self.backing_off.extract_if(|_, (_, end)| *end <= self.now);
        self.queued.extend(resumed.map(|(ticket, (job, _))| (ticket, job)));
        for &event in &events {
            if let Event::Expired(ticket) = event {
                self.expire(ticket);
            }
        }
        for event in events {
            if let Event::TimedOut(ticket) = event {
                let is_it = |run: &Run| run.permit == Permit::Tracked(ticket);
                let index = self.running.iter().position(is_it).expect("a running task");
                assert!(self.running[index].times_out_at <= self.now, "an early timeout");
                self.end(index, Outcome::TimedOut);
            }
        }
        self.advance();
    }

    /// Probes included, oldest first.
    fn waiting(&self) -> Vec<(Ticket, &Job)> {
        let backing_off = self.backing_off.iter().map(|(&ticket, (job, _))| (ticket, job));
        let mut all: Vec<_> =
            self.queued.iter().map(|(&t, job)| (t, job)).chain(backing_off).collect();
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
        let (ticket, Job { id, request, .. }) = (waiting[index].0, waiting[index].1.clone());
        self.scheduler.cancel(ticket, false).unwrap();
        assert_eq!(self.scheduler.cancel(ticket, false), None);
        self.queued.remove(&ticket);
        self.backing_off.remove(&ticket);
        self.totals.aborted += u64::from(request.source != Source::MapProbe);
        self.settled[id] += 1;
        self.advance();
    }

    /// An `until` of `None` resumes.
    pub fn pause(&mut self, scope: Key, until: Option<Time>) {
        let end = self.paused_until.entry(scope).or_default();
        *end = until.map_or(Time::ORIGIN, |until| until.max(*end));
        match until {
            Some(until) => self.scheduler.pause(scope, until, self.now),
            None => self.scheduler.resume(scope, self.now),
        }
        self.advance();
    }

    pub fn configure(&mut self, change: impl FnOnce(&mut Settings)) {
        change(&mut self.settings);
        self.has_had_limit |= self.settings.limit > 0.0;
        self.scheduler.configure(self.settings.clone(), self.now);
        self.advance();
    }

    /// Compacts the scheduler, and replaces it with a restored copy if it can be saved. Neither may show.
    pub fn move_memory(&mut self) {
        let order = self.scheduler.compact();
        let new = |old: Ticket| Ticket(order.iter().position(|&t| t == old).unwrap() as u32);
        self.queued = self.queued.drain().map(|(ticket, job)| (new(ticket), job)).collect();
        self.backing_off = self.backing_off.drain().map(|(t, job)| (new(t), job)).collect();
        for run in &mut self.running {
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
