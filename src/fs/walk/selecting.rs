//! Decides which entries of a listing are yielded, and which directories are entered.

use std::ffi::OsStr;
use std::mem;
use std::path::{MAIN_SEPARATOR, PathBuf};
use std::sync::Arc;

use super::cursor::displaced;
use super::gitignore::Rules;
use super::job::{Files, Folder, Job, Listing, Options};
use super::repository;
use super::worker::{Details, Worker};
use crate::fs::directory::Directory;
use crate::fs::failure::Failure;
use crate::fs::glob::{Selection, Subject};
use crate::fs::metadata::Kind;

/// The rest of a listing is a job of its own, so that a huge directory is held back like a huge tree.
const ENTRIES_PER_JOB: usize = 1024;

/// Files are handed out in groups of this many, so that several workers can share a directory.
const FILES_PER_JOB: usize = 64;

/// What one job knows of the directory that it selects from.
struct Selector<'a> {
    options: &'a Options,
    folder: &'a Arc<Folder>,
    directory: &'a Directory,
    rules: &'a Rules,
    subject: Subject,
    files: Files,
}

impl Worker<'_> {
    pub fn select(&mut self, directory: &Directory, listing: &mut Listing) -> Result<(), Failure> {
        let Listing { folder, entries, rules } = listing;
        let (options, earlier_jobs) = (&self.context.options, self.findings.jobs.len());
        let (subject, files) = (folder.subject.clone(), Files::default());
        let mut selector = Selector { options, folder, directory, rules, subject, files };
        for _ in 0..ENTRIES_PER_JOB {
            let Some((name, kind)) = entries.next_entry() else { break };
            if let Err(failure) = self.select_entry(&mut selector, name, kind) {
                self.note_failure(failure.at(folder.place.relative.join(name)));
            }
            if selector.files.names.len() == FILES_PER_JOB {
                self.hand_out(&mut selector);
            }
        }
        self.hand_out(&mut selector);

        let place = &folder.place;
        if !entries.is_empty() {
            let (folder, rules) = (Arc::clone(folder), rules.clone());
            let rest = Box::new(Listing { folder, entries: mem::take(entries), rules });
            // It goes under the jobs that have just been made, so that those do not pile up.
            self.findings.jobs.insert(earlier_jobs, (Job::Select(rest), 0));
        }
        if self.findings.jobs.len() > earlier_jobs {
            place
                .remember(directory)
                .map_err(|error| Failure::of("fstat")(error).at(&place.relative))?;
        }
        Ok(())
    }

    fn hand_out(&mut self, selector: &mut Selector) {
        if !selector.files.names.is_empty() {
            let job = Job::Visit(Arc::clone(selector.folder), mem::take(&mut selector.files));
            self.findings.jobs.push((job, 0));
        }
    }

    fn select_entry(
        &mut self,
        selector: &mut Selector,
        name: &OsStr,
        kind: Option<Kind>,
    ) -> Result<(), Failure> {
        let options = selector.options;
        if options.gitignore.is_some() && name == repository::MARKER {
            return Ok(());
        }
        let lstat = || selector.directory.metadata(name, false).map_err(Failure::of("lstat"));
        let kind = kind.map_or_else(|| lstat().map(|metadata| metadata.kind), Ok)?;
        if kind == Kind::Symlink {
            return self.select_link(selector, name);
        }
        selector.set_name(name, false);
        let selection = selector.selection(name, kind);
        self.take(selector, name, kind, selection, None)
    }

    /// A link is followed if all links are, or if a glob spells out its path.
    fn select_link(&mut self, selector: &mut Selector, name: &OsStr) -> Result<(), Failure> {
        let Options { filter, follows_links, kinds, .. } = selector.options;
        selector.set_name(name, true);
        let is_spelled_out =
            filter.as_ref().is_some_and(|all| all.spells_out(&mut selector.subject));
        selector.set_name(name, is_spelled_out && !follows_links);
        let own = selector.selection(name, Kind::Symlink);
        // A link that is unwanted whatever it leads to is not followed, so it cannot cause an error.
        let is_followed = (*follows_links || is_spelled_out)
            && (own.matters() || selector.selection(name, Kind::Directory).matters());
        let target = if is_followed { selector.follow(name, is_spelled_out)? } else { None };
        let Some(target) = target else {
            return self.take(selector, name, Kind::Symlink, own, None);
        };
        let mut selection = selector.selection(name, target.kind);
        // A walk for links still gets the link that it names, in place of the target.
        if !follows_links && own.is_yielded && kinds.contains(&Kind::Symlink) {
            self.take(selector, name, Kind::Symlink, own, None)?;
            selection.is_yielded = false;
        }
        self.take(selector, name, target.kind, selection, Some(target))
    }

    /// Enters and yields the entry, as far as `selection` and the options allow.
    fn take(
        &mut self,
        selector: &mut Selector,
        name: &OsStr,
        kind: Kind,
        selection: Selection,
        target: Option<Target>,
    ) -> Result<(), Failure> {
        let (options, folder, is_link) = (selector.options, selector.folder, target.is_some());
        if kind == Kind::Directory && selection.is_entered && folder.depth + 1 < options.max_depth {
            let child = selector.child(name, selection, target);
            self.findings.jobs.push((Job::List(Arc::new(child)), 0));
        }
        if !selection.is_yielded || !options.kinds.contains(&kind) {
            return Ok(());
        }
        if kind == Kind::File && (options.reads || options.hash.is_some() || options.has_stats) {
            selector.files.names.push((name.into(), is_link));
        } else {
            let stat = || selector.directory.metadata(name, is_link).map_err(Failure::of("lstat"));
            let metadata = options.has_stats.then(stat).transpose()?;
            self.emit(folder, name, kind, Details { metadata, ..Details::default() });
        }
        Ok(())
    }
}

