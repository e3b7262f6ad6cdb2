//! What a pipe or a key can opt into, beyond its slots and the bound on its queue.
//!
//! A `Policy` is the value of an option, and is shared by all the keys that have that value. The pipe and
//! each key get a `Controller` of their own from it, which hears of their attempts and holds their tasks back.
//!
//! A new policy is a module with those two types, its name in `PolicyKind`, and an entry in
//! `lib/options/limit-options.js`.

pub mod adaptive;
pub mod rate;

use std::any::Any;
use std::fmt::Debug;
use std::rc::Rc;

use crate::attempt::{Attempt, Outcome};
use crate::cost::{Cost, Receipt};
use crate::time::Time;

codes! {
    PolicyKind {
        Rate,
        Adaptive,
    }
}

impl PolicyKind {
    pub(crate) fn decode_policy(self, numbers: &mut Numbers) -> Option<Rc<dyn Policy>> {
        Some(match self {
            Self::Rate => Rc::new(rate::Rate::decode(numbers)?),
            Self::Adaptive => Rc::new(adaptive::Adaptive::decode(numbers)?),
        })
    }
}

pub type Numbers<'a> = dyn Iterator<Item = f64> + 'a;
pub type Controllers = Vec<Box<dyn Controller>>;

pub trait Policy: Any + Debug {
    /// Reads what the option's `encode` wrote in JavaScript. `None` if that makes no sense.
    fn decode(numbers: &mut Numbers) -> Option<Self>
    where
        Self: Sized;

    /// `ceiling` is the limit beside this policy. If the options are being replaced, `old` has the
    /// controllers of the old ones, so that what they have counted can be kept.
    fn controller(self: Rc<Self>, ceiling: u64, old: &mut Controllers) -> Box<dyn Controller>;

    /// A task that costs more could never start.
    fn max_cost(&self) -> Option<Cost> {
        None
    }
}

pub trait Controller: Any {
    /// How many slots it allows now.
    fn capacity(&self) -> u64 {
        u64::MAX
    }

    /// When it lets a task of this cost start, if nothing else happens.
    fn opening(&self, _cost: Cost) -> Time {
        Time::ORIGIN
    }

    /// From when on it is as good as new, if no task comes. An idle key is forgotten then.
    fn blank_at(&self) -> Time;

    /// `is_full` is whether another task like this one would now have to wait for a slot.
    fn on_start(&mut self, attempt: Attempt, cost: Cost, is_full: bool);

    /// The function of the latest unconfirmed attempt has returned, so that attempt surely began by `now`.
    fn on_confirm(&mut self, _now: Time) {}

    fn on_correction(&mut self, _old: &Receipt, _new: &Receipt, _now: Time) {}

    /// It may hear of the end of an attempt that started before it was made.
    fn on_end(&mut self, _attempt: Attempt, _outcome: Outcome, _now: Time) {}
}

/// Takes the controller of this type out of `old`.
fn reuse<T: Controller>(old: &mut Controllers) -> Option<Box<T>> {
    let index = old.iter().position(|controller| (&**controller as &dyn Any).is::<T>())?;
    (old.swap_remove(index) as Box<dyn Any>).downcast().ok()
}
