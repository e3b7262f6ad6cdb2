//! The Lua script, its arguments and its answers. A name is only ever sent as part of a key.

#[cfg(all(test, unix))]
mod tests;

use std::sync::LazyLock;
use std::time::Duration;

use bagpipe_core::sharing::{Credit, Meter, Notice, Refund, Request};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use redis::{Cmd, Script};
use serde_json::json;
use twox_hash::XxHash3_64;

pub const SOURCE: &str = concat!(
    include_str!("state.lua"),
    include_str!("meters.lua"),
    include_str!("v1.lua"),
    include_str!("arbiter.lua"),
    include_str!("main.lua"),
);

static SCRIPT: LazyLock<Script> = LazyLock::new(|| Script::new(SOURCE));

/// Of every key and channel. It changes with the layout of the keys or the records.
pub const PREFIX: &str = "bagpipe:v2:";

/// How long nothing is granted once slots may have been forgotten. Their holders call twice as often.
pub const GRACE: Duration = Duration::from_secs(2);

/// Leaves no brace in a name, which could end the hash tag, and no colon, which could forge a suffix.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// One pipe, as the script knows it.
pub struct Caller {
    tag: String,
    /// 16 characters for its process, and then any more.
    id: String,
    /// The layout `v1` was never used on a cluster, where a key that is missing holds up a migration.
    reads_v1: bool,
}

/// What a call has besides the pipe's request.
#[derive(Clone, Copy, Default)]
pub struct Envelope {
    /// Rises with each call. A notice has that of the last call before it.
    pub serial: u64,
    /// When the pipe's record ends, on the server's clock, or 0.
    pub last_expiry: f64,
    /// Whether nothing may be granted.
    pub is_in_grace: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Message {
    pub serial: u64,
    pub notice: Notice,
    /// On the server's clock.
    pub time: f64,
}

pub struct Reply {
    pub message: Message,
    pub has_lapsed: bool,
    /// The state was missing, and so nothing is granted yet.
    pub is_in_grace: bool,
    pub may_be_evicted: bool,
}

/// What the script returns.
pub type RawReply = (String, bool, bool, bool);

impl Caller {
    pub fn new(name: &str, id: String, reads_v1: bool) -> Self {
        Self { tag: format!("{{{}}}", utf8_percent_encode(name, ESCAPED)), id, reads_v1 }
    }

    pub fn call(&self, request: &Request, envelope: Envelope) -> Cmd {
        self.call_of(SCRIPT.get_hash(), request, envelope)
    }

    fn call_of(&self, hash: &str, request: &Request, envelope: Envelope) -> Cmd {
        let Request { limits, claim, taken, seen, usage, lease, .. } = request;
        let mut keys = vec![format!("{PREFIX}{}", self.tag), format!("{PREFIX}{}:index", self.tag)];
        keys.extend(self.reads_v1.then(|| format!("bagpipe:v1:{}", self.tag)));
        let meters = limits.meters.iter().map(|&Meter { limit, interval, counts_cost, burst }| {
            let unit = if counts_cost { "cost" } else { "starts" };
            let label = if burst > 0.0 { format!("{interval}:{unit}:{limit}") } else { format!("{interval}:{unit}") };
            let mut meter = json!({ "label": label, "limit": limit, "interval": interval, "counts_cost": counts_cost, "burst": burst });
            if self.reads_v1 && !counts_cost && burst == 0.0 {
                keys.push(format!("bagpipe:v1:{}:starts:{interval}", self.tag));
                meter["v1_key"] = keys.len().into();
            }
            meter
        });
        let meters: serde_json::Value = meters.collect();
        let signature = XxHash3_64::oneshot(format!("{} {meters}", limits.capacity).as_bytes());
        let refunds = request.refunds().map(|(meter, Refund { granted_at, cost })| {
            let position = limits.meters.iter().take_while(|&other| other != meter).count() + 1;
            json!({ "meter": position, "granted_at": granted_at, "cost": cost })
        });
        let argument = json!({
            "id": self.id,
            "channels": PREFIX,
            "lease": lease,
            "last_expiry": envelope.last_expiry,
            "is_in_grace": envelope.is_in_grace,
            "grace": GRACE.as_micros() as u64,
            "usage": { "starts": usage.starts, "cost": usage.cost, "refunds": refunds.collect::<Vec<_>>(), "resumes": usage.resumes, "pause": usage.pause },
            "member": {
                "serial": envelope.serial,
                "capacity": limits.capacity, "meters": meters, "signature": format!("{signature:x}"),
                "held": claim.held, "wanted": claim.wanted, "weight": claim.weight, "cost": claim.cost,
                "granted_slots": taken.slots, "granted_starts": taken.starts, "granted_cost": taken.cost,
                "seen_slots": seen.slots, "seen_starts": seen.starts, "seen_cost": seen.cost,
            },
        });
        let mut command = redis::cmd("EVALSHA");
        command.arg(hash).arg(keys.len()).arg(keys).arg(argument.to_string());
        command
    }
}

impl Message {
    /// The id of the pipe that it is for, and the message.
    pub fn parse_published(text: &str) -> Option<(&str, Self)> {
        let (id, rest) = text.split_once(' ')?;
        Some((id, Self::parse(rest)?))
    }

    fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.split(' ').map(|number| number.parse::<f64>().ok());
        let mut next = || numbers.next().flatten();
        let serial = next()? as u64;
        let granted = Credit { slots: next()? as u64, starts: next()? as u64, cost: next()? };
        Some(Self {
            serial,
            notice: Notice { granted, turn: next()?, due: next()? },
            time: next()?,
        })
    }
}

impl Reply {
    pub fn parse((text, has_lapsed, is_in_grace, may_be_evicted): RawReply) -> Option<Self> {
        Some(Self { message: Message::parse(&text)?, has_lapsed, is_in_grace, may_be_evicted })
    }
}
