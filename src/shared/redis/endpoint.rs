//! Turns an `Address` into the nodes to ask and the way to reach them. Every part of a URL is obeyed or
//! refused, and no error shows one, since the password is in it.

use std::sync::Arc;

use redis::{ConnectionAddr, ConnectionInfo, IntoConnectionInfo, ProtocolVersion};

use super::cluster::Cluster;
use super::node::{Dialer, Node};
use super::sentinel::Sentinels;
use super::tls;
use crate::shared::share::{Address, Topology};

/// It lets one connection carry both the commands and the subscriptions.
const PROTOCOL: ProtocolVersion = ProtocolVersion::RESP3;

pub struct Endpoint {
    /// How an error names it.
    pub name: String,
    pub locator: Locator,
    /// For the nodes that hold keys.
    pub dialer: Dialer,
}

/// What says which node has a name's keys.
pub enum Locator {
    Server(Node),
    Cluster(Cluster),
    Sentinels(Arc<Sentinels>),
}

impl Endpoint {
    pub fn new(address: &Address) -> Result<Self, String> {
        let urls = address.urls.iter().map(|url| parse_url(url)).collect::<Result<Vec<_>, _>>()?;
        let first = urls.first().ok_or("Expected `shared.redis` to have a URL")?;
        if urls.iter().any(|url| settings_of(url) != settings_of(first)) {
            return Err(
                "Expected the URLs in `shared.redis` to differ only in their host and port".into(),
            );
        }
        let is_tls = matches!(first.addr(), ConnectionAddr::TcpTls { .. });
        if address.tls.is_some() && !is_tls {
            return Err(
                "Expected `shared.redis` to be a rediss:// URL, since `shared.tls` is given".into(),
            );
        }
        let certificates = is_tls
            .then(|| tls::certificates(&address.tls.clone().unwrap_or_default()))
            .transpose()?;
        let mut dialer = Dialer { settings: first.redis_settings().clone(), certificates };
        // A key that cannot be read is an error now, and not at the first task.
        dialer
            .client(first.addr().clone())
            .map_err(|error| format!("Cannot use `shared`: {error}"))?;

        let mut nodes: Vec<_> = urls.iter().map(|url| Node::Given(url.addr().clone())).collect();
        let name = nodes.iter().map(Node::to_string).collect::<Vec<_>>().join(", ");
        let locator = match &address.topology {
            Topology::Server => Locator::Server(nodes.remove(0)),
            Topology::Cluster if matches!(first.addr(), ConnectionAddr::Unix(_)) => {
                return Err("Expected `shared.redis.cluster` to have no unix:// URL".into());
            }
            Topology::Cluster => Locator::Cluster(Cluster::new(nodes)),
            Topology::Sentinel { primary, username, password } => {
                // The database in the sentinels' URLs is the primary's, since a sentinel has none.
                let own = Dialer { settings: dialer.settings.clone().set_db(0), ..dialer.clone() };
                if let Some(username) = username {
                    dialer.settings = dialer.settings.set_username(username);
                }
                if let Some(password) = password {
                    dialer.settings = dialer.settings.set_password(password);
                }
                Locator::Sentinels(Arc::new(Sentinels::new(nodes, own, primary.clone())))
            }
        };
        Ok(Self { name, locator, dialer })
    }
}

fn settings_of(node: &ConnectionInfo) -> impl PartialEq {
    let settings = node.redis_settings();
    (std::mem::discriminant(node.addr()), settings.db(), settings.username(), settings.password())
}

fn parse_url(text: &str) -> Result<ConnectionInfo, String> {
    let invalid =
        || "Expected `shared.redis` to be a redis://, rediss:// or unix:// URL".to_owned();
    let url = redis::parse_redis_url(text.trim()).ok_or_else(invalid)?;
    let is_unix = url.scheme().ends_with("unix");
    let is_obeyed = |(key, value): (std::borrow::Cow<str>, std::borrow::Cow<str>)| match &*key {
        "db" | "user" | "pass" => is_unix,
        "protocol" => matches!(&*value, "3" | "resp3"),
        _ => false,
    };
    if url.fragment().is_some() || !url.query_pairs().all(is_obeyed) {
        return Err("Expected `shared.redis` to have no fragment, and no query but `db`, `user` and `pass` in a \
            unix:// URL. For TLS use rediss://, and for a database /<number>. Percent-encode the password.".into());
    }
    if is_unix && (!url.username().is_empty() || url.password().is_some()) {
        return Err(invalid());
    }
    let info = url.into_connection_info().map_err(|_| invalid())?;
    let settings = info.redis_settings().clone().set_protocol(PROTOCOL);
    Ok(info.set_redis_settings(settings))
}
