//! Random settings and steps, with every policy in every combination.

use std::num::NonZeroUsize;

use bagpipe_core::{
    Burst, Cost, Outcome, Priority, Quota, Rate, Retry, Source, Span, TaskOptions, Weight, Window,
};
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;

use crate::config::{Config, Overrides, PerKey};
use crate::rules::{Key, Request};

pub const KEYS: [Key; 4] = [None, Some(b"a"), Some(b"b"), Some(b"")];

#[derive(Clone, Debug)]
pub enum Step {
    Submit(Box<Request>),
    End(usize, Outcome),
    EndWithPause(usize, Span),
    SetCost(usize, f64),
    Wait(Span),
    /// Time passes with the event loop blocked, and a task ends before the alarm is heard.
    Block(Span),
    Cancel(usize),
    Pause(Key, Span),
    Resume(Key),
    SetLimit(f64),
    SetDisabled(bool),
    SetKeyLimit(u64),
    SetFair(bool),
    SetAdaptive(Option<u64>),
    /// A blank scheduler is replaced by a new one.
    DropIfBlank,
    ShutDown(Span),
}

fn span(least: u32, most: u32) -> impl Strategy<Value = Span> {
    (least..=most).prop_map(|millis| Span::from_millis(millis.into()))
}

fn span_or_forever(least: u32, most: u32) -> impl Strategy<Value = Span> {
    prop_oneof![1 => span(least, most), 2 => Just(Span::FOREVER)]
}

fn limit() -> impl Strategy<Value = f64> {
    select(vec![0.0, 0.5, 1.0, 2.0, 2.5, 4.0, 4.0, f64::INFINITY])
}

fn key_limit() -> impl Strategy<Value = u64> {
    select(vec![1, 2, u64::MAX])
}

pub fn window(limit: usize, interval: Span) -> Window {
    Window { limit: NonZeroUsize::new(limit).unwrap(), interval }
}

fn key_queue() -> impl Strategy<Value = u64> {
    select(vec![0, 2, u64::MAX, u64::MAX])
}

fn adaptive_min() -> impl Strategy<Value = Option<u64>> {
    option::weighted(0.3, 1..4_u64)
}

/// Each token of a burst takes a whole number of milliseconds.
pub fn rate() -> impl Strategy<Value = Rate> {
    let part = (1..9_u32, 1..12_u32, any::<bool>(), option::of(1..4_u32));
    let parts = prop_oneof![Just(Vec::new()), vec(part, 1..3)];
    parts.prop_map(|parts| {
        let mut rate = Rate::default();
        for (count, millis, counts_cost, burst) in parts {
            let (limit, interval) =
                (Cost::new(count.into()), Span::from_millis((count * millis).into()));
            if counts_cost {
                rate.quotas.push(Quota { limit, interval });
            } else {
                rate.windows.push(window(count as usize, interval));
            }
            let size = burst.map(|size| Cost::new(size.min(count).into()));
            rate.bursts.extend(size.map(|size| Burst { size, limit, interval, counts_cost }));
        }
        rate
    })
}

prop_compose! {
    fn per_key()(
        limit in key_limit(),
        rate in rate(),
        max_queue in key_queue(),
        is_fair in any::<bool>(),
        has_overrides in prop::bool::weighted(0.3),
    ) -> PerKey {
        PerKey { limit, rate, max_queue, is_fair, has_overrides }
    }
}

prop_compose! {
    pub fn settings()(
        limit in limit(),
        disabled in prop::bool::weighted(0.1),
        max_queue in select(vec![0.0, 1.0, 4.0, f64::INFINITY, f64::INFINITY, f64::INFINITY]),
        timeout in span_or_forever(1, 60),
        max_wait in span_or_forever(0, 80),
        rate in rate(),
        per_key in per_key(),
        adaptive_min in adaptive_min(),
    ) -> Config {
        Config { limit, disabled, max_queue, timeout, max_wait, rate, per_key, adaptive_min }
    }
}

prop_compose! {
    pub fn request()(
        source in select(vec![Source::Add, Source::Add, Source::MapItem, Source::Placeholder]),
        priority in -1..2_i32,
        weight in select(vec![1, 1, 1, 2, 3]),
        cost in select(vec![0.0, 1.0, 1.0, 2.0, 3.0, 6.0]),
        key in select(&KEYS[..]),
        overrides in option::of((option::of(key_limit()), option::of(key_queue()))),
        timeout in option::weighted(0.2, span_or_forever(1, 60)),
        max_wait in option::weighted(0.2, span_or_forever(0, 80)),
        retry in option::weighted(0.3, (0..3_u32, span(0, 40))),
    ) -> Request {
        let (priority, weight) = (Priority::new(priority.into()).unwrap(), Weight::new(weight).unwrap());
        let options = TaskOptions { priority, weight, cost, key, timeout, max_wait, ..TaskOptions::PLAIN };
        let overrides = overrides.map(|(limit, max_queue)| Overrides { limit, max_queue, rate: None });
        let retry = retry.map(|(retries, delay)| Retry { retries, spent: 0, delay, max_delay: delay });
        Request { source, is_plain: false, options, retry, overrides }
    }
}

pub fn step() -> impl Strategy<Value = Step> {
    let plain = |source| {
        Step::Submit(Box::new(Request {
            source,
            is_plain: true,
            options: TaskOptions::PLAIN,
            retry: None,
            overrides: None,
        }))
    };
    let outcome =
        select(vec![Outcome::Fulfilled, Outcome::Fulfilled, Outcome::Failed, Outcome::Overloaded]);
    prop_oneof![
        8 => select(vec![Source::Push, Source::Add, Source::Placeholder]).prop_map(plain),
        16 => request().prop_map(Box::new).prop_map(Step::Submit),
        16 => (any::<usize>(), outcome).prop_map(|(pick, outcome)| Step::End(pick, outcome)),
        2 => (any::<usize>(), span(0, 50)).prop_map(|(pick, span)| Step::EndWithPause(pick, span)),
        6 => (any::<usize>(), 0..10_u32).prop_map(|(pick, cost)| Step::SetCost(pick, cost.into())),
        10 => span(0, 40).prop_map(Step::Wait),
        2 => span(0, 90).prop_map(Step::Block),
        3 => any::<usize>().prop_map(Step::Cancel),
        2 => (select(&KEYS[..]), span_or_forever(0, 50)).prop_map(|(key, span)| Step::Pause(key, span)),
        4 => select(&KEYS[..]).prop_map(Step::Resume),
        2 => limit().prop_map(Step::SetLimit),
        1 => prop::bool::weighted(0.3).prop_map(Step::SetDisabled),
        1 => key_limit().prop_map(Step::SetKeyLimit),
        1 => any::<bool>().prop_map(Step::SetFair),
        1 => adaptive_min().prop_map(Step::SetAdaptive),
        3 => Just(Step::DropIfBlank),
        1 => (0..4, span_or_forever(0, 50)).prop_map(|(odds, span)| if odds == 0 { Step::ShutDown(span) } else { Step::DropIfBlank }),
    ]
}
