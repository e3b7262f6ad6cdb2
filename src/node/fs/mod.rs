//! The classes behind `bagpipe/fs`, and what they share: paths in, contents and errors out.

mod list;
pub mod reader;
pub mod walker;

use std::path::PathBuf;

use napi::bindgen_prelude::{BufferSlice, Either};
use napi::{Env, Error, Result, Status};
use napi_derive::napi;

use crate::fs::{Algorithm, Code, Failure};

/// From this size a file's memory is handed over. Below it, a copy is cheaper and is freed sooner.
const HANDED_OVER_FROM: usize = 1 << 20;

fn to_path(path: Either<String, BufferSlice>) -> PathBuf {
    match path {
        Either::A(text) => text.into(),
        #[cfg(unix)]
        Either::B(bytes) => {
            <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(&bytes).into()
        }
        // As for Node, a Buffer holds UTF-8 on Windows.
        #[cfg(windows)]
        Either::B(bytes) => String::from_utf8_lossy(&bytes).into_owned().into(),
    }
}

fn to_buffer(env: &Env, data: Vec<u8>) -> Result<BufferSlice<'_>> {
    if data.len() < HANDED_OVER_FROM {
        BufferSlice::copy_from(env, data)
    } else {
        // napi-rs copies instead where external buffers are forbidden, as in Electron.
        BufferSlice::from_data(env, data)
    }
}

fn algorithm_named(name: Option<String>) -> Result<Option<Algorithm>> {
    let unknown = || Error::new(Status::InvalidArg, "The hash algorithm is not known");
    name.map(|name| Algorithm::named(&name).ok_or_else(unknown)).transpose()
}

#[napi(object, object_from_js = false)]
pub struct SystemFailure {
    /// libuv's name for the error, or its number.
    pub code: Either<String, i32>,
    pub syscall: String,
    pub path: String,
    /// Only for an error that is ours and not the system's.
    pub reason: Option<String>,
}

impl From<Failure> for SystemFailure {
    fn from(failure: Failure) -> Self {
        Self {
            code: match failure.code() {
                Code::Name(name) => Either::A(name.into()),
                #[cfg(unix)]
                Code::Number(number) => Either::B(number),
            },
            syscall: failure.syscall.into(),
            path: failure.path.to_string_lossy().into_owned(),
            reason: failure.reason(),
        }
    }
}
