//! `readFile` and `hashFile`: one trip to another thread for each file, and one trip back for each batch.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Waker;
use std::time::{Duration, Instant};
use std::{fs, mem, thread};

use parking_lot::Mutex;

use super::contents;
use super::descriptors::{note_progress, open_patiently};
use super::directory::open_file;
use super::failure::Failure;
use super::hash::{Algorithm, Hashing};
use super::location::Location;
use super::pools::{submit_bulk, submit_read};
use crate::runtime::{DEFAULT_WORKERS, SLICE, Work};

/// Workers stop while this many reads wait to be taken, so that one batch is a short slice.
const MAX_BATCH: usize = 256;

/// How long the last worker looks for more. Waking a thread costs more than reading a small file.
const LINGER: Duration = Duration::from_micros(50);

pub enum Outcome {
    /// The contents, or the hash in hex.
    Read(Vec<u8>),
    Failed(Failure),
    /// It is left to Node: not a regular file, too large, leased, or opened but not readable.
    Declined(Location),
}

struct Request {
    id: u32,
    location: Location,
    /// A hash that takes several slices, with its file and the size that was reported.
    begun: Option<Box<(Hashing, File, u64)>>,
}

/// Dropping it cancels the reads that have not ended.
pub struct Reader(Arc<Shared>);

struct Shared {
    /// `None` to read the contents.
    algorithm: Option<Algorithm>,
    state: Mutex<State>,
    waker: Waker,
    is_cancelled: AtomicBool,
}

#[derive(Default)]
struct State {
    wanted: VecDeque<Request>,
    finished: Vec<(u32, Outcome)>,
    workers: usize,
    /// The workers that have no file, and so are about to look for one.
    free_workers: usize,
}

impl State {
    fn has_job(&self) -> bool {
        !self.wanted.is_empty() && self.finished.len() < MAX_BATCH
    }
}

impl Reader {
    /// `waker` is woken when there is something to `take`.
    pub fn new(algorithm: Option<Algorithm>, waker: Waker) -> Self {
        let (state, is_cancelled) = Default::default();
        Self(Arc::new(Shared { algorithm, state, waker, is_cancelled }))
    }

    pub fn request(&self, id: u32, path: PathBuf) {
        let request = Request { id, location: Location::new(path), begun: None };
        update(&self.0, |state| state.wanted.push_back(request));
    }

    pub fn take(&self) -> Vec<(u32, Outcome)> {
        update(&self.0, |state| mem::take(&mut state.finished))
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.0.is_cancelled.store(true, Ordering::Relaxed);
    }
}

/// Changes the state, and then adds a worker if a file waits and every worker is busy.
fn update<T>(shared: &Arc<Shared>, change: impl FnOnce(&mut State) -> T) -> T {
    let mut state = shared.state.lock();
    let outcome = change(&mut state);
    if shared.is_cancelled.load(Ordering::Relaxed) {
        state.wanted.clear();
    }
    if state.has_job() && state.free_workers == 0 && state.workers < *DEFAULT_WORKERS {
        state.workers += 1;
        state.free_workers += 1;
        drop(state);
        let work = Arc::<Shared>::clone(shared);
        if shared.algorithm.is_some() {
            submit_bulk(work, *DEFAULT_WORKERS)
        } else {
            submit_read(work)
        }
    }
    outcome
}

impl Work for Shared {
    fn take_turn(self: Arc<Self>) -> bool {
        let (began, mut buffer) = (Instant::now(), Vec::new());
        let mut last_work = began;
        while last_work - began < SLICE {
            let may_linger = last_work.elapsed() < LINGER;
            let (job, stays) = update(&self, |state| {
                let job = state.has_job().then(|| state.wanted.pop_front()).flatten();
                let lingers = job.is_none() && may_linger && state.workers == 1;
                state.free_workers -= usize::from(!lingers);
                state.workers -= usize::from(job.is_none() && !lingers);
                (job, lingers)
            });
            let Some(request) = job else {
                if !stays {
                    return false;
                }
                thread::yield_now();
                continue;
            };
            let (id, step) = (request.id, self.perform(request, &mut buffer));
            let has_ended = step.is_break();
            update(&self, |state| {
                match step {
                    ControlFlow::Break(outcome) => state.finished.push((id, outcome)),
                    // It goes first, so that no more files are open than there are workers.
                    ControlFlow::Continue(request) => state.wanted.push_front(request),
                }
                state.free_workers += 1;
            });
            if has_ended {
                self.waker.wake_by_ref();
            }
            last_work = Instant::now();
        }
        true
    }
}

impl Shared {
    fn perform(&self, mut request: Request, buffer: &mut Vec<u8>) -> ControlFlow<Outcome, Request> {
        let result = match self.algorithm {
            Some(algorithm) => self.hash(algorithm, &mut request, buffer),
            None => self.read(&request.location),
        };
        ControlFlow::Break(match result {
            Ok(Some(data)) => Outcome::Read(data),
            Ok(None) if request.begun.is_some() => return ControlFlow::Continue(request),
            Ok(None) => Outcome::Declined(request.location),
            Err(failure) => Outcome::Failed(failure),
        })
    }

    /// `None` if the file has more slices.
    fn hash(
        &self,
        algorithm: Algorithm,
        request: &mut Request,
        buffer: &mut Vec<u8>,
    ) -> Result<Option<Vec<u8>>, Failure> {
        let (mut hashing, file, size) = match request.begun.take() {
            Some(begun) => *begun,
            None => {
                let metadata = look_at(&request.location)?;
                if metadata.is_dir() {
                    return Err(Failure::of("read")(ErrorKind::IsADirectory.into()));
                } else if !metadata.is_file() {
                    let error = io::Error::other("only a regular file can be hashed");
                    return Err(Failure::of("read")(error));
                }
                let open = || request.location.reach(open_file);
                (algorithm.begin(), open_patiently(&self.is_cancelled, open)?, metadata.len())
            }
        };
        if hashing.advance(&file, size, buffer).map_err(Failure::of("read"))? {
            return Ok(Some(hashing.finish().into_bytes()));
        }
        // The file will be closed in the end, so those that wait for its descriptor should not give up.
        note_progress();
        request.begun = Some(Box::new((hashing, file, size)));
        Ok(None)
    }

    /// `None` if it is left to Node.
    fn read(&self, location: &Location) -> Result<Option<Vec<u8>>, Failure> {
        let metadata = look_at(location)?;
        if !metadata.is_file() || metadata.len() > contents::MAX_SIZE {
            return Ok(None);
        }
        // The wait for a lease can be long, and must not hold up the other reads.
        let open = || match location.reach(open_file) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
            file => file.map(Some),
        };
        let file = open_patiently(&self.is_cancelled, open)?;
        // On an error Node reads the file again, so that the message is Node's own.
        Ok(file.and_then(|file| contents::read(file, metadata.len()).ok()))
    }
}

/// Call it before opening: even a brief open of a FIFO would take its writer's data.
fn look_at(location: &Location) -> Result<fs::Metadata, Failure> {
    location.reach(|path| fs::metadata(path)).map_err(Failure::of("open"))
}
