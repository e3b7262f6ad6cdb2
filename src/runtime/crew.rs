//! A bounded number of threads, from tokio's blocking pool, that work through a board of jobs.
//!
//! A worker never sleeps until a job comes: it leaves when the board has none, and a later change to the board
//! recruits another. So work that is held back or abandoned holds no thread. One worker is recruited
//! at a time, and recruits the next, which keeps the cost of waking threads off the caller.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::runtime::{Builder, Runtime};

/// For all crews of the process together.
const MAX_THREADS: usize = 32;
const IDLE_THREAD_LIFE: Duration = Duration::from_millis(100);

/// It has no driver, and so no thread or descriptor but those of its pool.
static POOL: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_current_thread()
        .thread_name("bagpipe-files")
        .max_blocking_threads(MAX_THREADS)
        .thread_keep_alive(IDLE_THREAD_LIFE)
        .build()
        .expect("a runtime without drivers asks nothing of the system")
});

pub trait Work: Sized + Send + Sync + 'static {
    /// What the workers and their owner share, under one lock.
    type Board: Send;
    type Job;

    /// How long the last worker looks for more before it leaves. Waking a thread costs more than
    /// reading a small file.
    const LINGER: Duration = Duration::ZERO;

    fn has_job(board: &Self::Board) -> bool;
    fn take_job(board: &mut Self::Board) -> Option<Self::Job>;
    fn perform(crew: &Arc<Crew<Self>>, job: Self::Job);
}

pub struct Crew<W: Work> {
    pub work: W,
    max_workers: usize,
    state: Mutex<State<W::Board>>,
}

struct State<Board> {
    board: Board,
    workers: usize,
    is_recruiting: bool,
}

impl<W: Work> Crew<W> {
    pub fn new(work: W, board: W::Board, max_workers: usize) -> Arc<Self> {
        let state = Mutex::new(State { board, workers: 0, is_recruiting: false });
        Arc::new(Self { work, max_workers, state })
    }

    pub fn update<T>(self: &Arc<Self>, change: impl FnOnce(&mut W::Board) -> T) -> T {
        self.update_state(|state| change(&mut state.board))
    }

    fn update_state<T>(self: &Arc<Self>, change: impl FnOnce(&mut State<W::Board>) -> T) -> T {
        let mut state = self.state.lock();
        let outcome = change(&mut state);
        if !state.is_recruiting && state.workers < self.max_workers && W::has_job(&state.board) {
            state.is_recruiting = true;
            state.workers += 1;
            drop(state);
            self.recruit();
        }
        outcome
    }

    fn recruit(self: &Arc<Self>) {
        // tokio panics if the system gives it no thread at all, and may still run the closure later.
        let ticket = Arc::new(Mutex::new(Some(Arc::clone(self))));
        let redeem = move || {
            let crew = ticket.lock().take();
            crew.inspect(Self::work_through);
        };
        if catch_unwind(AssertUnwindSafe(|| POOL.spawn_blocking(redeem.clone()))).is_err() {
            redeem();
        }
    }

    fn work_through(self: &Arc<Self>) {
        // While it is the recruit, nobody else is recruited.
        let (mut is_recruit, mut idle_since) = (true, None::<Instant>);
        loop {
            let may_linger = idle_since.is_none_or(|since| since.elapsed() < W::LINGER);
            let job = self.update_state(|state| {
                let job = W::has_job(&state.board).then(|| W::take_job(&mut state.board)).flatten();
                let lingers = job.is_none() && may_linger && state.workers == 1;
                state.is_recruiting = lingers || (state.is_recruiting && !is_recruit);
                state.workers -= usize::from(job.is_none() && !lingers);
                is_recruit = lingers;
                job
            });
            match job {
                Some(job) => {
                    idle_since = None;
                    W::perform(self, job);
                }
                None if is_recruit => {
                    idle_since.get_or_insert_with(Instant::now);
                    thread::yield_now();
                }
                None => return,
            }
        }
    }
}
