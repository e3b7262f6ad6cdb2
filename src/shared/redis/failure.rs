//! Why Redis could not be used, and what follows from that.

use std::time::Duration;

use redis::{ErrorKind, RedisError, ServerErrorKind};

pub const IS_CLUSTER: &str = "it is a node of a cluster, so give `redis: { cluster: [url] }`";
pub const IS_SENTINEL: &str =
    "it is a sentinel, so give `redis: { sentinels: [url], primary: name }`";
pub const IS_EVICTING: &str = "it is at `maxmemory`, and evicts the keys of the limit";
pub const IS_ANOTHER: &str = "it has lost its scripts, or another server has taken its place";
pub const IS_CLOSED: &str = "the connection was closed";
pub const IS_GARBLED: &str = "the reply is not the script's";
pub const HAS_NO_SHARD: &str = "no node of the cluster serves the hash slot of the name";
pub const HAS_NO_PRIMARY: &str = "the `primary` was not found by the sentinels";
pub const OUTLASTS_LEASE: &str = "its answers take longer than the `lease`";
pub const TIMED_OUT: &str = "it did not answer in time";

/// However many pipes try to connect, one attempt answers for all of them for this long.
pub const SHARED_FOR: Duration = Duration::from_millis(50);

// These are looked for in an error's text, because Redis 6 wraps what a command says inside a script.

/// Trying again cannot cure these.
const INCURABLE: [&str; 14] = [
    "NOAUTH",
    "WRONGPASS",
    "NOPERM",
    "CrossSlot",
    "refused to switch database",
    "AuthenticationFailed",
    "RESP3NotSupported",
    "InvalidClientConfig",
    "invalid peer certificate",
    "received fatal alert",
    "cluster support disabled",
    "DB index is out of range",
    "SELECT is not allowed",
    "unknown command",
];

/// The server cannot serve any name as it is, and another may be about to take its place.
const UNFIT: [&str; 4] = ["READONLY", "LOADING", "MASTERDOWN", "cluster is down"];

/// The server takes no writes for now.
const STRAINED: [&str; 4] = ["OOM", "BUSY", "MISCONF", "NOREPLICAS"];

#[derive(Clone, Debug)]
pub struct Failure {
    /// It holds no password.
    pub cause: String,
    pub is_incurable: bool,
    /// Otherwise it concerns one call, and the other pipes keep the connection.
    pub ends_connection: bool,
    pub redirect: Option<Redirect>,
}

/// A node of a cluster does not have the keys.
#[derive(Clone, Debug)]
pub enum Redirect {
    Moved,
    /// Their hash slot is on its way to the node with this host and port.
    Ask(String, u16),
}

impl Failure {
    pub fn of_connection(cause: &str) -> Self {
        Self { cause: cause.into(), is_incurable: false, ends_connection: true, redirect: None }
    }

    pub fn of_call(cause: &str) -> Self {
        Self { ends_connection: false, ..Self::of_connection(cause) }
    }

    pub fn incurable(cause: &str) -> Self {
        Self { is_incurable: true, ..Self::of_connection(cause) }
    }

    pub fn timed_out() -> Self {
        Self::of_connection(TIMED_OUT)
    }

    pub fn is_timeout(&self) -> bool {
        self.cause == TIMED_OUT
    }
}

impl From<RedisError> for Failure {
    fn from(error: RedisError) -> Self {
        if error.is_timeout() {
            return Self::timed_out();
        }
        let mut cause = error.to_string();
        // A server that does not know a command repeats its arguments, perhaps cut short.
        cause.truncate(cause.find(", with args beginning").unwrap_or(cause.len()));
        let known = format!("{:?} {:?} {cause}", error.kind(), error.code());
        let is_among = |texts: &[&str]| texts.iter().any(|text| known.contains(text));
        let is_reply = matches!(error.kind(), ErrorKind::Server(_) | ErrorKind::Extension);
        // A script that fails may have done half its work, so that a second try would seem to succeed.
        let has_script_failed =
            is_reply && cause.contains("script") && !is_among(&UNFIT) && !is_among(&STRAINED);
        Self {
            is_incurable: has_script_failed || is_among(&INCURABLE),
            ends_connection: !is_reply || is_among(&UNFIT),
            redirect: redirect_of(&error),
            cause,
        }
    }
}

fn redirect_of(error: &RedisError) -> Option<Redirect> {
    let (host, port) = error.redirect_node()?.0.rsplit_once(':')?;
    Some(match error.kind() {
        ErrorKind::Server(ServerErrorKind::Ask) => {
            Redirect::Ask(host.trim_matches(['[', ']']).into(), port.parse().ok()?)
        }
        _ => Redirect::Moved,
    })
}

pub fn is_unknown_script(error: &RedisError) -> bool {
    error.kind() == ErrorKind::Server(ServerErrorKind::NoScript)
}