/// What a link that is followed leads to.
struct Target {
    kind: Kind,
    /// Only for a directory, and when all links are followed.
    real: Option<PathBuf>,
}

impl Selector<'_> {
    fn set_name(&mut self, name: &OsStr, is_spelled_link: bool) {
        if self.options.filter.is_some() {
            self.subject.set_name(name, is_spelled_link);
        }
    }

    /// What the globs and git's rules say of the entry whose name was set last.
    fn selection(&mut self, name: &OsStr, kind: Kind) -> Selection {
        let is_directory = kind == Kind::Directory;
        let selection = self.options.filter.as_ref().map_or(Selection::ALL, |filter| {
            filter.select(&mut self.subject, is_directory, self.folder.is_excluded)
        });
        let is_ignored = |(_, base): &(_, PathBuf)| {
            !self.rules.is_empty() && self.rules.ignore(&base.join(name), is_directory)
        };
        if selection.matters() && self.folder.ignoring.as_ref().is_some_and(is_ignored) {
            Selection::NONE
        } else {
            selection
        }
    }

    /// `None` if the link is broken, or leads to a directory that the walk is already inside. A glob can
    /// spell out only so many links, so those make no endless cycle.
    fn follow(&self, name: &OsStr, is_spelled_out: bool) -> Result<Option<Target>, Failure> {
        let stat = || self.directory.metadata(name, true).map_err(Failure::of("stat"));
        let kind = match stat() {
            Err(failure) if failure.is_absence() => return Ok(None),
            metadata => metadata?.kind,
        };
        let trail = &self.folder.trail;
        let Some(own) = trail.last().filter(|_| kind == Kind::Directory) else {
            return Ok(Some(Target { kind, real: None }));
        };
        let real = match own.join(name).canonicalize().map_err(Failure::of("realpath")) {
            // The link is still there, so the path to it has changed.
            Err(failure) if failure.is_absence() && stat().is_ok() => return Err(displaced()),
            real => real?,
        };
        let leads_back = trail.iter().any(|visited| visited.starts_with(&real));
        Ok((is_spelled_out || !leads_back).then_some(Target { kind, real: Some(real) }))
    }

    fn child(&self, name: &OsStr, selection: Selection, target: Option<Target>) -> Folder {
        let (parent, options) = (self.folder, self.options);
        let place = Arc::new(parent.place.child(name, target.is_some()));
        let separator = if options.is_relative { '/' } else { MAIN_SEPARATOR };
        let mut trail = parent.trail.clone();
        match target.and_then(|target| target.real) {
            Some(real) => trail.push(real),
            None => _ = trail.last_mut().map(|own| own.push(name)),
        }
        Folder {
            place,
            prefix: [&parent.prefix, name.as_encoded_bytes(), &[separator as u8]].concat(),
            depth: parent.depth + 1,
            subject: if options.filter.is_some() {
                self.subject.child()
            } else {
                Subject::default()
            },
            is_excluded: selection.is_excluded,
            ignoring: parent
                .ignoring
                .as_ref()
                .map(|(_, base)| (self.rules.clone(), base.join(name))),
            trail,
        }
    }
}
