//! `walk`: lists a tree on several threads, and reads, hashes or stats its files if asked.
//!
//! A directory is published before any job for what is in it. A worker that finds no job ends, so a walk
//! that is held back or abandoned has no thread and no descriptor. A job that lacks a descriptor is put
//! back, and its worker closes all that it has open before it waits.

mod batch;
mod cursor;
mod gitignore;
mod ignoring;
mod job;
mod listing;
mod place;
mod repository;
mod root;
mod selecting;
mod state;
mod text;
mod visiting;
mod worker;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::Waker;
use std::time::Instant;
use std::{mem, thread};

pub use batch::Batch;
pub use job::Options;
use job::{Context, Job, Outlet};
use parking_lot::Mutex;
pub use repository::GitEnvironment;
use root::Root;
use state::{Findings, State};
use worker::Worker;

use super::descriptors::RETRY_EVERY;
use super::metadata::Kind;
use super::pools::submit_bulk;
use crate::runtime::{SLICE, Work};

/// Dropping it ends the walk.
pub struct Walk(Arc<Shared>);

struct Shared {
    context: Context,
    state: Mutex<State<Job>>,
    waker: Waker,
}

impl Walk {
    pub fn new(root: PathBuf, options: Options, waker: Waker) -> Self {
        let (is_cancelled, largest_listing) = Default::default();
        let context = Context { root: Root::new(root), options, is_cancelled, largest_listing };
        Self(Arc::new(Shared { context, state: Mutex::new(State::new(Job::Begin)), waker }))
    }

    /// Asks for one wake, when there is something to `take`. The first call begins the walk.
    pub fn request(&self) {
        update(&self.0, State::request);
    }

    /// The next batch, which may be empty, and whether it is the last.
    pub fn take(&self) -> (Batch, bool) {
        update(&self.0, |state| (state.take_batch(), state.is_done()))
    }

    /// About how many bytes the walk will hold once it has run as far ahead as it may.
    pub fn read_ahead(&self) -> usize {
        let context = &self.0.context;
        state::capacity(context.options.reads) + context.largest_listing.load(Ordering::Relaxed)
    }
}

impl Drop for Walk {
    fn drop(&mut self) {
        self.0.context.is_cancelled.store(true, Ordering::Relaxed);
    }
}

/// Changes the state, and then adds a worker or wakes the consumer if that has become right.
fn update<T>(shared: &Arc<Shared>, change: impl FnOnce(&mut State<Job>) -> T) -> T {
    let max_workers = shared.context.options.max_workers;
    let mut state = shared.state.lock();
    let outcome = change(&mut state);
    if shared.context.is_cancelled() {
        state.cancel();
    }
    let (should_wake, needs_worker) = (state.claim_wake(), state.add_worker(max_workers));
    drop(state);
    if should_wake {
        shared.waker.wake_by_ref();
    }
    if needs_worker {
        submit_bulk(Arc::<Shared>::clone(shared), max_workers);
    }
    outcome
}

impl Outlet for Arc<Shared> {
    fn publish(&self, findings: &mut Findings<Job>) -> bool {
        update(self, |state| {
            state.publish_batch(findings);
            state.publish_jobs(findings);
            state.has_room()
        })
    }

    fn reserve(&self, findings: &mut Findings<Job>, bytes: usize) -> bool {
        update(self, |state| state.reserve(findings, bytes))
    }
}

impl Work for Shared {
    fn take_turn(self: Arc<Self>) -> bool {
        let (mut worker, began) = (Worker::new(&self.context, &self), Instant::now());
        let yields_directories = self.context.options.kinds.contains(&Kind::Directory);
        let mut must_wait = false;
        loop {
            let (findings, is_over) = (&mut worker.findings, must_wait || began.elapsed() > SLICE);
            let job = update(&self, |state| {
                if findings.batch.is_full() || (yields_directories && !findings.jobs.is_empty()) {
                    state.publish_batch(findings);
                }
                state.publish_jobs(findings);
                let job = if is_over { None } else { state.take_job() };
                if job.is_none() {
                    state.publish_batch(findings);
                }
                if job.is_none() && !is_over {
                    state.remove_worker();
                }
                job
            });
            let Some(job) = job else {
                drop(worker);
                if must_wait {
                    thread::sleep(RETRY_EVERY);
                }
                return is_over;
            };
            if let Some(job) = perform(&mut worker, job) {
                worker.findings.jobs.push((job, 0));
                must_wait = true;
            }
        }
    }
}

/// Returns the job if it should be tried again after a wait.
fn perform(worker: &mut Worker, mut job: Job) -> Option<Job> {
    let outcome = match &mut job {
        Job::Begin => worker.begin(),
        Job::List(folder) => worker.list(folder),
        Job::Select(listing) => {
            let entered = worker.cursor.enter(&listing.folder.place);
            entered.and_then(|directory| worker.select(&directory, listing))
        }
        Job::Visit(folder, files) => worker.visit(folder, files),
        Job::Recheck(place) => worker.cursor.reenter(place).map(drop),
    };
    let must_retry = worker.tolerate(outcome).is_err();
    if mem::take(&mut worker.has_missed_entry)
        && let Some(folder) = job.folder()
    {
        worker.findings.jobs.push((Job::Recheck(Arc::clone(&folder.place)), 0));
    }
    must_retry.then_some(job)
}
