//! Options as JavaScript sends them, already checked there for the sake of the messages. Times are
//! in milliseconds, with `Infinity` for none.

use std::num::NonZeroUsize;
use std::task::Waker;

use napi::bindgen_prelude::Array;
use napi::{Error, Result, Status};
use napi_derive::napi;

use super::link::Link;
use super::list::items;
use crate::scheduler::{Limit, Origin, Retry, Settings, Window};
use crate::shared::{self, RedisOptions};
use crate::time::Span;

#[napi(object, object_to_js = false)]
pub struct PipeOptions<'env> {
    pub disabled: bool,
    pub refuse: bool,
    pub queue_length: f64,
    pub timeout: f64,
    /// Left out by a pipe that has none, which is then quicker to make.
    pub policies: Option<Policies<'env>>,
}

#[napi(object, object_to_js = false)]
pub struct Policies<'env> {
    pub max_wait: f64,
    pub per_key: f64,
    /// A limit and an interval for each window.
    #[napi(ts_type = "Array<[number, number]>")]
    pub rate: Array<'env>,
}

#[napi(object)]
pub struct SharedOptions {
    pub name: String,
    pub redis: Option<String>,
    pub lease: f64,
    pub connect_timeout: f64,
}

impl SharedOptions {
    pub fn join(self, waker: Waker) -> Result<Link> {
        // Bounded, so that adding either to an `Instant` cannot overflow on any platform.
        let span = |millis: f64| Span::from_millis(millis.clamp(1.0, 1e12));
        let (lease, connect_timeout) = (span(self.lease), span(self.connect_timeout));
        let redis = self.redis.map(|url| RedisOptions { url, lease, connect_timeout });
        let backend = shared::join(&self.name, redis, waker);
        backend.map(Link::new).map_err(|message| Error::new(Status::InvalidArg, message))
    }
}

impl PipeOptions<'_> {
    pub fn into_settings(self, limit: f64) -> Result<Settings> {
        let mut settings = Settings {
            limit,
            disabled: self.disabled,
            refuse_at: self.refuse.then_some(self.queue_length),
            timeout: Span::finite(self.timeout),
            ..Settings::default()
        };
        if let Some(Policies { max_wait, per_key, rate }) = self.policies {
            settings.max_wait = Span::finite(max_wait);
            settings.per_key = Some(per_key as u64);
            settings.rate = items(&rate)?.into_iter().map(window).collect::<Result<_>>()?;
        }
        Ok(settings)
    }
}

fn window((limit, interval): (f64, f64)) -> Result<Window> {
    let limit = NonZeroUsize::new(limit as usize)
        .ok_or_else(|| Error::new(Status::InvalidArg, "A rate must allow at least one start"))?;
    Ok(Window { limit, interval: Span::from_millis(interval) })
}

pub fn retry(retries: Option<f64>, delay: Option<f64>, max_delay: Option<f64>) -> Option<Retry> {
    let (delay, max_delay) = (Span::from_millis(delay?), Span::from_millis(max_delay?));
    Some(Retry { retries: retries? as u32, delay, max_delay, spent: 0 })
}

pub fn own_limit(millis: Option<f64>) -> Limit {
    millis.map_or(Limit::Inherit, |millis| Limit::Own(Span::finite(millis)))
}

#[napi]
pub enum Source {
    Push,
    Add,
    Map,
}

impl Source {
    pub fn decode(source: u32) -> Option<Origin> {
        const PUSH: u32 = Source::Push as u32;
        const ADD: u32 = Source::Add as u32;
        const MAP: u32 = Source::Map as u32;
        match source {
            PUSH => Some(Origin::Push),
            ADD => Some(Origin::Add),
            MAP => Some(Origin::Map),
            _ => None,
        }
    }
}
