//! The scheduler on a simulated clock, beside a naive model of its rules. Nothing here sleeps.

mod config;
mod model;
mod programs;
mod rules;

use bagpipe_core::{
    Admission, Cost, Outcome, Rate, Receipt, Retry, Scheduler, Serial, Source, Span, TaskOptions,
    Ticket, Time,
};
use config::Config;
use model::Model;
use programs::{KEYS, Step, rate, request, settings, step, window};
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// `own_rate` is that of the key "b", if keys have overrides.
fn perform(model: &mut Model, step: Step, own_rate: &Option<Rate>) {
    let (per_key, now) = (&model.rules.settings.per_key, model.rules.now);
    let keys_have_gates = !per_key.rate.is_empty() || per_key.has_overrides;
    match step {
        Step::Submit(mut request) => {
            // A placeholder goes by the overrides of a key only while the scheduler remembers that.
            if per_key.has_overrides && request.source == Source::Placeholder {
                request.options.key = None;
            }
            if request.options.key == Some(b"b") {
                request.overrides.get_or_insert_default().rate = own_rate.clone();
            }
            request.overrides.take_if(|_| !per_key.has_overrides);
            model.submit(*request);
        }
        Step::EndWithPause(pick, span) if keys_have_gates => model.end_with_pause(pick, now + span),
        Step::EndWithPause(pick, _) => _ = model.end(pick, Outcome::Overloaded),
        Step::SetCost(pick, cost) => model.set_cost(pick, cost),
        Step::SetFair(is_fair) => model.configure(|settings| settings.per_key.is_fair = is_fair),
        Step::SetAdaptive(min) => model.configure(|settings| settings.adaptive_min = min),
        Step::End(pick, outcome) => _ = model.end(pick, outcome),
        Step::Wait(span) => model.run_until(now + span),
        Step::Block(span) => {
            model.rules.now = now + span;
            // A key's gates open only when its timer is heard, which the model knows nothing of.
            if !keys_have_gates {
                model.end(0, Outcome::Fulfilled);
            }
            model.wake();
        }
        Step::Cancel(pick) => model.cancel(pick),
        Step::Pause(key, span) => model.pause(key.filter(|_| keys_have_gates), Some(now + span)),
        Step::Resume(key) => model.pause(key.filter(|_| keys_have_gates), None),
        Step::SetLimit(limit) => model.configure(|settings| settings.limit = limit),
        Step::SetDisabled(disabled) => model.configure(|settings| settings.disabled = disabled),
        Step::SetKeyLimit(limit) => model.configure(|settings| settings.per_key.limit = limit),
        Step::DropIfBlank => model.drop_if_blank(),
        Step::ShutDown(span) => model.shut_down(now + span),
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 5000,
        rng_seed: RngSeed::Fixed(20_270_102),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// The model checks each start against the rule, so every limit and the order hold throughout.
    #[test]
    fn every_task_is_settled_once_and_nothing_is_left(
        settings in settings(),
        own_rate in option::of(rate()),
        holds_on_timeout in prop::bool::weighted(0.3),
        steps in vec(step(), 0..80),
    ) {
        let mut model = Model::new(settings, holds_on_timeout);
        steps.into_iter().for_each(|step| perform(&mut model, step, &own_rate));

        KEYS.into_iter().for_each(|key| model.pause(key, None));
        model.configure(|settings| settings.limit = 1.0);
        while !model.scheduler.is_idle() {
            if !model.end(0, Outcome::Failed) {
                prop_assert!(model.scheduler.has_awaited_deadline(model.rules.now));
                model.run_until(model.scheduler.next_deadline(model.rules.now).unwrap().max(model.rules.now));
            }
        }
        prop_assert!(model.settled.iter().all(|&times| times == 1));
        model.cancel_shutdown_deadline();
        prop_assert!(!model.scheduler.has_awaited_deadline(model.rules.now));

        // Once the windows have passed, no task, key or timer is left.
        model.run_until(model.rules.now + Span::from_millis(10_000.0));
        prop_assert_eq!(model.scheduler.next_deadline(model.rules.now), None);
        model.configure(|settings| *settings = Config { limit: 1.0, ..Config::default() });
        model.scheduler.take_idle();
        prop_assert!(model.scheduler.is_blank() || model.scheduler.is_closed());
    }

    #[test]
    fn wrong_and_stale_tickets_never_panic(
        settings in settings(),
        calls in vec((0..17, 0..6_u32, 0..6_u32, request()), 0..60),
    ) {
        let mut scheduler = Scheduler::new(settings.settings(), false);
        let mut now = Time::ORIGIN;
        let retry = Retry { retries: 2, spent: 0, delay: Span::ZERO, max_delay: Span::ZERO };
        for (call, number, other, request) in calls {
            now = now + Span::from_millis(7.0);
            let ticket = Ticket(number);
            match call {
                0 | 1 => _ = scheduler.submit(request.source, &request.options, now),
                2 => _ = scheduler.force(other == 0, now),
                3 => _ = scheduler.end(ticket, Outcome::Failed, now),
                4 => _ = scheduler.free_slot(1, now),
                5 => _ = scheduler.end_or_retry(ticket, Outcome::Failed, &retry, 0.0, now),
                6 => _ = scheduler.cancel(ticket, now),
                7 => _ = scheduler.move_before(ticket, (other > 0).then_some(Ticket(other)), now),
                8 => _ = scheduler.overwrite_active(number.into(), now),
                9 => _ = scheduler.confirm_start(now),
                10 => _ = scheduler.untrack(ticket, now),
                11 => _ = scheduler.start_at_once(Source::Push, None),
                12 => _ = scheduler.submit(Source::Push, &TaskOptions::PLAIN, now),
                13 => _ = scheduler.hold(ticket, now),
                14 => scheduler.pause(request.options.key, now + Span::from_millis(10.0), now),
                15 => {
                    let [attempt, correction] = [number, other].map(|id| Serial(id.into()));
                    let [estimate, cost] = [number, other].map(|cost| Cost::new(cost.into()));
                    let receipt = Receipt { attempt, correction, estimate, cost, granted_at: 0.0 };
                    scheduler.set_cost(request.options.key, None, receipt, Cost::new(request.options.cost), now);
                }
                _ => _ = (scheduler.fire_due(now, now), scheduler.start_next(now)),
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
    let rate = Rate { windows: vec![window(1, interval - Time::ORIGIN)], ..Rate::default() };
    let (timeout, max_wait) = (Span::FOREVER, Span::FOREVER);
    let config =
        Config { limit: 5.0, max_queue: 9.0, rate, timeout, max_wait, ..Config::default() };
    let mut scheduler = Scheduler::new(config.settings(), false);
    let mut push = |now| scheduler.submit(Source::Push, &TaskOptions::PLAIN, now);
    assert!(matches!(push(early), Admission::Start(_)));
    assert_eq!(push(Time::from_millis(500.0)), Admission::Queued(Ticket(1)));
    scheduler.confirm_start(late).unwrap();
    assert_eq!(scheduler.next_deadline(late), Some(Time::from_millis(170.0)));
}
