//! A bounded number of workers, on tokio's blocking threads, that take jobs from shared state.
//!
//! A worker leaves when there is no job, and a later change to the state spawns another. So work that is
//! held back or abandoned holds no thread. Only one worker is being spawned at any time, and it spawns
//! the next, which keeps the cost of waking threads off the caller.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::runtime::{Builder, Runtime};

/// For all pools of the process together.
const MAX_THREADS: usize = 32;
const IDLE_THREAD_LIFE: Duration = Duration::from_millis(100);

/// It has no driver, and so no thread or descriptor but those of its pool.
static THREADS: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_current_thread()
        .thread_name("bagpipe-files")
        .max_blocking_threads(MAX_THREADS)
        .thread_keep_alive(IDLE_THREAD_LIFE)
        .build()
        .expect("a runtime without drivers asks nothing of the system")
});

/// One worker for each core, within bounds: a single one would wait behind any slow file, and past
/// eight the JavaScript thread cannot keep up.
pub static DEFAULT_WORKERS: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(2, usize::from).clamp(2, 8));

pub trait Work: Sized + Send + Sync + 'static {
    /// What the workers and their owner share, under one lock.
    type State: Send;
    type Job;

    /// How long the last worker looks for more before it leaves. Waking a thread costs more than
    /// reading a small file.
    const LINGER: Duration = Duration::ZERO;

    fn has_job(state: &Self::State) -> bool;
    fn take_job(state: &mut Self::State) -> Option<Self::Job>;
    fn perform(pool: &Arc<WorkerPool<Self>>, job: Self::Job);
}

pub struct WorkerPool<W: Work> {
    pub work: W,
    max_workers: usize,
    locked: Mutex<Locked<W::State>>,
}

struct Locked<State> {
    state: State,
    workers: usize,
    is_spawning: bool,
}

impl<W: Work> WorkerPool<W> {
    pub fn new(work: W, state: W::State, max_workers: usize) -> Arc<Self> {
        let locked = Mutex::new(Locked { state, workers: 0, is_spawning: false });
        Arc::new(Self { work, max_workers, locked })
    }

    pub fn update<T>(self: &Arc<Self>, change: impl FnOnce(&mut W::State) -> T) -> T {
        self.update_locked(|locked| change(&mut locked.state))
    }

    fn update_locked<T>(self: &Arc<Self>, change: impl FnOnce(&mut Locked<W::State>) -> T) -> T {
        let mut locked = self.locked.lock();
        let outcome = change(&mut locked);
        if !locked.is_spawning && locked.workers < self.max_workers && W::has_job(&locked.state) {
            locked.is_spawning = true;
            locked.workers += 1;
            drop(locked);
            self.spawn();
        }
        outcome
    }

    fn spawn(self: &Arc<Self>) {
        // tokio panics if the system gives it no thread at all, and may still run the closure later.
        let unstarted = Arc::new(Mutex::new(Some(Arc::clone(self))));
        let start = move || {
            let pool = unstarted.lock().take();
            pool.inspect(Self::work_through);
        };
        if catch_unwind(AssertUnwindSafe(|| THREADS.spawn_blocking(start.clone()))).is_err() {
            start();
        }
    }

    fn work_through(self: &Arc<Self>) {
        // No other worker is spawned until this one has a job, nor while it lingers for one.
        let (mut is_newest, mut idle_since) = (true, None::<Instant>);
        loop {
            let may_linger = idle_since.is_none_or(|since| since.elapsed() < W::LINGER);
            let job = self.update_locked(|locked| {
                let job =
                    W::has_job(&locked.state).then(|| W::take_job(&mut locked.state)).flatten();
                let lingers = job.is_none() && may_linger && locked.workers == 1;
                locked.is_spawning = lingers || (locked.is_spawning && !is_newest);
                locked.workers -= usize::from(job.is_none() && !lingers);
                is_newest = lingers;
                job
            });
            match job {
                Some(job) => {
                    idle_since = None;
                    W::perform(self, job);
                }
                None if is_newest => {
                    idle_since.get_or_insert_with(Instant::now);
                    thread::yield_now();
                }
                None => return,
            }
        }
    }
}
