//! What a walk is asked for, and the pieces that its work is cut into.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use super::gitignore::Rules;
use super::place::Place;
use super::repository::GitEnvironment;
use super::root::Root;
use super::state::Findings;
use crate::fs::directory::Entries;
use crate::fs::glob::{Filter, Subject};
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
    /// Given if what git ignores is left out.
    pub gitignore: Option<GitEnvironment>,
    pub max_depth: u32,
    pub follows_links: bool,
    pub max_workers: usize,
}

/// What every job of one walk can see.
pub struct Context {
    pub root: Root,
    pub options: Options,
    pub is_cancelled: AtomicBool,
    /// The most bytes that the names of one directory have taken.
    pub largest_listing: AtomicUsize,
}

impl Context {
    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Ordering::Relaxed)
    }
}

pub enum Job {
    Begin,
    List(Arc<Folder>),
    Select(Box<Listing>),
    Visit(Arc<Folder>, Files),
    /// Something has vanished here, so the directory is reached afresh, in case it has moved. On Windows
    /// an open directory is only its path, and all of its entries vanish when it is renamed.
    Recheck(Arc<Place>),
}

impl Job {
    /// The directory whose entries it works on.
    pub fn folder(&self) -> Option<&Folder> {
        match self {
            Self::List(folder) | Self::Visit(folder, _) => Some(folder),
            Self::Select(listing) => Some(&listing.folder),
            Self::Begin | Self::Recheck(_) => None,
        }
    }
}

/// A directory that has been listed, with the entries that are still to be selected from.
pub struct Listing {
    pub folder: Arc<Folder>,
    pub entries: Entries,
    /// The folder's rules, and those of its own files.
    pub rules: Rules,
}

/// Regular files to read, hash or stat.
#[derive(Default)]
pub struct Files {
    /// Taken from the end. Each says whether it is a link that is followed.
    pub names: Vec<(OsString, bool)>,
    /// Of the last name.
    pub begun: Option<Box<BegunHash>>,
}

/// A hash that takes several slices. Its file is closed between them, so that it holds no descriptor.
pub struct BegunHash {
    pub hashing: Hashing,
    /// The inode of the file, and when it last changed, since an inode can be reused.
    pub version: ((u64, u64), f64),
}

/// A directory of the tree, which is not open.
#[derive(Default)]
pub struct Folder {
    pub place: Arc<Place>,
    /// What the yielded paths of its entries begin with.
    pub prefix: Vec<u8>,
    pub depth: u32,
    /// Only with a filter.
    pub subject: Subject,
    /// It is entered only for the exceptions to `exclude` that it may hold.
    pub is_excluded: bool,
    /// Only with `gitignore`: the rules of its ancestors, and the absolute path that they judge it by.
    pub ignoring: Option<(Rules, PathBuf)>,
    /// Only when all links are followed: the real path of each directory in which a link was taken on the
    /// way here, and last its own.
    pub trail: Vec<PathBuf>,
}

/// How a job reaches the shared state before it ends.
pub trait Outlet {
    /// Returns whether there is room for more.
    fn publish(&self, findings: &mut Findings<Job>) -> bool;

    fn reserve(&self, findings: &mut Findings<Job>, bytes: usize) -> bool;
}
