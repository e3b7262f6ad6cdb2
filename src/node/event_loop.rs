//! A clock and a `setImmediate` that no test environment can fake or remove.

use bagpipe_core::Now;
use napi::bindgen_prelude::Object;
use napi::{Env, Result};
use napi_derive::napi;

use super::wake::WakeHandle;
use crate::runtime::RealClock;

#[napi]
pub struct EventLoop {
    wake: WakeHandle,
}

#[napi]
impl EventLoop {
    #[napi(constructor, catch_unwind)]
    pub fn new(env: &Env, owner: Object) -> Result<Self> {
        Ok(Self { wake: WakeHandle::new(env, &owner)? })
    }

    /// With true, `owner.wake()` is called from the event loop, and the process lives until a call
    /// with false.
    #[napi(catch_unwind)]
    pub fn set_awaited(&mut self, is_awaited: bool) {
        self.wake.keep_process_alive(is_awaited);
        if is_awaited {
            self.wake.waker().wake();
        }
    }
}

/// In milliseconds.
#[napi]
pub fn real_time() -> f64 {
    RealClock.read().as_millis()
}
