//! A server that has restarted, or a replica that has been promoted, may not know of every slot that is held.
//! So nothing is granted until it has been answering for a `GRACE`, in which the holders say so again.
//!
//! Its uptime cannot tell, since it may have been loading or out of reach. So the first process that has
//! waited that long leaves a mark for the others. The mark is an empty script, because unlike a key, a script
//! belongs to no hash slot, and is never evicted.
//!
//! Outside a grace, calls go to a copy of the limit's script that ends with the mark, and that copy is loaded
//! only where the mark is set. So if a proxy moves a socket to another server, every process gets `NOSCRIPT`
//! there, and not just the first.

use std::time::{Duration, Instant};

use redis::{InfoDict, RedisResult, Script};
use tokio::time::sleep;

use super::failure::is_unknown_script;
use super::script::{GRACE, PREFIX, SOURCE};
use super::socket::Socket;

const POLL: Duration = Duration::from_millis(100);

#[derive(Clone, PartialEq)]
pub struct Mark {
    /// It changes with each restart or promotion, and is empty without `INFO`.
    server_id: String,
    /// In graces. A step of the server's clock can end every lease, and changes this even for a process that
    /// starts after the step.
    clock_offset: i64,
}

impl Mark {
    pub fn new(info: &InfoDict, clock_offset: f64) -> Self {
        let clock_offset = (clock_offset / GRACE.as_secs_f64()) as i64;
        Self { server_id: server_id(info), clock_offset }
    }

    /// The mark of the server that gave this `INFO`, if that is another server.
    pub fn successor(&self, info: &InfoDict) -> Option<Self> {
        let server_id =
            Some(server_id(info)).filter(|id| !id.is_empty() && *id != self.server_id)?;
        Some(Self { server_id, ..*self })
    }

    /// With no offset it is the mark that older builds use too, so each accepts a grace that the other has kept.
    fn source(&self) -> String {
        let server = Script::new(&self.server_id);
        match self.clock_offset {
            0 => format!("return 1 -- {PREFIX} {}", server.get_hash()),
            offset => format!("return 1 -- {PREFIX} {} {offset}", server.get_hash()),
        }
    }

    pub fn marked_script(&self) -> String {
        format!("{SOURCE}-- {}", self.source())
    }

    /// A `key` leads a proxy to the shard that has it. It fails while the server is loading.
    pub async fn is_set_for(&self, key: Option<&str>, socket: &Socket) -> RedisResult<bool> {
        let mut call = redis::cmd("EVALSHA");
        call.arg(Script::new(&self.source()).get_hash()).arg(key.iter().len()).arg(key);
        match socket.query(&call).await {
            Err(error) if is_unknown_script(&error) => Ok(false),
            outcome => outcome,
        }
    }

    /// A node of a cluster would turn most keys away, but some services run no script without a key.
    pub async fn is_set(&self, socket: &Socket) -> RedisResult<bool> {
        match self.is_set_for(None, socket).await {
            Err(error) if error.code().is_some() => {
                self.is_set_for(Some(&format!("{PREFIX}{{}}")), socket).await
            }
            outcome => outcome,
        }
    }

    /// Waits for a grace. If `trusts_others`, it also ends when another process has set the mark.
    pub async fn wait_and_set(&self, socket: &Socket, trusts_others: bool) -> RedisResult<()> {
        let end = Instant::now() + GRACE;
        while Instant::now() < end {
            sleep(POLL).await;
            if self.is_set(socket).await? && trusts_others {
                return Ok(());
            }
        }
        let (script, mark) = (self.marked_script(), self.source());
        tokio::try_join!(biased; socket.load_script(&script), socket.load_script(&mark)).map(drop)
    }
}

fn server_id(info: &InfoDict) -> String {
    let mut ids =
        ["run_id", "master_replid"].map(|key| info.get::<String>(key).unwrap_or_default());
    ids.sort();
    ids.concat()
}
