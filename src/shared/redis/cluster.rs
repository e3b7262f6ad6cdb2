//! Finds the node of a cluster that has a name's keys.
//!
//! The redis crate's cluster client connects to every node, and fails or stalls with any of them. A name has
//! one hash slot, so it needs only the primary of that slot.

use std::ops::RangeInclusive;
use std::time::Instant;

use parking_lot::Mutex;
use redis::{FromRedisValue, Value};

use super::failure::{self, Failure, SHARED_FOR};
use super::hash_slot::HashSlot;
use super::node::{Dialer, Node, first_answer};

pub struct Cluster {
    seeds: Vec<Node>,
    /// From the last lookup that succeeded.
    shards: Mutex<Vec<Shard>>,
    last_lookup: tokio::sync::Mutex<Option<Lookup>>,
}

struct Shard {
    slots: RangeInclusive<u16>,
    /// The primary comes first.
    nodes: Vec<Node>,
}

struct Lookup {
    ended_at: Instant,
    /// The index of the node to ask first next time. It goes round, since a node that is cut off from the
    /// others would give the same wrong answer for ever.
    next: usize,
    outcome: Result<(), Failure>,
}

impl Cluster {
    pub fn new(seeds: Vec<Node>) -> Self {
        Self { seeds, shards: Mutex::default(), last_lookup: None.into() }
    }

    /// A caller that has just failed passes `is_in_doubt`, and so does not get the same answer from memory.
    pub async fn primary_of(
        &self,
        slot: HashSlot,
        is_in_doubt: bool,
        dialer: &Dialer,
    ) -> Result<Node, Failure> {
        let known = || {
            let shards = self.shards.lock();
            shards.iter().find(|shard| shard.slots.contains(&slot.0))?.nodes.first().cloned()
        };
        if is_in_doubt || known().is_none() {
            self.look_up(dialer).await?;
        }
        known().ok_or_else(|| Failure::of_call(failure::HAS_NO_SHARD))
    }

    async fn look_up(&self, dialer: &Dialer) -> Result<(), Failure> {
        let asked_at = Instant::now();
        let mut last = self.last_lookup.lock().await;
        if let Some(recent) = last.as_ref().filter(|last| last.ended_at + SHARED_FOR > asked_at) {
            return recent.outcome.clone();
        }
        let first = last.as_ref().map_or(0, |last| last.next);
        let answer =
            first_answer(&self.nodes(), first, |node| shards_by(node, dialer.clone())).await;
        let next = answer.as_ref().map_or(first, |(index, _)| index + 1);
        let outcome = answer.map(|(_, shards)| *self.shards.lock() = shards);
        last.insert(Lookup { ended_at: Instant::now(), next, outcome }).outcome.clone()
    }

    /// The seeds and then the other nodes, in case every seed is down.
    fn nodes(&self) -> Vec<Node> {
        let mut nodes = self.seeds.clone();
        for node in self.shards.lock().iter().flat_map(|shard| &shard.nodes) {
            if !nodes.contains(node) {
                nodes.push(node.clone());
            }
        }
        nodes
    }
}

async fn shards_by(node: Node, dialer: Dialer) -> Result<Vec<Shard>, Failure> {
    let mut socket = dialer.dial(&node, None).await?;
    let rows: Vec<Vec<Value>> = redis::cmd("CLUSTER").arg("SLOTS").query_async(&mut socket).await?;
    let shards: Vec<_> = rows.iter().filter_map(|row| parse_shard(row, &node)).collect();
    if shards.is_empty() { Err(Failure::of_call(failure::HAS_NO_SHARD)) } else { Ok(shards) }
}

/// A row has the first and the last hash slot, and then a list for each node that begins with its host and port.
fn parse_shard(row: &[Value], source: &Node) -> Option<Shard> {
    let number = |value| u16::from_redis_value_ref(value).ok();
    let [first, last, nodes @ ..] = row else { return None };
    let nodes = nodes.iter().map_while(|node| {
        let [host, port, ..] = node.as_sequence()? else { return None };
        let host = Option::<String>::from_redis_value_ref(host).ok()?.unwrap_or_default();
        // A question mark is a host that the cluster does not know.
        (host != "?").then_some(source.announce(&host, number(port)?))
    });
    Some(Shard { slots: number(first)?..=number(last)?, nodes: nodes.collect() })
}
