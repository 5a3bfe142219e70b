//! OperationsService: what the railway's staff call, to see a run and change it while it sells.

mod changes;
mod rejection;
pub(crate) mod render;

use std::sync::Arc;

use prost::Message;
use railstock_proto::internal::answer::Kind;
use railstock_proto::{api, internal as pb};
use railstock_shard::convert::each_to_wire;
use railstock_timetable::{RunKey, TrainId};
use tokio::time::Instant;
use tonic::{Request, Response, Status};
use xxhash_rust::xxh3::xxh3_64;

pub(crate) use self::rejection::rejected;
use crate::failure::{Failure, Outcome};
use crate::fields::{self, deadline, invalid};
use crate::limits::{ID_BYTES, ITEMS, TEXT_BYTES, UPDATE_BYTES};
use crate::overview::{Overview, read_overview};
use crate::router::Router;
use crate::shards::Task;

const DEFAULT_PAGE: usize = 100;

pub(crate) struct OperationsService(pub(crate) Arc<Router>);

#[tonic::async_trait]
impl api::operations_service_server::OperationsService for OperationsService {
    async fn list_runs(
        &self,
        request: Request<api::ListRunsRequest>,
    ) -> Result<Response<api::ListRunsResponse>, Status> {
        Ok(Response::new(self.0.list_runs(request.get_ref(), deadline(&request)).await?))
    }

    async fn get_run(
        &self,
        request: Request<api::GetRunRequest>,
    ) -> Result<Response<api::GetRunResponse>, Status> {
        let run = fields::run("run", request.get_ref().run.as_ref())?;
        let view = self.0.view().await?;
        let overview = self.0.overview(&view, run, false, deadline(&request)).await?;
        Ok(Response::new(api::GetRunResponse { run: Some(render::run(&view, &overview)?) }))
    }

    async fn update_run(
        &self,
        request: Request<api::UpdateRunRequest>,
    ) -> Result<Response<api::UpdateRunResponse>, Status> {
        Ok(Response::new(self.0.update_run(request.get_ref(), deadline(&request)).await?))
    }
}

impl Router {
    /// A page token is the first train id of its page, so an import cannot make a page skip a run.
    async fn list_runs(
        &self,
        request: &api::ListRunsRequest,
        deadline: Instant,
    ) -> Outcome<api::ListRunsResponse> {
        let date = fields::date("service_date", &request.service_date)?;
        let size = fields::page_size("page_size", request.page_size, DEFAULT_PAGE)?;
        let first = TrainId(fields::page_start(&request.page_token)?);
        let train = fields::optional("train", &request.train, TEXT_BYTES)?;
        let view = self.view().await?;

        let mut runs: Vec<RunKey> = if train.is_empty() {
            view.timetable.runs_on(date).map(|scheduled| scheduled.run).collect()
        } else {
            let schedules = view.timetable.schedules(train).map_err(|e| view.not_found(e))?;
            let that_day = schedules.iter().filter(|schedule| schedule.dates.contains(&date));
            that_day.map(|schedule| RunKey { train: schedule.train, date }).collect()
        };
        runs.retain(|run| run.train >= first);
        runs.sort();
        let next = runs.get(size).map(|run| run.train.0.to_string());
        let planned: Vec<_> = runs.into_iter().take(size).filter_map(|run| view.run(run)).collect();

        let tasks: Vec<_> = planned
            .iter()
            .map(|on| Task::new(on.run, None, &read_overview(Some(on.run_ref()))))
            .collect();
        let replies = self.shards.send(&tasks, deadline.into()).await;
        let runs = planned
            .into_iter()
            .zip(replies)
            .map(|(on, reply)| render::run(&view, &Overview::from_answer(on, reply?.answer()?)?));
        Ok(api::ListRunsResponse {
            runs: runs.collect::<Outcome<_>>()?,
            next_page_token: next.unwrap_or_default(),
        })
    }

    async fn update_run(
        &self,
        request: &api::UpdateRunRequest,
        deadline: Instant,
    ) -> Outcome<api::UpdateRunResponse> {
        let id = fields::required("request_id", &request.request_id, ID_BYTES)?.into();
        let run = fields::run("run", request.run.as_ref())?;
        if request.changes.is_empty() {
            return Err(invalid("changes", "is required"));
        }
        fields::at_most("changes", request.changes.len(), ITEMS, "items")?;
        fields::at_most("changes", request.encoded_len(), UPDATE_BYTES, "bytes")?;
        let view = self.view().await?;
        let update = pb::Update {
            id,
            fingerprint: fingerprint(request),
            changes: each_to_wire(&changes::resolve(&view, run, &request.changes)?),
            allow_displacement: request.allow_displacement,
            expected_revision: request.expected_revision,
        };
        fields::at_most("changes", update.encoded_len(), UPDATE_BYTES, "bytes once resolved")?;

        let (kind, validate_only) = (Some(pb::write::Kind::Update(update)), request.validate_only);
        let write = |run| pb::Write { run, kind, validate_only, ..Default::default() };
        let (on, answer) = self.on_run(&view, run, write, deadline).await?;
        let on = on.ok_or_else(|| view.unknown_run())?;
        let updated = match answer.kind {
            Some(Kind::Updated(updated)) => updated,
            Some(Kind::Rejection(rejection)) => return Err(rejected(rejection)),
            _ => return Err(Failure::unexpected_answer()),
        };
        let bookings = |all: Vec<_>| -> Outcome<Vec<_>> {
            all.into_iter().map(|booking| view.booking(&on, booking)).collect()
        };
        let (reseated, displaced) = (bookings(updated.reseated)?, bookings(updated.displaced)?);
        let overview = Overview::new(on, updated.overview.unwrap_or_default())?;
        if !validate_only {
            let (revision, moved) = (overview.revision, reseated.len() + displaced.len());
            tracing::info!(train = ?overview.on.plan.plan.train, date = %run.date, revision, moved, "updated a run");
        }
        Ok(api::UpdateRunResponse {
            run: Some(render::run(&view, &overview)?),
            reseated,
            displaced,
        })
    }
}

/// Tells a retry from a reused id. It is stored, so it can never change. It is of the caller's own
/// words, which an import in between may resolve otherwise.
fn fingerprint(request: &api::UpdateRunRequest) -> u64 {
    xxh3_64(
        &api::UpdateRunRequest { run: None, validate_only: false, ..request.clone() }
            .encode_to_vec(),
    )
}
