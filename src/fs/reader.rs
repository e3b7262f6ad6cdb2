//! `readFile`: one trip to another thread for each file, and one trip back for each batch.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Waker;
use std::time::Duration;
use std::{fs, mem};

use super::contents;
use super::failure::Failure;
use crate::runtime::{DEFAULT_WORKERS, Work, WorkerPool};

pub enum Outcome {
    Read(Vec<u8>),
    Failed(Failure),
    /// It is left to Node: not a regular file, too large, or opened but not readable.
    Declined,
}

/// Dropping it cancels the reads that have not begun.
pub struct Reader(Arc<WorkerPool<Reading>>);

struct Reading {
    waker: Waker,
    is_cancelled: AtomicBool,
}

#[derive(Default)]
struct State {
    wanted: VecDeque<(u32, PathBuf)>,
    finished: Vec<(u32, Outcome)>,
}

/// Workers stop while this many reads wait to be taken, so that one batch is a short turn.
const MAX_BATCH: usize = 256;

impl Reader {
    /// `waker` is woken when there is something to `take`.
    pub fn new(waker: Waker) -> Self {
        let reading = Reading { waker, is_cancelled: AtomicBool::new(false) };
        Self(WorkerPool::new(reading, State::default(), *DEFAULT_WORKERS))
    }

    pub fn request(&self, id: u32, path: PathBuf) {
        self.0.update(|state| state.wanted.push_back((id, path)));
    }

    pub fn take(&self) -> Vec<(u32, Outcome)> {
        self.0.update(|state| mem::take(&mut state.finished))
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.0.work.is_cancelled.store(true, Ordering::Relaxed);
        self.0.update(|state| state.wanted.clear());
    }
}

impl Reading {
    fn read(&self, path: &Path) -> Result<Outcome, Failure> {
        // Look before opening: even a brief open of a FIFO would take its writer's data.
        let metadata = fs::metadata(path).map_err(Failure::of("open"))?;
        if !metadata.is_file() || metadata.len() > contents::MAX_SIZE {
            return Ok(Outcome::Declined);
        }
        let file = contents::open(path, true, &self.is_cancelled)?;
        // On an error Node reads the file again, so that the message is Node's own.
        Ok(contents::read(file, metadata.len()).map_or(Outcome::Declined, Outcome::Read))
    }
}

impl Work for Reading {
    type State = State;
    type Job = (u32, PathBuf);

    const LINGER: Duration = Duration::from_micros(50);

    fn has_job(state: &State) -> bool {
        !state.wanted.is_empty() && state.finished.len() < MAX_BATCH
    }

    fn take_job(state: &mut State) -> Option<Self::Job> {
        state.wanted.pop_front()
    }

    fn perform(pool: &Arc<WorkerPool<Self>>, (id, path): Self::Job) {
        let outcome = pool.work.read(&path).unwrap_or_else(Outcome::Failed);
        pool.update(|state| state.finished.push((id, outcome)));
        pool.work.waker.wake_by_ref();
    }
}
