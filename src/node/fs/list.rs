//! An array from JavaScript. A `Vec` parameter would reserve room for the length that the array
//! claims, and a sparse one can claim enough to abort the process.

use napi::Result;
use napi::bindgen_prelude::{Array, FromNapiValue};

pub fn items<T: FromNapiValue>(array: &Array) -> Result<Vec<T>> {
    (0..array.len()).filter_map(|index| array.get(index).transpose()).collect()
}
