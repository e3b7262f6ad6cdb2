//! The jobs of a walk: listing a directory, and reading a file.

use std::ffi::OsStr;
use std::fs::{self, DirEntry, FileType};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Waker;

use super::batch::{Batch, Kind};
use super::gitignore::{self, Place, Rules};
use super::globs::Globs;
use super::root::Root;
use crate::fs::contents;
use crate::fs::descriptors::open_patiently;
use crate::fs::failure::Failure;

/// A long listing shares what it has found after this many entries, so others can begin on it.
const POST_EVERY: usize = 256;

pub struct Options {
    pub kinds: Vec<Kind>,
    pub reads: bool,
    pub globs: Globs,
    pub obeys_gitignore: bool,
    pub max_depth: u32,
    pub follows_links: bool,
    pub max_workers: usize,
}

/// What every job of one walk can see.
pub struct Walking {
    pub root: Root,
    pub options: Options,
    pub waker: Waker,
    pub is_cancelled: AtomicBool,
}

pub enum Job {
    Begin,
    List(Arc<Directory>),
    Read(Arc<Directory>, Box<OsStr>),
}

/// What one job has found, and not yet added to the shared state.
#[derive(Default)]
pub struct Findings {
    pub batch: Batch,
    pub jobs: Vec<Job>,
}

pub struct Directory {
    /// From the root.
    pub relative: PathBuf,
    /// What the shown paths of its entries begin with.
    prefix: PathBuf,
    depth: u32,
    /// The `.gitignore` rules of its ancestors.
    rules: Rules,
    /// Only when links are followed: the real path of each directory in which a link was taken on the
    /// way here, and last its own.
    trail: Vec<PathBuf>,
}

