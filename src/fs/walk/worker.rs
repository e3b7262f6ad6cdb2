//! What one worker has for the length of a slice, and how it adds an entry to its batch.

use std::ffi::OsStr;

use super::batch::{Batch, NO_CONTENTS};
use super::cursor::Cursor;
use super::job::{Context, Folder, Job, Outlet};
use super::state::Findings;
use super::text::Form;
use crate::fs::descriptors;
use crate::fs::failure::Failure;
use crate::fs::metadata::{Kind, Metadata};

pub struct Worker<'a> {
    pub context: &'a Context,
    pub outlet: &'a dyn Outlet,
    pub cursor: Cursor<'a>,
    pub findings: Findings<Job>,
    pub hash_buffer: Vec<u8>,
    pub has_missed_entry: bool,
    path: Vec<u8>,
}

/// What an entry has beyond its path and kind.
#[derive(Default)]
pub struct Details {
    pub metadata: Option<Metadata>,
    /// Their length or `LARGE_CONTENTS`, and their form. They are in the batch already.
    pub contents: Option<(f64, Form)>,
    pub hash: Option<String>,
}

impl<'a> Worker<'a> {
    pub fn new(context: &'a Context, outlet: &'a dyn Outlet) -> Self {
        let cursor = Cursor::new(context);
        let findings = Findings { batch: Batch::default(), jobs: Vec::new(), reserved: 0 };
        Self {
            context,
            outlet,
            cursor,
            findings,
            hash_buffer: Vec::new(),
            has_missed_entry: false,
            path: Vec::new(),
        }
    }

    pub fn emit(&mut self, folder: &Folder, name: &OsStr, kind: Kind, details: Details) {
        let (options, batch) = (&self.context.options, &mut self.findings.batch);
        self.path.clone_from(&folder.prefix);
        self.path.extend_from_slice(name.as_encoded_bytes());
        batch.push(&self.path, kind);
        if options.hash.is_some() {
            batch.push_text(details.hash.as_deref());
        }
        if options.reads {
            let (length, form) = details.contents.unwrap_or((NO_CONTENTS, Form::Raw));
            batch.numbers.extend([length, (form as u8).into()]);
        }
        if let Some(metadata) = details.metadata.filter(|_| options.has_stats) {
            batch.numbers.extend(metadata.numbers());
        }
    }

    /// The failure's path is from the root, or absolute. An entry that has vanished meanwhile is no
    /// failure, but the root must stay.
    pub fn note_failure(&mut self, failure: Failure) {
        let (root, batch) = (&self.context.root, &mut self.findings.batch);
        if failure.path.as_os_str().is_empty() {
            batch.root_failure = Some(failure.at(root.location.given()));
        } else if failure.is_absence() {
            self.has_missed_entry = true;
        } else {
            let path = root.shown(&failure.path);
            batch.failures.push(failure.at(path));
        }
    }

    /// Notes a failure so that the job can go on, unless the job should be tried again for it.
    pub fn tolerate<T>(&mut self, outcome: Result<T, Failure>) -> Result<Option<T>, Failure> {
        match outcome {
            Err(failure) if !descriptors::should_retry(&failure) => {
                self.note_failure(failure);
                Ok(None)
            }
            outcome => outcome.map(Some),
        }
    }
}
