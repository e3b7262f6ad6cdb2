//! Turns an `Address` into a client of the redis crate. Every part of a URL is obeyed or refused, and no
//! error shows one, since the password is in it.

use std::time::Duration;

use parking_lot::Mutex;
use redis::cluster::ClusterClient;
use redis::io::tcp::TcpSettings;
use redis::sentinel::{SentinelClient, SentinelClientBuilder, SentinelServerType};
use redis::{
    Client, ConnectionAddr, ConnectionInfo, IntoConnectionInfo, ProtocolVersion, RedisResult,
    TlsCertificates, TlsMode,
};

use super::tls;
use crate::shared::backend::{Address, Topology};

/// The longest that an attempt to connect, or a command, may take.
pub const MAX_ATTEMPT: Duration = Duration::from_secs(5);

/// It lets one connection carry both the commands and the subscription.
const PROTOCOL: ProtocolVersion = ProtocolVersion::RESP3;

#[allow(clippy::large_enum_variant, reason = "there is one for each address")]
pub enum Endpoint {
    Server(Client),
    Cluster(Cluster),
    Sentinels(Sentinels),
}

pub struct Cluster {
    seeds: Vec<ConnectionInfo>,
    certificates: Option<TlsCertificates>,
    /// The primaries of the last connection, in case every seed is down by the next.
    known: Mutex<Vec<ConnectionInfo>>,
}

pub struct Sentinels {
    nodes: Vec<ConnectionInfo>,
    certificates: Option<TlsCertificates>,
    pub primary: String,
    username: Option<String>,
    password: Option<String>,
}

impl Endpoint {
    /// Also returns how to name it in an error.
    pub fn new(address: &Address) -> Result<(Self, String), String> {
        let nodes = address.urls.iter().map(|url| parse_url(url)).collect::<Result<Vec<_>, _>>()?;
        let first = nodes.first().ok_or("Expected `shared.redis` to have a URL")?;
        if nodes.iter().any(|node| settings_of(node) != settings_of(first)) {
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
        let name = nodes.iter().map(|node| node.addr().to_string()).collect::<Vec<_>>().join(", ");
        let endpoint = Self::build(address, nodes, certificates);
        Ok((endpoint.map_err(|error| format!("Cannot use `shared`: {error}"))?, name))
    }

    fn build(
        address: &Address,
        mut nodes: Vec<ConnectionInfo>,
        certificates: Option<TlsCertificates>,
    ) -> RedisResult<Self> {
        Ok(match (&address.topology, certificates) {
            (Topology::Server, None) => Self::Server(Client::open(nodes.remove(0))?),
            (Topology::Server, Some(own)) => {
                Self::Server(Client::build_with_tls(nodes.remove(0), own)?)
            }
            (Topology::Cluster, certificates) => {
                let cluster = Cluster { seeds: nodes, certificates, known: Mutex::default() };
                cluster.client()?;
                Self::Cluster(cluster)
            }
            (Topology::Sentinel { primary, username, password }, certificates) => {
                let (primary, username, password) =
                    (primary.clone(), username.clone(), password.clone());
                let sentinels = Sentinels { nodes, certificates, primary, username, password };
                sentinels.client()?;
                Self::Sentinels(sentinels)
            }
        })
    }
}

impl Cluster {
    pub fn client(&self) -> RedisResult<ClusterClient> {
        let nodes = [&self.seeds[..], &self.known.lock()].concat();
        // It need only follow redirects. A session tries again by itself, with a fresh request.
        let builder = ClusterClient::builder(nodes)
            .retries(3)
            .min_retry_wait(10)
            .max_retry_wait(50)
            .connection_timeout(MAX_ATTEMPT / 2)
            .response_timeout(MAX_ATTEMPT)
            .tcp_settings(tcp());
        self.certificates.iter().fold(builder, |builder, own| builder.certs(own.clone())).build()
    }

    /// Each is a host and a port, with a colon between them.
    pub fn remember<'a>(&self, primaries: impl Iterator<Item = &'a str>) {
        let node_at = |primary: &str| {
            let (own_host, own_port) = primary.rsplit_once(':')?;
            let mut address = self.seeds[0].addr().clone();
            if let ConnectionAddr::Tcp(host, port) | ConnectionAddr::TcpTls { host, port, .. } =
                &mut address
            {
                (*host, *port) = (own_host.trim_matches(['[', ']']).into(), own_port.parse().ok()?);
            }
            self.seeds
                .iter()
                .all(|seed| *seed.addr() != address)
                .then(|| self.seeds[0].clone().set_addr(address))
        };
        *self.known.lock() = primaries.filter_map(node_at).collect();
    }
}

impl Sentinels {
    /// The primary gets the sentinels' TLS and, unless it has its own, their credentials.
    pub fn client(&self) -> RedisResult<SentinelClient> {
        let (addresses, settings) =
            (self.nodes.iter().map(|node| node.addr().clone()), self.nodes[0].redis_settings());
        let mut builder =
            SentinelClientBuilder::new(addresses, &self.primary, SentinelServerType::Master)?
                .set_client_to_sentinel_protocol(PROTOCOL)
                .set_client_to_redis_protocol(PROTOCOL)
                .set_client_to_redis_tcp_settings(tcp())
                .set_client_to_redis_db(settings.db());
        if let Some(username) = settings.username() {
            builder = builder.set_client_to_sentinel_username(username);
        }
        if let Some(password) = settings.password() {
            builder = builder.set_client_to_sentinel_password(password);
        }
        if let Some(username) = self.username.as_deref().or(settings.username()) {
            builder = builder.set_client_to_redis_username(username);
        }
        if let Some(password) = self.password.as_deref().or(settings.password()) {
            builder = builder.set_client_to_redis_password(password);
        }
        if let Some(certificates) = &self.certificates {
            builder = builder
                .set_client_to_sentinel_certificates(certificates.clone())
                .set_client_to_redis_tls_mode(TlsMode::Secure)
                .set_client_to_redis_certificates(certificates.clone());
        }
        builder.build()
    }
}

fn tcp() -> TcpSettings {
    TcpSettings::default().set_nodelay(true)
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
    let mut settings = info.redis_settings().clone().set_protocol(PROTOCOL);
    // The crate would send no `AUTH`, and so be the default user.
    if settings.username().is_some() && settings.password().is_none() {
        settings = settings.set_password("");
    }
    Ok(info.set_redis_settings(settings).set_tcp_settings(tcp()))
}
