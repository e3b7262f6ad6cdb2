//! Lists a directory to its end before any of it is yielded. Otherwise an entry that the consumer renames
//! could be met again under its new name.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::gitignore::Rules;
use super::job::{Folder, Job, Listing};
use super::worker::Worker;
use crate::fs::failure::Failure;
use crate::fs::glob::Filter;

/// `PATH_MAX` on Linux. A longer path could be walked, but the user could not open it.
const MAX_PATH_BYTES: usize = 4096;

impl Worker<'_> {
    /// Makes the job that lists the root.
    pub fn begin(&mut self) -> Result<(), Failure> {
        let (root, options) = (&self.context.root, &self.context.options);
        let is_excluded = options.filter.as_ref().is_some_and(Filter::excludes_root);
        let mut folder = Folder { is_excluded, ..Folder::default() };
        if !options.is_relative {
            folder.prefix = root.shown(Path::new("")).into_os_string().into_encoded_bytes();
        }
        if options.follows_links || options.gitignore.is_some() {
            let real = root.location.absolute().canonicalize().map_err(Failure::of("scandir"))?;
            if let Some(git) = &options.gitignore {
                let Some(rules) = self.rules_above(&real, git)? else {
                    return self.cursor.enter(&folder.place).map(drop);
                };
                folder.ignoring = Some((rules, real.clone()));
            }
            folder.trail.extend(options.follows_links.then_some(real));
        }
        self.findings.jobs.push((Job::List(Arc::new(folder)), 0));
        Ok(())
    }

    pub fn list(&mut self, folder: &Arc<Folder>) -> Result<(), Failure> {
        let (context, relative) = (self.context, &folder.place.relative);
        let failed = |error| Failure::of("scandir")(error).at(relative);
        if relative.as_os_str().len() > MAX_PATH_BYTES {
            return Err(failed(ErrorKind::InvalidFilename.into()));
        }
        let directory = self.cursor.enter(&folder.place)?;
        let entries =
            self.cursor.with_spare(|| directory.list(&context.is_cancelled).map_err(failed))?;
        context.largest_listing.fetch_max(entries.memory_usage(), Ordering::Relaxed);
        let rules = match (&folder.ignoring, &context.options.gitignore) {
            (Some((outer, base)), Some(git)) => {
                self.rules_in(&directory, relative, outer, base, git)?
            }
            _ => Rules::default(),
        };
        self.select(&directory, &mut Listing { folder: Arc::clone(folder), entries, rules })
    }
}
