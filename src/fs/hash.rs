//! Hashes of files, in constant memory.

use std::fs::File;
use std::hash::Hasher as _;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};

use sha2::Digest;
use sha2::digest::DynDigest;
use twox_hash::XxHash3_64;

const BUFFER_SIZE: usize = 128 << 10;

/// Hashing this much takes about one slice on a thread.
const SLICE: u64 = 4 << 20;

#[derive(Clone, Copy)]
pub enum Algorithm {
    Sha256,
    Sha1,
    Md5,
    Xxh3,
}

enum Hasher {
    Digest(Box<dyn DynDigest + Send>),
    Xxh3(Box<XxHash3_64>),
}

impl Hasher {
    fn update(&mut self, data: &[u8]) {
        match self {
            Self::Digest(digest) => digest.update(data),
            Self::Xxh3(hasher) => hasher.write(data),
        }
    }

    fn finish(self) -> String {
        match self {
            Self::Digest(digest) => hex::encode(digest.finalize()),
            Self::Xxh3(hasher) => hex::encode(hasher.finish().to_be_bytes()),
        }
    }
}

impl Algorithm {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "sha256" => Self::Sha256,
            "sha1" => Self::Sha1,
            "md5" => Self::Md5,
            "xxh3" => Self::Xxh3,
            _ => return None,
        })
    }

    fn hasher(self) -> Hasher {
        match self {
            Self::Sha256 => Hasher::Digest(Box::new(sha2::Sha256::new())),
            Self::Sha1 => Hasher::Digest(Box::new(sha1::Sha1::new())),
            Self::Md5 => Hasher::Digest(Box::new(md5::Md5::new())),
            Self::Xxh3 => Hasher::Xxh3(Box::default()),
        }
    }

    /// In hex.
    pub fn hash(self, data: &[u8]) -> String {
        let mut hasher = self.hasher();
        hasher.update(data);
        hasher.finish()
    }

    pub fn begin(self) -> Hashing {
        Hashing { hasher: self.hasher(), offset: 0 }
    }
}

/// The hash of a file so far.
pub struct Hashing {
    hasher: Hasher,
    offset: u64,
}

impl Hashing {
    /// Hashes the next slice, and returns whether that was the last. `size` is only a hint, which saves
    /// the read that would find the end. `buffer` is for reuse.
    pub fn advance(
        &mut self,
        mut file: &File,
        size: u64,
        buffer: &mut Vec<u8>,
    ) -> io::Result<bool> {
        let wanted = if size == 0 { 4096 } else { size.saturating_add(1).min(BUFFER_SIZE as u64) };
        buffer.resize(buffer.len().max(wanted as usize), 0);
        if self.offset > 0 {
            file.seek(SeekFrom::Start(self.offset))?;
        }
        let end = self.offset + SLICE;
        while self.offset < end {
            let count = match file.read(buffer) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                count => count?,
            };
            self.hasher.update(&buffer[..count]);
            self.offset += count as u64;
            if count == 0 || (self.offset == size && count < buffer.len()) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// In hex.
    pub fn finish(self) -> String {
        self.hasher.finish()
    }
}
