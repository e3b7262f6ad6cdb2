//! Lets a process that is about to exit wait until the server has its slots back.

use std::time::Duration;

use parking_lot::{Condvar, Mutex};

const MAX_WAIT: Duration = Duration::from_secs(1);

static UNDER_WAY: Mutex<usize> = Mutex::new(0);
static ENDED: Condvar = Condvar::new();

pub struct Departure(());

impl Departure {
    pub fn begin() -> Self {
        *UNDER_WAY.lock() += 1;
        Self(())
    }
}

impl Drop for Departure {
    fn drop(&mut self) {
        *UNDER_WAY.lock() -= 1;
        ENDED.notify_all();
    }
}

/// Blocks the thread.
pub fn await_departures() {
    ENDED.wait_while_for(&mut UNDER_WAY.lock(), |count| *count > 0, MAX_WAIT);
}
