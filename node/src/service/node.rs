//! Answers routers and other shards.

use std::sync::Arc;
use std::time::Duration;

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use railstock_net::CallError;
use railstock_proto::internal as pb;
use railstock_proto::internal::command::Kind;
use railstock_proto::internal::exchange_request::Call;
use railstock_shard::{Catalog, ShardId, Slot, Topology};
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status, Streaming};

use super::{export, feed, reads};
use crate::condition;
use crate::replica::{Replica, unsupported};

/// How long a caller whose catalog is up to date is kept waiting for news.
const CATALOG_WAIT: Duration = Duration::from_millis(400);

const AUDIT_WAIT: Duration = Duration::from_secs(3);

/// The token is cancelled when the node stops serving.
#[derive(Clone)]
pub(crate) struct NodeService(pub(crate) Arc<Replica>, pub(crate) CancellationToken);

#[tonic::async_trait]
impl pb::node_service_server::NodeService for NodeService {
    async fn describe(
        &self,
        _: Request<pb::DescribeRequest>,
    ) -> Result<Response<pb::DescribeResponse>, Status> {
        Ok(Response::new(pb::DescribeResponse {
            member: Some(self.0.identity.member()),
            shard_name: self.0.identity.shard_name.clone(),
            topology: self.0.cluster.topology().map(|topology| topology.to_wire()),
            condition: Some(condition::describe(&self.0)),
            clock: Some(self.0.clock.now().0),
        }))
    }

    async fn greet(
        &self,
        request: Request<pb::GreetRequest>,
    ) -> Result<Response<pb::GreetResponse>, Status> {
        let request = request.into_inner();
        if self.cluster_id()? != request.cluster_id {
            let remedy = "Correct --join, or empty this node's data folder to join that cluster";
            return Err(
                CallError::Refused(format!("{}. {remedy}", self.of_another_cluster())).into()
            );
        }
        let caller = request.presence.unwrap_or_default();
        let known = self.0.cluster.incarnation(ShardId(caller.shard));
        if let Some(member) = caller.member.as_ref().filter(|_| caller.incarnation > known) {
            self.0.cluster.fetch_catalog(&member.address).await.ok();
        }
        let mut fellows = self.0.liveness.live();
        fellows.retain(|heard| heard.presence.shard_name == caller.shard_name);
        let topology = self.0.newer_topology_for(&caller).map(|topology| topology.to_wire());
        self.0.heard(caller)?;
        Ok(Response::new(pb::GreetResponse {
            topology,
            presence: Some(condition::presence(&self.0)),
            fellows: fellows.into_iter().map(|heard| heard.member.address).collect(),
        }))
    }

    async fn get_audit(
        &self,
        request: Request<pb::GetAuditRequest>,
    ) -> Result<Response<pb::GetAuditResponse>, Status> {
        let request = request.into_inner();
        self.0.identity.check(request.recipient)?;
        let mut commands = self.0.machine.watch_commands();
        let deadline = tokio::time::Instant::now() + AUDIT_WAIT;
        loop {
            if let Some(audit) = self.0.machine.take_audit(request.audit) {
                let machine = self.0.machine.clone();
                return Ok(Response::new(
                    self.0.blocking(move || audit.finish(|| machine.read())).await?,
                ));
            }
            let changed = tokio::time::timeout_at(deadline, commands.changed()).await;
            changed
                .map_err(|_| CallError::unavailable("it has not caught up with its leader"))?
                .ok();
        }
    }

    async fn found(
        &self,
        request: Request<pb::FoundRequest>,
    ) -> Result<Response<pb::FoundResponse>, Status> {
        let topology = Topology::try_from(request.into_inner().topology.unwrap_or_default())
            .map_err(CallError::from)?;
        if !self.0.cluster.catalog.offer(topology.into()) {
            return Err(self.of_another_cluster().into());
        }
        let stored = self.0.identity.store_catalog(self.0.cluster.catalog.get()).await;
        stored.map_err(CallError::unavailable)?;
        Ok(Response::new(pb::FoundResponse {}))
    }

    async fn get_catalog(
        &self,
        request: Request<pb::GetCatalogRequest>,
    ) -> Result<Response<pb::GetCatalogResponse>, Status> {
        let known = request.into_inner();
        let newer_topology =
            |catalog: &Catalog| catalog.topology_version() > known.topology_version;
        let newer_timetable =
            |catalog: &Catalog| catalog.timetable.version > known.timetable_version;
        // A caller that has yet to find its cluster leaves the id unset.
        if ![self.cluster_id()?, Default::default()].contains(&known.cluster_id) {
            return Err(self.of_another_cluster().into());
        }

        let mut changes = self.0.cluster.catalog.watch();
        let news = changes.wait_for(|catalog| newer_topology(catalog) || newer_timetable(catalog));
        drop(tokio::time::timeout(CATALOG_WAIT, news).await);
        let catalog = self.0.cluster.catalog.get();
        let topology = catalog.topology.as_ref().filter(|_| newer_topology(&catalog));
        Ok(Response::new(pb::GetCatalogResponse {
            topology: topology.map(|topology| topology.to_wire()),
            timetable: newer_timetable(&catalog).then_some(catalog.timetable),
            now: self.0.eligibility.trusted_time().0,
        }))
    }

