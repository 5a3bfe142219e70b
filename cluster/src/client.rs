//! The way to a shard's leader: connections, redirects and retries.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use railstock_proto::internal as pb;
use railstock_proto::internal::node_service_client::NodeServiceClient;
use railstock_stock::Time;
use tokio::sync::watch;
use tokio::time::Instant;
use tonic::metadata::MetadataValue;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::Channel;
use tonic::{Code, Request, Response, Status};

use crate::transport::{self, MESSAGE_BYTES, Peers};
use crate::{Catalog, ShardId, Topology, traces};

const LEADER_TRAILER: &str = "railstock-leader-bin";

/// A silent leader is given up on at about the time that its followers replace it.
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(1);

/// Nodes come and go, so connections are forgotten once there are this many.
const CONNECTIONS: usize = 1_024;

type Interceptor = fn(Request<()>) -> Result<Request<()>, Status>;
pub type NodeClient = NodeServiceClient<InterceptedService<Channel, Interceptor>>;

/// A follower's answer to a call that needs the leader.
pub fn not_leader(leader: Option<&str>) -> Status {
    let mut status = Status::unavailable("the shard has no leader that a majority can reach");
    let address = MetadataValue::from_bytes(leader.unwrap_or_default().as_bytes());
    status.metadata_mut().insert_bin(LEADER_TRAILER, address);
    status
}

/// Empty if the node knows of none. `None` unless the status is a redirect.
fn leader_named_by(status: &Status) -> Option<String> {
    let address = status.metadata().get_bin(LEADER_TRAILER)?.to_bytes().ok()?;
    String::from_utf8(address.to_vec()).ok()
}

/// One process's view of the cluster, and its connections to the nodes.
pub struct Cluster {
    pub(crate) seeds: Vec<String>,
    peers: Peers,
    /// A node of the first shard, which may have moved since the catalog was copied.
    pub(crate) sighting: Mutex<Option<String>>,
    pub(crate) catalog: watch::Sender<Catalog>,
    pub(crate) clock: Mutex<Option<(Time, Instant)>>,
    connections: Mutex<HashMap<String, NodeClient>>,
    /// The node to try first for each shard.
    leaders: Mutex<HashMap<ShardId, String>>,
}

impl Cluster {
    pub fn new(seeds: Vec<String>, peers: Peers) -> Cluster {
        Cluster {
            seeds,
            peers,
            sighting: Mutex::default(),
            catalog: watch::Sender::default(),
            clock: Mutex::default(),
            connections: Mutex::default(),
            leaders: Mutex::default(),
        }
    }

    pub fn catalog(&self) -> Catalog {
        self.catalog.borrow().clone()
    }

    pub fn topology(&self) -> Option<Arc<Topology>> {
        self.catalog.borrow().topology.clone()
    }

    pub fn watch_catalog(&self) -> watch::Receiver<Catalog> {
        self.catalog.subscribe()
    }

    pub fn node(&self, address: &str) -> Result<NodeClient, Status> {
        let mut connections = self.connections.lock();
        if let Some(node) = connections.get(address) {
            return Ok(node.clone());
        }
        if connections.len() >= CONNECTIONS {
            connections.clear();
        }
        let channel = transport::channel(address, &self.peers)?;
        let node = NodeClient::new(InterceptedService::new(channel, traces::carry))
            .max_decoding_message_size(MESSAGE_BYTES);
        connections.insert(address.to_owned(), node.clone());
        Ok(node)
    }

    pub fn addresses(&self, shard: ShardId) -> Vec<String> {
        let topology = self.topology();
        let shard = topology.as_ref().and_then(|topology| topology.shard(shard));
        shard.iter().flat_map(|shard| &shard.members).map(|member| member.address.clone()).collect()
    }

