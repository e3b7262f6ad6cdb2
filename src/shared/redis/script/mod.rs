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

use super::hash_slot::HashSlot;

pub const SOURCE: &str = concat!(
    include_str!("state.lua"),
    include_str!("meters.lua"),
    include_str!("v1.lua"),
    include_str!("arbiter.lua"),
    include_str!("clock.lua"),
    include_str!("main.lua"),
);

/// Of `SOURCE`.
pub fn hash() -> &'static str {
    static SCRIPT: LazyLock<Script> = LazyLock::new(|| Script::new(SOURCE));
    SCRIPT.get_hash()
}

/// Of every key and channel. It changes when an older script could no longer share the keys.
pub const PREFIX: &str = "bagpipe:v2:";

/// How long nothing is granted once slots may have been forgotten. Their holders call twice as often.
pub const GRACE: Duration = Duration::from_secs(2);

/// Leaves no brace in a name, which could end the hash tag, and no colon, which could forge a suffix.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// The channel of the pipe whose id begins this text.
pub fn channel_of(id: &str) -> String {
    format!("{PREFIX}{}", id.get(..16).unwrap_or(id))
}

/// One pipe, as the script knows it.
pub struct Caller {
    tag: String,
    pub hash_slot: HashSlot,
    /// It begins with a tag that puts its channel in the hash slot of its keys, since on some services a script
    /// can publish nowhere else.
    pub id: String,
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
    /// Whether the server answered the call before this one, and so must remember it.
    pub was_answered: bool,
    /// If so, nothing is granted, and the pipe gives up the grants that it has not taken.
    pub is_in_grace: bool,
}

/// What the server will say if nothing has happened to it.
#[derive(Clone, Copy, Default)]
pub struct Expected {
    /// The earliest and the latest that its clock can show, as the call is sent.
    pub time: Option<(f64, f64)>,
    pub evicted_keys: u64,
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
    /// The server had no record of the pipe, and has given its slots to others.
    pub is_displaced: bool,
    /// The state is in doubt, and so nothing is granted yet.
    pub is_in_grace: bool,
    pub may_be_evicted: bool,
    /// The messages for other pipes that the script was not allowed to publish.
    pub unpublished: Vec<String>,
}

/// What the script returns, unless it needs to be given `INFO` and so returns nothing.
pub type RawReply = (String, bool, bool, bool, bool, Vec<String>);

impl Caller {
    pub fn new(name: &str, process: u64, pipe: u64, reads_v1: bool) -> Self {
        let name = utf8_percent_encode(name, ESCAPED).to_string();
        let hash_slot = HashSlot::of(name.as_bytes());
        let id = format!("{{{}}}{process:016x}{pipe:x}", hash_slot.short_tag());
        Self { tag: format!("{{{name}}}"), hash_slot, id, reads_v1 }
    }

    pub fn records_key(&self) -> String {
        format!("{PREFIX}{}", self.tag)
    }

    /// `info` is the server's `INFO`, for a script that may not ask for it.
    pub fn call(
        &self,
        hash: &str,
        request: &Request,
        envelope: Envelope,
        expected: Expected,
        info: Option<&str>,
    ) -> Cmd {
        let Request { limits, claim, taken, seen, usage, lease, .. } = request;
        let mut keys = vec![self.records_key(), self.records_key() + ":index"];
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
        let mut argument = json!({
            "id": self.id,
            "channels": PREFIX,
            "lease": lease,
            "last_expiry": envelope.last_expiry,
            "was_answered": envelope.was_answered,
            "evicted_keys": expected.evicted_keys,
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
        // The script's JSON has no null that Lua takes for false.
        if let Some((earliest, latest)) = expected.time {
            (argument["earliest"], argument["latest"]) = (earliest.into(), latest.into());
        }
        if let Some(info) = info {
            argument["info"] = info.into();
        }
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
    pub fn parse(raw: RawReply) -> Option<Self> {
        let (text, has_lapsed, is_displaced, is_in_grace, may_be_evicted, unpublished) = raw;
        let message = Message::parse(&text)?;
        Some(Self { message, has_lapsed, is_displaced, is_in_grace, may_be_evicted, unpublished })
    }
}
