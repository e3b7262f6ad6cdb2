//! Results of a walk, laid out so that JavaScript takes many with few calls.

use crate::fs::failure::Failure;

const FULL_ENTRIES: usize = 512;
const FULL_BYTES: usize = 256 << 10;

/// The value is the entry's letter in `Batch::kinds`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Kind {
    File = b'f',
    Directory = b'd',
    Symlink = b's',
    Other = b'o',
}

#[derive(Default)]
pub struct Batch {
    /// Each path and a NUL. It need not be UTF-8.
    pub paths: Vec<u8>,
    pub kinds: String,
    /// One for each file, if files are read.
    pub contents: Vec<Vec<u8>>,
    content_bytes: usize,
    pub failures: Vec<Failure>,
    pub root_failure: Option<Failure>,
}

impl Batch {
    /// `prefix` is the directory's path, with its separator.
    pub fn push(&mut self, prefix: &[u8], name: &[u8], kind: Kind) {
        self.paths.extend_from_slice(prefix);
        self.paths.extend_from_slice(name);
        self.paths.push(0);
        self.kinds.push(char::from(kind as u8));
    }

    pub fn push_contents(&mut self, data: Vec<u8>) {
        self.content_bytes += data.len();
        self.contents.push(data);
    }

    pub fn append(&mut self, other: &mut Self) {
        self.paths.append(&mut other.paths);
        self.kinds.push_str(&other.kinds);
        other.kinds.clear();
        self.contents.append(&mut other.contents);
        self.content_bytes += std::mem::take(&mut other.content_bytes);
        self.failures.append(&mut other.failures);
        self.root_failure = self.root_failure.take().or(other.root_failure.take());
    }

    pub fn bytes(&self) -> usize {
        self.paths.len() + self.content_bytes
    }

    fn len(&self) -> usize {
        self.kinds.len() + self.failures.len() + usize::from(self.root_failure.is_some())
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn is_full(&self) -> bool {
        self.len() >= FULL_ENTRIES || self.bytes() >= FULL_BYTES
    }
}
