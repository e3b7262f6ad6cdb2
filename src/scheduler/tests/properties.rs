//! Random mixtures of every operation and policy.

use std::num::NonZeroUsize;

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::model::Model;
use crate::scheduler::{
    Hold, Limit, Origin, Priority, Retry, Settings, Terms, Ticket, Weight, Window,
};
use crate::time::{Span, Time};

#[derive(Clone, Debug)]
enum Step {
    Add(Origin, Terms, Option<u8>),
    End {
        pick: usize,
        has_failed: bool,
    },
    Wait(Span),
    /// Time passes with the event loop blocked, and a task ends before the alarm is heard.
    Block(Span),
    Abort(usize),
    Clear,
    Pause(Option<Span>),
    Resume,
    SetLimit(f64),
    SetPerKey(Option<u64>),
}

fn span(least: u32, most: u32) -> impl Strategy<Value = Span> {
    (least..=most).prop_map(|millis| Span::from_millis(millis.into()))
}

fn limit() -> impl Strategy<Value = f64> {
    select(vec![0.0, 1.0, 2.0, 2.5, 4.0, 4.0, f64::INFINITY])
}

prop_compose! {
    fn settings()(
        limit in limit(),
        disabled in prop::bool::weighted(0.1),
        refuse_at in option::weighted(0.2, 0..6),
        timeout in option::weighted(0.3, span(1, 60)),
        max_wait in option::weighted(0.3, span(0, 80)),
        per_key in option::of(1..3_u64),
        rate in vec((1..5_usize, span(1, 100)), 0..3),
    ) -> Settings {
        let window = |(limit, interval)| Window { limit: NonZeroUsize::new(limit).unwrap(), interval };
        let (refuse_at, rate) = (refuse_at.map(f64::from), rate.into_iter().map(window).collect());
        Settings { limit, disabled, refuse_at, timeout, max_wait, per_key, rate }
    }
}

prop_compose! {
    fn terms()(
        priority in -1..2_i32,
        weight in select(vec![1, 1, 1, 2, 3]),
        timeout in option::weighted(0.2, option::of(span(1, 60))),
        max_wait in option::weighted(0.2, option::of(span(0, 80))),
        retry in option::weighted(0.3, (0..3_u32, span(0, 40))),
    ) -> Terms {
        Terms {
            priority: Priority::new(priority.into()).unwrap(),
            weight: Weight::new(weight).unwrap(),
            timeout: timeout.map_or(Limit::Inherit, Limit::Own),
            max_wait: max_wait.map_or(Limit::Inherit, Limit::Own),
            retry: retry.map(|(retries, delay)| Retry { retries, delay, max_delay: delay, spent: 0 }),
            ..Terms::PLAIN
        }
    }
}

fn step() -> impl Strategy<Value = Step> {
    let origin = || select(vec![Origin::Add, Origin::Map]);
    prop_oneof![
        8 => origin().prop_map(|origin| Step::Add(origin, Terms::PLAIN, None)),
        16 => (origin(), terms(), option::of(0..3_u8)).prop_map(|(o, t, key)| Step::Add(o, t, key)),
        16 => any::<(usize, bool)>().prop_map(|(pick, has_failed)| Step::End { pick, has_failed }),
        10 => span(0, 40).prop_map(Step::Wait),
        2 => span(0, 90).prop_map(Step::Block),
        3 => any::<usize>().prop_map(Step::Abort),
        1 => Just(Step::Clear),
        1 => option::of(span(0, 50)).prop_map(Step::Pause),
        2 => Just(Step::Resume),
        1 => limit().prop_map(Step::SetLimit),
        1 => option::of(1..3_u64).prop_map(Step::SetPerKey),
    ]
}

fn perform(model: &mut Model, step: Step) {
    match step {
        Step::Add(origin, terms, key) => model.add(origin, terms, key),
        Step::End { pick, has_failed } => _ = model.end(pick, has_failed),
        Step::Wait(span) => model.run_until(model.now + span),
        Step::Block(span) => {
            model.now = model.now + span;
            model.end(0, false);
            model.wake();
        }
        Step::Abort(pick) => model.abort(pick),
        Step::Clear => model.clear(),
        Step::Pause(span) => model.pause(Some(span.map_or(Time::NEVER, |span| model.now + span))),
        Step::Resume => model.pause(None),
        Step::SetLimit(limit) => model.configure(|settings| settings.limit = limit),
        Step::SetPerKey(per_key) => model.configure(|settings| settings.per_key = per_key),
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1500,
        rng_seed: RngSeed::Fixed(20_270_102),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// The model checks each start against the rule, so every limit and the order hold throughout.
    #[test]
    fn every_task_is_settled_once_and_nothing_is_left(
        settings in settings(),
        steps in vec(step(), 0..80),
    ) {
        let mut model = Model::new(settings);
        steps.into_iter().for_each(|step| perform(&mut model, step));

        model.pause(None);
        model.configure(|settings| settings.limit = 1.0);
        while !model.scheduler.is_idle() {
            if !model.end(0, true) {
                let deadline = model.scheduler.next_deadline().expect("a way forward");
                model.run_until(deadline.max(model.now));
            }
        }
        prop_assert!(model.settled.iter().all(|&times| times == 1));
        prop_assert_eq!(model.scheduler.next_deadline(), None);
        prop_assert_eq!(model.scheduler.table.iter().count(), 0);
        prop_assert_eq!(model.scheduler.queue.keys.groups().count(), 0);
    }

    #[test]
    fn wrong_and_stale_tickets_never_panic(
        settings in settings(),
        calls in vec((0..9, 0..6_u32, terms()), 0..60),
    ) {
        let mut scheduler = Model::new(settings).scheduler;
        let mut now = Time::ORIGIN;
        for (call, number, terms) in calls {
            now = now + Span::from_millis(7.0);
            let ticket = Ticket(number);
            match call {
                0 | 1 => _ = scheduler.admit_keyed(Origin::Add, &terms, Some("key"), now),
                2 => _ = scheduler.finish(Hold::Ticket(ticket)),
                3 => _ = scheduler.finish(Hold::Slot),
                4 => _ = scheduler.back_off(ticket, 0.0, now),
                5 => _ = scheduler.abort(Some(ticket)),
                6 => _ = scheduler.move_to_back(ticket),
                7 => scheduler.overwrite_active(number.into()),
                _ => _ = (scheduler.expire(now), scheduler.start_next(now)),
            }
            prop_assert_eq!(scheduler.queue(usize::MAX).len(), scheduler.queue_length());
        }
    }
}
