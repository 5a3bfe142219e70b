//! ClusterService: what an operator asks of the cluster as a whole.

pub(crate) mod backup;
mod check;
mod drain;
mod status;

use std::sync::Arc;

use futures::stream::BoxStream;
use railstock_net::ShardClient;
use railstock_proto::{api, internal as pb};
use railstock_shard::Topology;
use railstock_shard::convert::Malformed;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tonic::{Request, Response, Status, Streaming};

pub(crate) use self::status::status;
use crate::failure::{Outcome, Reason};
use crate::fields;
use crate::limits::LABEL_BYTES;
use crate::router::Router;

pub(crate) struct ClusterService {
    router: Arc<Router>,
    /// Checks and backups make nodes set their state aside, so a router does one of each at a time.
    checking: Arc<Semaphore>,
    backing_up: Arc<Semaphore>,
}

impl ClusterService {
    pub(crate) fn new(router: Arc<Router>) -> ClusterService {
        let one = || Arc::new(Semaphore::new(1));
        ClusterService { router, checking: one(), backing_up: one() }
    }
}

#[tonic::async_trait]
impl api::cluster_service_server::ClusterService for ClusterService {
    async fn get_status(
        &self,
        _: Request<api::GetStatusRequest>,
    ) -> Result<Response<api::GetStatusResponse>, Status> {
        Ok(Response::new(status(&self.router.cluster, self.router.topology().await?).await))
    }

    async fn drain_shard(
        &self,
        request: Request<api::DrainShardRequest>,
    ) -> Result<Response<api::DrainShardResponse>, Status> {
        let name = fields::required("shard", &request.get_ref().shard, LABEL_BYTES)?;
        let deadline = fields::deadline(&request);
        self.router.topology().await?;
        Ok(Response::new(drain::drain(&self.router.cluster, name, deadline).await?))
    }

    async fn check_cluster(
        &self,
        _: Request<api::CheckClusterRequest>,
    ) -> Result<Response<api::CheckClusterResponse>, Status> {
        let _turn = take_turn(&self.checking, "check")?;
        Ok(Response::new(check::check(&self.router.cluster, &*self.router.topology().await?).await))
    }

    type BackupStream = BoxStream<'static, Result<api::BackupResponse, Status>>;

    async fn backup(
        &self,
        _: Request<api::BackupRequest>,
    ) -> Result<Response<Self::BackupStream>, Status> {
        let turn = take_turn(&self.backing_up, "backup")?;
        let topology = self.router.topology().await?;
        Ok(Response::new(backup::start(self.router.cluster.clone(), topology, turn)))
    }

    async fn restore(
        &self,
        request: Request<Streaming<api::RestoreRequest>>,
    ) -> Result<Response<api::RestoreResponse>, Status> {
        let summary = backup::restore(&self.router, request.into_inner()).await?;
        Ok(Response::new(api::RestoreResponse { summary: Some(summary) }))
    }
}

fn take_turn(turns: &Arc<Semaphore>, work: &str) -> Outcome<OwnedSemaphorePermit> {
    turns.clone().try_acquire_owned().map_err(|_| {
        Reason::Overloaded.because(format_args!("another {work} is under way on this router"))
    })
}

/// The topology as it stood at an entry of the first shard. The router's copy catches up with it,
/// so that every shard in it can be called.
fn topology_at(cluster: &ShardClient, outcome: pb::Outcome) -> Result<Topology, Malformed> {
    let topology = Topology::try_from(outcome.topology.unwrap_or_default())?;
    cluster.catalog.offer(topology.clone().into());
    Ok(topology)
}

fn shard_name(topology: &Topology, id: u32) -> String {
    let shard = topology.shards.iter().find(|shard| shard.id == id);
    shard.map_or_else(|| format!("#{id}"), |shard| shard.name.clone())
}

fn shard_state(shard: &pb::Shard) -> api::ShardState {
    match shard.state() {
        pb::ShardState::Unspecified => api::ShardState::Unspecified,
        pb::ShardState::Active => api::ShardState::Active,
        pb::ShardState::Draining => api::ShardState::Draining,
        pb::ShardState::Drained => api::ShardState::Drained,
    }
}

fn hex(id: u64) -> String {
    format!("{id:016x}")
}

/// For an audit or a backup. 0 means none.
fn random_id() -> u64 {
    railstock_net::Env::default().random_id()
}
