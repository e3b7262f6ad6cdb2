//! Names are resolved from the open directory. That saves the system a walk down the whole path, and no
//! link that is put in the place of an ancestor can redirect it.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags, Stat, fstat, openat, statat};
use rustix::io::retry_on_intr;

use crate::fs::metadata::{Kind, Metadata};

/// Opening never waits for a writer, even if a FIFO has taken a file's place.
const FILE: OFlags = OFlags::NONBLOCK.union(OFlags::NOCTTY);

pub struct Directory(OwnedFd);

fn open(base: impl AsFd, path: &OsStr, flags: OFlags, follows_links: bool) -> io::Result<OwnedFd> {
    let links = if follows_links { OFlags::empty() } else { OFlags::NOFOLLOW };
    let flags = flags | links | OFlags::RDONLY | OFlags::CLOEXEC;
    Ok(retry_on_intr(|| openat(&base, path, flags, Mode::empty()))?)
}

pub fn open_file(path: &Path) -> io::Result<File> {
    open(CWD, path.as_os_str(), FILE, true).map(File::from)
}

pub fn metadata_of(file: &File) -> io::Result<Metadata> {
    Ok(convert(&fstat(file)?))
}

impl Directory {
    pub fn open(path: &Path) -> io::Result<Self> {
        open(CWD, path.as_os_str(), OFlags::DIRECTORY, true).map(Self)
    }

    /// It never follows a link.
    pub fn open_child(&self, name: &OsStr) -> io::Result<Self> {
        open(&self.0, name, OFlags::DIRECTORY, false).map(Self)
    }

    pub fn open_file(&self, name: &OsStr, follows_links: bool) -> io::Result<File> {
        open(&self.0, name, FILE, follows_links).map(File::from)
    }

    pub fn metadata(&self, name: &OsStr, follows_links: bool) -> io::Result<Metadata> {
        let flags = if follows_links { AtFlags::empty() } else { AtFlags::SYMLINK_NOFOLLOW };
        Ok(convert(&statat(&self.0, name, flags)?))
    }

    pub fn identity(&self) -> io::Result<(u64, u64)> {
        Ok(convert(&fstat(&self.0)?).identity)
    }

    /// Calls `visit` for each entry until it returns false. Some file systems give no kind. An open
    /// directory can be listed once.
    pub fn list(&self, mut visit: impl FnMut(&OsStr, Option<Kind>) -> bool) -> io::Result<()> {
        #[cfg(target_os = "linux")]
        let mut buffer = [std::mem::MaybeUninit::uninit(); 32 << 10];
        #[cfg(target_os = "linux")]
        let mut entries = rustix::fs::RawDir::new(&self.0, &mut buffer);
        #[cfg(not(target_os = "linux"))]
        let mut entries = rustix::fs::Dir::read_from(&self.0)?;
        while let Some(entry) = entries.next().transpose()? {
            let (name, file_type) = (entry.file_name().to_bytes(), entry.file_type());
            let kind = (file_type != FileType::Unknown).then(|| kind_of(file_type));
            if name != b"." && name != b".." && !visit(OsStr::from_bytes(name), kind) {
                break;
            }
        }
        Ok(())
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
        identity: (stat.st_dev as u64, stat.st_ino as u64),
        blocks: stat.st_blocks as u64,
        modified_ms: stat.st_mtime as f64 * 1e3 + stat.st_mtime_nsec as f64 / 1e6,
        changed_ms: stat.st_ctime as f64 * 1e3 + stat.st_ctime_nsec as f64 / 1e6,
        mode: stat.st_mode as u32,
        links: stat.st_nlink as u64,
    }
}
