//! The addon as Node sees it. Every value from JavaScript is unchecked input, and JavaScript never
//! runs while native state is borrowed.

pub mod fs;
mod host;
mod link;
pub mod pipes;
pub mod shared;
mod sys;
mod wake;

use napi::bindgen_prelude::Object;
use napi::{Env, Result};
use napi_derive::napi;

/// Adds `call` and `memory` to what napi-rs exports.
#[napi(module_exports)]
pub fn register(mut exports: Object, env: Env) -> Result<()> {
    // Our threads outlive a worker that has loaded the addon, and Node would unload it with that worker.
    napi::bindgen_prelude::retain_current_module_for_unload_safety();
    wake::Wakes::install(&env)?;
    pipes::Pipes::install(&env, &mut exports)
}
