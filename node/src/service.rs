//! Answers routers and other shards.

use std::sync::Arc;
use std::time::Duration;

use futures::stream::BoxStream;
use prost::Message;
use railstock_proto::internal as pb;
use railstock_proto::internal::command::Kind;
use railstock_shard::convert::Malformed;
use railstock_shard::{Catalog, Slot, Topology, Version};
use tonic::{Request, Response, Status};

use crate::blocking;
use crate::replica::{Replica, unavailable};

/// How long a caller whose catalog is up to date is kept waiting for news.
const CATALOG_WAIT: Duration = Duration::from_millis(400);

const AUDIT_WAIT: Duration = Duration::from_secs(3);

pub(crate) struct NodeService(pub(crate) Arc<Replica>);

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
            condition: Some(self.0.condition()),
        }))
    }

    async fn greet(
        &self,
        request: Request<pb::GreetRequest>,
    ) -> Result<Response<pb::GreetResponse>, Status> {
        let request = request.into_inner();
        self.check_cluster(Some(request.cluster_id))?;
        let caller = request.presence.unwrap_or_default();
        let mut fellows = self.0.roster.live();
        fellows.retain(|heard| heard.presence.shard_name == caller.shard_name);
        self.0.heard(caller)?;
        Ok(Response::new(pb::GreetResponse {
            presence: Some(self.0.presence()),
            fellows: fellows.into_iter().map(|heard| heard.member.address).collect(),
        }))
    }

    async fn get_audit(
        &self,
        request: Request<pb::GetAuditRequest>,
    ) -> Result<Response<pb::GetAuditResponse>, Status> {
        let request = request.into_inner();
        self.0.identity.check(request.recipient)?;
        let mut reshaped = self.0.machine.watch_shape();
        let deadline = tokio::time::Instant::now() + AUDIT_WAIT;
        loop {
            if let Some(audit) = self.0.machine.take_audit(request.audit) {
                let machine = self.0.machine.clone();
                return blocking::run(move || audit.finish(machine.state()))
                    .await
                    .map(Response::new)
                    .map_err(Status::from);
            }
            let changed = tokio::time::timeout_at(deadline, reshaped.changed()).await;
            changed.map_err(|_| unavailable("it has not caught up with its leader"))?.ok();
        }
    }

    async fn found(
        &self,
        request: Request<pb::FoundRequest>,
    ) -> Result<Response<pb::FoundResponse>, Status> {
        let topology = Topology::try_from(request.into_inner().topology.unwrap_or_default())
            .map_err(railstock_net::CallError::from)?;
        if !self.0.cluster.catalog.offer(topology.into()) {
            return Err(self.of_another_cluster());
        }
        let stored = self.0.identity.store_catalog(self.0.cluster.catalog.get()).await;
        stored.map(|()| Response::new(pb::FoundResponse {})).map_err(|it| unavailable(it).into())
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
        match self.0.cluster.catalog.get().cluster_id().unwrap_or(0) {
            0 => {
                return Err(
                    unavailable("no cluster is founded yet; run `railstock cluster init`").into()
                );
            }
            own if ![0, own].contains(&known.cluster_id) => return Err(self.of_another_cluster()),
            _ => {}
        }

        let mut changes = self.0.cluster.catalog.watch();
        let news = changes.wait_for(|catalog| newer_topology(catalog) || newer_timetable(catalog));
        drop(tokio::time::timeout(CATALOG_WAIT, news).await);
        let catalog = self.0.cluster.catalog.get();
        let topology = catalog.topology.as_ref().filter(|_| newer_topology(&catalog));
        Ok(Response::new(pb::GetCatalogResponse {
            topology: topology.map(|topology| topology.to_wire()),
            timetable: newer_timetable(&catalog).then_some(catalog.timetable),
            now: self.0.now().0,
        }))
    }

    async fn propose(
        &self,
        request: Request<pb::ProposeRequest>,
    ) -> Result<Response<pb::ProposeResponse>, Status> {
        let request = request.into_inner();
        self.0.identity.check(request.recipient)?;
        // An entry that this release cannot apply would stop the shard.
        let command = request.command.and_then(|command| command.kind).filter(|kind| match kind {
            Kind::Writes(batch) => batch
                .writes
                .iter()
                .all(|it| pb::Write::decode(&**it).is_ok_and(|it| it.kind.is_some())),
            Kind::RaiseVersion(number) => Version::known(*number).is_some(),
            _ => true,
        });
        let command = command.ok_or_else(|| Status::unimplemented("upgrade the nodes first"))?;
        self.0.check_leads()?;
        // What keeps the cluster itself going may use the disk's reserve.
        if matches!(
            command,
            Kind::Writes(_) | Kind::Tick(_) | Kind::PutTimetable(_) | Kind::Adopt(_)
        ) {
            self.0.check_room()?;
        }
        if matches!(command, Kind::Writes(_) | Kind::Adopt(_)) {
            self.0.machine.await_checkpoints().await;
        }
        Ok(Response::new(pb::ProposeResponse { outcome: Some(self.0.propose(command).await?) }))
    }

    async fn query(
        &self,
        request: Request<pb::QueryRequest>,
    ) -> Result<Response<pb::QueryResponse>, Status> {
        let request = request.into_inner();
        self.0.identity.check(request.recipient)?;
        self.0.read_index().await?;
        self.0.check_clock()?;
        let reads = request.reads.iter().map(|read| pb::Read::decode(&**read));
        let reads = reads
            .collect::<Result<Vec<_>, _>>()
            .map_err(|it| railstock_net::CallError::from(Malformed::from(it)))?;
        let now = self.0.now();
        loop {
            let reading = self.0.state().read(&reads, now).map_err(unavailable)?;
            if let Some(reading) = reading {
                let response = match reading.needs_disk().then(|| self.0.machine.clone()) {
                    Some(machine) => {
                        blocking::run(move || reading.finish(|it| machine.admit(it))).await
                    }
                    None => reading.finish(drop).map_err(unavailable),
                };
                return response.map(Response::new).map_err(Status::from);
            }
            self.0.tick_to(now).await?;
        }
    }

    async fn list_open_runs(
        &self,
        request: Request<pb::ListOpenRunsRequest>,
    ) -> Result<Response<pb::ListOpenRunsResponse>, Status> {
        self.0.identity.check(request.into_inner().recipient)?;
        self.0.read_index().await?;
        let (machine, now) = (self.0.machine.clone(), self.0.now());
        let list = blocking::run(move || {
            let mut list = pb::ListOpenRunsResponse::default();
            for slot in Slot::all() {
                machine.state().read().list_runs_to_come(slot, now, &mut list)?;
            }
            Ok(list)
        });
        list.await.map(Response::new).map_err(Status::from)
    }

    async fn weigh_slots(
        &self,
        request: Request<pb::WeighSlotsRequest>,
    ) -> Result<Response<pb::WeighSlotsResponse>, Status> {
        self.0.identity.check(request.into_inner().recipient)?;
        self.0.read_index().await?;
        Ok(Response::new(pb::WeighSlotsResponse { bytes: self.0.state().slot_weights() }))
    }

    type ExportStream = BoxStream<'static, Result<pb::ExportResponse, Status>>;

    async fn export(
        &self,
        request: Request<pb::ExportRequest>,
    ) -> Result<Response<Self::ExportStream>, Status> {
        let pb::ExportRequest { recipient, backup } = request.into_inner();
        self.0.identity.check(recipient)?;
        self.0.read_index().await?;
        let parts = self.0.state().export(backup);
        let parts =
            parts.ok_or_else(|| Status::failed_precondition("writes are no longer paused"))?;
        // The cut is taken, and stands even if this fails. The leader's own timer would resume them.
        self.0.propose(Kind::ResumeWrites(backup)).await.ok();
        let response = |part| pb::ExportResponse { part: Some(part) };
        let responses =
            parts.map(move |part| part.map(response).map_err(|it| unavailable(it).into()));
        Ok(Response::new(Box::pin(blocking::stream(responses))))
    }

    async fn read_feed(
        &self,
        request: Request<pb::ReadFeedRequest>,
    ) -> Result<Response<pb::ReadFeedResponse>, Status> {
        self.0.read_feed(request.into_inner()).await.map(Response::new).map_err(Status::from)
    }

    async fn get_plans(
        &self,
        request: Request<pb::GetPlansRequest>,
    ) -> Result<Response<pb::GetPlansResponse>, Status> {
        self.0.get_plans(request.into_inner()).await.map(Response::new).map_err(Status::from)
    }
}

impl NodeService {
    /// `None` is a caller that does not know its cluster yet.
    fn check_cluster(&self, cluster_id: Option<u64>) -> Result<(), Status> {
        match self.0.cluster.catalog.get().cluster_id().unwrap_or(0) {
            0 => Err(unavailable("no cluster is founded yet; run `railstock cluster init`").into()),
            own if cluster_id.is_some_and(|id| id != own) => Err(self.of_another_cluster()),
            _ => Ok(()),
        }
    }

    fn of_another_cluster(&self) -> Status {
        let address = &self.0.identity.address;
        Status::failed_precondition(format!("the node at {address} belongs to another cluster"))
    }
}
