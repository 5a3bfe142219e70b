//! The one client through which routers, nodes and commands call a shard's leader.
//!
//! It remembers who led each shard last. When that node fails, it turns to the leader that the node
//! named, or else to the next member, and [`Retry`] decides whether to go on. A node that is merely
//! slow keeps the call until another is seen to lead, since sending it twice would double the work.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use foldhash::HashMap;
use parking_lot::Mutex;
use railstock_proto::internal as pb;
use railstock_proto::internal::command::Kind;
use railstock_proto::internal::exchange_request::Call;
use railstock_shard::{ENTRY_BYTES, ShardId, Topology};
use tokio::time::Instant;
use tonic::{Response, Status};
use xxhash_rust::xxh3::xxh3_64;

use crate::catalog::{CatalogCopy, Part};
use crate::connections::Connections;
use crate::env::Env;
use crate::error::CallError;
use crate::exchange::{Exchange, NodeClient};
use crate::retry::Retry;
use crate::transport::{self, Peers};

/// While a call has no answer, one of the other members is asked this often whether it leads.
const PROBE_PERIOD: Duration = Duration::from_millis(150);
const PROBE_TIMEOUT: Duration = Duration::from_millis(400);

/// A piece of an upload leaves room in its log entry for the command around it.
const PIECE_BYTES: usize = ENTRY_BYTES - (64 << 10);

pub struct ShardClient {
    pub env: Env,
    pub catalog: CatalogCopy,
    connections: Connections,
    /// The node to try first for each shard.
    leaders: Mutex<HashMap<ShardId, String>>,
}

impl ShardClient {
    pub fn new(env: Env, seeds: Vec<String>, peers: Peers) -> ShardClient {
        let (catalog, connections) =
            (CatalogCopy::new(seeds), Connections::new(env.clone(), peers));
        ShardClient { env, catalog, connections, leaders: Mutex::default() }
    }

    /// Keeps the copy of the catalog fresh. Someone must poll this for as long as the client is used.
    pub async fn follow_catalog(&self) -> Infallible {
        self.catalog.follow(&self.connections).await
    }

    pub fn topology(&self) -> Option<Arc<Topology>> {
        self.catalog.topology()
    }

    /// The latest that the catalog knows of.
    pub fn incarnation(&self, shard: ShardId) -> u32 {
        self.topology().map_or(0, |topology| topology.incarnation(shard))
    }

    /// For a call that is meant for one node, leader or not.
    pub fn node(&self, address: &str) -> Result<NodeClient, CallError> {
        self.connections.to(address)
    }

    /// Takes whatever the node at an address has of the catalog that is newer.
    pub async fn fetch_catalog(&self, address: &str) -> Result<(), CallError> {
        self.catalog.fetch(&self.connections, address, Part::All).await
    }

    /// Makes a call on a shard's leader, until it has an answer or the deadline has passed.
    pub async fn on_leader<T, F>(
        &self,
        shard: ShardId,
        deadline: Instant,
        call: impl Fn(NodeClient, Option<pb::Recipient>) -> F,
    ) -> Result<T, CallError>
    where
        F: Future<Output = Result<Response<T>, Status>>,
    {
        let call = |to: Arc<Exchange>, recipient| call(to.node.clone(), recipient);
        let attempt = || self.attempt(shard, deadline, &call);
        Retry::until(&self.env, deadline).run(attempt).await
    }

    /// Puts a command in a shard's log, and gives its outcome, whatever the verdict.
    pub async fn propose(
        &self,
        shard: ShardId,
        command: Kind,
        deadline: Instant,
    ) -> Result<pb::Outcome, CallError> {
        let attempt = || self.propose_once(shard, &command, deadline);
        Retry::until(&self.env, deadline).run(attempt).await
    }

    /// Proposes a command until the shard has done it or refused it.
    pub async fn commit(
        &self,
        shard: ShardId,
        command: Kind,
        deadline: Instant,
    ) -> Result<pb::Outcome, CallError> {
        let attempt = || async {
            let outcome = self.propose_once(shard, &command, deadline).await?;
            match outcome.verdict() {
                pb::Verdict::Done => Ok(outcome),
                pb::Verdict::Busy => Err(CallError::Busy),
                _ => Err(CallError::Refused(outcome.message)),
            }
        };
        Retry::until(&self.env, deadline).run(attempt).await
    }

