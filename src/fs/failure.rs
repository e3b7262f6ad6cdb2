//! An I/O error, in the terms that Node reports one in.

use std::io::{self, ErrorKind};
use std::path::PathBuf;

pub struct Failure {
    pub syscall: &'static str,
    pub error: io::Error,
    /// As the user gave it. It is empty for `readFile`, where JavaScript has the path.
    pub path: PathBuf,
}

impl Failure {
    /// For `map_err`.
    pub fn of(syscall: &'static str) -> impl Fn(io::Error) -> Self {
        move |error| Self { syscall, error, path: PathBuf::new() }
    }

    pub fn at(self, path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), ..self }
    }

    /// Only for an error that is ours and not the system's.
    pub fn reason(&self) -> Option<String> {
        self.error.get_ref().map(ToString::to_string)
    }

    /// Whether it means only that the path leads nowhere.
    pub fn is_absence(&self) -> bool {
        let is_missing =
            matches!(self.error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory);
        (is_missing && self.reason().is_none()) || matches!(self.code(), Code::Name("ELOOP"))
    }

    pub fn is_lack_of_descriptors(&self) -> bool {
        matches!(self.code(), Code::Name("EMFILE" | "ENFILE"))
    }

    pub fn code(&self) -> Code {
        match self.error.raw_os_error() {
            Some(number) => system_code(number),
            None => Code::Name(match self.error.kind() {
                ErrorKind::NotFound => "ENOENT",
                ErrorKind::FileTooLarge => "EFBIG",
                ErrorKind::OutOfMemory => "ENOMEM",
                ErrorKind::IsADirectory => "EISDIR",
                ErrorKind::NotADirectory => "ENOTDIR",
                ErrorKind::InvalidFilename => "ENAMETOOLONG",
                _ => "EINVAL",
            }),
        }
    }
}

/// How libuv knows an error.
pub enum Code {
    Name(&'static str),
    #[cfg(unix)]
    Number(i32),
}

#[cfg(unix)]
fn system_code(number: i32) -> Code {
    match number {
        libc::ELOOP => Code::Name("ELOOP"),
        libc::EMFILE => Code::Name("EMFILE"),
        libc::ENFILE => Code::Name("ENFILE"),
        _ => Code::Number(-number),
    }
}

/// The codes that opening, listing and reading can give, as `uv_translate_sys_error` names them.
#[cfg(windows)]
fn system_code(number: i32) -> Code {
    Code::Name(match number {
        // File or path not found; invalid drive, name, path or reparse data.
        2 | 3 | 15 | 123 | 161 | 4392 => "ENOENT",
        4 => "EMFILE",
        5 | 1314 => "EPERM",
        8 | 14 => "ENOMEM",
        23 | 110 | 1117 | 1393 => "EIO",
        // Sharing and lock violations.
        32 | 33 => "EBUSY",
        87 => "EINVAL",
        111 | 206 => "ENAMETOOLONG",
        // libuv's `scandir` gives this name for a file in place of a directory.
        267 => "ENOTDIR",
        1920 => "EACCES",
        1921 => "ELOOP",
        _ => "UNKNOWN",
    })
}