impl Walking {
    pub(super) fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Ordering::Relaxed)
    }

    /// An entry that has vanished meanwhile is no failure.
    pub(super) fn note_failure(&self, failure: Failure, relative: &Path, findings: &mut Findings) {
        if !failure.is_absence() {
            findings.batch.failures.push(Failure { path: self.root.shown(relative), ..failure });
        }
    }

    pub(super) fn begin(
        &self,
        findings: &mut Findings,
        post: impl Fn(&mut Findings),
    ) -> Result<(), Failure> {
        let mut root = self.directory(PathBuf::new(), 0, Rules::default(), Vec::new());
        if self.options.follows_links || self.options.obeys_gitignore {
            let real =
                self.root.locate(&root.relative).canonicalize().map_err(Failure::of("scandir"))?;
            if self.options.obeys_gitignore {
                root.rules = self.rules_above(&real, findings);
            }
            root.trail.extend(self.options.follows_links.then_some(real));
        }
        self.list(&Arc::new(root), findings, post)
    }

    fn directory(
        &self,
        relative: PathBuf,
        depth: u32,
        rules: Rules,
        trail: Vec<PathBuf>,
    ) -> Directory {
        Directory { prefix: self.root.shown(&relative).join(""), relative, depth, rules, trail }
    }

    /// The path to open. With links it is the real path, since the system limits the links in one path.
    fn locate(&self, directory: &Directory) -> PathBuf {
        directory.trail.last().cloned().unwrap_or_else(|| self.root.locate(&directory.relative))
    }

    /// The rules between the top of the repository that the root is in, if any, and the root.
    fn rules_above(&self, root: &Path, findings: &mut Findings) -> Rules {
        let mut rules = Rules::default();
        let levels = root.ancestors().position(|path| path.join(".git").exists()).unwrap_or(0);
        let ancestors: Vec<_> = root.ancestors().skip(1).take(levels).collect();
        for ancestor in ancestors.into_iter().rev() {
            let place = Place::Above(root.strip_prefix(ancestor).unwrap_or(root).into());
            let file = ancestor.join(gitignore::FILE_NAME);
            if let Err(failure) = rules.add(&file, place, &self.is_cancelled) {
                self.note_failure(failure, &file, findings);
            }
        }
        rules
    }

    pub(super) fn list(
        &self,
        directory: &Arc<Directory>,
        findings: &mut Findings,
        post: impl Fn(&mut Findings),
    ) -> Result<(), Failure> {
        let path = self.locate(directory);
        let mut rules = directory.rules.clone();
        if self.options.obeys_gitignore {
            let file = directory.relative.join(gitignore::FILE_NAME);
            let place = Place::Within(directory.relative.clone());
            if let Err(failure) =
                rules.add(&path.join(gitignore::FILE_NAME), place, &self.is_cancelled)
            {
                self.note_failure(failure, &file, findings);
            }
        }
        let failed = Failure::of("scandir");
        let entries = open_patiently(&self.is_cancelled, || fs::read_dir(&path).map_err(&failed))?;
        for (count, entry) in (1..).zip(entries) {
            let entry = entry.map_err(&failed)?;
            if let Err(failure) = self.visit(directory, &rules, &entry, findings) {
                self.note_failure(failure, &directory.relative.join(entry.file_name()), findings);
            }
            if count % POST_EVERY == 0 {
                post(findings);
                if self.is_cancelled() {
                    break;
                }
            }
        }
        Ok(())
    }

    fn visit(
        &self,
        parent: &Arc<Directory>,
        rules: &Rules,
        entry: &DirEntry,
        findings: &mut Findings,
    ) -> Result<(), Failure> {
        let options = &self.options;
        let name = entry.file_name();
        let is_filtered = options.obeys_gitignore || options.globs.are_in_use();
        let relative = is_filtered.then(|| parent.relative.join(&name));
        let relative = relative.as_deref();
        if relative.is_some_and(|path| options.globs.excludes(path))
            || (options.obeys_gitignore && name == ".git")
        {
            return Ok(());
        }
        let mut kind = kind_of(entry.file_type().map_err(Failure::of("lstat"))?);
        let mut target = None;
        if kind == Kind::Symlink && options.follows_links {
            (kind, target) = follow(&entry.path(), &parent.trail)?;
        }
        if relative.is_some_and(|path| rules.ignore(path, kind == Kind::Directory)) {
            return Ok(());
        }

        let depth = parent.depth + 1;
        let may_hold_matches = || relative.is_none_or(|path| options.globs.may_include_under(path));
        if kind == Kind::Directory && depth < options.max_depth && may_hold_matches() {
            let mut trail = parent.trail.clone();
            match target {
                Some(real) => trail.push(real),
                None => _ = trail.last_mut().map(|own| own.push(&name)),
            }
            let directory =
                self.directory(parent.relative.join(&name), depth, rules.clone(), trail);
            findings.jobs.push(Job::List(Arc::new(directory)));
        }
        if options.kinds.contains(&kind) && relative.is_none_or(|path| options.globs.includes(path))
        {
            if kind == Kind::File && options.reads {
                findings.jobs.push(Job::Read(Arc::clone(parent), name.into_boxed_os_str()));
            } else {
                parent.show(&name, kind, findings);
            }
        }
        Ok(())
    }

    pub(super) fn read(
        &self,
        parent: &Directory,
        name: &OsStr,
        findings: &mut Findings,
    ) -> Result<(), Failure> {
        let mut path = self.locate(parent);
        path.push(name);
        let file = contents::open(&path, self.options.follows_links, &self.is_cancelled)?;
        let metadata = file.metadata().map_err(Failure::of("fstat"))?;
        // If it is no longer a regular file, it counts as having vanished.
        if metadata.is_file() {
            findings.batch.push_contents(contents::read(file, metadata.len())?);
            parent.show(name, Kind::File, findings);
        }
        Ok(())
    }
}

impl Directory {
    fn show(&self, name: &OsStr, kind: Kind, findings: &mut Findings) {
        findings.batch.push(
            self.prefix.as_os_str().as_encoded_bytes(),
            name.as_encoded_bytes(),
            kind,
        );
    }
}

fn kind_of(file_type: FileType) -> Kind {
    match file_type {
        _ if file_type.is_file() => Kind::File,
        _ if file_type.is_dir() => Kind::Directory,
        _ if file_type.is_symlink() => Kind::Symlink,
        _ => Kind::Other,
    }
}

/// What a link counts as, and for a directory its real path. One that is broken, or that leads to a
/// directory which the walk is already inside, stays a link.
fn follow(link: &Path, trail: &[PathBuf]) -> Result<(Kind, Option<PathBuf>), Failure> {
    let kind = match fs::metadata(link).map_err(Failure::of("stat")) {
        Err(failure) if failure.is_absence() => Kind::Symlink,
        metadata => kind_of(metadata?.file_type()),
    };
    if kind != Kind::Directory {
        return Ok((kind, None));
    }
    let real = link.canonicalize().map_err(Failure::of("realpath"))?;
    let leads_back = trail.iter().any(|visited| visited.starts_with(&real));
    Ok(if leads_back { (Kind::Symlink, None) } else { (kind, Some(real)) })
}
