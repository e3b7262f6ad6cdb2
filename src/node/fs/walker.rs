//! The class that `lib/fs/walk.js` talks to.

use napi::bindgen_prelude::{Array, BufferSlice, Either, Float64Array, Object};
use napi::{Env, Error, Result, Status};
use napi_derive::napi;

use super::list::items;
use super::{SystemFailure, algorithm_named, to_buffer, to_path};
use crate::fs::{Batch, Filter, Kind, Options, Walk};
use crate::node::wake::WakeHandle;
use crate::runtime::DEFAULT_WORKERS;

const MAX_WORKERS: f64 = 16.0;

#[napi(object, object_to_js = false)]
pub struct WalkOptions<'env> {
    /// The first letter of each type to yield.
    pub kinds: String,
    pub read: bool,
    pub decode_utf8: bool,
    pub hash: Option<String>,
    pub stats: bool,
    pub max_size: f64,
    pub relative: bool,
    #[napi(ts_type = "Array<string>")]
    pub include: Option<Array<'env>>,
    #[napi(ts_type = "Array<string>")]
    pub exclude: Array<'env>,
    pub gitignore: bool,
    pub max_depth: f64,
    pub follow_symlinks: bool,
    pub limit: Option<f64>,
}

/// A `Batch`, which documents the layout. The contents of its small files are in the scratch buffer.
#[napi(object, object_from_js = false)]
pub struct Entries<'env> {
    /// A JSON array.
    pub text: String,
    /// The first letter of each entry's type.
    pub kinds: String,
    pub numbers: Option<Float64Array>,
    #[napi(ts_type = "Array<Buffer>")]
    pub large: Vec<BufferSlice<'env>>,
    #[napi(ts_type = "Array<[number, Buffer]>")]
    pub raw_paths: Vec<(u32, BufferSlice<'env>)>,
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
        let kinds: Vec<_> =
            all_kinds.filter(|&kind| options.kinds.contains(char::from(kind as u8))).collect();
        let filter = Filter::new(
            include.as_deref(),
            &items(&options.exclude)?,
            kinds.contains(&Kind::Directory),
        );
        let options = Options {
            kinds,
            reads: options.read,
            decodes_utf8: options.decode_utf8,
            hash: algorithm_named(options.hash)?,
            has_stats: options.stats,
            max_size: options.max_size as u64,
            is_relative: options.relative,
            filter: filter.map_err(|message| Error::new(Status::InvalidArg, message))?,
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
        let room = scratch.get_mut(..batch.small.len());
        room.ok_or_else(|| Error::from_reason("The scratch buffer is too small"))?
            .copy_from_slice(&batch.small);
        let items = str::from_utf8(&batch.text).unwrap_or_default().trim_end_matches(',');
        let raw_path = |(index, path)| Ok((index as u32, to_buffer(env, path)?));
        Ok(Entries {
            text: ["[", items, "]"].concat(),
            kinds: batch.kinds,
            numbers: (!batch.numbers.is_empty()).then(|| Float64Array::new(batch.numbers)),
            large: batch
                .large
                .into_iter()
                .map(|data| to_buffer(env, data))
                .collect::<Result<_>>()?,
            raw_paths: batch.raw_paths.into_iter().map(raw_path).collect::<Result<_>>()?,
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
