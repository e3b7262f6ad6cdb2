//! Lets a process that is about to exit wait until the server has its slots back.

use std::time::Instant;

use parking_lot::{Condvar, Mutex};
use slab::Slab;

/// The deadline of each departure that is under way.
static UNDER_WAY: Mutex<Slab<Instant>> = Mutex::new(Slab::new());
static ENDED: Condvar = Condvar::new();

pub struct Departure(usize);

impl Departure {
    /// Nobody waits for it beyond the deadline.
    pub fn begin(deadline: Instant) -> Self {
        Self(UNDER_WAY.lock().insert(deadline))
    }
}

impl Drop for Departure {
    fn drop(&mut self) {
        let mut under_way = UNDER_WAY.lock();
        under_way.remove(self.0);
        if under_way.is_empty() {
            ENDED.notify_all();
        }
    }
}

/// Blocks the thread.
pub fn await_departures() {
    let mut under_way = UNDER_WAY.lock();
    if let Some(deadline) = under_way.iter().map(|(_, &deadline)| deadline).max() {
        ENDED.wait_while_until(&mut under_way, |under_way| !under_way.is_empty(), deadline);
    }
}
