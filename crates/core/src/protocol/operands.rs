//! Reads the operands that are more than one number. `codes.rs` has their layout.

use std::num::NonZeroUsize;

use super::registers::{Registers, TEXT};
use crate::policies::burst::Burst;
use crate::policies::cost::{Charge, Cost, Receipt};
use crate::policies::gates::Rate;
use crate::policies::per_key::{Overrides, PerKey};
use crate::policies::quota::Quota;
use crate::policies::rate::Window;
use crate::policies::retry::Retry;
use crate::settings::Settings;
use crate::task::{Priority, TaskOptions, Weight};
use crate::time::Span;

pub const ABSENT: u32 = u32::MAX;

/// Any two strings give different bytes, also those with lone surrogates, which UTF-8 would merge.
#[derive(Default)]
pub struct KeyText(Vec<u8>);

impl KeyText {
    /// Call it for each part of a long key that fills the text.
    pub fn append_part(&mut self, registers: &Registers, is_first: bool) {
        self.append(registers, TEXT, is_first);
    }

    pub fn read(&mut self, registers: &Registers, length: u32) -> Option<&[u8]> {
        (length != ABSENT).then(|| {
            self.append(registers, length as usize % TEXT, (length as usize) < TEXT);
            &*self.0
        })
    }

    fn append(&mut self, registers: &Registers, length: usize, is_first: bool) {
        if is_first {
            self.0.clear();
            self.0.shrink_to(TEXT);
        }
        if registers.text(length).all(|unit| unit < 0xFF) {
            return self.0.extend(registers.text(length).map(|unit| unit as u8));
        }
        for unit in registers.text(length) {
            match unit.to_be_bytes() {
                [0, byte @ ..=0xFE] => self.0.push(byte),
                [high, low] => self.0.extend([0xFF, high, low]),
            }
        }
    }
}

/// The UTF-16 code units that `KeyText` made these bytes of.
pub fn key_text(mut bytes: &[u8]) -> impl Iterator<Item = u16> {
    std::iter::from_fn(move || {
        let unit;
        (unit, bytes) = match *bytes {
            [0xFF, high, low, ref rest @ ..] => (u16::from_be_bytes([high, low]), rest),
            [byte, ref rest @ ..] => (byte.into(), rest),
            [] => return None,
        };
        Some(unit)
    })
}

fn unless_nan(number: f64) -> Option<f64> {
    (!number.is_nan()).then_some(number)
}

#[inline(always)]
pub fn task_options<'a>(
    registers: &Registers,
    key: Option<&'a [u8]>,
    overrides: &'a Overrides,
) -> Option<TaskOptions<'a>> {
    let [_, priority, weight, timeout, max_wait, may_retry, cost, has_overrides] =
        registers.first_numbers();
    Some(TaskOptions {
        priority: Priority::new(priority)?,
        weight: Weight::new(weight as u64)?,
        cost,
        key,
        overrides: (has_overrides > 0.0).then_some(overrides),
        // The shortest timeout is still longer than none at all.
        timeout: unless_nan(timeout).map(|millis| Span::from_millis(millis.max(1e-6))),
        max_wait: unless_nan(max_wait).map(Span::from_millis),
        may_retry: may_retry > 0.0,
        arrival: None,
    })
}

pub fn retry(registers: &Registers) -> Retry {
    let [retries, delay, max_delay] = registers.first_numbers();
    let [delay, max_delay] = [delay, max_delay].map(Span::from_millis);
    Retry { retries: retries as u32, delay, max_delay }
}

/// The receipt, the new cost, and the overrides if there are any.
pub fn correction<'a>(
    registers: &Registers,
    overrides: &'a Overrides,
) -> (Receipt, Cost, Option<&'a Overrides>) {
    let [charge, surcharge, estimate, cost, new_cost, has_overrides, granted_at] =
        registers.first_numbers();
    let [charge, surcharge] = [charge, surcharge].map(|number| Charge(number as u64));
    let [estimate, cost, new_cost] = [estimate, cost, new_cost].map(Cost::new);
    (
        Receipt { charge, surcharge, estimate, cost, granted_at },
        new_cost,
        (has_overrides > 0.0).then_some(overrides),
    )
}

pub fn settings(registers: &Registers) -> Option<Settings> {
    let numbers = &mut registers.numbers();
    Some(Settings {
        limit: numbers.next()?,
        disabled: numbers.next()? > 0.0,
        max_queue: numbers.next()?,
        timeout: Span::from_millis(numbers.next()?),
        max_wait: Span::from_millis(numbers.next()?),
        adaptive_min: Some(numbers.next()? as u64).filter(|&min| min > 0),
        rate: rate(numbers.next()?, numbers)?,
        per_key: PerKey {
            limit: numbers.next()? as u64,
            max_queue: numbers.next()? as u64,
            is_fair: numbers.next()? > 0.0,
            has_overrides: numbers.next()? > 0.0,
            rate: rate(numbers.next()?, numbers)?,
        },
    })
}

pub fn overrides(registers: &Registers) -> Option<Overrides> {
    let fixed @ [limit, max_queue, windows] = registers.first_numbers().map(unless_nan);
    let numbers = &mut registers.numbers().skip(fixed.len());
    Some(Overrides {
        limit: limit.map(|limit| limit as u64),
        max_queue: max_queue.map(|length| length as u64),
        rate: if let Some(windows) = windows { Some(rate(windows, numbers)?) } else { None },
    })
}

fn rate(windows: f64, numbers: &mut impl Iterator<Item = f64>) -> Option<Rate> {
    let mut rate = Rate::default();
    for _ in 0..windows as usize {
        let (limit, interval) = (numbers.next()?, Span::from_millis(numbers.next()?));
        let (counts_cost, burst) = (numbers.next()? > 0.0, numbers.next()?);
        if counts_cost {
            rate.quotas.push(Quota { limit: Cost::new(limit), interval });
        } else {
            rate.windows.push(Window { limit: NonZeroUsize::new(limit as usize)?, interval });
        }
        if burst > 0.0 {
            let (size, limit) = (Cost::new(burst), Cost::new(limit));
            rate.bursts.push(Burst { size, limit, interval, counts_cost });
        }
    }
    Some(rate)
}
