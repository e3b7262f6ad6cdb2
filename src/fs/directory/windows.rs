//! Win32 opens files only by path, so a directory is its path, and is checked not to be a link.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, FileType};
use std::io;
use std::os::windows::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use crate::fs::metadata::{Identity, Kind, Metadata};

const FILE_FLAG_BACKUP_SEMANTICS: u32 = 0x0200_0000;
const FILE_FLAG_OPEN_REPARSE_POINT: u32 = 0x0020_0000;
/// From 1601 to 1970, in the 100 ns ticks of a `FILETIME`.
const EPOCH_TICKS: i64 = 116_444_736_000_000_000;

pub struct Directory(PathBuf);

/// The entries of a directory.
#[derive(Default)]
pub struct Entries {
    all: Vec<(OsString, Option<Kind>)>,
    taken: usize,
}

impl Entries {
    pub fn next_entry(&mut self) -> Option<(&OsStr, Option<Kind>)> {
        let (name, kind) = self.all.get(self.taken)?;
        self.taken += 1;
        Some((name, *kind))
    }

    pub fn is_empty(&self) -> bool {
        self.taken == self.all.len()
    }

    pub fn memory_usage(&self) -> usize {
        self.all.iter().map(|entry| size_of_val(entry) + entry.0.len()).sum()
    }
}

pub fn open_file(path: &Path) -> io::Result<File> {
    File::open(path)
}

pub fn metadata_of(file: &File) -> io::Result<Metadata> {
    let (metadata, information) = (file.metadata()?, winapi_util::file::information(file)?);
    let kind = kind_of(metadata.file_type());
    let format = match kind {
        Kind::Directory => 0o040_000,
        Kind::Symlink => 0o120_000,
        Kind::File | Kind::Other => 0o100_000,
    };
    let modified_ms = (metadata.last_write_time() as i64 - EPOCH_TICKS) as f64 / 1e4;
    Ok(Metadata {
        kind,
        size: metadata.len(),
        inode: (information.volume_serial_number(), information.file_index()),
        blocks: metadata.len().div_ceil(512),
        modified_ms,
        changed_ms: modified_ms,
        mode: format | if metadata.permissions().readonly() { 0o444 } else { 0o666 },
        links: information.number_of_links(),
    })
}

fn open_for_metadata(path: &Path, follows_links: bool) -> io::Result<File> {
    let links = if follows_links { 0 } else { FILE_FLAG_OPEN_REPARSE_POINT };
    let flags = FILE_FLAG_BACKUP_SEMANTICS | links;
    File::options().access_mode(0).custom_flags(flags).open(path)
}

impl Directory {
    pub fn open(path: &Path) -> io::Result<Self> {
        Self::checked(path.into(), &path.metadata()?)
    }

    pub fn open_child(&self, name: &OsStr, follows_links: bool) -> io::Result<Self> {
        let path = self.0.join(name);
        let metadata = if follows_links { path.metadata() } else { path.symlink_metadata() }?;
        Self::checked(path, &metadata)
    }

    fn checked(path: PathBuf, metadata: &fs::Metadata) -> io::Result<Self> {
        metadata.is_dir().then_some(Self(path)).ok_or(io::ErrorKind::NotADirectory.into())
    }

    pub fn open_file(&self, name: &OsStr, follows_links: bool) -> io::Result<File> {
        let path = self.0.join(name);
        if !follows_links && path.symlink_metadata()?.is_symlink() {
            return Err(io::ErrorKind::NotFound.into());
        }
        File::open(path)
    }

    pub fn metadata(&self, name: &OsStr, follows_links: bool) -> io::Result<Metadata> {
        metadata_of(&open_for_metadata(&self.0.join(name), follows_links)?)
    }

    pub fn identity(&self) -> io::Result<Identity> {
        let file = open_for_metadata(&self.0, true)?;
        Ok(Identity { inode: metadata_of(&file)?.inode, created: file.metadata()?.created().ok() })
    }

    pub fn list(&self, is_cancelled: &AtomicBool) -> io::Result<Entries> {
        let all = fs::read_dir(&self.0)?
            .take_while(|_| !is_cancelled.load(Ordering::Relaxed))
            .map(|entry| {
                entry.map(|entry| (entry.file_name(), entry.file_type().ok().map(kind_of)))
            })
            .collect::<io::Result<_>>()?;
        Ok(Entries { all, taken: 0 })
    }
}

fn kind_of(file_type: FileType) -> Kind {
    match file_type {
        _ if file_type.is_file() => Kind::File,
        _ if file_type.is_dir() => Kind::Directory,
        _ if file_type.is_symlink() => Kind::Symlink,
        _ => Kind::Other,
    }
}
