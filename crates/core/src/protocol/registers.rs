//! The block of memory that carries operands and results.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU16, AtomicU32, AtomicU64};

use super::codes::{Float, Int, LIST, Request, TEXT};

/// JavaScript writes the same memory between calls, so every field is atomic and any bits are valid.
#[repr(C)]
pub struct Registers {
    floats: [AtomicU64; Float::ALL.len()],
    list: [AtomicU64; LIST],
    ints: [AtomicU32; Int::ALL.len()],
    /// UTF-16 code units.
    text: [AtomicU16; TEXT],
}

impl Registers {
    pub const fn blank() -> Self {
        Self {
            floats: [const { AtomicU64::new(0) }; Float::ALL.len()],
            list: [const { AtomicU64::new(0) }; LIST],
            ints: [const { AtomicU32::new(0) }; Int::ALL.len()],
            text: [const { AtomicU16::new(0) }; TEXT],
        }
    }

    pub(super) fn int(&self, name: Int) -> u32 {
        self.ints[name as usize].load(Relaxed)
    }

    pub(super) fn set_int(&self, name: Int, value: u32) {
        self.ints[name as usize].store(value, Relaxed);
    }

    pub(super) fn has(&self, request: Request) -> bool {
        self.int(Int::Requests) & 1 << request as u32 != 0
    }

    pub(super) fn float(&self, name: Float) -> f64 {
        f64::from_bits(self.floats[name as usize].load(Relaxed))
    }

    pub(super) fn set_float(&self, name: Float, value: f64) {
        self.floats[name as usize].store(value.to_bits(), Relaxed);
    }

    pub(super) fn list(&self) -> impl Iterator<Item = f64> {
        self.list.iter().map(|number| f64::from_bits(number.load(Relaxed)))
    }

    /// Writes as many as fit.
    pub(super) fn set_list(&self, numbers: impl Iterator<Item = f64>) {
        self.list
            .iter()
            .zip(numbers)
            .for_each(|(cell, number)| cell.store(number.to_bits(), Relaxed));
    }

    pub(super) fn text(&self, length: usize) -> impl Iterator<Item = u16> {
        self.text[..length].iter().map(|unit| unit.load(Relaxed))
    }
}
