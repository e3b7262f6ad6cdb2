//! What is said to Redis, and how its answers are read. A name is only ever sent as a key or argument.

use std::fmt::Display;
use std::sync::LazyLock;
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use redis::aio::MultiplexedConnection;
use redis::io::tcp::TcpSettings;
use redis::{
    AsyncConnectionConfig, Client, ErrorKind, InfoDict, IntoConnectionInfo, ProtocolVersion,
    PushInfo, RedisError, RedisResult, Script, Value,
};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::lease::SyncRequest;
use bagpipe_core::Credit;
use bagpipe_core::Span;

/// Changes with the layout of the keys or the records.
const PREFIX: &str = "bagpipe:v1";

/// Leaves no brace in a name, which could end the hash tag, and no colon, which could forge a suffix.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// Nothing is let in until the server has been up this long, so that holders can register again. The
/// server counts its uptime in whole seconds, which makes it between two seconds and three.
const GRACE: Duration = Duration::from_secs(3);

/// Lua's numbers are exact up to here.
const MAX_NUMBER: u64 = 1 << 53;

static SYNC: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("sync.lua")));

pub struct Server {
    client: Client,
    key: String,
    /// Of this pipe, among all that share the key.
    id: String,
}

pub struct Connection {
    commands: MultiplexedConnection,
    pub pushes: UnboundedReceiver<PushInfo>,
    pub grace_left: Duration,
}

/// The reply to a sync, or a message that another pipe's sync has caused.
pub struct Notice {
    /// Microseconds on the server's clock.
    pub time: u64,
    pub granted: Credit,
    /// When to sync again, if the pipe still waits.
    pub due_in: Duration,
    pub has_lapsed: bool,
}

/// What earlier syncs have established.
#[derive(Clone, Copy, Default)]
pub struct Progress {
    /// When the lease ends, on the server's clock, or 0.
    pub expiry: u64,
    /// How many starts the server has dated.
    pub dated: u64,
}

impl Server {
    pub fn new(url: &str, name: &str) -> Result<Self, String> {
        // The URL is not shown, since the password is in it.
        let invalid =
            |_| "Expected `shared.redis` to be a redis://, rediss:// or unix:// URL".to_owned();
        let info = url.trim().into_connection_info().map_err(invalid)?;
        // RESP3 lets one connection carry both the commands and the subscription.
        let settings = info.redis_settings().clone().set_protocol(ProtocolVersion::RESP3);
        let info = info
            .set_redis_settings(settings)
            .set_tcp_settings(TcpSettings::default().set_nodelay(true));
        // Not fastrand's own seed, which is a hash of the time and could be the same on two machines.
        let seed = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ());
        Ok(Self {
            client: Client::open(info).map_err(invalid)?,
            key: format!("{PREFIX}:{{{}}}", utf8_percent_encode(name, ESCAPED)),
            id: format!("{seed:016x}"),
        })
    }

    pub async fn connect(
        &self,
        connect_timeout: Duration,
        response_timeout: Duration,
    ) -> RedisResult<Connection> {
        let (sender, pushes) = unbounded_channel();
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(connect_timeout))
            .set_response_timeout(Some(response_timeout))
            .set_push_sender(sender);
        let mut commands =
            self.client.get_multiplexed_async_connection_with_config(&config).await?;
        commands.subscribe(format!("{}:{}", self.key, self.id)).await?;
        let uptime =
            match redis::cmd("INFO").arg("server").query_async::<InfoDict>(&mut commands).await {
                Err(error) if error.is_io_error() => return Err(error),
                // A server that refuses `INFO` is assumed to have just started.
                info => info.ok().and_then(|info| uptime(&info)).unwrap_or(Duration::ZERO),
            };
        Ok(Connection { commands, pushes, grace_left: GRACE.saturating_sub(uptime) })
    }

    /// A lease of zero ends the pipe's record.
    pub async fn sync(
        &self,
        connection: &mut Connection,
        SyncRequest { limits, claim, seen }: &SyncRequest,
        lease: Span,
        Progress { expiry, dated }: Progress,
    ) -> RedisResult<Notice> {
        let mut call = SYNC.key(&self.key);
        call.arg(&self.id).arg(&[micros(lease), expiry, claim.held, seen.slots, seen.starts]);
        call.arg(&[
            claim.wanted,
            claim.weight,
            limits.capacity.min(MAX_NUMBER),
            dated,
            claim.started,
        ]);
        for window in &limits.rate {
            call.arg((window.limit.get() as u64).min(MAX_NUMBER)).arg(micros(window.interval));
        }
        let reply = call.invoke_async(&mut connection.commands).await?;
        Notice::parse(&reply)
            .ok_or_else(|| (ErrorKind::Parse, "The reply is not the script's").into())
    }

    pub fn describe(&self, error: &dyn Display) -> String {
        let info = self.client.get_connection_info();
        let mut cause = error.to_string();
        // A server that does not know a command repeats its arguments, perhaps cut short.
        cause.truncate(cause.find(", with args beginning").unwrap_or(cause.len()));
        format!("Cannot use Redis at {}: {cause}", info.addr())
    }
}

pub fn micros(span: Span) -> u64 {
    // Half the range, so that the present time can be added.
    (Duration::from(span).as_micros() as u64).min(MAX_NUMBER / 2)
}

/// The time since the whole second in which the server started.
fn uptime(info: &InfoDict) -> Option<Duration> {
    let into_second = info.get::<u64>("server_time_usec").unwrap_or(0) % 1_000_000;
    Some(Duration::from_secs(info.get("uptime_in_seconds")?) + Duration::from_micros(into_second))
}

/// Whether trying again cannot help.
pub fn is_refusal(error: &RedisError) -> bool {
    matches!(error.kind(), ErrorKind::AuthenticationFailed | ErrorKind::RESP3NotSupported)
        || matches!(error.code(), Some("NOAUTH" | "WRONGPASS" | "NOPERM"))
}

impl Notice {
    pub fn parse(value: &Value) -> Option<Self> {
        let Value::BulkString(bytes) = value else { return None };
        let mut numbers = str::from_utf8(bytes).ok()?.split(' ').map(|number| number.parse().ok());
        let mut next = || numbers.next().flatten();
        Some(Self {
            time: next()?,
            granted: Credit { slots: next()?, starts: next()? },
            due_in: Duration::from_micros(next()?),
            has_lapsed: next()? == 1,
        })
    }
}
