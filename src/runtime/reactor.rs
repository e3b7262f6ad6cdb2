//! A tokio runtime on one thread of its own, started at first use.

use std::{future, io, thread};

use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle};

/// Keep it in a static. Its runtime is never dropped, because dropping one blocks.
pub struct Reactor {
    thread_name: &'static str,
    enable_drivers: fn(&mut Builder) -> &mut Builder,
    handle: Mutex<Option<Handle>>,
}

impl Reactor {
    pub const fn new(
        thread_name: &'static str,
        enable_drivers: fn(&mut Builder) -> &mut Builder,
    ) -> Self {
        Self { thread_name, enable_drivers, handle: Mutex::new(None) }
    }

    /// Fails if the system has no thread or descriptor to spare, and tries again on the next call.
    pub fn handle(&self) -> io::Result<Handle> {
        let mut started = self.handle.lock();
        if let Some(handle) = &*started {
            return Ok(handle.clone());
        }
        let runtime = (self.enable_drivers)(&mut Builder::new_current_thread()).build()?;
        let handle = runtime.handle().clone();
        thread::Builder::new()
            .name(self.thread_name.into())
            .spawn(move || runtime.block_on(future::pending::<()>()))?;
        Ok(started.insert(handle).clone())
    }
}
