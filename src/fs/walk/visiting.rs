//! Reads, hashes or stats the regular files of a directory.

use std::ffi::OsStr;
use std::fs::File;
use std::sync::Arc;
use std::{io, mem};

use super::batch::{LARGE_CONTENTS, SMALL_FILE};
use super::job::{BegunHash, Files, Folder, Job};
use super::text::{self, Form};
use super::worker::{Details, Worker};
use crate::fs::contents;
use crate::fs::directory::{Directory, metadata_of};
use crate::fs::failure::Failure;
use crate::fs::metadata::Kind;

enum Progress {
    Done,
    /// The file must wait until this many bytes are free.
    Postponed(usize),
    Paused(BegunHash),
}

impl Worker<'_> {
    /// On a failure, `files` has those that are left.
    pub fn visit(&mut self, folder: &Arc<Folder>, files: &mut Files) -> Result<(), Failure> {
        let directory = self.cursor.enter(&folder.place)?;
        let (mut needed, mut paused) = (0, None);
        while let Some((name, is_link)) = files.names.last() {
            let outcome = self.visit_file(folder, &directory, name, *is_link, &mut files.begun);
            let outcome = outcome.map_err(|failure| failure.at(folder.place.relative.join(name)));
            match self.tolerate(outcome)? {
                None | Some(Progress::Done) => _ = files.names.pop(),
                Some(Progress::Postponed(bytes)) => {
                    needed = bytes;
                    break;
                }
                Some(Progress::Paused(hash)) => {
                    let names = files.names.pop().into_iter().collect();
                    paused = Some(Files { names, begun: Some(Box::new(hash)) });
                    break;
                }
            }
            let is_due = self.findings.batch.is_full() || self.findings.reserved > 0;
            if self.context.is_cancelled() || (is_due && !self.outlet.publish(&mut self.findings)) {
                break;
            }
        }
        // A paused hash is a job of its own, so that another worker can take the other files.
        let others = (!files.names.is_empty()).then(|| mem::take(files));
        for files in others.into_iter().chain(paused) {
            self.findings.jobs.push((Job::Visit(Arc::clone(folder), files), needed));
        }
        Ok(())
    }

    fn visit_file(
        &mut self,
        folder: &Folder,
        directory: &Directory,
        name: &OsStr,
        is_link: bool,
        begun: &mut Option<Box<BegunHash>>,
    ) -> Result<Progress, Failure> {
        let options = &self.context.options;
        let opens = options.reads || options.hash.is_some();
        let mut details = Details::default();
        if !opens || options.max_size < u64::MAX {
            details.metadata =
                Some(directory.metadata(name, is_link).map_err(Failure::of("lstat"))?);
        }
        if opens && details.metadata.is_none_or(|metadata| metadata.size <= options.max_size) {
            let file = self.cursor.open_entry("open", || directory.open_file(name, is_link))?;
            let metadata =
                *details.metadata.insert(metadata_of(&file).map_err(Failure::of("fstat"))?);
            let size = metadata.size;
            if metadata.kind != Kind::File {
                return Ok(Progress::Done);
            } else if options.reads {
                let is_large = size > SMALL_FILE as u64 && size <= contents::MAX_SIZE;
                if is_large && !self.outlet.reserve(&mut self.findings, size as usize) {
                    return Ok(Progress::Postponed(size as usize));
                }
                self.read(file, size, &mut details).map_err(Failure::of("read"))?;
            } else if let Some(algorithm) = options.hash {
                let version = (metadata.inode, metadata.changed_ms);
                // A file that has changed is hashed again without a pause, or that might never end.
                let may_pause = begun.as_ref().is_none_or(|begun| begun.version == version);
                let begun = begun.take().filter(|_| may_pause);
                let mut hashing = begun.map_or_else(|| algorithm.begin(), |begun| begun.hashing);
                while !(hashing.advance(&file, size, &mut self.hash_buffer))
                    .map_err(Failure::of("read"))?
                {
                    if may_pause || self.context.is_cancelled() {
                        return Ok(Progress::Paused(BegunHash { hashing, version }));
                    }
                }
                details.hash = Some(hashing.finish());
            }
        }
        // If it is no longer a regular file, it counts as having vanished.
        if details.metadata.is_some_and(|metadata| metadata.kind == Kind::File) {
            self.emit(folder, name, Kind::File, details);
        }
        Ok(Progress::Done)
    }

    fn read(&mut self, file: File, size: u64, details: &mut Details) -> io::Result<()> {
        let batch = &mut self.findings.batch;
        let start = batch.small.len();
        let mut large = if size > SMALL_FILE as u64 {
            Some(contents::read(file, size)?)
        } else {
            // One allocation serves the whole batch.
            batch.small.reserve_exact((2 * SMALL_FILE + 1).saturating_sub(start));
            contents::append(file, size, &mut batch.small)
                .inspect_err(|_| batch.small.truncate(start))?;
            // The file may be larger than it said.
            (batch.small.len() - start > SMALL_FILE).then(|| batch.small.drain(start..).collect())
        };
        let data = large.as_deref().unwrap_or(&batch.small[start..]);
        details.hash = self.context.options.hash.map(|algorithm| algorithm.hash(data));
        let (form, converted) =
            if self.context.options.decodes_utf8 { text::prepare(data) } else { (Form::Raw, None) };
        if let Some(converted) = converted {
            batch.small.truncate(start);
            if converted.len() > SMALL_FILE {
                large = Some(converted);
            } else {
                large = None;
                batch.small.extend(converted);
            }
        }
        let small_length = (batch.small.len() - start) as f64;
        details.contents =
            Some((if large.is_some() { LARGE_CONTENTS } else { small_length }, form));
        batch.large.extend(large);
        Ok(())
    }
}
