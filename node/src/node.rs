//! Starting a node, and stopping it.

use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use railstock_net::transport::{self, MESSAGE_BYTES, Peers};
use railstock_net::{Env, Listener};
use railstock_net::{ShardClient, traces};
use railstock_proto::internal::node_service_server::NodeServiceServer;
use railstock_proto::internal::raft_service_server::RaftServiceServer;
use railstock_shard::Version;
use railstock_stock::Time;
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;
use tonic_health::ServingStatus;
use tonic_health::server::HealthReporter;

use crate::disk::Disk;
use crate::error::corrupt;
use crate::identity::Identity;
use crate::raft::{self, Network, Raft, RaftService};
use crate::replica::Replica;
use crate::roster::Roster;
use crate::service::NodeService;
use crate::space::Space;
use crate::{Clock, Error, Monitor, duties, storage};

/// How long a stopping node spends on its last duties.
const PARTING: Duration = Duration::from_secs(2);
const READINESS_PERIOD: Duration = Duration::from_millis(200);

#[derive(Clone, Debug)]
pub struct Config {
    pub env: Env,
    pub data: PathBuf,
    pub shard: String,
    /// Where others reach this node.
    pub advertise: String,
    /// Nodes to ask for the catalog.
    pub join: Vec<String>,
    pub peers: Peers,
    pub clock: Clock,
    /// How much log may follow a checkpoint before the next is taken.
    pub checkpoint_bytes: u64,
    /// How many nodes the shard has, if it is new. `None`: as many as the first shard.
    pub replicas: Option<u8>,
    /// Writes are refused when the disk has less free. `None` suits the size of the disk.
    pub disk_reserve_bytes: Option<u64>,
    pub keeping: Keeping,
    /// The shard's version does not rise above this.
    pub max_version: Version,
}

/// How much a node keeps, and for how long. A shard goes by its leader's times.
#[derive(Clone, Copy, Debug)]
pub struct Keeping {
    /// For the bookings that are in memory. Stock comes on top.
    pub memory_budget_bytes: u64,
    /// How long after its arrival a run is deleted.
    pub retention: Duration,
    pub feed_retention: Duration,
}

impl Config {
    pub const CHECKPOINT_BYTES: u64 = 32 << 20;
}

pub struct Node {
    replica: Arc<Replica>,
    disk: Disk,
}

impl Node {
    /// Opens the data folder, and checks what it reads.
    pub async fn open(config: Config) -> Result<Node, Error> {
        let (folder, budget_bytes) = (config.data.clone(), config.keeping.memory_budget_bytes);
        let opening = |error| Error::opening(&config.data, &error);
        let opened = tokio::task::spawn_blocking(move || {
            let disk = Disk::open(&folder)?;
            storage::open(&disk, budget_bytes).map(|storage| (disk, storage))
        });
        // sled panics on some kinds of damage.
        let opened = opened.await.unwrap_or_else(|panic| Err(corrupt(panic)));
        let (disk, (log, machine)) = opened.map_err(opening)?;

        let cluster =
            ShardClient::new(config.env.clone(), config.join.clone(), config.peers.clone());
        let identity =
            Identity::open(disk.clone(), &config.shard, &config.advertise, &cluster).await;
        let identity = Arc::new(identity.map_err(opening)?);
        let clock = config.clock.clone();
        clock.resume_from(machine.state().read().clock().max(Time(log.last_stamp().unwrap_or(0))));

        let raft_config = Arc::new(raft::config().validate().map_err(Error::stopped)?);
        let space = Space::new(&config.data, config.disk_reserve_bytes).map_err(opening)?;
        let roster = Arc::new(Roster::default());
        let network = Network {
            env: config.env.clone(),
            identity: identity.clone(),
            roster: roster.clone(),
            peers: config.peers.clone(),
        };
        let raft = Raft::new(identity.node_id, raft_config, network, log.clone(), machine.clone());
        let raft = raft.await.map_err(Error::stopped)?;
        tracing::info!(node = format!("{:016x}", identity.node_id), data = ?config.data, "opened");
        let replica =
            Replica { identity, config, cluster, roster, space, clock, raft, log, machine };
        Ok(Node { replica: Arc::new(replica), disk })
    }

    pub fn join_monitor(&self, monitor: &mut Monitor) {
        monitor.0.push(Arc::downgrade(&self.replica));
    }

    /// Serves until `stop` is cancelled, or a fault stops the node.
    pub async fn serve(self, listener: Listener, stop: CancellationToken) -> Result<(), Error> {
        let Node { replica, disk } = self;
        let node_service = NodeServiceServer::new(NodeService(replica.clone()));
        let raft_service = RaftServiceServer::new(RaftService(replica.clone()));
        let (health, health_service) = tonic_health::server::health_reporter();
        health.set_service_status("", ServingStatus::NotServing).await;
        let server = transport::server(replica.config.peers.answering()).map_err(Error::stopped)?;
        let server = server.trace_fn(traces::continuing);
        let routes = Routes::new(health_service)
            .add_service(node_service.max_decoding_message_size(MESSAGE_BYTES))
            .add_service(raft_service.max_decoding_message_size(MESSAGE_BYTES));

        let parted = CancellationToken::new();
        let working = async {
            let _then_stop_serving = parted.clone().drop_guard();
            let outcome = tokio::select! {
                biased;
                fault = disk.fault() => Err(Error::opening(&replica.config.data, &fault)),
                () = stop.cancelled() => {
                    health.set_service_status("", ServingStatus::NotServing).await;
                    tokio::time::timeout(PARTING, part(&replica)).await.ok();
                    Ok(())
                }
                Err(error) = duties::perform(&replica) => Err(Error::stopped(error)),
                never = report_readiness(&replica, &health) => match never {},
                error = raft_failure(&replica) => Err(error),
            };
            replica.raft.shutdown().await.map_err(Error::stopped).and(outcome)
        };
        let serving = async {
            transport::serve(server, routes, listener, parted.clone()).await.map_err(Error::stopped)
        };
        tokio::try_join!(working, serving).map(drop)
    }
}

/// Stores where a replaying clock stopped, and spares the shard an election.
async fn part(replica: &Replica) {
    if replica.clock.is_replaying() && replica.raft.is_leader() {
        replica.tick_to(replica.now()).await.ok();
    }
    replica.raft.runtime_config().elect(false);
    if replica.raft.is_leader()
        && let Some(heir) = replica.heirs().first()
    {
        replica.hand_lead_to(heir.member.id).await;
    }
}

async fn report_readiness(replica: &Replica, health: &HealthReporter) -> Infallible {
    let mut was_ready = false;
    loop {
        let is_ready = replica.is_ready();
        if std::mem::replace(&mut was_ready, is_ready) != is_ready {
            let status = if is_ready { ServingStatus::Serving } else { ServingStatus::NotServing };
            health.set_service_status("", status).await;
        }
        tokio::time::sleep(READINESS_PERIOD).await;
    }
}

async fn raft_failure(replica: &Replica) -> Error {
    let wait = replica.raft.wait(None);
    match wait.metrics(|metrics| metrics.running_state.is_err(), "a fault").await {
        Ok(openraft::RaftMetrics { running_state: Err(fault), .. }) => Error::stopped(fault),
        _ => Error::stopped("Raft has ended"),
    }
}
