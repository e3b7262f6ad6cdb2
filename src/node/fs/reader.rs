//! The class that `lib/fs/read-file.js` talks to.

use napi::bindgen_prelude::{BufferSlice, Either, Either4, Object};
use napi::{Env, Result};
use napi_derive::napi;

use super::{SystemFailure, algorithm_named, to_buffer, to_path};
use crate::fs::{Outcome, Reader};
use crate::node::wake::WakeHandle;

/// A read that is left to Node.
#[napi(object, object_from_js = false)]
pub struct Declined<'env> {
    /// Only after a `chdir`: the path that the given one meant.
    #[napi(ts_type = "Buffer")]
    pub moved: Option<BufferSlice<'env>>,
}

type Item<'env> = Either4<u32, BufferSlice<'env>, SystemFailure, Declined<'env>>;

#[napi]
pub struct FileReader {
    reader: Reader,
    wake: WakeHandle,
    pending: usize,
}

#[napi]
impl FileReader {
    /// `owner.wake()` is called from the event loop when there is something to `take`. With `hash`, it
    /// gives hashes in place of contents.
    #[napi(constructor, catch_unwind)]
    pub fn new(env: &Env, owner: Object, hash: Option<String>) -> Result<Self> {
        let wake = WakeHandle::new(env, &owner)?;
        Ok(Self { reader: Reader::new(algorithm_named(hash)?, wake.waker()), wake, pending: 0 })
    }

    #[napi(catch_unwind)]
    pub fn request(&mut self, id: u32, path: Either<String, BufferSlice>) {
        self.pending += 1;
        self.wake.keep_process_alive(true);
        self.reader.request(id, to_path(path));
    }

    /// For each finished read its id, and then its failure; a `Declined`; the length of its
    /// contents, if they were copied to the next free bytes of `scratch`; or else a buffer of its own.
    #[napi(catch_unwind, ts_return_type = "Array<number | Buffer | SystemFailure | Declined>")]
    pub fn take<'env>(
        &mut self,
        env: &'env Env,
        mut scratch: BufferSlice,
    ) -> Result<Vec<Item<'env>>> {
        let finished = self.reader.take();
        self.pending -= finished.len();
        self.wake.keep_process_alive(self.pending > 0);
        let mut scratch = &mut *scratch;
        let pairs = finished.into_iter().flat_map(|(id, outcome)| {
            let item = match outcome {
                Outcome::Read(data) => match scratch.split_off_mut(..data.len()) {
                    Some(room) => {
                        room.copy_from_slice(&data);
                        Either4::A(data.len() as u32)
                    }
                    None => to_buffer(env, data)
                        .map_or(Either4::D(Declined { moved: None }), Either4::B),
                },
                Outcome::Failed(failure) => Either4::C(failure.into()),
                Outcome::Declined(location) => {
                    let path = location.absolute().as_os_str().as_encoded_bytes();
                    let moved = location.has_moved().then(|| to_buffer(env, path.into()).ok());
                    Either4::D(Declined { moved: moved.flatten() })
                }
            };
            [Either4::A(id), item]
        });
        Ok(pairs.collect())
    }
}
