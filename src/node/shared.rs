//! The options of a shared limit as JavaScript gives them, and the functions that concern all such limits.

use bagpipe_core::Span;
use napi::{Env, Error, Result, Status};
use napi_derive::napi;

use super::link::Link;
use super::pipes::Pipes;
use super::sys;
use super::wake::WakeHandle;
use crate::shared::{self, Address, RedisOptions, Tls, Topology};

/// Already checked in JavaScript, for the sake of the messages. Times are in milliseconds.
#[napi(object, object_to_js = false)]
pub struct SharedOptions {
    pub name: String,
    pub redis: Option<RedisAddress>,
    pub lease: f64,
    pub connect_timeout: f64,
}

/// With a `primary`, the URLs are those of sentinels.
#[napi(object, object_to_js = false)]
pub struct RedisAddress {
    pub urls: Vec<String>,
    pub is_cluster: bool,
    pub primary: Option<String>,
    pub username: Option<String>,
    pub password: Option<String>,
    pub tls: Option<TlsOptions>,
}

#[napi(object, object_to_js = false)]
pub struct TlsOptions {
    pub ca: Option<String>,
    pub cert: Option<String>,
    pub key: Option<String>,
}

impl From<RedisAddress> for Address {
    fn from(
        RedisAddress { urls, is_cluster, primary, username, password, tls }: RedisAddress,
    ) -> Self {
        let topology = match primary {
            Some(primary) => Topology::Sentinel { primary, username, password },
            None if is_cluster => Topology::Cluster,
            None => Topology::Server,
        };
        Self { urls, topology, tls: tls.map(|TlsOptions { ca, cert, key }| Tls { ca, cert, key }) }
    }
}

pub(super) fn join(options: SharedOptions, wake: &WakeHandle) -> Result<Link> {
    // Bounded, so that adding either to an `Instant` cannot overflow on any platform.
    let span = |millis: f64| Span::from_millis(millis.clamp(1.0, 1e12));
    let (lease, connect_timeout) = (span(options.lease), span(options.connect_timeout));
    let redis = options.redis.map(|address| RedisOptions {
        address: address.into(),
        lease,
        connect_timeout,
    });
    let backend = shared::join(&options.name, redis, wake.waker());
    backend
        .map(|backend| Link::new(backend, wake.waker()))
        .map_err(|message| Error::new(Status::InvalidArg, message))
}

/// Takes the certificates that Node trusts, as PEM text.
#[napi(catch_unwind)]
pub fn trust_by_default(certificates: String) {
    shared::trust_by_default(&certificates);
}

/// For a thread that is about to end. It blocks until Redis has the slots back, for up to a second.
#[napi(catch_unwind)]
pub fn leave_shared_limits(env: &Env) -> Result<()> {
    for (_, driver) in &mut sys::find::<Pipes>(env)?.table.borrow_mut().drivers {
        driver.host.link.iter_mut().for_each(|link| link.backend.leave());
    }
    shared::await_departures();
    Ok(())
}
