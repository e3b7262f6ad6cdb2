//! `walk`: lists a tree on several threads, and reads, hashes or stats its files if asked.
//!
//! A directory is listed whole, and is published before any job for what is in it. A worker that finds
//! no job ends, so a walk that is held back or abandoned has no thread and no descriptor.

mod batch;
mod cursor;
mod gitignore;
mod job;
mod listing;
mod repository;
mod root;
mod state;
mod text;
mod visiting;
mod worker;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::Waker;
use std::time::Instant;

pub use batch::Batch;
pub use job::Options;
use job::{Context, Job, Outlet};
use parking_lot::Mutex;
use root::Root;
use state::{Findings, State};
use worker::Worker;

use super::failure::Failure;
use super::metadata::Kind;
use super::pools::submit_bulk;
use crate::runtime::{TURN, Work};

/// Dropping it ends the walk.
pub struct Walk(Arc<Shared>);

struct Shared {
    context: Context,
    state: Mutex<State<Job>>,
    waker: Waker,
}

impl Walk {
    pub fn new(root: PathBuf, options: Options, waker: Waker) -> Self {
        let (root_identity, is_cancelled) = Default::default();
        let context = Context { root: Root::new(root), root_identity, options, is_cancelled };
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
        loop {
            let (findings, is_over) = (&mut worker.findings, began.elapsed() > TURN);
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
            let Some(job) = job else { return is_over };
            perform(&mut worker, job);
        }
    }
}

fn perform(worker: &mut Worker, job: Job) {
    let (relative, outcome) = match job {
        Job::Begin => {
            let path = worker.context.root.location.given().into();
            let failure = worker.begin().err().map(|failure| Failure { path, ..failure });
            return worker.findings.batch.root_failure = failure;
        }
        Job::List(folder) => (folder.relative.clone(), worker.list(folder)),
        Job::Visit(folder, files) => (folder.relative.clone(), worker.visit(&folder, files)),
    };
    if let Err(failure) = outcome {
        worker.note_failure(failure, &relative);
    }
}
