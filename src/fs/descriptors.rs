//! Opens a file, waiting if the process has no descriptor left, or another process has a lease on it.
//!
//! The system bounds the wait for a lease. That for a descriptor is counted for the whole process, so that
//! a long backlog of opens fails within one wait and not one each.

use std::io::{self, ErrorKind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::fs::failure::Failure;

const PATIENCE: Duration = Duration::from_secs(2);
const RETRY_EVERY: Duration = Duration::from_millis(10);

/// A shortage that nobody has met for this long is taken to have ended.
const FORGOTTEN_AFTER: Duration = Duration::from_millis(250);

struct Shortage {
    began: Instant,
    last_met: Instant,
}

static SHORTAGE: Mutex<Option<Shortage>> = Mutex::new(None);

/// Lets a successful open skip the lock.
static IS_SHORT: AtomicBool = AtomicBool::new(false);

pub fn open_patiently<T>(
    is_cancelled: &AtomicBool,
    syscall: &'static str,
    open: impl Fn() -> io::Result<T>,
) -> Result<T, Failure> {
    let mut has_waited = false;
    loop {
        match open().map_err(Failure::of(syscall)) {
            // The attempt has asked the holder of the lease to give it up.
            Err(failure)
                if failure.error.kind() == ErrorKind::WouldBlock
                    && !is_cancelled.load(Ordering::Relaxed) =>
            {
                thread::sleep(RETRY_EVERY);
            }
            Err(failure) if failure.is_lack_of_descriptors() => {
                if is_cancelled.load(Ordering::Relaxed) || age_of_shortage() > PATIENCE {
                    return Err(failure);
                }
                has_waited = true;
                thread::sleep(RETRY_EVERY);
            }
            outcome => {
                // A directory that opens at once ends no shortage: it may have taken the last descriptor.
                let is_relief = has_waited || syscall != "scandir";
                if outcome.is_ok() && is_relief && IS_SHORT.load(Ordering::Relaxed) {
                    IS_SHORT.store(false, Ordering::Relaxed);
                }
                return outcome;
            }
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
