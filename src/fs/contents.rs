//! Reads one regular file to its real end.

use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind, Read};
use std::path::Path;
use std::sync::atomic::AtomicBool;

use super::descriptors::open_patiently;
use crate::fs::failure::Failure;

/// The most that `fs.readFile` reads.
pub const MAX_SIZE: u64 = (1 << 31) - 1;

/// Never waits for a writer, even if a FIFO has taken the file's place.
pub fn open(path: &Path, follows_links: bool, is_cancelled: &AtomicBool) -> Result<File, Failure> {
    let options = open_options(follows_links);
    open_patiently(is_cancelled, || options.open(path).map_err(Failure::of("open")))
}

#[cfg(unix)]
fn open_options(follows_links: bool) -> OpenOptions {
    use std::os::unix::fs::OpenOptionsExt;
    let no_follow = if follows_links { 0 } else { libc::O_NOFOLLOW };
    File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY | no_follow).clone()
}

#[cfg(windows)]
fn open_options(_follows_links: bool) -> OpenOptions {
    File::options().read(true).clone()
}

/// `size` is only a hint: files under /proc report 0, and any file may grow or shrink.
pub fn read(file: File, size: u64) -> Result<Vec<u8>, Failure> {
    read_all(file, size).map_err(Failure::of("read"))
}

fn read_all(file: File, size: u64) -> io::Result<Vec<u8>> {
    let mut data = Vec::new();
    if size > MAX_SIZE {
        return Err(ErrorKind::FileTooLarge.into());
    }
    // With room for one byte more, a read of just `size` bytes shows the end without a second call.
    data.try_reserve_exact(size as usize + 1)?;
    #[cfg(unix)]
    if size > 0 {
        use rustix::{buffer::spare_capacity, io};
        if io::retry_on_intr(|| io::read(&file, spare_capacity(&mut data)))? as u64 == size {
            return Ok(data);
        }
    }
    file.take(MAX_SIZE + 1).read_to_end(&mut data)?;
    if data.len() as u64 > MAX_SIZE { Err(ErrorKind::FileTooLarge.into()) } else { Ok(data) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_to_the_end_whatever_size_was_reported() {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("Cargo.lock");
        let whole = std::fs::read(&path).unwrap();
        let size = whole.len() as u64;
        for reported in [0, 1, size - 1, size, size + 1, size * 9] {
            assert_eq!(read_all(File::open(&path).unwrap(), reported).unwrap(), whole);
        }
    }
}
