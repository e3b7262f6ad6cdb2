//! Where a directory of the tree is, and which directory was there when the walk went in.

use std::ffi::OsStr;
use std::io;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use crate::fs::directory::Directory;
use crate::fs::metadata::Identity;

/// The default is the root.
#[derive(Default)]
pub struct Place {
    pub parent: Option<Arc<Place>>,
    /// From the root.
    pub relative: PathBuf,
    /// Whether the last name is a link that the walk follows.
    pub is_link: bool,
    pub identity: OnceLock<Identity>,
    /// The directory is no longer here, and that has been reported if it is an error.
    pub is_lost: AtomicBool,
}

impl Place {
    pub fn child(self: &Arc<Self>, name: &OsStr, is_link: bool) -> Self {
        let (parent, relative) = (Some(Arc::clone(self)), self.relative.join(name));
        Self { parent, relative, is_link, identity: OnceLock::new(), is_lost: false.into() }
    }

    /// Call it before making a job that will come back here. Many directories have none, and so save the call.
    pub fn remember(&self, directory: &Directory) -> io::Result<()> {
        if self.identity.get().is_none() {
            _ = self.identity.set(directory.identity()?);
        }
        Ok(())
    }
}

/// A loop, since recursion through thousands of ancestors could overflow the JavaScript thread's stack.
impl Drop for Place {
    fn drop(&mut self) {
        let mut next = self.parent.take();
        while let Some(mut parent) = next.and_then(Arc::into_inner) {
            next = parent.parent.take();
        }
    }
}
