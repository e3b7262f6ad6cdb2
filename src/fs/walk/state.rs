//! What the workers of one walk share with its consumer: the jobs, the results, and their bounds.
//!
//! No job begins while the results that wait are at their bounds. The room for a large file is reserved
//! before it is read, so one that exceeds the bound by itself is read only when the consumer waits for it.

use std::collections::VecDeque;
use std::mem;

use super::batch::Batch;

const MAX_ENTRIES: usize = 8192;
const MAX_BYTES: usize = 4 << 20;

/// A path of a usual length, with a hash or stats.
const ENTRY_BYTES: usize = 128;

/// About how many bytes the results take when they are at their bounds.
pub fn capacity(has_contents: bool) -> usize {
    MAX_ENTRIES * ENTRY_BYTES + if has_contents { MAX_BYTES } else { 0 }
}

/// What a worker has found, and not yet published.
pub struct Findings<Job> {
    pub batch: Batch,
    /// Each with the bytes that must be free before it can begin.
    pub jobs: Vec<(Job, usize)>,
    /// The bytes that were reserved for `batch`.
    pub reserved: usize,
}

pub struct State<Job> {
    /// A stack: going deep first keeps it as small as the tree is wide along one path.
    jobs: Vec<(Job, usize)>,
    /// Those that run, and those that wait for a slice.
    workers: usize,
    ready: VecDeque<Batch>,
    entries: usize,
    /// Of contents that are reserved, ready, or in the batch that was taken last.
    bytes: usize,
    taken_bytes: usize,
    is_awaited: bool,
}

impl<Job> State<Job> {
    pub fn new(first: Job) -> Self {
        let (jobs, ready) = (vec![(first, 0)], VecDeque::new());
        Self { jobs, workers: 0, ready, entries: 0, bytes: 0, taken_bytes: 0, is_awaited: false }
    }

    fn fits(&self, bytes: usize) -> bool {
        self.bytes.saturating_add(bytes) < MAX_BYTES || (self.bytes == 0 && self.is_awaited)
    }

    pub fn has_room(&self) -> bool {
        self.entries < MAX_ENTRIES && self.fits(0)
    }

    fn has_job(&self) -> bool {
        self.has_room() && self.jobs.last().is_some_and(|&(_, bytes)| self.fits(bytes))
    }

    pub fn take_job(&mut self) -> Option<Job> {
        self.has_job().then(|| self.jobs.pop()).flatten().map(|(job, _)| job)
    }

    /// Whether the caller must submit one more worker.
    pub fn add_worker(&mut self, max_workers: usize) -> bool {
        let is_needed = self.workers < max_workers && self.has_job();
        self.workers += usize::from(is_needed);
        is_needed
    }

    /// It must have published all that it found.
    pub fn remove_worker(&mut self) {
        self.workers -= 1;
    }

    pub fn reserve(&mut self, findings: &mut Findings<Job>, bytes: usize) -> bool {
        let fits = self.fits(bytes);
        if fits {
            self.bytes += bytes;
            findings.reserved += bytes;
        }
        fits
    }

    pub fn publish_jobs(&mut self, findings: &mut Findings<Job>) {
        self.jobs.append(&mut findings.jobs);
    }

    pub fn publish_batch(&mut self, findings: &mut Findings<Job>) {
        let batch = mem::take(&mut findings.batch);
        self.bytes = self.bytes + batch.bytes() - mem::take(&mut findings.reserved);
        self.entries += batch.len();
        match self.ready.back_mut() {
            _ if batch.len() == 0 => {}
            Some(last) if last.has_room_for(&batch) => last.append(batch),
            _ => self.ready.push_back(batch),
        }
    }

    pub fn cancel(&mut self) {
        self.jobs.clear();
    }

    /// The consumer is done with the last batch, and waits for another.
    pub fn request(&mut self) {
        self.bytes -= mem::take(&mut self.taken_bytes);
        self.is_awaited = true;
    }

    /// Whether to wake the consumer now. It is true at most once for each `request`.
    pub fn claim_wake(&mut self) -> bool {
        (!self.ready.is_empty() || self.is_done()) && mem::take(&mut self.is_awaited)
    }

    /// The next batch, which may be empty.
    pub fn take_batch(&mut self) -> Batch {
        let batch = self.ready.pop_front().unwrap_or_default();
        self.entries -= batch.len();
        self.taken_bytes += batch.bytes();
        batch
    }

    pub fn is_done(&self) -> bool {
        self.jobs.is_empty() && self.workers == 0 && self.ready.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fs::metadata::Kind;

    #[test]
    fn a_file_above_the_bound_is_read_only_once_the_last_has_been_used() {
        const HUGE: usize = 2 * MAX_BYTES;
        let mut state = State::new("first");
        let mut findings = Findings { batch: Batch::default(), jobs: Vec::new(), reserved: 0 };
        assert!(state.add_worker(2) && state.take_job().is_some());
        assert!(!state.reserve(&mut findings, HUGE));
        state.request();
        assert!(state.reserve(&mut findings, HUGE) && !state.reserve(&mut findings, HUGE));
        findings.jobs.push(("second", HUGE));
        findings.batch.push(b"first", Kind::File);
        findings.batch.large.push(vec![0; HUGE]);
        state.publish_batch(&mut findings);
        state.publish_jobs(&mut findings);
        state.remove_worker();

        assert!(state.claim_wake());
        assert_eq!(state.take_batch().bytes(), HUGE);
        assert!(!state.add_worker(2) && !state.is_done());
        state.request();
        assert!(!state.claim_wake() && state.add_worker(2));
        assert_eq!(state.take_job(), Some("second"));
        state.remove_worker();
        assert!(state.claim_wake() && !state.claim_wake());
    }
}
