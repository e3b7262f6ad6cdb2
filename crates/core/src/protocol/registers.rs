//! The block of memory that carries operands and results.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU16, AtomicU32, AtomicU64};

use crate::time::Time;

pub const INTEGERS: usize = 4;
pub const NUMBERS: usize = 1024;
pub const TEXT: usize = 256;

/// JavaScript writes the same memory between calls, so every field is atomic and any bits are valid.
#[repr(C)]
pub struct Registers {
    /// The `Op`, which the `Answer` replaces; the id of the pipe; and two operands.
    integers: [AtomicU32; INTEGERS],
    numbers: [AtomicU64; NUMBERS],
    /// In milliseconds. `Op::ReadClock` says when it is set, and the start of a promise task sets it coarsely.
    time: AtomicU64,
    /// UTF-16 code units.
    text: [AtomicU16; TEXT],
}

impl Registers {
    pub const fn blank() -> Self {
        Self {
            integers: [const { AtomicU32::new(0) }; INTEGERS],
            numbers: [const { AtomicU64::new(0) }; NUMBERS],
            time: AtomicU64::new(0),
            text: [const { AtomicU16::new(0) }; TEXT],
        }
    }

    #[inline(always)]
    pub fn integers(&self) -> [u32; INTEGERS] {
        self.integers.each_ref().map(|integer| integer.load(Relaxed))
    }

    #[inline(always)]
    pub fn set_answer(&self, answer: u32) {
        self.integers[0].store(answer, Relaxed);
    }

    #[inline(always)]
    pub(super) fn numbers(&self) -> impl Iterator<Item = f64> {
        self.numbers.iter().map(|number| f64::from_bits(number.load(Relaxed)))
    }

    #[inline(always)]
    pub(super) fn first_numbers<const COUNT: usize>(&self) -> [f64; COUNT] {
        std::array::from_fn(|index| f64::from_bits(self.numbers[index].load(Relaxed)))
    }

    /// Returns how many it wrote, or `None` if they do not fit.
    #[inline(always)]
    pub(super) fn set_numbers(&self, numbers: impl IntoIterator<Item = f64>) -> Option<usize> {
        numbers.into_iter().try_fold(0, |count, number| {
            self.numbers.get(count)?.store(number.to_bits(), Relaxed);
            Some(count + 1)
        })
    }

    #[inline(always)]
    pub(super) fn set_time(&self, time: Time) {
        self.time.store(time.as_millis().to_bits(), Relaxed);
    }

    pub(super) fn text(&self, length: usize) -> impl Iterator<Item = u16> {
        self.text[..length].iter().map(|unit| unit.load(Relaxed))
    }
}
