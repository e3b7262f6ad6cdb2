//! What a walk is asked for, and the pieces that its work is cut into.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use super::gitignore::Rules;
use super::root::Root;
use super::state::Findings;
use crate::fs::glob::Filter;
use crate::fs::hash::{Algorithm, Hashing};
use crate::fs::metadata::Kind;

pub struct Options {
    pub kinds: Vec<Kind>,
    pub reads: bool,
    pub decodes_utf8: bool,
    pub hash: Option<Algorithm>,
    pub has_stats: bool,
    /// A larger file is neither read nor hashed.
    pub max_size: u64,
    pub is_relative: bool,
    pub filter: Option<Filter>,
    pub obeys_gitignore: bool,
    pub max_depth: u32,
    pub follows_links: bool,
    pub max_workers: usize,
}

/// What every job of one walk can see.
pub struct Context {
    pub root: Root,
    pub root_identity: OnceLock<(u64, u64)>,
    pub options: Options,
    pub is_cancelled: AtomicBool,
}

impl Context {
    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Ordering::Relaxed)
    }
}

pub enum Job {
    Begin,
    List(Folder),
    Visit(Arc<Folder>, Files),
}

/// Regular files to read, hash or stat.
pub struct Files {
    /// Taken from the end.
    pub names: Vec<OsString>,
    /// Of the last name.
    pub begun: Option<Box<BegunHash>>,
}

/// A hash that takes several turns. Its file is closed between them, so that it holds no descriptor.
pub struct BegunHash {
    pub hashing: Hashing,
    /// The identity of the file, and when it last changed, since an inode can be reused.
    pub version: ((u64, u64), f64),
}

/// A directory of the tree, which is not open.
#[derive(Default)]
pub struct Folder {
    /// From the root.
    pub relative: PathBuf,
    /// What the yielded paths of its entries begin with.
    pub prefix: Vec<u8>,
    pub depth: u32,
    /// It is entered only for the exceptions to `exclude` that it may hold.
    pub is_excluded: bool,
    /// Only with `gitignore`: the rules of its ancestors, and the absolute path that they judge it by.
    pub ignoring: Option<(Rules, PathBuf)>,
    /// Only when links are followed: the real path of each directory in which a link was taken on the
    /// way here, and last its own.
    pub trail: Vec<PathBuf>,
}

/// How a job reaches the shared state before it ends.
pub trait Outlet {
    /// Returns whether there is room for more.
    fn publish(&self, findings: &mut Findings<Job>) -> bool;

    fn reserve(&self, findings: &mut Findings<Job>, bytes: usize) -> bool;
}
