//! Threads for blocking work, which shares them in slices of time, in order of arrival.
//!
//! A thread is started only when work finds none idle, and ends after a short time without work. If the
//! system has no thread to give, the work is done by whoever submits it.

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock};
use std::time::Duration;
use std::{io, thread};

use parking_lot::{Condvar, Mutex, MutexGuard};

/// Work should end its slice after about this long.
pub const SLICE: Duration = Duration::from_millis(2);

const IDLE_THREAD_LIFE: Duration = Duration::from_millis(100);

/// One worker for each core, within bounds: a single one would wait behind any slow file, and past
/// eight the JavaScript thread cannot keep up.
pub static DEFAULT_WORKERS: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(2, usize::from).clamp(2, 8));

pub trait Work: Send + Sync {
    /// Returns whether it wants another slice.
    fn take_turn(self: Arc<Self>) -> bool;
}

type Spawn = fn(&'static Pool) -> io::Result<()>;

pub struct Pool {
    state: Mutex<State>,
    has_work: Condvar,
    spawn: Spawn,
}

struct State {
    queue: VecDeque<Arc<dyn Work>>,
    threads: usize,
    idle_threads: usize,
}

impl Pool {
    pub const fn new() -> Self {
        Self::with_spawn(|pool| {
            let builder = thread::Builder::new().name("bagpipe-files".into());
            builder.spawn(|| pool.serve()).map(drop)
        })
    }

    const fn with_spawn(spawn: Spawn) -> Self {
        let state = State { queue: VecDeque::new(), threads: 0, idle_threads: 0 };
        Self { state: Mutex::new(state), has_work: Condvar::new(), spawn }
    }

    /// Adds one worker for `work`. It starts a thread only while the pool has fewer than `max_threads`.
    pub fn submit(&'static self, work: Arc<dyn Work>, max_threads: usize) {
        let mut state = self.state.lock();
        state.queue.push_back(work);
        if state.queue.len() <= state.idle_threads {
            self.has_work.notify_one();
        } else if state.threads < max_threads {
            state.threads += 1;
            if MutexGuard::unlocked(&mut state, || (self.spawn)(self)).is_err() {
                if state.threads == 1 {
                    Self::drain(&mut state);
                }
                state.threads -= 1;
            }
        }
    }

    fn serve(&self) {
        let mut state = self.state.lock();
        loop {
            Self::drain(&mut state);
            state.idle_threads += 1;
            let wait = self.has_work.wait_for(&mut state, IDLE_THREAD_LIFE);
            state.idle_threads -= 1;
            if wait.timed_out() && state.queue.is_empty() {
                state.threads -= 1;
                return;
            }
        }
    }

    fn drain(state: &mut MutexGuard<State>) {
        while let Some(work) = state.queue.pop_front() {
            let unfinished =
                MutexGuard::unlocked(state, || Arc::clone(&work).take_turn().then_some(work));
            state.queue.extend(unfinished);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::sync::mpsc::channel;

    use super::*;

    struct Slices<F>(F);

    impl<F: Fn() -> bool + Send + Sync> Work for Slices<F> {
        fn take_turn(self: Arc<Self>) -> bool {
            self.0()
        }
    }

    fn once(work: impl Fn() + Send + Sync + 'static) -> Arc<dyn Work> {
        Arc::new(Slices(move || {
            work();
            false
        }))
    }

    fn waiting_at(gate: &Arc<Barrier>) -> Arc<dyn Work> {
        let gate = Arc::clone(gate);
        once(move || _ = gate.wait())
    }

    #[test]
    fn work_takes_turns_on_one_thread() {
        static POOL: Pool = Pool::new();
        let (sender, names) = channel();
        let gate = Arc::new(Barrier::new(2));
        POOL.submit(waiting_at(&gate), 1);
        for name in ['a', 'b'] {
            let (sender, slices) = (sender.clone(), Mutex::new(0..2));
            let slice = move || sender.send(name).is_ok() && slices.lock().next().is_some();
            POOL.submit(Arc::new(Slices(slice)), 1);
        }
        gate.wait();
        assert_eq!(names.iter().take(6).collect::<String>(), "ababab");
    }

    #[test]
    fn threads_are_started_up_to_the_bound_and_end_when_idle() {
        static POOL: Pool = Pool::new();
        let gate = Arc::new(Barrier::new(4));
        for _ in 0..6 {
            POOL.submit(waiting_at(&gate), 3);
        }
        assert_eq!(POOL.state.lock().threads, 3);
        (0..2).for_each(|_| _ = gate.wait());
        while POOL.state.lock().threads > 0 {
            thread::sleep(SLICE);
        }
        assert_eq!(Arc::strong_count(&gate), 1);
    }

    #[test]
    fn with_no_thread_the_caller_does_the_work_and_what_that_submits() {
        static POOL: Pool = Pool::with_spawn(|_| Err(io::ErrorKind::WouldBlock.into()));
        let (sender, threads) = channel();
        let inner = once(move || sender.send(thread::current().id()).unwrap());
        POOL.submit(once(move || POOL.submit(Arc::clone(&inner), 4)), 4);
        assert_eq!(threads.try_iter().collect::<Vec<_>>(), [thread::current().id()]);
        assert_eq!(POOL.state.lock().threads, 0);
    }
}
