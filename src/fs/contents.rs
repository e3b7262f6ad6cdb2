//! Reads one regular file to its real end.

use std::fs::File;
use std::io::{self, ErrorKind, Read};

/// The most that `fs.readFile` reads.
pub const MAX_SIZE: u64 = (1 << 31) - 1;

/// `size` is only a hint: files under /proc report 0, and any file may grow or shrink.
pub fn read(file: File, size: u64) -> io::Result<Vec<u8>> {
    let mut data = Vec::new();
    append(file, size, &mut data).map(|()| data)
}

/// On an error, `data` may have gained a part of the file.
pub fn append(file: File, size: u64, data: &mut Vec<u8>) -> io::Result<()> {
    if size > MAX_SIZE {
        return Err(ErrorKind::FileTooLarge.into());
    }
    let start = data.len();
    // With room for one byte more, a read of just `size` bytes shows the end without a second call.
    data.try_reserve(size as usize + 1)?;
    #[cfg(unix)]
    if size > 0 {
        use rustix::{buffer::spare_capacity, io};
        if io::retry_on_intr(|| io::read(&file, spare_capacity(data)))? as u64 == size {
            return Ok(());
        }
    }
    file.take(MAX_SIZE + 1).read_to_end(data)?;
    if (data.len() - start) as u64 > MAX_SIZE {
        Err(ErrorKind::FileTooLarge.into())
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_to_the_end_whatever_size_was_reported() {
        let path = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("Cargo.lock");
        let whole = std::fs::read(&path).unwrap();
        let size = whole.len() as u64;
        for reported in [0, 1, size - 1, size, size + 1, size * 9] {
            assert_eq!(read(File::open(&path).unwrap(), reported).unwrap(), whole);
        }
    }
}
