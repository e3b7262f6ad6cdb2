//! The class that `lib/fs/walk.js` talks to.

use std::mem;

use napi::bindgen_prelude::{Array, BufferSlice, Either, Float64Array, Object, ObjectFinalize};
use napi::{Env, Error, Result, Status};
use napi_derive::napi;

use super::list::items;
use super::{SystemFailure, algorithm_named, to_buffer, to_path};
use crate::fs::{Batch, Filter, GitEnvironment, Kind, Options, Walk};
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
    pub gitignore: Option<GitPaths<'env>>,
    pub max_depth: f64,
    pub follow_symlinks: bool,
    pub limit: Option<f64>,
}

/// A `GitEnvironment`, which documents the fields.
#[napi(object, object_to_js = false)]
pub struct GitPaths<'env> {
    pub home: Option<String>,
    #[napi(ts_type = "Array<string>")]
    pub configs: Array<'env>,
    pub excludes_file: Option<String>,
}

impl GitPaths<'_> {
    fn into_environment(self) -> Result<GitEnvironment> {
        Ok(GitEnvironment {
            home: self.home.map(Into::into),
            configs: items::<String>(&self.configs)?.into_iter().map(Into::into).collect(),
            excludes_file: self.excludes_file.map(Into::into),
        })
    }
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

#[napi(custom_finalize)]
pub struct Walker {
    /// `None` once it is closed.
    walk: Option<Walk>,
    wake: WakeHandle,
    filter_bytes: usize,
    /// What V8 has been told that the walk holds. It collects an abandoned walk soon only if it knows.
    reported_bytes: usize,
}

impl ObjectFinalize for Walker {
    fn finalize(mut self, env: Env) -> Result<()> {
        self.report_memory(&env, 0)
    }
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
        let filter = Filter::new(include.as_deref(), &items(&options.exclude)?)
            .map_err(|message| Error::new(Status::InvalidArg, message))?;
        let filter_bytes = filter.as_ref().map_or(0, Filter::memory_usage);
        let options = Options {
            kinds,
            reads: options.read,
            decodes_utf8: options.decode_utf8,
            hash: algorithm_named(options.hash)?,
            has_stats: options.stats,
            max_size: options.max_size as u64,
            is_relative: options.relative,
            filter,
            gitignore: options.gitignore.map(GitPaths::into_environment).transpose()?,
            max_depth: options.max_depth as u32,
            follows_links: options.follow_symlinks,
            max_workers: options
                .limit
                .map_or(*DEFAULT_WORKERS, |limit| (limit.min(MAX_WORKERS) as usize).max(1)),
        };
        let wake = WakeHandle::new(env, &owner)?;
        let walk = Some(Walk::new(to_path(root), options, wake.waker()));
        let mut walker = Self { walk, wake, filter_bytes, reported_bytes: 0 };
        walker.report_memory(env, filter_bytes)?;
        Ok(walker)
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
        if let Some(walk) = self.walk.as_ref().filter(|_| !is_last) {
            self.report_memory(env, self.filter_bytes + walk.read_ahead())?;
        }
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
    pub fn close(&mut self, env: &Env) -> Result<()> {
        self.wake.keep_process_alive(false);
        self.walk = None;
        self.report_memory(env, 0)
    }

    fn report_memory(&mut self, env: &Env, bytes: usize) -> Result<()> {
        let change = bytes as i64 - mem::replace(&mut self.reported_bytes, bytes) as i64;
        env.adjust_external_memory(change).map(drop)
    }
}
