//! Reading files and walking trees, off the JavaScript thread. It knows nothing of the scheduler.

mod contents;
mod descriptors;
mod failure;
mod reader;
mod walk;

pub use failure::{Code, Failure};
pub use reader::{Outcome, Reader};
pub use walk::{Batch, Globs, Kind, Options, Walk};
