//! `walk`: lists a tree on several threads, and reads its files if asked.
//!
//! Each worker holds at most one descriptor, and none between jobs, so a directory is listed whole.
//! No job begins while the results that wait exceed their bounds.

mod batch;
mod gitignore;
mod globs;
mod listing;
mod root;

use std::collections::VecDeque;
use std::mem;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Waker;
use std::time::{Duration, Instant};

pub use batch::{Batch, Kind};
pub use globs::Globs;
pub use listing::Options;
use listing::{Findings, Job, Walking};
use root::Root;

use crate::fs::failure::Failure;
use crate::runtime::{Work, WorkerPool};

/// Workers stop while this many full batches wait to be taken, or this many bytes.
const MAX_BATCHES: usize = 8;
const MAX_BYTES: usize = 4 << 20;

/// Once the consumer has waited this long, it gets a batch that is not full.
const MAX_LINGER: Duration = Duration::from_millis(2);

/// Dropping it ends the walk.
pub struct Walk(Arc<WorkerPool<Walking>>);

#[derive(Default)]
pub struct State {
    /// A stack: going deep first keeps it as small as the tree is wide along one path.
    jobs: Vec<Job>,
    in_progress: usize,
    ready: VecDeque<Batch>,
    ready_bytes: usize,
    open: Batch,
    /// Since when the consumer has been waiting for a wake.
    awaited_since: Option<Instant>,
}

impl State {
    fn is_done(&self) -> bool {
        self.jobs.is_empty() && self.in_progress == 0
    }

    fn append(&mut self, findings: &mut Findings) {
        self.jobs.append(&mut findings.jobs);
        self.open.append(&mut findings.batch);
        if self.open.is_full() {
            self.seal();
        }
    }

    fn seal(&mut self) {
        self.ready_bytes += self.open.bytes();
        self.ready.push_back(mem::take(&mut self.open));
    }

    /// Whether to wake the consumer now. It is true at most once for each `request`.
    fn claim_wake(&mut self) -> bool {
        let is_worth_it = !self.ready.is_empty() || self.is_done();
        let has_lingered = |since: &Instant| !self.open.is_empty() && since.elapsed() > MAX_LINGER;
        self.awaited_since.take_if(|since| is_worth_it || has_lingered(since)).is_some()
    }
}

impl Walk {
    pub fn new(root: PathBuf, options: Options, waker: Waker) -> Self {
        let (root, max_workers) = (Root::new(root), options.max_workers);
        let walking = Walking { root, options, waker, is_cancelled: AtomicBool::new(false) };
        Self(WorkerPool::new(
            walking,
            State { jobs: vec![Job::Begin], ..State::default() },
            max_workers,
        ))
    }

    /// Asks for one wake, when there is something to `take`. The first call begins the walk.
    pub fn request(&self) {
        report(&self.0, |state| state.awaited_since = Some(Instant::now()));
    }

    /// The next batch, which may be empty, and whether it is the last.
    pub fn take(&self) -> (Batch, bool) {
        self.0.update(|state| {
            if state.ready.is_empty() {
                state.seal();
            }
            let batch = state.ready.pop_front().unwrap_or_default();
            state.ready_bytes -= batch.bytes();
            (batch, state.is_done() && state.ready.is_empty() && state.open.is_empty())
        })
    }
}

impl Drop for Walk {
    fn drop(&mut self) {
        self.0.work.is_cancelled.store(true, Ordering::Relaxed);
        self.0.update(|state| state.jobs.clear());
    }
}

fn report(pool: &Arc<WorkerPool<Walking>>, change: impl FnOnce(&mut State)) {
    let should_wake = pool.update(|state| {
        change(state);
        if pool.work.is_cancelled() {
            state.jobs.clear();
        }
        state.claim_wake()
    });
    if should_wake {
        pool.work.waker.wake_by_ref();
    }
}

impl Work for Walking {
    type State = State;
    type Job = Job;

    fn has_job(state: &State) -> bool {
        !state.jobs.is_empty() && state.ready.len() < MAX_BATCHES && state.ready_bytes < MAX_BYTES
    }

    fn take_job(state: &mut State) -> Option<Job> {
        state.jobs.pop().inspect(|_| state.in_progress += 1)
    }

    fn perform(pool: &Arc<WorkerPool<Self>>, job: Job) {
        let walking = &pool.work;
        let mut findings = Findings::default();
        let post = |findings: &mut Findings| report(pool, |state| state.append(findings));
        match job {
            Job::Begin => {
                if let Err(failure) = walking.begin(&mut findings, post) {
                    findings.batch.root_failure =
                        Some(Failure { path: walking.root.given(), ..failure });
                }
            }
            Job::List(directory) => {
                if let Err(failure) = walking.list(&directory, &mut findings, post) {
                    walking.note_failure(failure, &directory.relative, &mut findings);
                }
            }
            Job::Read(directory, name) => {
                if let Err(failure) = walking.read(&directory, &name, &mut findings) {
                    walking.note_failure(failure, &directory.relative.join(&*name), &mut findings);
                }
            }
        }
        report(pool, |state| {
            state.append(&mut findings);
            state.in_progress -= 1;
        });
    }
}
