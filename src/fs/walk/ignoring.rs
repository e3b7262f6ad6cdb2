//! Gathers the rules of git that hold in a directory. A file that cannot be used is reported, and the walk
//! goes on without it.

use std::ffi::OsStr;
use std::path::Path;

use super::gitignore::{FILE_NAME, Rules};
use super::repository::{self, GitEnvironment, Repository};
use super::worker::Worker;
use crate::fs::contents;
use crate::fs::directory::Directory;
use crate::fs::failure::Failure;
use crate::fs::metadata::Kind;

impl Worker<'_> {
    /// The rules between the top of the repository that the root is in, if any, and the root. `None` if
    /// they ignore the root.
    pub fn rules_above(
        &mut self,
        root: &Path,
        git: &GitEnvironment,
    ) -> Result<Option<Rules>, Failure> {
        let mut below = Vec::new();
        for path in root.ancestors() {
            if let Some(repository) = self.tolerate(Repository::at(path))?.flatten() {
                // The top's own listing reads its rules.
                if below.is_empty() {
                    break;
                }
                let rules = self.tolerate(repository.rules(git))?.unwrap_or_default();
                return self.rules_down(rules, path, &below);
            }
            below.push(path);
        }
        Ok(Some(Rules::default()))
    }

    /// `below` has the directories between `top` and the root, the root first.
    fn rules_down(
        &mut self,
        mut rules: Rules,
        top: &Path,
        below: &[&Path],
    ) -> Result<Option<Rules>, Failure> {
        let mut parent = top;
        for child in below.iter().rev() {
            let file = parent.join(FILE_NAME);
            if !file.is_symlink() {
                self.tolerate(repository::add_file(&mut rules, &file, parent))?;
            }
            if rules.ignore(child, true) {
                return Ok(None);
            }
            parent = child;
        }
        Ok(Some(rules))
    }

    /// The rules for the entries of `directory`, whose absolute path is `base`.
    pub fn rules_in(
        &mut self,
        directory: &Directory,
        relative: &Path,
        outer: &Rules,
        base: &Path,
        git: &GitEnvironment,
    ) -> Result<Rules, Failure> {
        let mut own = None;
        if directory.metadata(OsStr::new(repository::MARKER), true).is_ok() {
            let read = || Repository::at(base)?.map(|found| found.rules(git)).transpose();
            let outcome = self.cursor.with_spare(read);
            own = self.tolerate(outcome)?.flatten();
        }
        // The rules of an outer repository end where an inner one begins.
        let mut rules = own.unwrap_or_else(|| outer.clone());
        let outcome = self.add_gitignore(&mut rules, directory, base);
        self.tolerate(outcome.map_err(|failure| failure.at(relative.join(FILE_NAME))))?;
        Ok(rules)
    }

    /// Git reads only a regular file there, and follows no link.
    fn add_gitignore(
        &mut self,
        rules: &mut Rules,
        directory: &Directory,
        base: &Path,
    ) -> Result<(), Failure> {
        let name = OsStr::new(FILE_NAME);
        // If the directory cannot be searched, the work on its entries will say so.
        let Some(metadata) =
            directory.metadata(name, false).ok().filter(|found| found.kind == Kind::File)
        else {
            return Ok(());
        };
        let file = self.cursor.open_entry("open", || directory.open_file(name, false))?;
        contents::read(file, metadata.size)
            .and_then(|text| rules.add(&text, base))
            .map_err(Failure::of("read"))
    }
}
