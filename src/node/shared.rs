//! What JavaScript can ask of a shared limit, beyond the ops of its pipe.

use std::rc::Rc;

use bagpipe_core::Span;
use napi::bindgen_prelude::Object;
use napi::{Env, Error, Result, Status};
use napi_derive::napi;

use super::host::Host;
use super::link::Link;
use super::pipes::Pipes;
use super::sys;
use super::wake::WakeHandle;
use crate::shared::{self, Address, Event, RedisOptions, Tls, Topology};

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

fn join(options: SharedOptions, wake: WakeHandle) -> Result<Link> {
    // Bounded, so that adding either to an `Instant` cannot overflow on any platform.
    let span = |millis: f64| Span::from_millis(millis.clamp(1.0, 1e12));
    let (lease, connect_timeout) = (span(options.lease), span(options.connect_timeout));
    let redis = options.redis.map(|address| RedisOptions {
        address: address.into(),
        lease,
        connect_timeout,
    });
    let share = shared::join(&options.name, redis, wake.waker());
    share
        .map(|share| Link::new(share, wake))
        .map_err(|message| Error::new(Status::InvalidArg, message))
}

#[napi(object, object_from_js = false)]
pub struct LinkEvent {
    #[napi(ts_type = "'connected' | 'lost' | 'unreachable'")]
    pub kind: &'static str,
    pub reason: String,
}

/// The state of a shared pipe lasts as long as this object.
#[napi]
pub struct SharedPipe {
    pipes: Rc<Pipes>,
    id: u32,
}

#[napi]
impl SharedPipe {
    /// The settings are in the registers. `owner.wake()` is called from the event loop when there is news.
    #[napi(constructor, catch_unwind)]
    pub fn new(env: &Env, owner: Object, options: SharedOptions) -> Result<Self> {
        let (pipes, link) =
            (sys::find::<Pipes>(env)?, join(options, WakeHandle::new(env, &owner)?)?);
        let id = pipes.open(env, Host::Shared(Box::new(link)))?;
        Ok(Self { pipes, id })
    }

    #[napi(getter)]
    pub fn id(&self) -> u32 {
        self.id
    }

    /// Asks for a 'connected' or 'unreachable' event.
    #[napi(catch_unwind)]
    pub fn connect(&self) {
        self.with_link(|link| link.share.connect());
    }

    #[napi(catch_unwind)]
    pub fn disconnect(&self) {
        self.with_link(|link| link.share.disconnect());
    }

    /// Leaves the shared limit for good, without waiting for anyone to hear of that.
    #[napi(catch_unwind)]
    pub fn leave(&self) {
        if let Some(driver) = self.pipes.table.borrow_mut().drivers.get_mut(self.id as usize) {
            driver.host = Host::Left;
        }
    }

    #[napi(catch_unwind)]
    pub fn is_busy(&self) -> bool {
        self.with_link(|link| link.is_busy()) == Some(true)
    }

    #[napi(catch_unwind)]
    pub fn take_event(&self) -> Option<LinkEvent> {
        let (kind, reason) = match self.with_link(Link::take_event)?? {
            Event::Connected => ("connected", String::new()),
            Event::LeaseLost => ("lost", String::new()),
            Event::Unreachable(reason) => ("unreachable", reason),
        };
        Some(LinkEvent { kind, reason })
    }

    fn with_link<T>(&self, operation: impl FnOnce(&mut Link) -> T) -> Option<T> {
        let mut table = self.pipes.table.borrow_mut();
        let link = table.drivers.get_mut(self.id as usize)?.host.link()?;
        Some(operation(link)).inspect(|_| link.update_keep_alive())
    }
}

impl Drop for SharedPipe {
    fn drop(&mut self) {
        self.pipes.table.borrow_mut().remove(self.id);
    }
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
        driver.host.link().into_iter().for_each(|link| link.share.leave());
    }
    shared::await_departures();
    Ok(())
}
