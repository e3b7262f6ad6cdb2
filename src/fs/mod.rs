//! Reading files and walking trees, off the JavaScript thread. It knows nothing of the scheduler.

mod contents;
mod descriptors;
mod directory;
mod failure;
mod glob;
mod hash;
mod location;
mod metadata;
mod pools;
mod reader;
mod walk;

pub use failure::{Code, Failure};
pub use glob::Filter;
pub use hash::Algorithm;
pub use metadata::Kind;
pub use reader::{Outcome, Reader};
pub use walk::{Batch, GitEnvironment, Options, Walk};
