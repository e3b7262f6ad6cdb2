//! Finds the primary of a Sentinel group, and watches for its replacement.
//!
//! The redis crate's own lookup has timeouts of a second or less that cannot be changed.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use tokio::time::sleep;

use super::failure::{self, Failure};
use super::node::{Dialer, Node, first_answer};

/// Well within the grace that a new primary gets.
const POLL: Duration = Duration::from_millis(400);

pub struct Sentinels {
    nodes: Vec<Node>,
    dialer: Dialer,
    /// What the sentinels call the primary.
    name: String,
    /// The index of the sentinel to ask first. It goes round, since a sentinel that is cut off from the others
    /// would give the same wrong answer for ever.
    next: AtomicUsize,
}

/// The primary as one sentinel gave it.
pub struct Answer {
    pub primary: Node,
    index: usize,
    socket: MultiplexedConnection,
}

impl Sentinels {
    pub fn new(nodes: Vec<Node>, dialer: Dialer, name: String) -> Self {
        Self { nodes, dialer, name, next: AtomicUsize::new(0) }
    }

    pub async fn look_up(&self) -> Result<Answer, Failure> {
        let ask = |sentinel| {
            let (dialer, name) = (self.dialer.clone(), self.name.clone());
            async move {
                let mut socket = dialer.dial(&sentinel, None).await?;
                Ok((primary_by(&sentinel, &mut socket, &name).await?, socket))
            }
        };
        let (index, (primary, socket)) =
            first_answer(&self.nodes, self.next.load(Relaxed), ask).await?;
        self.next.store(index + 1, Relaxed);
        Ok(Answer { primary, index, socket })
    }

    /// Returns once a sentinel names another primary, and not while none of them answers.
    ///
    /// After a failover, the old primary may go on taking writes for several seconds. A process that stayed
    /// with it would have a limit of its own.
    pub async fn until_replaced(&self, mut answer: Answer) {
        let address = answer.primary.to_string();
        while answer.primary.to_string() == address {
            sleep(POLL).await;
            match primary_by(&self.nodes[answer.index], &mut answer.socket, &self.name).await {
                Ok(primary) => answer.primary = primary,
                Err(_) => answer = self.look_up().await.unwrap_or(answer),
            }
        }
        // The others may not have heard yet.
        self.next.store(answer.index, Relaxed);
    }
}

async fn primary_by(
    sentinel: &Node,
    socket: &mut MultiplexedConnection,
    name: &str,
) -> Result<Node, Failure> {
    let mut question = redis::cmd("SENTINEL");
    let address: Option<(String, u16)> =
        question.arg("GET-MASTER-ADDR-BY-NAME").arg(name).query_async(socket).await?;
    let (host, port) = address.ok_or_else(|| Failure::of_connection(failure::HAS_NO_PRIMARY))?;
    Ok(sentinel.announce(&host, port))
}
