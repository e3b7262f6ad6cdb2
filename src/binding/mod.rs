//! The addon as Node sees it. Every value from JavaScript is unchecked input, and JavaScript never
//! runs while native state is borrowed.

mod answer;
mod driver;
pub mod files;
mod host;
mod hot;
mod link;
mod list;
mod options;
pub mod pipe;
mod pipes;
mod sys;

use napi::bindgen_prelude::{Function, JsObjectValue, Object};
use napi::{Env, Result};
use napi_derive::napi;

#[napi(module_exports)]
pub fn register(exports: Object, env: Env) -> Result<()> {
    host::Host::install(&env)?;
    let class: Function = exports.get_named_property("Pipe")?;
    hot::define_all(&env, &class.get_named_property("prototype")?)
}
