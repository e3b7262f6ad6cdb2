//! The directories that one worker has open: the last that it was in, and a few above that.
//!
//! A directory is reached from the nearest of those, or from the root, one name at a time and through no
//! link. The cursor ends with the worker's turn, so a walk that is held back has no descriptor.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

use crate::fs::descriptors::open_patiently;
use crate::fs::directory::Directory;
use crate::fs::failure::Failure;
use crate::fs::location::Location;

const MAX_OPEN: usize = 3;

pub struct Cursor<'a> {
    root: &'a Location,
    /// Set when the root is first opened. If its path later leads elsewhere, the tree has vanished.
    root_identity: &'a OnceLock<(u64, u64)>,
    is_cancelled: &'a AtomicBool,
    /// Each with its path from the root, and inside the one before it.
    open: Vec<(PathBuf, Directory)>,
}

impl<'a> Cursor<'a> {
    pub fn new(
        root: &'a Location,
        root_identity: &'a OnceLock<(u64, u64)>,
        is_cancelled: &'a AtomicBool,
    ) -> Self {
        Self { root, root_identity, is_cancelled, open: Vec::new() }
    }

    /// `real` is given if links are followed, and is then simply opened. Hand the directory back to `leave`.
    pub fn enter(&mut self, relative: &Path, real: Option<&Path>) -> Result<Directory, Failure> {
        if let Some(real) = real {
            self.open.clear();
            return self.patiently(|| Directory::open(real));
        }
        self.open.retain(|(path, _)| relative.starts_with(path));
        let (mut path, mut directory) = match self.open.pop() {
            Some(nearest) => nearest,
            None => (PathBuf::new(), self.patiently(|| self.open_root())?),
        };
        for name in relative.iter().skip(path.iter().count()) {
            let child = self.patiently(|| directory.open_child(name))?;
            self.leave(&path, directory);
            directory = child;
            path.push(name);
        }
        Ok(directory)
    }

    pub fn leave(&mut self, relative: &Path, directory: Directory) {
        if self.open.len() + 1 >= MAX_OPEN {
            self.open.remove(0);
        }
        self.open.push((relative.into(), directory));
    }

    fn open_root(&self) -> io::Result<Directory> {
        let root = self.root.reach(Directory::open)?;
        let identity = root.identity()?;
        let is_same = *self.root_identity.get_or_init(|| identity) == identity;
        if is_same { Ok(root) } else { Err(ErrorKind::NotFound.into()) }
    }

    fn patiently(&self, open: impl Fn() -> io::Result<Directory>) -> Result<Directory, Failure> {
        open_patiently(self.is_cancelled, "scandir", open)
    }
}
