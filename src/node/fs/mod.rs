//! The classes behind `bagpipe/fs`, and what they share: paths in, contents and errors out.

mod list;
pub mod reader;
pub mod walker;

use std::path::PathBuf;

use napi::bindgen_prelude::{BufferSlice, Either};
use napi::{Env, Result};
use napi_derive::napi;

use crate::fs::{Code, Failure};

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

/// A file's contents: its length, if it was copied to the next free bytes of the scratch buffer, or
/// else a buffer of its own. JavaScript makes a string or a buffer of each part at once, so that one
/// scratch buffer serves for all small files.
type Packed<'env> = Either<u32, BufferSlice<'env>>;

fn pack<'env>(env: &'env Env, scratch: &mut &mut [u8], data: Vec<u8>) -> Result<Packed<'env>> {
    if let Some(room) = scratch.split_off_mut(..data.len()) {
        room.copy_from_slice(&data);
        Ok(Either::A(data.len() as u32))
    } else if data.len() < HANDED_OVER_FROM {
        BufferSlice::copy_from(env, data).map(Either::B)
    } else {
        // napi-rs copies instead where external buffers are forbidden, as in Electron.
        BufferSlice::from_data(env, data).map(Either::B)
    }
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
            reason: failure.error.get_ref().map(ToString::to_string),
        }
    }
}
