//! The class that `lib/fs/walk.js` talks to.

use napi::bindgen_prelude::{Array, BufferSlice, Either, Object};
use napi::{Env, Error, Result, Status};
use napi_derive::napi;

use super::list::items;
use super::{Packed, SystemFailure, pack, to_path};
use crate::fs::{Batch, Globs, Kind, Options, Walk};
use crate::node::wake::WakeHandle;
use crate::runtime::DEFAULT_WORKERS;

const MAX_WORKERS: f64 = 16.0;

#[napi(object, object_to_js = false)]
pub struct WalkOptions<'env> {
    /// The first letter of each type to yield.
    pub kinds: String,
    pub read: bool,
    #[napi(ts_type = "Array<string>")]
    pub include: Option<Array<'env>>,
    #[napi(ts_type = "Array<string>")]
    pub exclude: Array<'env>,
    pub gitignore: bool,
    pub max_depth: f64,
    pub follow_symlinks: bool,
    pub limit: Option<f64>,
}

#[napi(object, object_from_js = false)]
pub struct Entries<'env> {
    /// Each path and a NUL: a string, or bytes if any of them is not UTF-8.
    pub paths: Either<String, BufferSlice<'env>>,
    /// The first letter of each entry's type.
    pub kinds: String,
    /// For each file that was read, its length in the scratch buffer or a buffer of its own.
    #[napi(ts_type = "Array<number | Buffer>")]
    pub contents: Vec<Packed<'env>>,
    pub failures: Vec<SystemFailure>,
    pub root_failure: Option<SystemFailure>,
    pub is_last: bool,
}

#[napi]
pub struct Walker {
    /// `None` once it is closed.
    walk: Option<Walk>,
    wake: WakeHandle,
}

#[napi]
impl Walker {
    /// After each `request`, `owner.wake()` is called from the event loop.
    #[napi(constructor, catch_unwind)]
    pub fn new(
        env: &Env,
        root: Either<String, BufferSlice>,
        options: WalkOptions,
        owner: Object,
    ) -> Result<Self> {
        let all_kinds = [Kind::File, Kind::Directory, Kind::Symlink, Kind::Other].into_iter();
        let include = options.include.as_ref().map(items).transpose()?;
        let options = Options {
            kinds: all_kinds
                .filter(|&kind| options.kinds.contains(char::from(kind as u8)))
                .collect(),
            reads: options.read,
            globs: Globs::new(include.as_deref(), &items(&options.exclude)?)
                .map_err(|message| Error::new(Status::InvalidArg, message))?,
            obeys_gitignore: options.gitignore,
            max_depth: options.max_depth as u32,
            follows_links: options.follow_symlinks,
            max_workers: options
                .limit
                .map_or(*DEFAULT_WORKERS, |limit| (limit.min(MAX_WORKERS) as usize).max(1)),
        };
        let wake = WakeHandle::new(env, &owner)?;
        Ok(Self { walk: Some(Walk::new(to_path(root), options, wake.waker())), wake })
    }

    /// Keeps the process alive until the next `take`.
    #[napi(catch_unwind)]
    pub fn request(&mut self) {
        self.wake.keep_process_alive(self.walk.is_some());
        self.walk.as_ref().inspect(|walk| walk.request());
    }

    #[napi(catch_unwind)]
    pub fn take<'env>(
        &mut self,
        env: &'env Env,
        mut scratch: BufferSlice,
    ) -> Result<Entries<'env>> {
        self.wake.keep_process_alive(false);
        let (batch, is_last) = self.walk.as_ref().map_or((Batch::default(), true), Walk::take);
        let mut scratch = &mut *scratch;
        let contents = batch.contents.into_iter().map(|data| pack(env, &mut scratch, data));
        Ok(Entries {
            paths: match String::from_utf8(batch.paths) {
                Ok(text) => Either::A(text),
                Err(error) => Either::B(BufferSlice::copy_from(env, error.as_bytes())?),
            },
            kinds: batch.kinds,
            contents: contents.collect::<Result<_>>()?,
            failures: batch.failures.into_iter().map(Into::into).collect(),
            root_failure: batch.root_failure.map(Into::into),
            is_last,
        })
    }

    #[napi(catch_unwind)]
    pub fn close(&mut self) {
        self.wake.keep_process_alive(false);
        self.walk = None;
    }
}
