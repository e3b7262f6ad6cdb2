//! The root of a walk: where it is, and how paths under it are shown.

use std::path::{self, Component, Path, PathBuf};
use std::sync::OnceLock;

pub struct Root {
    given: PathBuf,
    /// Fixed at once, so that a `chdir` during the walk changes nothing.
    absolute: PathBuf,
    shown: OnceLock<PathBuf>,
}

impl Root {
    pub fn new(given: PathBuf) -> Self {
        // On failure the path is kept, since listing it will give a clearer error.
        let absolute = path::absolute(&given).unwrap_or_else(|_| given.clone());
        Self { given, absolute, shown: OnceLock::new() }
    }

    pub fn given(&self) -> PathBuf {
        self.given.clone()
    }

    pub fn absolute(&self) -> &Path {
        &self.absolute
    }

    /// What Node's `path.join(root, relative)` gives, unless that would be another file.
    pub fn shown(&self, relative: &Path) -> PathBuf {
        let root = self.shown.get_or_init(|| {
            let (kept, folded) = (tidy(&self.given, false), tidy(&self.given, true));
            // `link/..` is not where the link is.
            let is_same = || {
                Path::new(".").join(&folded).canonicalize().ok()
                    == self.absolute.canonicalize().ok()
            };
            if kept == folded || is_same() { folded } else { kept }
        });
        root.join(relative)
    }
}

fn tidy(path: &Path, folds_parents: bool) -> PathBuf {
    let mut tidied = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if folds_parents && tidied.file_name().is_some() => {
                _ = tidied.pop()
            }
            _ => tidied.push(component),
        }
    }
    tidied
}
