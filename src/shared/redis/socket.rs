//! Commands on one open socket.

use std::time::{SystemTime, UNIX_EPOCH};

use redis::aio::MultiplexedConnection;
use redis::{Cmd, FromRedisValue, RedisResult, Value};

#[derive(Clone)]
pub struct Socket {
    pub inner: MultiplexedConnection,
    /// Whether the node is importing the hash slot that the commands are for.
    pub is_asking: bool,
}

impl Socket {
    pub async fn query<T: FromRedisValue>(&self, command: &Cmd) -> RedisResult<T> {
        let mut inner = self.inner.clone();
        if !self.is_asking {
            return command.query_async(&mut inner).await;
        }
        let mut pipeline = redis::pipe();
        pipeline.ignore_errors().cmd("ASKING").add_command(command.clone());
        let (asked, reply): (Value, Value) = pipeline.query_async(&mut inner).await?;
        asked.extract_error()?;
        Ok(T::from_redis_value(reply.extract_error()?)?)
    }

    pub async fn load_script(&self, source: &str) -> RedisResult<()> {
        self.query(redis::cmd("SCRIPT").arg("LOAD").arg(source)).await
    }

    /// It is empty if the server refuses the command.
    pub async fn info(&self) -> RedisResult<String> {
        self.query_if_allowed("INFO").await.map(Option::unwrap_or_default)
    }

    /// The seconds by which the server's clock is ahead of this machine's, beyond what the round trip explains.
    pub async fn clock_offset(&self) -> RedisResult<f64> {
        let own = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
        let sent = own();
        let time = self.query_if_allowed::<(f64, f64)>("TIME").await?;
        let time = time.map_or(sent, |(seconds, micros)| seconds + micros / 1e6);
        Ok(time - time.max(sent).min(own()))
    }

    async fn query_if_allowed<T: FromRedisValue>(&self, name: &str) -> RedisResult<Option<T>> {
        match self.query(&redis::cmd(name)).await {
            Err(error) if error.code().is_some() => Ok(None),
            outcome => outcome.map(Some),
        }
    }
}
