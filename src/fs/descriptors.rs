//! Decides how long to go on trying an open, when the process has no descriptor left or another process
//! has a lease on the file.
//!
//! The system bounds the wait for a lease. That for a descriptor is counted for the whole process, so that
//! a long backlog of opens fails within one wait and not one each. Whoever waits must hold no descriptor,
//! or two could wait for each other.

use std::io::{self, ErrorKind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::fs::failure::Failure;

const PATIENCE: Duration = Duration::from_secs(2);
pub const RETRY_EVERY: Duration = Duration::from_millis(10);

/// A shortage that nobody has met for this long is taken to have ended.
const FORGOTTEN_AFTER: Duration = Duration::from_millis(250);

struct Shortage {
    began: Instant,
    last_met: Instant,
}

static SHORTAGE: Mutex<Option<Shortage>> = Mutex::new(None);

/// Lets a successful open skip the lock.
static IS_SHORT: AtomicBool = AtomicBool::new(false);

pub fn should_retry(failure: &Failure) -> bool {
    // An open that would block has asked the holder of the lease to give it up.
    (failure.syscall == "open" && failure.error.kind() == ErrorKind::WouldBlock)
        || (failure.is_lack_of_descriptors() && age_of_shortage() <= PATIENCE)
}

/// Some work has had all the descriptors that it needs, so the wait of the rest begins anew.
pub fn note_progress() {
    if IS_SHORT.load(Ordering::Relaxed) {
        IS_SHORT.store(false, Ordering::Relaxed);
    }
}

pub fn open_patiently<T>(
    is_cancelled: &AtomicBool,
    open: impl Fn() -> io::Result<T>,
) -> Result<T, Failure> {
    loop {
        match open().map_err(Failure::of("open")) {
            Err(failure) if should_retry(&failure) && !is_cancelled.load(Ordering::Relaxed) => {
                thread::sleep(RETRY_EVERY);
            }
            outcome => return outcome.inspect(|_| note_progress()),
        }
    }
}

fn age_of_shortage() -> Duration {
    let mut shortage = SHORTAGE.lock();
    let now = Instant::now();
    let was_short = IS_SHORT.swap(true, Ordering::Relaxed);
    let ongoing =
        shortage.take().filter(|known| was_short && now - known.last_met < FORGOTTEN_AFTER);
    let began = ongoing.map_or(now, |known| known.began);
    *shortage = Some(Shortage { began, last_met: now });
    now - began
}
