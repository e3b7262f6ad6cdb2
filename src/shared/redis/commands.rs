//! An open connection to one server or to a whole cluster.

use redis::aio::MultiplexedConnection;
use redis::cluster::ClusterConfig;
use redis::cluster_async::ClusterConnection;
use redis::cluster_routing::{MultipleNodeRoutingInfo, ResponsePolicy, RoutingInfo};
use redis::{
    AsyncConnectionConfig, Client, Cmd, FromRedisValue, InfoDict, PushInfo, RedisResult, Value,
};
use tokio::sync::mpsc::UnboundedSender;

use super::endpoint::MAX_ATTEMPT;

#[derive(Clone)]
pub enum Commands {
    Server(MultiplexedConnection),
    Cluster(ClusterConnection),
}

impl Commands {
    pub async fn to_server(
        client: &Client,
        pushes: UnboundedSender<PushInfo>,
    ) -> RedisResult<Self> {
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(MAX_ATTEMPT))
            .set_response_timeout(Some(MAX_ATTEMPT))
            .set_push_sender(pushes);
        client.get_multiplexed_async_connection_with_config(&config).await.map(Self::Server)
    }

    pub async fn to_cluster(
        client: &redis::cluster::ClusterClient,
        pushes: UnboundedSender<PushInfo>,
    ) -> RedisResult<Self> {
        let config = ClusterConfig::new().set_push_sender(pushes);
        client.get_async_connection_with_config(config).await.map(Self::Cluster)
    }

    pub async fn query<T: FromRedisValue>(&self, command: &Cmd) -> RedisResult<T> {
        match self.clone() {
            Self::Server(mut connection) => command.query_async(&mut connection).await,
            Self::Cluster(mut connection) => command.query_async(&mut connection).await,
        }
    }

    pub async fn subscribe(&self, channel: &str) -> RedisResult<()> {
        match self.clone() {
            Self::Server(mut connection) => connection.subscribe(channel).await,
            Self::Cluster(mut connection) => connection.subscribe(channel).await,
        }
    }

    /// On the primaries alone, so that a replica which is down does not fail it.
    pub async fn load_script(&self, source: &str) -> RedisResult<()> {
        let command = redis::cmd("SCRIPT").arg("LOAD").arg(source).clone();
        let Self::Cluster(mut connection) = self.clone() else { return self.query(&command).await };
        let primaries = (MultipleNodeRoutingInfo::AllMasters, Some(ResponsePolicy::AllSucceeded));
        connection.route_command(command, RoutingInfo::MultiNode(primaries)).await.map(drop)
    }

    /// The address of each primary, which for one server is empty, and its `INFO` unless it refuses that.
    pub async fn primaries(&self) -> RedisResult<Vec<(String, InfoDict)>> {
        let replies = match self.query(&redis::cmd("INFO")).await {
            Ok(Value::Map(by_node)) => by_node,
            Ok(reply) => vec![(Value::Nil, reply)],
            Err(error) if error.code().is_some() => Vec::new(),
            Err(error) => return Err(error),
        };
        let text = |value| String::from_redis_value(value).unwrap_or_default();
        Ok(replies
            .into_iter()
            .map(|(address, info)| (text(address), InfoDict::new(&text(info))))
            .collect())
    }
}