    /// Makes a call on a shard's leader, and makes it again until it has an answer or the deadline
    /// has passed. Each attempt may take `patience`.
    pub async fn on_leader_patiently<T, F>(
        &self,
        shard: ShardId,
        deadline: Instant,
        patience: Duration,
        call: impl Fn(NodeClient, Option<pb::Recipient>) -> F,
    ) -> Result<T, Status>
    where
        F: Future<Output = Result<Response<T>, Status>>,
    {
        let (mut attempts, mut in_doubt) = (0, false);
        loop {
            let cluster_id = self.catalog.borrow().cluster_id();
            let recipient = pb::Recipient { cluster_id, shard: shard.0, node_id: 0 };
            let failure = match self.likely_leader(shard) {
                None => Status::unavailable("none of the shard's nodes is known"),
                Some(address) => {
                    let limit = patience.min(deadline.saturating_duration_since(Instant::now()));
                    let attempt = call(self.node(&address)?, Some(recipient));
                    let failure = match transport::within(limit, attempt).await {
                        Err(status) if !is_final(&status) => status,
                        // That says that nothing was written, which an earlier attempt may belie.
                        Err(status) if in_doubt && status.code() == Code::ResourceExhausted => {
                            return Err(Status::unavailable(status.message()));
                        }
                        answer => return answer,
                    };
                    let named = leader_named_by(&failure);
                    in_doubt |= named.is_none();
                    self.pass_over(shard, &address, named.filter(|named| !named.is_empty()));
                    failure
                }
            };
            attempts += 1;
            let resume = Instant::now() + pause_after(attempts);
            if resume >= deadline {
                return Err(Status::unavailable(failure.message()));
            }
            tokio::time::sleep_until(resume).await;
        }
    }

    /// As [`Cluster::on_leader_patiently`], for a call that a sound leader answers at once.
    pub async fn on_leader<T, F>(
        &self,
        shard: ShardId,
        deadline: Instant,
        call: impl Fn(NodeClient, Option<pb::Recipient>) -> F,
    ) -> Result<T, Status>
    where
        F: Future<Output = Result<Response<T>, Status>>,
    {
        self.on_leader_patiently(shard, deadline, ATTEMPT_TIMEOUT, call).await
    }

    /// Puts a command in a shard's log, and waits for what came of it.
    pub async fn propose(
        &self,
        shard: ShardId,
        command: pb::command::Kind,
        deadline: Instant,
    ) -> Result<pb::Outcome, Status> {
        let response = self.on_leader(shard, deadline, |mut node, recipient| {
            let command = Some(pb::Command { kind: Some(command.clone()) });
            async move { node.propose(pb::ProposeRequest { recipient, command }).await }
        });
        Ok(response.await?.outcome.unwrap_or_default())
    }

    /// Proposes a command until it is done. A refusal is FAILED_PRECONDITION.
    pub async fn commit(
        &self,
        shard: ShardId,
        command: pb::command::Kind,
        deadline: Instant,
    ) -> Result<pb::Outcome, Status> {
        let mut attempts = 0;
        loop {
            let outcome = self.propose(shard, command.clone(), deadline).await?;
            match outcome.verdict() {
                pb::Verdict::Done => return Ok(outcome),
                pb::Verdict::Busy => attempts += 1,
                _ => return Err(Status::failed_precondition(outcome.message)),
            }
            let resume = Instant::now() + pause_after(attempts + 1);
            if resume >= deadline {
                return Err(Status::unavailable("the shard is busy"));
            }
            tokio::time::sleep_until(resume).await;
        }
    }

    fn likely_leader(&self, shard: ShardId) -> Option<String> {
        let known = self.leaders.lock().get(&shard).cloned();
        known.or_else(|| self.addresses(shard).into_iter().next())
    }

    /// Turns from a node that failed to the leader that it named, or else to the next member.
    fn pass_over(&self, shard: ShardId, failed: &str, named: Option<String>) {
        let next = named.filter(|address| address != failed).or_else(|| {
            let mut addresses = self.addresses(shard);
            let next = match addresses.iter().position(|address| address == failed) {
                Some(position) => position + 1,
                None => rand::random::<u16>().into(),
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

/// Whether a node decided the call, so that asking again would change nothing.
fn is_final(status: &Status) -> bool {
    // tonic gives some broken connections these codes too, but then there is a source.
    std::error::Error::source(status).is_none()
        && matches!(
            status.code(),
            Code::InvalidArgument
                | Code::FailedPrecondition
                | Code::ResourceExhausted
                | Code::OutOfRange
                | Code::Unimplemented
        )
}

/// Nothing at first, since most failures are redirects; then up to 50 ms, with jitter.
pub fn pause_after(attempts: u32) -> Duration {
    let most_millis = (u64::from(attempts.saturating_sub(1)) * 5).min(50);
    Duration::from_millis(rand::random_range(most_millis / 2..=most_millis))
}
