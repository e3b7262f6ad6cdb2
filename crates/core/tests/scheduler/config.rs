//! A pipe's options as plain values that the rules can read, and the `Settings` that they come to.

use std::rc::Rc;

use bagpipe_core::{Adaptive, LimitOptions, Policy, Rate, Settings, Span};

#[derive(Clone, Debug, Default)]
pub struct Config {
    pub limit: f64,
    pub disabled: bool,
    pub max_queue: f64,
    pub timeout: Span,
    pub max_wait: Span,
    pub rate: Rate,
    pub per_key: PerKey,
    pub adaptive_min: Option<u64>,
}

#[derive(Clone, Debug, Default)]
pub struct PerKey {
    pub limit: u64,
    pub rate: Rate,
    pub max_queue: u64,
    pub is_fair: bool,
    pub has_overrides: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Overrides {
    pub limit: Option<u64>,
    pub rate: Option<Rate>,
    pub max_queue: Option<u64>,
}

fn limit_options(
    limit: f64,
    max_queue: f64,
    rate: &Rate,
    adaptive_min: Option<u64>,
) -> Rc<LimitOptions> {
    let rate = (!rate.is_empty()).then(|| Rc::new(rate.clone()) as Rc<dyn Policy>);
    let adaptive = adaptive_min.map(|min| Rc::new(Adaptive { min }) as Rc<dyn Policy>);
    Rc::new(LimitOptions { limit, max_queue, policies: rate.into_iter().chain(adaptive).collect() })
}

impl Config {
    pub fn settings(&self) -> Settings {
        Settings {
            pipe: limit_options(self.limit, self.max_queue, &self.rate, self.adaptive_min),
            per_key: self.key_limits(&Overrides::default()),
            has_overrides: self.per_key.has_overrides,
            is_fair: self.per_key.is_fair,
            is_disabled: self.disabled,
            timeout: self.timeout,
            max_wait: self.max_wait,
        }
    }

    pub fn key_limits(&self, own: &Overrides) -> Rc<LimitOptions> {
        let PerKey { limit, max_queue, rate, .. } = &self.per_key;
        let (limit, max_queue) = (own.limit.unwrap_or(*limit), own.max_queue.unwrap_or(*max_queue));
        limit_options(limit as f64, max_queue as f64, own.rate.as_ref().unwrap_or(rate), None)
    }
}
