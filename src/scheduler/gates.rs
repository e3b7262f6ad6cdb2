//! What can hold back a task whose slots are free. A pipe that uses none of it pays for one test.

use super::policies::pause::Pause;
use super::policies::rate::Rate;
use super::policies::sharing::Account;
use super::{Weight, Window};
use crate::time::{Now, Time};

#[derive(Default)]
pub struct Gates(Option<Box<InUse>>);

#[derive(Default)]
struct InUse {
    pause: Pause,
    rate: Option<Rate>,
    account: Option<Account>,
}

impl Gates {
    pub fn shared() -> Self {
        Self(Some(Box::new(InUse { account: Some(Account::default()), ..InUse::default() })))
    }

    pub fn account(&mut self) -> Option<&mut Account> {
        self.0.as_mut()?.account.as_mut()
    }

    pub fn pause(&mut self) -> &mut Pause {
        &mut self.0.get_or_insert_default().pause
    }

    pub fn pause_end(&self) -> Option<Time> {
        self.0.as_ref()?.pause.end()
    }

    pub fn set_rate(&mut self, windows: &[Window]) {
        if let Some(account) = self.account() {
            account.has_rate = !windows.is_empty();
        } else if !windows.is_empty() {
            self.0.get_or_insert_default().rate.get_or_insert_default().set_windows(windows);
        } else if let Some(gates) = &mut self.0 {
            gates.rate = None;
        }
    }

    #[inline(always)]
    pub fn are_in_use(&self) -> bool {
        self.0.is_some()
    }

    #[inline(always)]
    pub fn are_open(&mut self, weight: Weight, now: impl Now) -> bool {
        self.0.as_mut().is_none_or(|gates| gates.are_open(weight, now))
    }

    #[inline(always)]
    pub fn note_start(&mut self, weight: Weight, now: impl Now) {
        if let Some(gates) = &mut self.0 {
            gates.note_start(weight, now);
        }
    }

    /// Whether a gate is to hear as soon as the task that started has been called.
    #[inline(always)]
    pub fn await_confirmation(&self) -> bool {
        self.0.as_ref().is_some_and(|gates| {
            gates.rate.as_ref().is_some_and(Rate::is_provisional)
                || gates.account.as_ref().is_some_and(Account::has_unreported_starts)
        })
    }

    #[inline(always)]
    pub fn confirm_start(&mut self, now: impl Now) {
        if let Some(gates) = &mut self.0 {
            gates.confirm_start(now);
        }
    }

    /// When the gates open by themselves, if they may be shut and will.
    pub fn opening(&self) -> Option<Time> {
        let gates = self.0.as_ref()?;
        let opening = gates.pause.end().max(gates.rate.as_ref().and_then(Rate::room_from));
        opening.filter(|&time| time != Time::NEVER)
    }
}

impl InUse {
    #[inline(never)]
    fn are_open(&mut self, weight: Weight, now: impl Now) -> bool {
        !self.pause.holds(now)
            && self.account.as_ref().is_none_or(|account| account.covers(weight))
            && self.rate.as_mut().is_none_or(|rate| rate.has_room(now))
    }

    #[inline(never)]
    fn note_start(&mut self, weight: Weight, now: impl Now) {
        if let Some(account) = &mut self.account {
            account.spend(weight);
        }
        if let Some(rate) = &mut self.rate {
            rate.record(now);
        }
    }

    #[inline(never)]
    fn confirm_start(&mut self, now: impl Now) {
        if let Some(rate) = &mut self.rate {
            rate.confirm(now);
        }
    }
}
