//! The directories that one worker has open: the last that it was in, and a few above that.
//!
//! A directory is reached from the nearest of those, or from the root, one name at a time, and through no
//! link that the walk has not chosen to follow. The cursor ends with the worker's slice, so a walk that is
//! held back has no descriptor. Each directory that is opened again is therefore checked to be the same.

use std::io::{self, ErrorKind};
use std::iter;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::job::Context;
use super::place::Place;
use crate::fs::descriptors;
use crate::fs::directory::Directory;
use crate::fs::failure::Failure;
use crate::fs::metadata::Identity;

/// With what is opened inside the last of them, a worker has four descriptors.
const MAX_OPEN: usize = 3;

pub struct Cursor<'a> {
    context: &'a Context,
    /// Each is inside the one before it.
    open: Vec<(Arc<Place>, Rc<Directory>)>,
}

impl<'a> Cursor<'a> {
    pub fn new(context: &'a Context) -> Self {
        Self { context, open: Vec::new() }
    }

    /// A failure has its path from the root.
    pub fn enter(&mut self, place: &Arc<Place>) -> Result<Rc<Directory>, Failure> {
        let position = |step| self.open.iter().position(|(open, _)| Arc::ptr_eq(open, step));
        let ancestry = iter::successors(Some(place), |step| step.parent.as_ref());
        let route: Vec<_> = ancestry.clone().take_while(|step| position(step).is_none()).collect();
        let nearest = ancestry.skip(route.len()).find_map(position);
        self.open.truncate(nearest.map_or(0, |index| index + 1));
        for step in route.into_iter().rev() {
            let directory = self.descend(step).map_err(|failure| {
                // Only a displacement has a reason, and it names the directory that was displaced.
                if failure.reason().is_some() { failure } else { failure.at(&place.relative) }
            })?;
            if self.open.len() == MAX_OPEN {
                self.open.remove(0);
            }
            self.open.push((Arc::clone(step), Rc::new(directory)));
        }
        Ok(Rc::clone(&self.open[self.open.len() - 1].1))
    }

    /// Enters `place` from the root, through nothing that is open already.
    pub fn reenter(&mut self, place: &Arc<Place>) -> Result<Rc<Directory>, Failure> {
        self.open.clear();
        self.enter(place)
    }

    /// If `operation` lacks a descriptor, the directories above the current one give up theirs.
    pub fn with_spare<T>(
        &mut self,
        operation: impl Fn() -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        match operation() {
            Err(failure) if failure.is_lack_of_descriptors() && self.open.len() > 1 => {
                self.open.drain(..self.open.len() - 1);
                operation()
            }
            outcome => outcome,
        }
    }

    /// Opens an entry of the current directory, which is as much as any job needs at once.
    pub fn open_entry<T>(
        &mut self,
        syscall: &'static str,
        open: impl Fn() -> io::Result<T>,
    ) -> Result<T, Failure> {
        let opened = self.with_spare(|| open().map_err(Failure::of(syscall)));
        opened.inspect(|_| descriptors::note_progress())
    }

    /// Opens `place`, whose parent is the current directory.
    fn descend(&mut self, place: &Place) -> Result<Directory, Failure> {
        let vanished = || Failure::of("scandir")(ErrorKind::NotFound.into());
        if place.is_lost.load(Ordering::Relaxed) {
            return Err(vanished());
        }
        let opened = match (self.open.last().cloned(), place.relative.file_name()) {
            (Some((_, parent)), Some(name)) => {
                self.open_entry("scandir", || parent.open_child(name, place.is_link))
            }
            _ => self.context.root.location.reach(Directory::open).map_err(Failure::of("scandir")),
        };
        let Some(known) = place.identity.get() else { return opened };
        let is_replaced = match opened {
            Ok(directory) => {
                if directory.identity().map_err(Failure::of("scandir"))?.inode == known.inode {
                    return Ok(directory);
                }
                true
            }
            Err(failure) if failure.is_absence() => false,
            Err(failure) => return Err(failure),
        };
        let Some(parent) = &place.parent else { return Err(displaced()) };
        let is_displaced = is_replaced || self.holds(parent, known, place.is_link)?;
        let is_first = !place.is_lost.swap(true, Ordering::Relaxed);
        Err(if is_first && is_displaced { displaced().at(&place.relative) } else { vanished() })
    }

    /// Whether `parent` has that directory under any name. With no descriptor to ask, it is the only way
    /// to tell a directory that was renamed from one that was deleted.
    fn holds(
        &mut self,
        parent: &Arc<Place>,
        wanted: &Identity,
        follows_links: bool,
    ) -> Result<bool, Failure> {
        // An open directory can be listed only once.
        let parent = self.reenter(parent)?;
        let list = || parent.list(&self.context.is_cancelled).map_err(Failure::of("scandir"));
        let mut entries = self.with_spare(list)?;
        while let Some((name, _)) = entries.next_entry() {
            if parent.metadata(name, follows_links).is_ok_and(|found| found.inode == wanted.inode) {
                let open = || parent.open_child(name, follows_links)?.identity();
                return Ok(self.open_entry("scandir", open)? == *wanted);
            }
        }
        Ok(false)
    }
}

pub fn displaced() -> Failure {
    let reason = "the directory was moved or replaced during the walk";
    Failure::of("scandir")(io::Error::new(ErrorKind::NotFound, reason))
}
