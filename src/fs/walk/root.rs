//! The root of a walk: where it is, and how paths under it are shown.

use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;

use crate::fs::location::Location;

pub struct Root {
    pub location: Location,
    shown: OnceLock<PathBuf>,
}

impl Root {
    pub fn new(given: PathBuf) -> Self {
        Self { location: Location::new(given), shown: OnceLock::new() }
    }

    /// What Node's `path.join(root, relative)` gives, unless that would be another file.
    pub fn shown(&self, relative: &Path) -> PathBuf {
        let root = self.shown.get_or_init(|| {
            let [kept, folded] = [false, true].map(|folds| tidy(self.location.given(), folds));
            // `link/..` is not where the link is.
            let is_same = || {
                Path::new(".").join(&folded).canonicalize().ok()
                    == self.location.absolute().canonicalize().ok()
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
