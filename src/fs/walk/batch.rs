//! Results of a walk, laid out so that JavaScript takes many with few calls.

use std::mem;

use crate::fs::failure::Failure;
use crate::fs::metadata::Kind;

const FULL_ENTRIES: usize = 1024;

/// A file that is larger has a buffer of its own. It is also the size at which a batch is full.
pub const SMALL_FILE: usize = 256 << 10;

/// In place of the length of an entry's contents.
pub const NO_CONTENTS: f64 = -1.0;
pub const LARGE_CONTENTS: f64 = -2.0;

#[derive(Default)]
pub struct Batch {
    /// JSON strings, each followed by a comma: for each entry its path, and its hash or null if files
    /// are hashed. Parsing gives each string memory of its own, which slicing one long string would not.
    pub text: Vec<u8>,
    pub kinds: String,
    /// For each entry, the length and the `Form` of its contents, if files are read, and
    /// then its stats if those are wanted.
    pub numbers: Vec<f64>,
    /// The contents of the small files, one after another.
    pub small: Vec<u8>,
    pub large: Vec<Vec<u8>>,
    /// The index and the bytes of each path that is not UTF-8.
    pub raw_paths: Vec<(usize, Vec<u8>)>,
    pub failures: Vec<Failure>,
    pub root_failure: Option<Failure>,
}

impl Batch {
    pub fn push(&mut self, path: &[u8], kind: Kind) {
        if let Ok(text) = str::from_utf8(path) {
            self.push_text(Some(text));
        } else {
            self.raw_paths.push((self.kinds.len(), path.to_vec()));
            self.push_text(Some(&String::from_utf8_lossy(path)));
        }
        self.kinds.push(char::from(kind as u8));
    }

    pub fn push_text(&mut self, text: Option<&str>) {
        serde_json::to_writer(&mut self.text, &text).expect("writing to a vector cannot fail");
        self.text.push(b',');
    }

    /// Whether the two together would not be full.
    pub fn has_room_for(&self, other: &Self) -> bool {
        self.len() + other.len() < FULL_ENTRIES && self.bytes() + other.bytes() < SMALL_FILE
    }

    pub fn append(&mut self, mut other: Self) {
        let raw_paths = mem::take(&mut other.raw_paths).into_iter();
        self.raw_paths.extend(raw_paths.map(|(index, path)| (self.kinds.len() + index, path)));
        self.text.append(&mut other.text);
        self.kinds.push_str(&other.kinds);
        self.numbers.append(&mut other.numbers);
        self.small.append(&mut other.small);
        self.large.append(&mut other.large);
        self.failures.append(&mut other.failures);
        self.root_failure = self.root_failure.take().or(other.root_failure);
    }

    /// Of contents.
    pub fn bytes(&self) -> usize {
        self.small.len() + self.large.iter().map(Vec::len).sum::<usize>()
    }

    pub fn len(&self) -> usize {
        self.kinds.len() + self.failures.len() + usize::from(self.root_failure.is_some())
    }

    pub fn is_full(&self) -> bool {
        self.len() >= FULL_ENTRIES || self.bytes() >= SMALL_FILE
    }
}
