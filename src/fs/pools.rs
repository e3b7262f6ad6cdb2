//! Single reads have threads of their own, so that they never wait behind a walk or a long hash.

use std::sync::Arc;

use crate::runtime::{DEFAULT_WORKERS, Pool, Work};

static READS: Pool = Pool::new();
static BULK: Pool = Pool::new();

pub fn submit_read(work: Arc<dyn Work>) {
    READS.submit(work, *DEFAULT_WORKERS);
}

/// There are more threads than one walk uses, so that its large files do not stop every other.
pub fn submit_bulk(work: Arc<dyn Work>, its_workers: usize) {
    BULK.submit(work, its_workers.max(*DEFAULT_WORKERS) + 1);
}
