//! The class that `lib/fs/read-file.js` talks to.

use napi::bindgen_prelude::{BufferSlice, Either, Either4, Null, Object};
use napi::{Env, Result};
use napi_derive::napi;

use super::{SystemFailure, pack, to_path};
use crate::fs::{Outcome, Reader};
use crate::node::wake::WakeHandle;

type Item<'env> = Either4<u32, BufferSlice<'env>, SystemFailure, Null>;

#[napi]
pub struct FileReader {
    reader: Reader,
    wake: WakeHandle,
    pending: usize,
}

#[napi]
impl FileReader {
    /// `owner.wake()` is called from the event loop when there is something to `take`.
    #[napi(constructor, catch_unwind)]
    pub fn new(env: &Env, owner: Object) -> Result<Self> {
        let wake = WakeHandle::new(env, &owner)?;
        Ok(Self { reader: Reader::new(wake.waker()), wake, pending: 0 })
    }

    #[napi(catch_unwind)]
    pub fn request(&mut self, id: u32, path: Either<String, BufferSlice>) {
        self.pending += 1;
        self.wake.keep_process_alive(true);
        self.reader.request(id, to_path(path));
    }

    /// For each finished read its id, and then its contents, its failure, or null to leave it to Node.
    #[napi(catch_unwind, ts_return_type = "Array<number | Buffer | SystemFailure | null>")]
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
                Outcome::Read(data) => match pack(env, &mut scratch, data) {
                    Ok(Either::A(length)) => Either4::A(length),
                    Ok(Either::B(buffer)) => Either4::B(buffer),
                    Err(_) => Either4::D(Null),
                },
                Outcome::Failed(failure) => Either4::C(failure.into()),
                Outcome::Declined => Either4::D(Null),
            };
            [Either4::A(id), item]
        });
        Ok(pairs.collect())
    }
}
