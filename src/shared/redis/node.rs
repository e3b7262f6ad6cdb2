//! One Redis process, and how to open a socket to it.

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::io::AsyncDNSResolver;
use redis::io::tcp::TcpSettings;
use redis::{
    AsyncConnectionConfig, Client, ConnectionAddr, IntoConnectionInfo, PushInfo,
    RedisConnectionInfo, RedisFuture, RedisResult, TlsCertificates,
};
use tokio::net::lookup_host;
use tokio::sync::mpsc::UnboundedSender;
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::failure::Failure;

/// The longest that an attempt to connect, or a command, may take.
pub const MAX_ATTEMPT: Duration = Duration::from_secs(5);

/// How long a node has to answer before the next is asked as well.
const HEAD_START: Duration = Duration::from_millis(100);

#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    /// The user gave its address.
    Given(ConnectionAddr),
    /// A cluster or a sentinel gave its address, when it was reached through the user's `given_host`.
    Announced { host: String, port: u16, given_host: String },
}

impl Node {
    /// The node that this one names. An empty or wildcard host stands for this one's own.
    pub fn announce(&self, host: &str, port: u16) -> Self {
        let (own_host, given_host) = match self {
            Self::Announced { host, given_host, .. } => (host.as_str(), given_host.as_str()),
            Self::Given(ConnectionAddr::Tcp(host, _) | ConnectionAddr::TcpTls { host, .. }) => {
                (host.as_str(), host.as_str())
            }
            Self::Given(_) => ("localhost", "localhost"),
        };
        let is_own = host.is_empty() || host.parse().is_ok_and(|ip: IpAddr| ip.is_unspecified());
        let host = if is_own { own_host } else { host };
        Self::Announced { host: host.into(), port, given_host: given_host.into() }
    }
}

impl fmt::Display for Node {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Given(address) => address.fmt(formatter),
            Self::Announced { host, port, .. } => {
                ConnectionAddr::Tcp(host.clone(), *port).fmt(formatter)
            }
        }
    }
}

/// All that a socket needs besides an address.
#[derive(Clone)]
pub struct Dialer {
    pub settings: RedisConnectionInfo,
    /// `None` without TLS.
    pub certificates: Option<TlsCertificates>,
}

impl Dialer {
    pub fn client(&self, address: ConnectionAddr) -> RedisResult<Client> {
        let mut settings = self.settings.clone();
        // The crate would send no `AUTH`, and so be the default user.
        if settings.username().is_some() && settings.password().is_none() {
            settings = settings.set_password("");
        }
        let info = address.into_connection_info()?.set_redis_settings(settings);
        let info = info.set_tcp_settings(TcpSettings::default().set_nodelay(true));
        match self.certificates.clone() {
            Some(certificates) => Client::build_with_tls(info, certificates),
            None => Client::open(info),
        }
    }

    pub async fn dial(
        &self,
        node: &Node,
        pushes: Option<UnboundedSender<PushInfo>>,
    ) -> RedisResult<MultiplexedConnection> {
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(MAX_ATTEMPT))
            .set_response_timeout(Some(MAX_ATTEMPT));
        let config = pushes.into_iter().fold(config, AsyncConnectionConfig::set_push_sender);
        let (host, port, given_host) = match node {
            Node::Given(address) => return self.open(address.clone(), &config).await,
            Node::Announced { host, port, given_host } => (host, *port, given_host),
        };
        if self.certificates.is_none() {
            return self.open(ConnectionAddr::Tcp(host.clone(), port), &config).await;
        }

        // The certificate may name the node itself, or else the service that the user asked for. A service
        // that announces bare IP addresses seldom has certificates for them.
        let is_ip = |host: &str| host.parse::<IpAddr>().is_ok();
        let (likelier, other) =
            if is_ip(host) && !is_ip(given_host) { (given_host, host) } else { (host, given_host) };
        let config = config.set_dns_resolver(ResolveAs(host.clone()));
        let named = |name: &String| ConnectionAddr::TcpTls {
            host: name.clone(),
            port,
            insecure: false,
            tls_params: None,
        };
        match self.open(named(likelier), &config).await {
            Err(error) if other != likelier && error.to_string().contains("not valid for name") => {
                self.open(named(other), &config).await
            }
            outcome => outcome,
        }
    }

    async fn open(
        &self,
        address: ConnectionAddr,
        config: &AsyncConnectionConfig,
    ) -> RedisResult<MultiplexedConnection> {
        self.client(address)?.get_multiplexed_async_connection_with_config(config).await
    }
}

/// The redis crate connects to the host that it verifies. This takes it to another host.
struct ResolveAs(String);

impl AsyncDNSResolver for ResolveAs {
    fn resolve<'a, 'b: 'a>(
        &'a self,
        _: &'b str,
        port: u16,
    ) -> RedisFuture<'a, Box<dyn Iterator<Item = SocketAddr> + Send + 'a>> {
        Box::pin(async move { Ok(Box::new(lookup_host((&*self.0, port)).await?) as Box<_>) })
    }
}

/// Asks the nodes in a circle from the one at `first`, and returns the first answer with the index of its node.
/// The next node is asked when one fails or has had its head start, so a silent node holds up nothing.
pub async fn first_answer<T: Send + 'static, Question>(
    nodes: &[Node],
    first: usize,
    ask: impl Fn(Node) -> Question,
) -> Result<(usize, T), Failure>
where
    Question: Future<Output = Result<T, Failure>> + Send + 'static,
{
    let mut unasked = (first..first + nodes.len()).map(|index| index % nodes.len());
    let (mut asked, mut worst) = (JoinSet::new(), Failure::timed_out());
    loop {
        if let Some(index) = unasked.next() {
            let question = ask(nodes[index].clone());
            asked.spawn(async move { Ok((index, question.await?)) });
        }
        tokio::select! {
            outcome = asked.join_next() => match outcome {
                Some(Ok(Ok(answer))) => return Ok(answer),
                Some(Ok(Err(failure))) if !worst.is_incurable => worst = failure,
                Some(_) => {}
                None => return Err(worst),
            },
            () = sleep(HEAD_START), if unasked.len() > 0 => {}
        }
    }
}