    async fn propose(
        &self,
        request: Request<pb::ProposeRequest>,
    ) -> Result<Response<pb::ProposeResponse>, Status> {
        let request = request.into_inner();
        self.0.identity.check(request.recipient)?;
        let command = request.command.and_then(|command| command.kind).ok_or_else(unsupported)?;
        self.0.check_leads()?;
        // What keeps the cluster itself going may use the disk's reserve.
        if matches!(
            command,
            Kind::Writes(_) | Kind::Tick(_) | Kind::PutTimetable(_) | Kind::Adopt(_)
        ) {
            self.0.eligibility.check_room()?;
        }
        if matches!(command, Kind::Writes(_) | Kind::Adopt(_)) {
            self.0.machine.await_checkpoints().await;
        }
        if let Kind::Install(pb::command::Install { runs: Some(runs), .. }) = &command {
            let (machine, runs) = (self.0.machine.clone(), runs.clone());
            self.0.env.blocking(move || machine.unpack(&runs)).await.ok();
        }
        Ok(Response::new(pb::ProposeResponse { outcome: Some(self.0.propose(command).await?) }))
    }

    async fn query(
        &self,
        request: Request<pb::QueryRequest>,
    ) -> Result<Response<pb::QueryResponse>, Status> {
        Ok(Response::new(reads::query(&self.0, request.into_inner()).await?))
    }

    type ExchangeStream = BoxStream<'static, Result<pb::ExchangeResponse, Status>>;

    async fn exchange(
        &self,
        request: Request<Streaming<pb::ExchangeRequest>>,
    ) -> Result<Response<Self::ExchangeStream>, Status> {
        // An idle stream would hold up the shutdown.
        let requests = request.into_inner().take_until(self.1.clone().cancelled_owned());
        let service = self.clone();
        let answer = move |request: pb::ExchangeRequest| {
            let (service, mut response) = (service.clone(), pb::ExchangeResponse::default());
            async move {
                match request.call.ok_or_else(unsupported)? {
                    Call::Propose(it) => {
                        response.propose =
                            Some(service.propose(Request::new(it)).await?.into_inner())
                    }
                    Call::Query(it) => response.query = Some(reads::query(&service.0, it).await?),
                }
                Ok(response)
            }
        };
        Ok(Response::new(Box::pin(requests.and_then(answer))))
    }

    async fn follow_stock(
        &self,
        request: Request<pb::FollowStockRequest>,
    ) -> Result<Response<pb::FollowStockResponse>, Status> {
        Ok(Response::new(reads::follow_stock(&self.0, request.into_inner()).await?))
    }

    async fn list_open_runs(
        &self,
        request: Request<pb::ListOpenRunsRequest>,
    ) -> Result<Response<pb::ListOpenRunsResponse>, Status> {
        Ok(Response::new(reads::list_open_runs(&self.0, request.into_inner()).await?))
    }

    async fn find_runs(
        &self,
        request: Request<pb::FindRunsRequest>,
    ) -> Result<Response<pb::FindRunsResponse>, Status> {
        Ok(Response::new(reads::find_runs(&self.0, request.into_inner()).await?))
    }

    async fn weigh_slots(
        &self,
        request: Request<pb::WeighSlotsRequest>,
    ) -> Result<Response<pb::WeighSlotsResponse>, Status> {
        self.0.identity.check(request.into_inner().recipient)?;
        self.0.read_index().await?;
        let machine = self.0.machine.clone();
        let weigh = move || Ok(Slot::all().map(|slot| machine.shard().slot_bytes(slot)).collect());
        let (bytes, shard) = (self.0.blocking(weigh).await?, self.0.shard());
        let (slots, outgoing) = (shard.slots().to_vec(), shard.outgoing().cloned());
        Ok(Response::new(pb::WeighSlotsResponse {
            bytes,
            slots,
            outgoing,
            feed_end: shard.feed().end(),
        }))
    }

    type ExportStream = BoxStream<'static, Result<pb::ExportResponse, Status>>;

    async fn export(
        &self,
        request: Request<pb::ExportRequest>,
    ) -> Result<Response<Self::ExportStream>, Status> {
        let (export, image) = export::pin(&self.0, request.into_inner()).await?;
        let parts = self.0.env.blocking_stream(export.into_parts(image.into_records()));
        let responses = parts.map_ok(|part| pb::ExportResponse { part: Some(part) });
        Ok(Response::new(Box::pin(responses.map_err(|it| CallError::unavailable(it).into()))))
    }

    async fn read_feed(
        &self,
        request: Request<pb::ReadFeedRequest>,
    ) -> Result<Response<pb::ReadFeedResponse>, Status> {
        Ok(Response::new(feed::read_feed(&self.0, request.into_inner()).await?))
    }

    async fn get_plans(
        &self,
        request: Request<pb::GetPlansRequest>,
    ) -> Result<Response<pb::GetPlansResponse>, Status> {
        Ok(Response::new(feed::get_plans(&self.0, request.into_inner()).await?))
    }
}

impl NodeService {
    fn cluster_id(&self) -> Result<u64, CallError> {
        let unfounded = "no cluster is founded yet; run `railstock cluster init`";
        self.0.cluster.catalog.cluster_id().ok_or_else(|| CallError::unavailable(unfounded))
    }

    fn of_another_cluster(&self) -> CallError {
        let address = &self.0.identity.address;
        CallError::Refused(format!("the node at {address} belongs to another cluster"))
    }
}
