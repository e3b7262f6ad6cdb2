//! Lists a directory: decides which entries are yielded, and which directories are entered.

use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::mem;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};
use std::sync::Arc;

use super::gitignore::{self, Rules};
use super::job::{Files, Folder, Job};
use super::repository;
use super::worker::{Details, Worker};
use crate::fs::contents;
use crate::fs::descriptors::open_patiently;
use crate::fs::directory::Directory;
use crate::fs::failure::Failure;
use crate::fs::glob::Subject;
use crate::fs::metadata::Kind;

/// Files are handed out in groups of this many, so that other workers can help with a long listing.
const FILES_PER_JOB: usize = 64;

/// `PATH_MAX` on Linux. A longer path could be walked, but the user could not open it.
const MAX_PATH_BYTES: usize = 4096;

/// One directory while it is listed.
struct Listing<'a> {
    folder: &'a Arc<Folder>,
    directory: &'a Directory,
    subject: Subject,
    files: Vec<OsString>,
}

impl Worker<'_> {
    pub fn begin(&mut self) -> Result<(), Failure> {
        let (root, options) = (&self.context.root, &self.context.options);
        let mut folder = Folder::default();
        if !options.is_relative {
            folder.prefix = root.shown(Path::new("")).into_os_string().into_encoded_bytes();
        }
        if options.follows_links || options.obeys_gitignore {
            let real = root.location.absolute().canonicalize().map_err(Failure::of("scandir"))?;
            if options.obeys_gitignore {
                let Some(rules) = self.rules_above(&real) else {
                    return self.cursor.enter(Path::new(""), None).map(drop);
                };
                folder.ignoring = Some((rules, real.clone()));
            }
            folder.trail.extend(options.follows_links.then_some(real));
        }
        self.list(folder)
    }

    /// The rules between the top of the repository that the root is in, if any, and the root. `None` if
    /// they ignore the root.
    fn rules_above(&mut self, root: &Path) -> Option<Rules> {
        let mut tops = root.ancestors().map(repository::rules_at).enumerate();
        let (levels, mut rules) =
            tops.find_map(|(level, rules)| Some((level, rules?))).unwrap_or_default();
        let paths: Vec<_> = root.ancestors().take(levels + 1).collect();
        for pair in paths.windows(2).rev() {
            let (child, parent) = (pair[0], pair[1]);
            if let Ok(directory) = Directory::open(parent)
                && let Err(failure) = self.add_gitignore(&mut rules, &directory, parent)
            {
                self.note_failure(failure, &parent.join(gitignore::FILE_NAME));
            }
            if rules.ignore(child, true) {
                return None;
            }
        }
        Some(rules)
    }

    /// Git reads only a regular file there, and follows no link.
    fn add_gitignore(
        &self,
        rules: &mut Rules,
        directory: &Directory,
        base: &Path,
    ) -> Result<(), Failure> {
        let name = OsStr::new(gitignore::FILE_NAME);
        // If the directory cannot be searched, the work on its entries will say so.
        let Some(metadata) =
            directory.metadata(name, false).ok().filter(|found| found.kind == Kind::File)
        else {
            return Ok(());
        };
        let file = open_patiently(&self.context.is_cancelled, "open", || {
            directory.open_file(name, false)
        })?;
        contents::read(file, metadata.size)
            .and_then(|text| rules.add(&text, base))
            .map_err(Failure::of("read"))
    }

    pub fn list(&mut self, mut folder: Folder) -> Result<(), Failure> {
        if folder.relative.as_os_str().len() > MAX_PATH_BYTES {
            return Err(Failure::of("scandir")(ErrorKind::InvalidFilename.into()));
        }
        let directory =
            self.cursor.enter(&folder.relative, folder.trail.last().map(AsRef::as_ref))?;
        if let Some((rules, base)) = &mut folder.ignoring {
            // The rules of an outer repository end where an inner one begins.
            if directory.metadata(OsStr::new(repository::MARKER), true).is_ok() {
                *rules = repository::rules_at(base).unwrap_or_else(|| mem::take(rules));
            }
            if let Err(failure) = self.add_gitignore(rules, &directory, base) {
                self.note_failure(failure, &folder.relative.join(gitignore::FILE_NAME));
            }
        }
        let is_filtered = self.context.options.filter.is_some();
        let subject = Subject::under(if is_filtered { &folder.relative } else { Path::new("") });
        let folder = &Arc::new(folder);
        let mut listing = Listing { folder, directory: &directory, subject, files: Vec::new() };
        let outcome = directory.list(|name, kind| {
            if let Err(failure) = self.judge(&mut listing, name, kind) {
                self.note_failure(failure, &folder.relative.join(name));
            }
            let has_group = listing.files.len() == FILES_PER_JOB;
            if has_group {
                self.hand_out(&mut listing);
            }
            if has_group || self.findings.batch.is_full() {
                self.outlet.publish(&mut self.findings);
            }
            !self.context.is_cancelled()
        });
        self.hand_out(&mut listing);
        self.cursor.leave(&folder.relative, directory);
        outcome.map_err(Failure::of("scandir"))
    }

    fn hand_out(&mut self, listing: &mut Listing) {
        if !listing.files.is_empty() {
            let files = Files { names: mem::take(&mut listing.files), begun: None };
            self.findings.jobs.push((Job::Visit(Arc::clone(listing.folder), files), 0));
        }
    }

    fn judge(
        &mut self,
        listing: &mut Listing,
        name: &OsStr,
        kind: Option<Kind>,
    ) -> Result<(), Failure> {
        let options = &self.context.options;
        let Listing { folder, directory, subject, files } = listing;
        if options.obeys_gitignore && name == repository::MARKER {
            return Ok(());
        }
        let own_metadata = || directory.metadata(name, false).map_err(Failure::of("lstat"));
        let own_kind = kind.map_or_else(|| own_metadata().map(|metadata| metadata.kind), Ok)?;
        let mut select = |kind| {
            let is_directory = kind == Kind::Directory;
            let filter = options.filter.as_ref();
            filter.map_or_else(Default::default, |filter| {
                filter.select(subject.named(name, is_directory), folder.is_excluded)
            })
        };
        let (mut kind, mut target) = (own_kind, None);
        // A link that is unwanted whatever it leads to is not followed, so it cannot cause an error.
        if kind == Kind::Symlink
            && options.follows_links
            && select(Kind::Directory).matters() | select(kind).matters()
        {
            (kind, target) = follow(directory, name, &folder.trail)?;
        }
        let selection = select(kind);
        let is_ignored = |(rules, base): &(Rules, PathBuf)| {
            !rules.is_empty() && rules.ignore(&base.join(name), kind == Kind::Directory)
        };
        if !selection.matters() || folder.ignoring.as_ref().is_some_and(is_ignored) {
            return Ok(());
        }

        if kind == Kind::Directory && selection.is_entered && folder.depth + 1 < options.max_depth {
            let separator = if options.is_relative { '/' } else { MAIN_SEPARATOR };
            let child = child_of(folder, name, separator, target);
            self.findings
                .jobs
                .push((Job::List(Folder { is_excluded: selection.is_excluded, ..child }), 0));
        }
        if !selection.is_yielded || !options.kinds.contains(&kind) {
            return Ok(());
        }
        if kind == Kind::File && (options.reads || options.hash.is_some() || options.has_stats) {
            files.push(name.into());
        } else {
            let stat = || directory.metadata(name, kind != own_kind).map_err(Failure::of("lstat"));
            let metadata = options.has_stats.then(stat).transpose()?;
            self.emit(folder, name, kind, Details { metadata, ..Details::default() });
        }
        Ok(())
    }
}

