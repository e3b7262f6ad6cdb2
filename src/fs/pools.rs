//! Single reads have threads of their own, so that they never wait behind a walk.

use std::sync::{Arc, LazyLock};

use crate::runtime::{DEFAULT_WORKERS, Pool, Work};

static READS: Pool = Pool::new();
static BULK: Pool = Pool::new();

/// glibc reserves 64 MB of address space for each thread that allocates, and under `ulimit -v` Node
/// leaves little to spare.
static MAX_THREADS: LazyLock<usize> = LazyLock::new(|| {
    #[cfg(target_os = "linux")]
    if let Some(bytes) = rustix::process::getrlimit(rustix::process::Resource::As).current {
        return ((bytes >> 30) as usize).max(2);
    }
    usize::MAX
});

pub fn submit_read(work: Arc<dyn Work>) {
    READS.submit(work, (*DEFAULT_WORKERS).min(*MAX_THREADS));
}

/// There are more threads than one walk uses, so that reading its large files does not stop every other.
pub fn submit_bulk(work: Arc<dyn Work>, its_workers: usize) {
    BULK.submit(work, (its_workers.max(*DEFAULT_WORKERS) + 1).min(*MAX_THREADS));
}
