//! ClusterService is what an operator asks of the cluster as a whole: its `status`, to change one of
//! its `shards`, to `check` the replicas, to take or restore a `backup`, and to `rescue` a lost shard.

mod backup;
mod check;
mod nodes;
mod rescue;
mod shards;
mod status;
mod topology;

use std::sync::Arc;

use railstock_net::ShardClient;
use railstock_proto::api;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tonic::{Request, Response, Status, Streaming};

pub use self::backup::file::{BackupError, BackupReader};
use self::rescue::Rescuer;
pub(crate) use self::status::status;
use super::rpc::{Responses, Rpc, deadline, note, responses};
use super::timetable::OpenRuns;
use crate::failure::{Outcome, Reason};
use crate::limits::LABEL_BYTES;
use crate::request::fields;
use crate::views::Views;

const BACKUP_PIECES_QUEUED: usize = 4;
const IMPORTING: &str = "an import, a restore or a rescue";

pub(crate) struct ClusterService {
    client: Arc<ShardClient>,
    views: Arc<Views>,
    rescuer: Rescuer,
    /// Checks and backups make nodes set their state aside, so a router does one of each at a time.
    checking: Arc<Semaphore>,
    backing_up: Arc<Semaphore>,
    /// A restore or a rescue shares this with imports.
    importing: Arc<Semaphore>,
}

impl ClusterService {
    pub(crate) fn new(open_runs: OpenRuns, views: Arc<Views>, importing: Arc<Semaphore>) -> Self {
        let (client, rescuer) =
            (open_runs.client.clone(), Rescuer { open_runs, views: views.clone() });
        let one = || Arc::new(Semaphore::new(1));
        ClusterService { client, views, rescuer, checking: one(), backing_up: one(), importing }
    }
}

#[tonic::async_trait]
impl api::cluster_service_server::ClusterService for ClusterService {
    async fn get_status(&self, _: Request<api::GetStatusRequest>) -> Rpc<api::GetStatusResponse> {
        Ok(Response::new(status(&self.client, self.views.topology().await?).await))
    }

    async fn drain_shard(
        &self,
        call: Request<api::DrainShardRequest>,
    ) -> Rpc<api::DrainShardResponse> {
        let name = fields::required("shard", &call.get_ref().shard, LABEL_BYTES)?;
        let deadline = deadline(&call);
        self.views.topology().await?;
        Ok(Response::new(shards::drain(&self.client, name, deadline).await?))
    }

    async fn set_clock(&self, call: Request<api::SetClockRequest>) -> Rpc<api::SetClockResponse> {
        let name = fields::required("shard", &call.get_ref().shard, LABEL_BYTES)?;
        let (deadline, topology) = (deadline(&call), self.views.topology().await?);
        Ok(Response::new(shards::set_clock(&self.client, &topology, name, deadline).await?))
    }

    async fn check_cluster(
        &self,
        _: Request<api::CheckClusterRequest>,
    ) -> Rpc<api::CheckClusterResponse> {
        let _turn = take_turn(&self.checking, "another check")?;
        Ok(Response::new(check::check(&self.client, &*self.views.topology().await?).await))
    }

    type BackupStream = Responses<api::BackupResponse>;

    /// The backup has a task of its own, so that a caller who goes away cannot leave sales paused.
    async fn backup(&self, call: Request<api::BackupRequest>) -> Rpc<Self::BackupStream> {
        fields::optional("shard", &call.get_ref().shard, LABEL_BYTES)?;
        let turn = take_turn(&self.backing_up, "another backup")?;
        let (client, topology) = (self.client.clone(), self.views.topology().await?);
        let (responder, stream) = responses(BACKUP_PIECES_QUEUED + 1);
        tokio::spawn(async move {
            // The last response has its place kept, so that it reaches even a caller who has
            // stalled.
            let Ok(last) = responder.reserve().await else { return };
            let summary = backup::export(&client, topology, call.into_inner(), &responder).await;
            drop(turn);
            let response = |it| api::BackupResponse { summary: Some(it), ..Default::default() };
            last.send(summary.map(response).map_err(Status::from));
        });
        Ok(Response::new(stream))
    }

    async fn restore(
        &self,
        call: Request<Streaming<api::RestoreRequest>>,
    ) -> Rpc<api::RestoreResponse> {
        let _turn = take_turn(&self.importing, IMPORTING)?;
        let summary = backup::restore(&self.client, &self.views, call.into_inner()).await?;
        Ok(Response::new(api::RestoreResponse { summary: Some(summary) }))
    }

    async fn set_replicas(
        &self,
        call: Request<api::SetReplicasRequest>,
    ) -> Rpc<api::SetReplicasResponse> {
        self.views.topology().await?;
        shards::set_replicas(&self.client, call.get_ref(), deadline(&call)).await?;
        Ok(Response::new(api::SetReplicasResponse::default()))
    }

    async fn rescue_shard(
        &self,
        call: Request<Streaming<api::RescueShardRequest>>,
    ) -> Rpc<api::RescueShardResponse> {
        let _turn = take_turn(&self.importing, IMPORTING)?;
        let note = note(&call, "a rescue")?;
        Ok(Response::new(self.rescuer.rescue(call.into_inner(), &note).await?))
    }

    async fn replay_bookings(
        &self,
        call: Request<api::ReplayBookingsRequest>,
    ) -> Rpc<api::ReplayBookingsResponse> {
        let note = note(&call, "a rescue")?;
        Ok(Response::new(self.rescuer.replay(call.into_inner(), &note).await?))
    }

    async fn resume_shard(
        &self,
        call: Request<api::ResumeShardRequest>,
    ) -> Rpc<api::ResumeShardResponse> {
        let _turn = take_turn(&self.importing, IMPORTING)?;
        Ok(Response::new(
            self.rescuer.resume(&call.get_ref().shard, &note(&call, "a rescue")?).await?,
        ))
    }
}

fn take_turn(turns: &Arc<Semaphore>, work: &str) -> Outcome<OwnedSemaphorePermit> {
    let busy = |_| Reason::Overloaded.because(format_args!("{work} is under way on this router"));
    turns.clone().try_acquire_owned().map_err(busy)
}
