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
use std::ffi::OsStr;
use std::mem;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Waker;
use std::time::{Duration, Instant};

pub use batch::{Batch, Kind};
pub use globs::Globs;
use listing::Directory;
use root::Root;

use super::Failure;
use crate::runtime::{Crew, Work};

/// Workers stop while this many full batches wait to be taken, or this many bytes.
const MAX_BATCHES: usize = 8;
const MAX_BYTES: usize = 4 << 20;

/// A batch that is not full is handed over with the first result that comes this much later.
const MAX_LINGER: Duration = Duration::from_millis(2);

pub struct Options {
    pub kinds: Vec<Kind>,
    pub reads: bool,
    pub globs: Globs,
    pub obeys_gitignore: bool,
    pub max_depth: u32,
    pub follows_links: bool,
    pub max_workers: usize,
}

/// Dropping it ends the walk.
pub struct Walk(Arc<Crew<Walking>>);

struct Walking {
    root: Root,
    options: Options,
    waker: Waker,
    is_cancelled: AtomicBool,
}

enum Job {
    Begin,
    List(Arc<Directory>),
    Read(Arc<Directory>, Box<OsStr>),
}

#[derive(Default)]
struct Board {
    /// A stack: going deep first keeps it as small as the tree is wide along one path.
    jobs: Vec<Job>,
    in_progress: usize,
    ready: VecDeque<Batch>,
    ready_bytes: usize,
    open: Batch,
    /// Since when the consumer has been waiting for a wake.
    awaited_since: Option<Instant>,
}

impl Board {
    fn is_done(&self) -> bool {
        self.jobs.is_empty() && self.in_progress == 0
    }

    fn seal(&mut self) {
        self.ready_bytes += self.open.bytes();
        self.ready.push_back(mem::take(&mut self.open));
    }

    /// Whether the consumer waits, and has something worth waking for. It is told only once.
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
        Self(Crew::new(walking, Board { jobs: vec![Job::Begin], ..Board::default() }, max_workers))
    }

    /// Asks for one wake, when there is something to `take`. The first call begins the walk.
    pub fn request(&self) {
        report(&self.0, |board| board.awaited_since = Some(Instant::now()));
    }

    /// The next batch, which may be empty, and whether it is the last.
    pub fn take(&self) -> (Batch, bool) {
        self.0.update(|board| {
            if board.ready.is_empty() {
                board.seal();
            }
            let batch = board.ready.pop_front().unwrap_or_default();
            board.ready_bytes -= batch.bytes();
            (batch, board.is_done() && board.ready.is_empty() && board.open.is_empty())
        })
    }
}

impl Drop for Walk {
    fn drop(&mut self) {
        self.0.work.is_cancelled.store(true, Ordering::Relaxed);
        self.0.update(|board| board.jobs.clear());
    }
}

fn report(crew: &Arc<Crew<Walking>>, change: impl FnOnce(&mut Board)) {
    let should_wake = crew.update(|board| {
        change(board);
        if crew.work.is_cancelled() {
            board.jobs.clear();
        }
        board.claim_wake()
    });
    if should_wake {
        crew.work.waker.wake_by_ref();
    }
}

/// What one job has found and not yet put on the board.
#[derive(Default)]
struct Findings {
    batch: Batch,
    jobs: Vec<Job>,
}

impl Findings {
    fn post(&mut self, board: &mut Board) {
        board.jobs.append(&mut self.jobs);
        board.open.append(&mut self.batch);
        if board.open.is_full() {
            board.seal();
        }
    }
}

impl Walking {
    fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Ordering::Relaxed)
    }

    /// An entry that has vanished meanwhile is no failure.
    fn note_failure(&self, failure: Failure, relative: &std::path::Path, findings: &mut Findings) {
        if !failure.is_absence() {
            findings.batch.failures.push(Failure { path: self.root.shown(relative), ..failure });
        }
    }
}

impl Work for Walking {
    type Board = Board;
    type Job = Job;

    fn has_job(board: &Board) -> bool {
        !board.jobs.is_empty() && board.ready.len() < MAX_BATCHES && board.ready_bytes < MAX_BYTES
    }

    fn take_job(board: &mut Board) -> Option<Job> {
        board.jobs.pop().inspect(|_| board.in_progress += 1)
    }

    fn perform(crew: &Arc<Crew<Self>>, job: Job) {
        let walking = &crew.work;
        let mut findings = Findings::default();
        let post = |findings: &mut Findings| report(crew, |board| findings.post(board));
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
        report(crew, |board| {
            findings.post(board);
            board.in_progress -= 1;
        });
    }
}
