//! A path that keeps the meaning it had when it was given, whatever `chdir` follows.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

pub struct Location {
    given: PathBuf,
    /// `None` if the path is absolute already, or the working directory has been removed.
    resolved: Option<PathBuf>,
}

impl Location {
    pub fn new(given: PathBuf) -> Self {
        Self { resolved: resolve(&given), given }
    }

    pub fn given(&self) -> &Path {
        &self.given
    }

    pub fn absolute(&self) -> &Path {
        self.resolved.as_ref().unwrap_or(&self.given)
    }

    /// Whether the path as it was given would now lead elsewhere.
    pub fn has_moved(&self) -> bool {
        resolve(&self.given) != self.resolved
    }

    /// The absolute path fails if it is too long, or a directory above the working one cannot be
    /// searched. The path as it was given is then tried too.
    pub fn reach<T>(&self, operation: impl Fn(&Path) -> io::Result<T>) -> io::Result<T> {
        operation(self.absolute()).or_else(|error| match error.kind() {
            ErrorKind::PermissionDenied | ErrorKind::InvalidFilename if !self.has_moved() => {
                operation(&self.given)
            }
            _ => Err(error),
        })
    }
}

fn resolve(path: &Path) -> Option<PathBuf> {
    if path.is_absolute() || path.as_os_str().is_empty() {
        None
    } else if cfg!(windows) {
        std::path::absolute(path).ok()
    } else {
        // Here `absolute` would drop the `.` of `file/.`, which must fail.
        std::env::current_dir().ok().map(|directory| directory.join(path))
    }
}
