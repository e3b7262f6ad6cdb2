//! Reads the operands that are more than one register.

use std::rc::Rc;

use super::codes::{Float, Int, TEXT};
use super::registers::Registers;
use crate::attempt::Serial;
use crate::cost::{Cost, Receipt};
use crate::limits::LimitOptions;
use crate::policies::{Numbers, PolicyKind};
use crate::retry::Retry;
use crate::settings::Settings;
use crate::task::{Arrival, Priority, Source, TaskOptions, Weight};
use crate::time::Span;

/// Any two strings give different bytes, also those with lone surrogates, which UTF-8 would merge.
pub struct KeyText(pub Vec<u8>);

impl KeyText {
    /// Call it for each part of a long key that fills the text.
    pub fn append_part(&mut self, registers: &Registers) {
        self.append(registers, TEXT, registers.float(Float::Start) == 0.0);
    }

    pub fn read(&mut self, registers: &Registers) -> Option<&[u8]> {
        let length = usize::try_from(registers.int(Int::Key) as i32).ok()?;
        self.append(registers, length % TEXT, length < TEXT);
        Some(&self.0)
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

pub fn task_options<'a>(
    registers: &Registers,
    key: Option<&'a [u8]>,
    key_limits: Option<&'a Rc<LimitOptions>>,
) -> Option<TaskOptions<'a>> {
    let unless_nan = |name| Some(registers.float(name)).filter(|number| !number.is_nan());
    Some(TaskOptions {
        priority: Priority::new(registers.float(Float::Priority))?,
        weight: Weight::new(registers.float(Float::Weight) as u64)?,
        cost: registers.float(Float::Cost),
        key,
        key_limits,
        // The shortest timeout is still longer than none at all.
        timeout: unless_nan(Float::Timeout).map(|millis| Span::from_millis(millis.max(1e-6))),
        max_wait: unless_nan(Float::MaxWait).map(Span::from_millis),
        arrival: None,
    })
}

pub fn arrival(registers: &Registers, source: Source) -> Option<Arrival> {
    let arrival = source.is_of_map().then(|| registers.float(Float::Arrival) as u64);
    arrival.filter(|&arrival| arrival > 0).map(Arrival)
}

pub fn retry(registers: &Registers) -> Retry {
    Retry {
        retries: registers.float(Float::Retries) as u32,
        spent: registers.float(Float::Spent) as u32,
        delay: Span::from_millis(registers.float(Float::Delay)),
        max_delay: Span::from_millis(registers.float(Float::MaxDelay)),
    }
}

pub fn receipt(registers: &Registers) -> Receipt {
    Receipt {
        attempt: Serial(registers.float(Float::Serial) as u64),
        correction: Serial(registers.float(Float::Correction) as u64),
        estimate: Cost::new(registers.float(Float::Estimate)),
        cost: Cost::new(registers.float(Float::OldCost)),
        granted_at: registers.float(Float::GrantTime),
    }
}

/// Reads what `writeSettings` wrote, in `lib/scheduler/operands.js`. The limits for keys are left out if they
/// are those of `old`.
pub fn settings(registers: &Registers, old: Option<&Settings>) -> Option<Settings> {
    let numbers = &mut registers.list();
    Some(Settings {
        is_disabled: numbers.next()? > 0.0,
        is_fair: numbers.next()? > 0.0,
        has_overrides: numbers.next()? > 0.0,
        timeout: Span::from_millis(numbers.next()?),
        max_wait: Span::from_millis(numbers.next()?),
        pipe: limit_options(numbers)?,
        per_key: if numbers.next()? > 0.0 {
            limit_options(numbers)?
        } else {
            Rc::clone(&old?.per_key)
        },
    })
}

pub fn key_limits(registers: &Registers) -> Option<Rc<LimitOptions>> {
    (registers.int(Int::HasKeyLimits) > 0).then(|| limit_options(&mut registers.list()))?
}

/// The limit, the bound on the queue, how many policies there are, and the kind and the numbers of each.
fn limit_options(numbers: &mut Numbers) -> Option<Rc<LimitOptions>> {
    let (limit, max_queue, mut policies) = (numbers.next()?, numbers.next()?, Vec::new());
    for _ in 0..numbers.next()? as usize {
        policies.push(PolicyKind::decode(numbers.next()? as u32)?.decode_policy(numbers)?);
    }
    Some(Rc::new(LimitOptions { limit, max_queue, policies }))
}
