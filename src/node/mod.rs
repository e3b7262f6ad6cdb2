//! The addon as Node sees it. Every value from JavaScript is unchecked input, and JavaScript never
//! runs while native state is borrowed.

pub mod event_loop;
pub mod fs;
mod host;
mod link;
pub mod pipe;
mod pipes;
pub mod shared;
mod stack;
mod sys;
mod wake;

use bagpipe_core::protocol::constants;
use napi::bindgen_prelude::{JsObjectValue, Object};
use napi::{Env, Result};
use napi_derive::napi;

/// Adds `call`, `memory` and the protocol's constants to what napi-rs exports.
#[napi(module_exports)]
pub fn register(mut exports: Object, env: Env) -> Result<()> {
    // Our threads outlive a worker that has loaded the addon, and Node would unload it with that worker.
    napi::bindgen_prelude::retain_current_module_for_unload_safety();
    wake::Wakes::install(&env)?;
    pipes::Pipes::install(&env, &mut exports)?;
    for (group, members) in constants() {
        let mut object = Object::new(&env)?;
        for (name, value) in members {
            object.set_named_property(&name, value)?;
        }
        exports.set_named_property(group, object)?;
    }
    Ok(())
}
