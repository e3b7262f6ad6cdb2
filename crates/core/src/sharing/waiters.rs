//! The pipes that wait for a grant, in the order of their places.
//!
//! A pipe is never served before one with equal limits that is ahead of it. So a pass over the queue visits
//! only the first pipe of each set of limits, however many wait behind it.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};

use super::arbiter::Id;

/// Equal for pipes whose limits are equal.
pub type Signature = u64;

/// Rises with each pipe that joins the queue, from 1.
pub type Place = u64;

#[derive(Default)]
pub struct Waiters {
    all: BTreeMap<(Signature, Place), Id>,
    /// The first pipe of each signature.
    heads: BTreeMap<Place, (Signature, Id)>,
}

impl Waiters {
    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn insert(&mut self, signature: Signature, place: Place, id: Id) {
        let head = self.head_of(signature);
        if head.is_none_or(|head| place < head) {
            head.map(|head| self.heads.remove(&head));
            self.heads.insert(place, (signature, id));
        }
        self.all.insert((signature, place), id);
    }

    pub fn remove(&mut self, signature: Signature, place: Place) {
        self.all.remove(&(signature, place));
        if self.heads.remove(&place).is_some() {
            let next = self.equals(signature).next();
            self.heads.extend(next.map(|(place, id)| (place, (signature, id))));
        }
    }

    pub fn head_of(&self, signature: Signature) -> Option<Place> {
        self.equals(signature).next().map(|(place, _)| place)
    }

    pub fn head_after(&self, place: Place) -> Option<(Place, Id)> {
        let (&place, &(_, id)) = self.heads.range((Excluded(place), Unbounded)).next()?;
        Some((place, id))
    }

    /// Whether at least `count` pipes are ahead of this place.
    pub fn is_behind(&self, place: Place, count: usize) -> bool {
        let ahead_among = |(_, &(signature, _))| {
            self.equals(signature).take_while(move |&(other, _)| other < place)
        };
        count <= self.len()
            && self.heads.range(..place).flat_map(ahead_among).take(count).count() == count
    }

    fn equals(&self, signature: Signature) -> impl Iterator<Item = (Place, Id)> {
        let from_first = self.all.range((signature, 0)..);
        from_first
            .map_while(move |(&(other, place), &id)| (other == signature).then_some((place, id)))
    }
}
