//! A server that has restarted, or a replica that has been promoted, may not know of every slot that is held.
//! So nothing is granted until it has been answering for a `GRACE`, in which the holders say so again.
//!
//! Its uptime cannot tell, since it may have been loading or out of reach. So the first process that has
//! waited that long leaves a mark for the others. The mark is an empty script, because unlike a key, a script
//! can be put on every node of a cluster, and is never evicted.

use std::time::{Duration, Instant};

use redis::{ErrorKind, InfoDict, RedisResult, Script, ServerErrorKind};
use tokio::time::sleep;

use super::commands::Commands;
use super::script::{GRACE, PREFIX};

const POLL: Duration = Duration::from_millis(100);

pub struct Mark(String);

impl Mark {
    /// Each restart or promotion of a primary gives another mark.
    pub fn of(primaries: &[InfoDict]) -> Self {
        let id_of =
            |info: &InfoDict| ["run_id", "master_replid"].map(|key| info.get::<String>(key));
        let mut ids: Vec<_> = primaries.iter().flat_map(id_of).flatten().collect();
        ids.sort();
        Self(format!("return 1 -- {PREFIX} {}", Script::new(&ids.concat()).get_hash()))
    }

    /// It fails while the server is loading.
    pub async fn is_set(&self, commands: &Commands) -> RedisResult<bool> {
        // The key only leads a cluster client to a primary.
        let call = redis::cmd("EVALSHA")
            .arg(Script::new(&self.0).get_hash())
            .arg(1)
            .arg(format!("{PREFIX}{{}}"))
            .clone();
        match commands.query(&call).await {
            Err(error) if is_unknown_script(&error) => Ok(false),
            outcome => outcome,
        }
    }

    pub async fn wait_and_set(&self, commands: &Commands) -> RedisResult<()> {
        let end = Instant::now() + GRACE;
        while Instant::now() < end {
            sleep(POLL).await;
            if self.is_set(commands).await? {
                return Ok(());
            }
        }
        commands.load_script(&self.0).await
    }
}

pub fn is_unknown_script(error: &redis::RedisError) -> bool {
    error.kind() == ErrorKind::Server(ServerErrorKind::NoScript)
}
