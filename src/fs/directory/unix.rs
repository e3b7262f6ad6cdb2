//! Names are resolved from the open directory. That saves the system a walk down the whole path, and no
//! link that is put in the place of an ancestor can redirect it.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags, Stat, fstat, openat, statat};
use rustix::io::retry_on_intr;

use crate::fs::metadata::{Identity, Kind, Metadata};

/// Opening never waits for a writer, even if a FIFO has taken a file's place.
const FILE: OFlags = OFlags::NONBLOCK.union(OFlags::NOCTTY);

pub struct Directory(File);

/// The entries of a directory, in little more memory than their names take.
#[derive(Default)]
pub struct Entries {
    /// One after another.
    names: Vec<u8>,
    /// The length of each name. Some file systems give no kind.
    details: VecDeque<(u16, Option<Kind>)>,
    offset: usize,
}

impl Entries {
    pub fn next_entry(&mut self) -> Option<(&OsStr, Option<Kind>)> {
        let ((length, kind), start) = (self.details.pop_front()?, self.offset);
        self.offset += usize::from(length);
        Some((OsStr::from_bytes(&self.names[start..self.offset]), kind))
    }

    pub fn is_empty(&self) -> bool {
        self.details.is_empty()
    }

    pub fn memory_usage(&self) -> usize {
        self.names.capacity() + self.details.capacity() * size_of::<(u16, Option<Kind>)>()
    }
}

fn open(base: impl AsFd, path: &OsStr, flags: OFlags, follows_links: bool) -> io::Result<File> {
    let links = if follows_links { OFlags::empty() } else { OFlags::NOFOLLOW };
    let flags = flags | links | OFlags::RDONLY | OFlags::CLOEXEC;
    Ok(retry_on_intr(|| openat(&base, path, flags, Mode::empty()))?.into())
}

pub fn open_file(path: &Path) -> io::Result<File> {
    open(CWD, path.as_os_str(), FILE, true)
}

pub fn metadata_of(file: &File) -> io::Result<Metadata> {
    Ok(convert(&fstat(file)?))
}

impl Directory {
    pub fn open(path: &Path) -> io::Result<Self> {
        open(CWD, path.as_os_str(), OFlags::DIRECTORY, true).map(Self)
    }

    pub fn open_child(&self, name: &OsStr, follows_links: bool) -> io::Result<Self> {
        open(&self.0, name, OFlags::DIRECTORY, follows_links).map(Self)
    }

    pub fn open_file(&self, name: &OsStr, follows_links: bool) -> io::Result<File> {
        open(&self.0, name, FILE, follows_links)
    }

    pub fn metadata(&self, name: &OsStr, follows_links: bool) -> io::Result<Metadata> {
        let flags = if follows_links { AtFlags::empty() } else { AtFlags::SYMLINK_NOFOLLOW };
        Ok(convert(&statat(&self.0, name, flags)?))
    }

    pub fn identity(&self) -> io::Result<Identity> {
        let metadata = self.0.metadata()?;
        Ok(Identity { inode: (metadata.dev(), metadata.ino()), created: metadata.created().ok() })
    }

    /// An open directory can be listed once. On systems other than Linux, it takes a second descriptor.
    pub fn list(&self, is_cancelled: &AtomicBool) -> io::Result<Entries> {
        #[cfg(target_os = "linux")]
        let mut buffer = [std::mem::MaybeUninit::uninit(); 32 << 10];
        #[cfg(target_os = "linux")]
        let mut stream = rustix::fs::RawDir::new(&self.0, &mut buffer);
        #[cfg(not(target_os = "linux"))]
        let mut stream = rustix::fs::Dir::read_from(&self.0)?;
        // Most directories fit, and growing by steps would cost more than the listing.
        let (names, details) = (Vec::with_capacity(512), VecDeque::with_capacity(32));
        let mut entries = Entries { names, details, offset: 0 };
        while !is_cancelled.load(Ordering::Relaxed)
            && let Some(entry) = stream.next().transpose()?
        {
            let (name, file_type) = (entry.file_name().to_bytes(), entry.file_type());
            if name != b"." && name != b".." {
                let kind = (file_type != FileType::Unknown).then(|| kind_of(file_type));
                entries.names.extend_from_slice(name);
                // The system gives the length of a whole entry in 16 bits.
                entries.details.push_back((name.len() as u16, kind));
            }
        }
        Ok(entries)
    }
}

fn kind_of(file_type: FileType) -> Kind {
    match file_type {
        FileType::RegularFile => Kind::File,
        FileType::Directory => Kind::Directory,
        FileType::Symlink => Kind::Symlink,
        _ => Kind::Other,
    }
}

// The widths of the fields differ between systems.
#[allow(clippy::unnecessary_cast)]
fn convert(stat: &Stat) -> Metadata {
    Metadata {
        kind: kind_of(FileType::from_raw_mode(stat.st_mode)),
        size: stat.st_size as u64,
        inode: (stat.st_dev as u64, stat.st_ino as u64),
        blocks: stat.st_blocks as u64,
        modified_ms: stat.st_mtime as f64 * 1e3 + stat.st_mtime_nsec as f64 / 1e6,
        changed_ms: stat.st_ctime as f64 * 1e3 + stat.st_ctime_nsec as f64 / 1e6,
        mode: stat.st_mode as u32,
        links: stat.st_nlink as u64,
    }
}