    /// Stages all but the last piece of something large, in log entries too small to delay sales.
    /// The upload goes in the command that is to use it. Each piece has as long as `deadline` gives
    /// the first, so that no size is too slow to send.
    pub async fn stage(
        &self,
        shard: ShardId,
        mut data: Bytes,
        deadline: Instant,
    ) -> Result<pb::Upload, CallError> {
        let id = xxh3_64(&data);
        let timeout = deadline.saturating_duration_since(Instant::now());
        let mut staged = 0;
        while data.len() > PIECE_BYTES {
            let piece = data.split_to(PIECE_BYTES);
            let stage = pb::command::Stage { upload: id, index: staged, piece };
            self.commit(shard, Kind::Stage(stage), Instant::now() + timeout).await?;
            staged += 1;
        }
        Ok(pb::Upload { id, staged, rest: data })
    }

    /// One attempt at [`ShardClient::propose`].
    pub async fn propose_once(
        &self,
        shard: ShardId,
        command: &Kind,
        deadline: Instant,
    ) -> Result<pb::Outcome, CallError> {
        let command = Some(pb::Command { kind: Some(command.clone()) });
        let call = |recipient| Call::Propose(pb::ProposeRequest { recipient, command });
        let response = self.exchange(shard, deadline, call).await?.propose;
        Ok(response.and_then(|it| it.outcome).unwrap_or_default())
    }

    /// One attempt at a batch of encoded reads.
    pub async fn query_once(
        &self,
        shard: ShardId,
        reads: Vec<Bytes>,
        deadline: Instant,
    ) -> Result<pb::QueryResponse, CallError> {
        let call = |recipient| Call::Query(pb::QueryRequest { recipient, reads });
        Ok(self.exchange(shard, deadline, call).await?.query.unwrap_or_default())
    }

    async fn exchange(
        &self,
        shard: ShardId,
        deadline: Instant,
        call: impl FnOnce(Option<pb::Recipient>) -> Call,
    ) -> Result<pb::ExchangeResponse, CallError> {
        let call = |to: Arc<Exchange>, recipient| {
            let call = call(recipient);
            async move { to.call(call).await.map(Response::new) }
        };
        self.attempt(shard, deadline, call).await
    }

    /// Calls the likely leader once. If that node fails, the next attempt goes to another.
    async fn attempt<T, F>(
        &self,
        shard: ShardId,
        deadline: Instant,
        call: impl FnOnce(Arc<Exchange>, Option<pb::Recipient>) -> F,
    ) -> Result<T, CallError>
    where
        F: Future<Output = Result<Response<T>, Status>>,
    {
        let known = self.leaders.lock().get(&shard).cloned();
        let address = known.or_else(|| self.catalog.addresses(shard).into_iter().next());
        let (Some(address), Some(topology)) = (address, self.topology()) else {
            return Err(CallError::NotLeader(None));
        };
        let recipient = topology.recipient(shard);
        let timeout = deadline.saturating_duration_since(Instant::now());
        let call = call(self.connections.exchange(&address)?, Some(recipient));
        let result = tokio::select! {
            biased;
            result = transport::within(timeout, call) => result,
            leader = self.other_leader(recipient, &address) => {
                self.pass_over(shard, &address, Some(leader));
                return Err(CallError::timed_out());
            }
        };
        match &result {
            Err(CallError::NotLeader(named)) => self.pass_over(shard, &address, named.clone()),
            Err(error) if error.is_transient() => self.pass_over(shard, &address, None),
            _ => {}
        }
        result
    }

    /// Returns once a member at another address has answered a read of nothing, as only a leader can.
    async fn other_leader(&self, shard: pb::Recipient, silent: &str) -> String {
        let mut turn = 0;
        loop {
            tokio::time::sleep(PROBE_PERIOD).await;
            let mut others = self.catalog.addresses(ShardId(shard.shard));
            others.retain(|address| address != silent);
            turn += 1;
            let nothing = pb::QueryRequest { recipient: Some(shard), reads: Vec::new() };
            if let Some(address) = others.get(turn % others.len().max(1))
                && let Ok(mut node) = self.node(address)
                && Box::pin(transport::within(PROBE_TIMEOUT, node.query(nothing))).await.is_ok()
            {
                return address.clone();
            }
        }
    }

    /// Turns from a node that failed to the leader that it named, or else to the next member.
    fn pass_over(&self, shard: ShardId, failed: &str, named: Option<String>) {
        let next = named.filter(|address| address != failed).or_else(|| {
            let mut addresses = self.catalog.addresses(shard);
            let next = match addresses.iter().position(|address| address == failed) {
                Some(position) => position + 1,
                None => self.env.random() as usize,
            };
            (!addresses.is_empty()).then(|| addresses.swap_remove(next % addresses.len()))
        });
        let mut leaders = self.leaders.lock();
        // Another call may have found the leader meanwhile.
        if let Some(next) = next.filter(|_| leaders.get(&shard).is_none_or(|known| known == failed))
        {
            leaders.insert(shard, next);
        }
    }
}
