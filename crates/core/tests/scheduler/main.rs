//! The scheduler on a simulated clock, beside a naive model of its rules. Nothing here sleeps.

mod model;

use std::num::NonZeroUsize;

use bagpipe_core::{
    Admission, Outcome, PerKey, Permit, Priority, Retry, Scheduler, Settings, Source, Span,
    TaskOptions, Ticket, Time, Weight, Window,
};
use model::{Model, Request};
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

const KEYS: [Option<&[u8]>; 4] = [None, Some(b"a"), Some(b"b"), Some(b"")];

#[derive(Clone, Debug)]
enum Step {
    Submit(Request),
    End(usize, Outcome),
    Wait(Span),
    /// Time passes with the event loop blocked, and a task ends before the alarm is heard.
    Block(Span),
    Cancel(usize),
    Pause(Option<&'static [u8]>, Span),
    Resume(Option<&'static [u8]>),
    SetLimit(f64),
    SetDisabled(bool),
    SetKeyLimit(u64),
    MoveMemory,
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

fn window(limit: usize, interval: Span) -> Window {
    Window { limit: NonZeroUsize::new(limit).unwrap(), interval }
}

fn rate() -> impl Strategy<Value = Vec<Window>> {
    let windows = (1..5_usize, span(1, 100)).prop_map(|(limit, interval)| window(limit, interval));
    prop_oneof![Just(Vec::new()), vec(windows, 1..3)]
}

prop_compose! {
    fn settings()(
        limit in limit(),
        disabled in prop::bool::weighted(0.1),
        max_queue in select(vec![0.0, 1.0, 4.0, f64::INFINITY, f64::INFINITY, f64::INFINITY]),
        timeout in span_or_forever(1, 60),
        max_wait in span_or_forever(0, 80),
        rate in rate(),
        per_key in (key_limit(), rate()).prop_map(|(limit, rate)| PerKey { limit, rate }),
    ) -> Settings {
        Settings { limit, disabled, max_queue, timeout, max_wait, rate, per_key }
    }
}

prop_compose! {
    fn request()(
        source in select(vec![Source::Add, Source::Add, Source::MapItem, Source::MapProbe]),
        priority in -1..2_i32,
        weight in select(vec![1, 1, 1, 2, 3]),
        key in select(&KEYS[..]),
        timeout in option::weighted(0.2, span_or_forever(1, 60)),
        max_wait in option::weighted(0.2, span_or_forever(0, 80)),
        retry in option::weighted(0.3, (0..3_u32, span(0, 40))),
    ) -> Request {
        let (priority, weight) = (Priority::new(priority.into()).unwrap(), Weight::new(weight).unwrap());
        let may_retry = retry.is_some();
        let options = TaskOptions { priority, weight, key, timeout, max_wait, may_retry, arrival: None };
        let retry = retry.map(|(retries, delay)| Retry { retries, delay, max_delay: delay });
        Request { source, options, retry }
    }
}

fn step() -> impl Strategy<Value = Step> {
    let plain = |source| Step::Submit(Request { source, options: TaskOptions::PLAIN, retry: None });
    let outcome = select(vec![Outcome::Fulfilled, Outcome::Failed]);
    prop_oneof![
        8 => select(vec![Source::Push, Source::Add, Source::MapProbe]).prop_map(plain),
        16 => request().prop_map(Step::Submit),
        16 => (any::<usize>(), outcome).prop_map(|(pick, outcome)| Step::End(pick, outcome)),
        10 => span(0, 40).prop_map(Step::Wait),
        2 => span(0, 90).prop_map(Step::Block),
        3 => any::<usize>().prop_map(Step::Cancel),
        2 => (select(&KEYS[..]), span_or_forever(0, 50)).prop_map(|(key, span)| Step::Pause(key, span)),
        4 => select(&KEYS[..]).prop_map(Step::Resume),
        2 => limit().prop_map(Step::SetLimit),
        1 => prop::bool::weighted(0.3).prop_map(Step::SetDisabled),
        1 => key_limit().prop_map(Step::SetKeyLimit),
        3 => Just(Step::MoveMemory),
    ]
}

fn perform(model: &mut Model, step: Step, keys_have_gates: bool) {
    match step {
        Step::Submit(request) => model.submit(request),
        Step::End(pick, outcome) => _ = model.end(pick, outcome),
        Step::Wait(span) => model.run_until(model.now + span),
        Step::Block(span) => {
            model.now = model.now + span;
            // A key's gates open only when its timer is heard, which the model knows nothing of.
            if !keys_have_gates {
                model.end(0, Outcome::Fulfilled);
            }
            model.wake();
        }
        Step::Cancel(pick) => model.cancel(pick),
        Step::Pause(key, span) => {
            model.pause(key.filter(|_| keys_have_gates), Some(model.now + span))
        }
        Step::Resume(key) => model.pause(key.filter(|_| keys_have_gates), None),
        Step::SetLimit(limit) => model.configure(|settings| settings.limit = limit),
        Step::SetDisabled(disabled) => model.configure(|settings| settings.disabled = disabled),
        Step::SetKeyLimit(limit) => model.configure(|settings| settings.per_key.limit = limit),
        Step::MoveMemory => model.move_memory(),
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 3000,
        rng_seed: RngSeed::Fixed(20_270_102),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// The model checks each start against the rule, so every limit and the order hold throughout.
    #[test]
    fn every_task_is_settled_once_and_nothing_is_left(
        settings in settings(),
        is_observed in prop::bool::weighted(0.3),
        steps in vec(step(), 0..80),
    ) {
        let keys_have_gates = !settings.per_key.rate.is_empty();
        let mut model = Model::new(settings, is_observed);
        steps.into_iter().for_each(|step| perform(&mut model, step, keys_have_gates));

        KEYS.into_iter().for_each(|key| model.pause(key, None));
        model.configure(|settings| settings.limit = 1.0);
        while !model.scheduler.is_idle() {
            if !model.end(0, Outcome::Failed) {
                prop_assert!(model.scheduler.has_awaited_deadline());
                model.run_until(model.scheduler.next_deadline().unwrap().max(model.now));
            }
        }
        prop_assert!(model.settled.iter().all(|&times| times == 1));
        prop_assert!(!model.scheduler.has_awaited_deadline());

        // Once the windows have passed, no task, key or timer is left.
        model.run_until(model.now + Span::from_millis(100.0));
        prop_assert_eq!(model.scheduler.next_deadline(), None);
        prop_assert_eq!(model.scheduler.save().is_some(), !is_observed);
    }

    #[test]
    fn wrong_and_stale_tickets_never_panic(
        settings in settings(),
        calls in vec((0..14, 0..6_u32, 0..6_u32, request()), 0..60),
    ) {
        let mut scheduler = Model::new(settings, false).scheduler;
        let mut now = Time::ORIGIN;
        let retry = Retry { retries: 2, delay: Span::ZERO, max_delay: Span::ZERO };
        for (call, number, other, request) in calls {
            now = now + Span::from_millis(7.0);
            let ticket = Ticket(number);
            match call {
                0 | 1 => _ = scheduler.submit(request.source, &request.options, now),
                2 => _ = scheduler.force(other == 0, now),
                3 => _ = scheduler.complete(Permit::Tracked(ticket), Outcome::Failed, now),
                4 => _ = scheduler.complete(Permit::Slot, Outcome::Fulfilled, now),
                5 => _ = scheduler.retry(ticket, Outcome::Failed, &retry, 0.0, now),
                6 => _ = scheduler.cancel(ticket, true),
                7 => _ = scheduler.move_before(ticket, (other > 0).then_some(Ticket(other))),
                8 => scheduler.overwrite_active(number.into()),
                9 => _ = scheduler.confirm_start(now),
                10 => _ = scheduler.fire(ticket),
                11 => _ = scheduler.compact(),
                12 => scheduler.export_timers(other < 3, now),
                _ => _ = (scheduler.fire_due(now), scheduler.start_next(now)),
            }
            let all = scheduler.queued_tickets(0..usize::MAX);
            prop_assert_eq!(all.len(), scheduler.queued());
            let (start, end) = (number as usize, (number + other) as usize);
            let part: Vec<_> = all.into_iter().take(end).skip(start).collect();
            prop_assert_eq!(scheduler.queued_tickets(start..end), part);
        }
    }
}

#[test]
fn a_start_counts_in_its_window_from_when_it_is_confirmed() {
    let [early, late, interval] = [10.0, 70.0, 100.0].map(Time::from_millis);
    let rate = vec![window(1, interval - Time::ORIGIN)];
    let mut scheduler = Scheduler::default();
    scheduler.configure(Settings { limit: 5.0, rate, ..Settings::default() }, early);
    let mut push = |now| scheduler.submit(Source::Push, &TaskOptions::PLAIN, now);
    assert_eq!(push(early), Admission::Start(Permit::Slot));
    assert_eq!(push(Time::from_millis(500.0)), Admission::Queued(Ticket(0)));
    scheduler.confirm_start(late).unwrap();
    assert_eq!(scheduler.next_deadline(), Some(Time::from_millis(170.0)));
}
