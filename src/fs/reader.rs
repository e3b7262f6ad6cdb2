//! `readFile` and `hashFile`: one trip to another thread for each file, and one trip back for each batch.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Waker;
use std::time::{Duration, Instant};
use std::{fs, mem, thread};

use parking_lot::Mutex;

use super::contents;
use super::descriptors::open_patiently;
use super::directory::open_file;
use super::failure::Failure;
use super::hash::Algorithm;
use super::pools::{submit_bulk, submit_read};
use crate::runtime::{DEFAULT_WORKERS, TURN, Work};

/// Workers stop while this many reads wait to be taken, so that one batch is a short turn.
const MAX_BATCH: usize = 256;

/// How long the last worker looks for more. Waking a thread costs more than reading a small file.
const LINGER: Duration = Duration::from_micros(50);

pub enum Outcome {
    /// The contents, or the hash in hex.
    Read(Vec<u8>),
    Failed(Failure),
    /// It is left to Node: not a regular file, too large, leased, or opened but not readable.
    Declined,
}

/// Dropping it cancels the reads that have not begun.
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
    wanted: VecDeque<(u32, PathBuf)>,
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

    /// A relative path is fixed now, so that a later `chdir` changes nothing.
    pub fn request(&self, id: u32, path: PathBuf) {
        let is_kept = path.is_absolute() || path.as_os_str().is_empty();
        let path = if is_kept { path } else { from_working_directory(path) };
        update(&self.0, |state| state.wanted.push_back((id, path)));
    }

    pub fn take(&self) -> Vec<(u32, Outcome)> {
        update(&self.0, |state| mem::take(&mut state.finished))
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.0.is_cancelled.store(true, Ordering::Relaxed);
        self.0.state.lock().wanted.clear();
    }
}

/// If the working directory has been removed, the path is kept, and the read will report that.
fn from_working_directory(path: PathBuf) -> PathBuf {
    // On Unix, `absolute` would drop the `.` of `file/.`, which must fail.
    let absolute = if cfg!(windows) {
        std::path::absolute(&path)
    } else {
        std::env::current_dir().map(|directory| directory.join(&path))
    };
    absolute.unwrap_or(path)
}

/// Changes the state, and then adds a worker if a file waits and every worker is busy.
fn update<T>(shared: &Arc<Shared>, change: impl FnOnce(&mut State) -> T) -> T {
    let mut state = shared.state.lock();
    let outcome = change(&mut state);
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
        while last_work - began < TURN {
            let may_linger = last_work.elapsed() < LINGER;
            let (job, stays) = update(&self, |state| {
                let job = state.has_job().then(|| state.wanted.pop_front()).flatten();
                let lingers = job.is_none() && may_linger && state.workers == 1;
                state.free_workers -= usize::from(!lingers);
                state.workers -= usize::from(job.is_none() && !lingers);
                (job, lingers)
            });
            let Some((id, path)) = job else {
                if !stays {
                    return false;
                }
                thread::yield_now();
                continue;
            };
            let outcome = self.perform(&path, &mut buffer).unwrap_or_else(Outcome::Failed);
            update(&self, |state| {
                state.finished.push((id, outcome));
                state.free_workers += 1;
            });
            self.waker.wake_by_ref();
            last_work = Instant::now();
        }
        true
    }
}

impl Shared {
    fn perform(&self, path: &Path, buffer: &mut Vec<u8>) -> Result<Outcome, Failure> {
        // Look before opening: even a brief open of a FIFO would take its writer's data.
        let metadata = fs::metadata(path).map_err(Failure::of("open"));
        let Some(algorithm) = self.algorithm else {
            return match metadata {
                // The path as it was given may work, if the fault is above the working directory.
                Err(Failure { error, .. })
                    if matches!(
                        error.kind(),
                        ErrorKind::PermissionDenied | ErrorKind::InvalidFilename
                    ) =>
                {
                    Ok(Outcome::Declined)
                }
                metadata => self.read(path, &metadata?),
            };
        };
        let metadata = metadata?;
        if metadata.is_dir() {
            return Err(Failure::of("read")(ErrorKind::IsADirectory.into()));
        } else if !metadata.is_file() {
            return Err(Failure::of("read")(io::Error::other("only a regular file can be hashed")));
        }
        let file = open_patiently(&self.is_cancelled, "open", || open_file(path))?;
        let hash = algorithm.hash_file(file, metadata.len(), buffer, &self.is_cancelled);
        Ok(Outcome::Read(hash.map_err(Failure::of("read"))?.into_bytes()))
    }

    fn read(&self, path: &Path, metadata: &fs::Metadata) -> Result<Outcome, Failure> {
        if !metadata.is_file() || metadata.len() > contents::MAX_SIZE {
            return Ok(Outcome::Declined);
        }
        // The wait for a lease can be long, and must not hold up the other reads.
        let open = || match open_file(path) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
            file => file.map(Some),
        };
        let file = open_patiently(&self.is_cancelled, "open", open)?;
        // On an error Node reads the file again, so that the message is Node's own.
        let data = file.and_then(|file| contents::read(file, metadata.len()).ok());
        Ok(data.map_or(Outcome::Declined, Outcome::Read))
    }
}
