//! The hash slots by which a cluster divides its keys, and on some services its channels too.

use std::sync::LazyLock;

use crc16::{State, XMODEM};

const COUNT: u16 = 16_384;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct HashSlot(pub u16);

impl HashSlot {
    /// The hash slot of every key that has this tag between its braces.
    pub fn of(tag: &[u8]) -> Self {
        Self(State::<XMODEM>::calculate(tag) % COUNT)
    }

    /// A tag of four characters that has this hash slot.
    pub fn short_tag(self) -> String {
        static TAGS: LazyLock<Vec<[u8; 4]>> = LazyLock::new(|| {
            let mut tags = vec![[0; 4]; COUNT.into()];
            for number in 0..=u16::MAX {
                let tag = [0, 4, 8, 12].map(|shift| b'@' + (number >> shift & 15) as u8);
                tags[usize::from(HashSlot::of(&tag).0)] = tag;
            }
            tags
        });
        TAGS[usize::from(self.0)].map(char::from).iter().collect()
    }
}

#[test]
fn every_hash_slot_has_a_short_tag() {
    // `CLUSTER KEYSLOT billing`
    assert_eq!(HashSlot::of(b"billing"), HashSlot(12682));
    for slot in (0..COUNT).map(HashSlot) {
        assert_eq!(HashSlot::of(slot.short_tag().as_bytes()), slot);
    }
}
