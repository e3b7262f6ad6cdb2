//! Why Redis could not be used, and what follows from that.

use redis::{ErrorKind, RedisError};

pub const IS_CLUSTER: &str = "it is a node of a cluster, so give `redis: { cluster: [url] }`";
pub const IS_SENTINEL: &str =
    "it is a sentinel, so give `redis: { sentinels: [url], primary: name }`";
pub const IS_EVICTING: &str = "it is at `maxmemory`, and evicts the keys of the limit";
pub const OUTLASTS_LEASE: &str = "its answers take longer than the `lease`";
pub const TIMED_OUT: &str = "it did not answer in time";

/// Found in the errors that trying again cannot cure. The crate's cluster client keeps only their text.
const INCURABLE: [&str; 15] = [
    "NOAUTH",
    "WRONGPASS",
    "NOPERM",
    "The user executing the script",
    "ACL failure",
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

/// The server cannot serve as it is, and another may be about to take its place.
const UNFIT: [&str; 5] = ["READONLY", "LOADING", "MASTERDOWN", "CLUSTERDOWN", "MOVED"];

#[derive(Clone, Debug)]
pub struct Failure {
    /// It holds no password.
    pub cause: String,
    pub is_incurable: bool,
    /// Otherwise it concerns one call, and the other pipes keep the connection.
    pub ends_connection: bool,
}

impl Failure {
    pub fn of_connection(cause: &str) -> Self {
        Self { cause: cause.into(), is_incurable: false, ends_connection: true }
    }

    pub fn of_call(cause: &str) -> Self {
        Self { ends_connection: false, ..Self::of_connection(cause) }
    }

    pub fn incurable(cause: &str) -> Self {
        Self { is_incurable: true, ..Self::of_connection(cause) }
    }
}

impl From<RedisError> for Failure {
    fn from(error: RedisError) -> Self {
        let mut cause = error.to_string();
        // A server that does not know a command repeats its arguments, perhaps cut short.
        cause.truncate(cause.find(", with args beginning").unwrap_or(cause.len()));
        let known = format!("{:?} {:?} {cause}", error.kind(), error.code());
        let is_reply = matches!(error.kind(), ErrorKind::Server(_) | ErrorKind::Extension);
        Self {
            is_incurable: INCURABLE.iter().any(|text| known.contains(text)),
            ends_connection: !is_reply || UNFIT.iter().any(|code| known.contains(code)),
            cause,
        }
    }
}
