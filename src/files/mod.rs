//! Reading files and walking trees, off the JavaScript thread. It knows nothing of the scheduler.

mod contents;
mod descriptors;
mod failure;
mod reader;
mod walk;

use std::sync::LazyLock;
use std::thread;

pub use failure::{Code, Failure};
pub use reader::{Outcome, Reader};
pub use walk::{Batch, Globs, Kind, Options, Walk};

/// One worker for each core, within bounds: a single one would wait behind any slow file, and past
/// eight the JavaScript thread cannot keep up.
pub static DEFAULT_WORKERS: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(2, usize::from).clamp(2, 8));
