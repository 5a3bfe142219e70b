//! Starting a node, and stopping it.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures::future::try_join_all;
use openraft::async_runtime::WatchReceiver;
use railstock_net::transport::{self, MESSAGE_BYTES};
use railstock_net::{Listener, ShardClient, traces};
use railstock_proto::internal::node_service_server::NodeServiceServer;
use railstock_proto::internal::raft_service_server::RaftServiceServer;
use railstock_shard::Version;
use railstock_store::{Disk, SledStore, corrupt};
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;
use tonic_health::ServingStatus;
use tonic_health::server::HealthReporter;

use crate::config::Config;
use crate::eligibility::Eligibility;
use crate::error::Error;
use crate::identity::Identity;
use crate::liveness::Liveness;
use crate::monitor::Monitor;
use crate::raft::{self, Network, Raft};
use crate::replica::Replica;
use crate::service::{NodeService, RaftService};
use crate::space::Space;
use crate::{condition, tasks};

/// How long a stopping node spends on handing over its lead.
const PARTING: Duration = Duration::from_secs(2);
const READINESS_PERIOD: Duration = Duration::from_millis(200);

pub struct Node {
    replica: Arc<Replica>,
    disk: Disk,
}

impl Node {
    /// Opens the data folder, and checks what it reads.
    pub async fn open(config: Config) -> Result<Node, Error> {
        let (folder, newest) = (config.data.clone(), Version::NEWEST.number());
        let store = read(&config, move || SledStore::open(&folder, newest)).await?;
        Node::open_on(Disk::new(store), config).await
    }

    /// As [`Node::open`], on any store. The data folder's name appears only in messages.
    pub async fn open_on(disk: Disk, config: Config) -> Result<Node, Error> {
        let (env, opening) = (config.env.clone(), |error| Error::opening(&config.data, &error));
        let storage = (env.clone(), disk.clone(), config.keeping.memory_budget_bytes);
        let (log, machine) =
            read(&config, move || raft::open_storage(&storage.0, &storage.1, storage.2)).await?;
        try_join_all(machine.preload(&log).into_iter().map(|share| read(&config, share))).await?;
        let cluster =
            Arc::new(ShardClient::new(env.clone(), config.join.clone(), config.peers.clone()));
        let identity = Identity::open(disk.clone(), &config.shard, &config.advertise, &cluster);
        let identity = Arc::new(identity.await.map_err(opening)?);
        let clock = config.clock.clone();
        clock.resume_from(
            machine.read().shard.clock().now().max(log.last_stamp().unwrap_or_default()),
        );

        let space = Space::new(disk.clone(), config.disk_reserve_bytes).map_err(opening)?;
        let liveness = Arc::new(Liveness::default());
        let network = Network {
            env: env.clone(),
            identity: identity.clone(),
            liveness: liveness.clone(),
            peers: config.peers.clone(),
            round_trip: config.round_trip,
        };
        let (node_id, raft_config) =
            (identity.node_id, raft::config(config.round_trip).map_err(Error::stopped)?);
        let raft = Raft::new(node_id, Arc::new(raft_config), network, log.clone(), machine.clone());
        let raft = raft.await.map_err(Error::stopped)?;
        tracing::info!(node = format!("{node_id:016x}"), data = ?config.data, "opened");
        let eligibility = Eligibility {
            node_id,
            raft: raft.clone(),
            liveness: liveness.clone(),
            clock: clock.clone(),
            space: space.clone(),
            machine: machine.clone(),
            cluster: cluster.clone(),
            has_greeted: false.into(),
        };
        let replica = Replica {
            env,
            identity,
            config,
            cluster,
            liveness,
            eligibility,
            space,
            clock,
            raft,
            log,
            machine,
            jobs: Default::default(),
            search_turn: Default::default(),
            old_log_index: 0.into(),
        };
        Ok(Node { replica: Arc::new(replica), disk })
    }

    pub fn join_monitor(&self, monitor: &mut Monitor) {
        monitor.0.push(Arc::downgrade(&self.replica));
    }

    /// Serves until `stop` is cancelled, or a fault stops the node.
    pub async fn serve(self, listener: Listener, stop: CancellationToken) -> Result<(), Error> {
        let Node { replica, disk } = self;
        let parted = CancellationToken::new();
        let node_service = NodeServiceServer::new(NodeService(replica.clone(), parted.clone()));
        let raft_service = RaftServiceServer::new(RaftService(replica.clone()));
        let (health, health_service) = tonic_health::server::health_reporter();
        health.set_service_status("", ServingStatus::NotServing).await;
        let server = transport::server().trace_fn(traces::continuing);
        let routes = Routes::new(health_service)
            .add_service(node_service.max_decoding_message_size(MESSAGE_BYTES))
            .add_service(raft_service.max_decoding_message_size(MESSAGE_BYTES));
        let routes = transport::answering_as(&replica.identity.address, routes);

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
                Err(error) = tasks::run(&replica) => Err(error.downcast().unwrap_or_else(Error::stopped)),
                never = report_readiness(&replica, &health) => match never {},
                error = raft_failure(&replica) => Err(error),
            };
            replica.raft.shutdown().await.map_err(Error::stopped).and(outcome)
        };
        let serving = async {
            let tls = replica.config.peers.tls();
            transport::serve(server, routes, listener, tls, parted.clone())
                .await
                .map_err(Error::stopped)
        };
        tokio::try_join!(working, serving).map(drop)
    }
}

/// Reads from the disk at a start. sled panics on some kinds of damage.
async fn read<T: Send + 'static>(
    config: &Config,
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Result<T, Error> {
    let read = config.env.blocking(work).await.unwrap_or_else(|panic| Err(corrupt(panic)));
    read.map_err(|error| Error::opening(&config.data, &error))
}

/// Stores where a replaying clock stopped, and spares the shard an election.
async fn part(replica: &Replica) {
    if replica.clock.is_replaying() && replica.raft.is_leader() {
        replica.tick().await.ok();
    }
    replica.raft.runtime_config().elect(false);
    if replica.raft.is_leader()
        && let Some(next) = replica.eligibility.other_voters().first()
    {
        replica.eligibility.transfer_lead(next.member.id).await;
    }
}

async fn report_readiness(replica: &Replica, health: &HealthReporter) -> Infallible {
    let mut was_ready = false;
    loop {
        let is_ready = condition::is_ready(replica);
        if std::mem::replace(&mut was_ready, is_ready) != is_ready {
            let status = if is_ready { ServingStatus::Serving } else { ServingStatus::NotServing };
            health.set_service_status("", status).await;
        }
        tokio::time::sleep(READINESS_PERIOD).await;
    }
}

/// Raft's other metrics change with every entry, and would wake all of a node's tasks each time.
async fn raft_failure(replica: &Replica) -> Error {
    let mut rarely_changing = replica.raft.server_metrics();
    while rarely_changing.changed().await.is_ok() {}
    match replica.metrics().running_state {
        Err(fault) => Error::stopped(fault),
        Ok(()) => Error::stopped("Raft has ended"),
    }
}
