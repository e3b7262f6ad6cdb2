//! A sorted set that is quickest when items come in ascending order, as the deadlines of one timeout do.
//!
//! Those go to the back of a deque, and the rest into a tree. Every operation is at most logarithmic,
//! amortized.

use std::collections::{BTreeSet, VecDeque};
use std::mem;

use crate::table::SPARE_ROOM;

pub struct SortedSet<T> {
    /// A removed item stays as a gap, except at either end. At most half are gaps.
    ascending: VecDeque<Entry<T>>,
    gaps: usize,
    others: BTreeSet<T>,
}

struct Entry<T> {
    item: T,
    is_gap: bool,
}

impl<T> Default for SortedSet<T> {
    fn default() -> Self {
        Self { ascending: VecDeque::new(), gaps: 0, others: BTreeSet::new() }
    }
}

impl<T: Ord + Copy> SortedSet<T> {
    pub fn len(&self) -> usize {
        self.ascending.len() - self.gaps + self.others.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ascending.is_empty() && self.others.is_empty()
    }

    pub fn first(&self) -> Option<T> {
        match (self.ascending.front(), self.others.first()) {
            (Some(entry), Some(&other)) => Some(entry.item.min(other)),
            (entry, other) => entry.map(|entry| entry.item).or(other.copied()),
        }
    }

    /// The item must not be in the set already.
    pub fn insert(&mut self, item: T) {
        if self.ascending.back().is_none_or(|last| last.item < item) {
            self.ascending.push_back(Entry { item, is_gap: false });
        } else {
            self.others.insert(item);
        }
    }

    pub fn remove(&mut self, item: T) {
        if self.gaps == 0 && self.ascending.front().is_some_and(|entry| entry.item == item) {
            self.ascending.pop_front();
        } else if !self.others.remove(&item)
            && let Ok(index) = self.ascending.binary_search_by_key(&item, |entry| entry.item)
            && !mem::replace(&mut self.ascending[index].is_gap, true)
        {
            self.gaps += 1;
            self.close_gaps();
        }
        if self.ascending.is_empty() {
            self.ascending.shrink_to(SPARE_ROOM);
        }
    }

    fn close_gaps(&mut self) {
        let (before, entries) = (self.ascending.len(), &mut self.ascending);
        while entries.front().is_some_and(|entry| entry.is_gap) {
            entries.pop_front();
        }
        while entries.back().is_some_and(|entry| entry.is_gap) {
            entries.pop_back();
        }
        self.gaps -= before - entries.len();
        if 2 * self.gaps > entries.len() {
            entries.retain(|entry| !entry.is_gap);
            self.gaps = 0;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn agrees_with_a_tree(steps in vec((any::<bool>(), 0..12_usize), 0..400)) {
            let (mut set, mut tree) = (SortedSet::default(), BTreeSet::new());
            for (step, (is_insert, offset)) in steps.into_iter().enumerate() {
                // Items rise slowly, so that many come in order, and some come again.
                let item = step / 4 + offset;
                if !is_insert {
                    set.remove(item);
                    tree.remove(&item);
                } else if tree.insert(item) {
                    set.insert(item);
                }
                prop_assert_eq!((set.len(), set.first()), (tree.len(), tree.first().copied()));
                prop_assert_eq!(set.is_empty(), tree.is_empty());
                prop_assert!(set.ascending.len() <= 2 * set.len());
            }
            for item in tree {
                prop_assert_eq!(set.first(), Some(item));
                set.remove(item);
            }
        }
    }
}
