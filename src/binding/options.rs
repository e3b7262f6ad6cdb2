//! Options as JavaScript sends them, already checked there for the sake of the messages. Times are
//! in milliseconds, with `Infinity` for none.

use napi_derive::napi;

use crate::scheduler::{Limit, Origin, Settings};
use crate::time::Span;

#[napi(object)]
pub struct PipeOptions {
    pub disabled: bool,
    pub refuse: bool,
    pub queue_length: f64,
    pub timeout: f64,
}

impl PipeOptions {
    pub fn into_settings(self, limit: f64) -> Settings {
        Settings {
            limit,
            disabled: self.disabled,
            refuse_at: self.refuse.then_some(self.queue_length),
            timeout: Span::finite(self.timeout),
        }
    }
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
