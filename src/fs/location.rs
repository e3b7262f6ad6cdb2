//! A path that keeps the meaning it had when it was given, whatever `chdir` follows.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

pub struct Location {
    given: PathBuf,
    /// `None` if the path can be used as it is, or the working directory has been removed.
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

    /// On Unix the absolute path fails if it is too long, or a directory above the working one cannot be
    /// searched. The path as it was given is then tried too.
    pub fn reach<T>(&self, operation: impl Fn(&Path) -> io::Result<T>) -> io::Result<T> {
        operation(self.absolute()).or_else(|error| match error.kind() {
            ErrorKind::PermissionDenied | ErrorKind::InvalidFilename
                if cfg!(unix) && !self.has_moved() =>
            {
                operation(&self.given)
            }
            _ => Err(error),
        })
    }
}

#[cfg(unix)]
fn resolve(path: &Path) -> Option<PathBuf> {
    if path.is_absolute() || path.as_os_str().is_empty() {
        return None;
    }
    // `std::path::absolute` would drop the `.` of `file/.`, which must fail.
    std::env::current_dir().ok().map(|directory| directory.join(path))
}

/// The `\\?\` form of the path, which Node also uses. From any other form, Win32 takes the dots and spaces
/// off the end of a name. `std::path::absolute` does that too, so it is given only what precedes the names.
#[cfg(windows)]
fn resolve(path: &Path) -> Option<PathBuf> {
    use std::ffi::OsString;
    use std::path::{Component, Prefix};

    let is_start = |part: &Component| matches!(part, Component::Prefix(_) | Component::RootDir);
    let start: PathBuf = path.components().take_while(is_start).collect();
    let is_relative = start.as_os_str().is_empty() && !path.as_os_str().is_empty();
    let base = std::path::absolute(if is_relative { Path::new(".") } else { &start }).ok()?;
    let Some(Component::Prefix(prefix)) = base.components().next() else { return None };
    let mut verbatim = OsString::from(r"\\?\");
    match prefix.kind() {
        Prefix::Disk(_) => verbatim.push(prefix.as_os_str()),
        Prefix::UNC(server, share) => {
            verbatim.extend(["UNC\\".as_ref(), server, "\\".as_ref(), share])
        }
        _ if is_relative => return Some(base.join(path)),
        _ => return None,
    }
    verbatim.push("\\");
    // Pushing onto a verbatim path folds `.` and `..`.
    let mut resolved = PathBuf::from(verbatim);
    resolved.extend(base.components().chain(path.components()).filter(|part| !is_start(part)));
    Some(resolved)
}
