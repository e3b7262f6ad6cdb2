//! An open directory, and what can be done to its entries by name.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub use unix::{Directory, Entries, metadata_of, open_file};
#[cfg(windows)]
pub use windows::{Directory, Entries, metadata_of, open_file};