/// `target` is the real path of a directory that is reached through a link.
fn child_of(parent: &Folder, name: &OsStr, separator: char, target: Option<PathBuf>) -> Folder {
    let mut trail = parent.trail.clone();
    match target {
        Some(real) => trail.push(real),
        None => _ = trail.last_mut().map(|own| own.push(name)),
    }
    Folder {
        relative: parent.relative.join(name),
        prefix: [&parent.prefix, name.as_encoded_bytes(), &[separator as u8]].concat(),
        depth: parent.depth + 1,
        is_excluded: false,
        ignoring: parent.ignoring.as_ref().map(|(rules, base)| (rules.clone(), base.join(name))),
        trail,
    }
}

/// What a link counts as, and for a directory its real path. One that is broken, or that leads to a
/// directory which the walk is already inside, stays a link.
fn follow(
    directory: &Directory,
    name: &OsStr,
    trail: &[PathBuf],
) -> Result<(Kind, Option<PathBuf>), Failure> {
    let kind = match directory.metadata(name, true).map_err(Failure::of("stat")) {
        Err(failure) if failure.is_absence() => Kind::Symlink,
        metadata => metadata?.kind,
    };
    let Some(own) = trail.last().filter(|_| kind == Kind::Directory) else {
        return Ok((kind, None));
    };
    let real = own.join(name).canonicalize().map_err(Failure::of("realpath"))?;
    let leads_back = trail.iter().any(|visited| visited.starts_with(&real));
    Ok(if leads_back { (Kind::Symlink, None) } else { (kind, Some(real)) })
}
