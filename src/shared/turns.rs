//! The slots that a pipe may pass from one task to the next without asking: those of its recent grants.

use std::collections::VecDeque;
use std::time::Instant;

/// It must never have more slots than the share counts for the pipe.
#[derive(Default)]
pub struct Turns {
    /// When each turn ends, and its slots. Oldest first.
    turns: VecDeque<(Instant, u64)>,
    slots: u64,
}

impl Turns {
    pub fn extend(&mut self, end: Option<Instant>, slots: u64) {
        if let Some(end) = end {
            // A turn can be shorter than the one before it.
            self.turns.insert(self.turns.partition_point(|&(other, _)| other <= end), (end, slots));
            self.slots += slots;
        }
    }

    /// In the turns that have not ended.
    pub fn slots(&mut self) -> u64 {
        while let Some(&(_, slots)) = self.turns.front().filter(|(end, _)| *end <= Instant::now()) {
            self.slots -= slots;
            self.turns.pop_front();
        }
        self.slots
    }

    /// Gives up all but this many, from the turns that end first.
    pub fn keep(&mut self, most: u64) {
        while let Some((_, slots)) = self.turns.front_mut().filter(|_| self.slots > most) {
            let given_up = (self.slots - most).min(*slots);
            (*slots, self.slots) = (*slots - given_up, self.slots - given_up);
            if *slots == 0 {
                self.turns.pop_front();
            }
        }
    }
}
