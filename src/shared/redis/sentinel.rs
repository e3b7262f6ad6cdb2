//! After a failover by Sentinel, the old primary may go on taking writes for several seconds. A process that
//! stayed with it would have a limit of its own.

use std::time::Duration;

use redis::sentinel::SentinelClient;
use redis::{ConnectionAddr, RedisResult};
use tokio::time::sleep;

/// Well within the grace that the new primary gets.
const POLL: Duration = Duration::from_millis(400);

/// Returns once the sentinels name another primary. While none of them answers, it stays with this one.
pub async fn until_replaced(mut sentinels: SentinelClient, name: &str, primary: &ConnectionAddr) {
    while watch(&mut sentinels, name, &primary.to_string()).await.is_err() {
        sleep(POLL).await;
    }
}

async fn watch(sentinels: &mut SentinelClient, name: &str, primary: &str) -> RedisResult<()> {
    let mut connection =
        sentinels.async_get_sentinel_client().await?.get_multiplexed_async_connection().await?;
    let question = redis::cmd("SENTINEL").arg("GET-MASTER-ADDR-BY-NAME").arg(name).clone();
    loop {
        let (host, port): (String, u16) = question.query_async(&mut connection).await?;
        // Only the crate's own lookup says where a new connection would go. It is too costly for each poll.
        if ConnectionAddr::Tcp(host, port).to_string() != primary
            && sentinels.async_get_client().await?.get_connection_info().addr().to_string()
                != primary
        {
            return Ok(());
        }
        sleep(POLL).await;
    }
}
