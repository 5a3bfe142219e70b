//! OperationsService is what the railway's staff call, to see a run and change it while it sells.

mod changes;
mod field;
mod merged;
mod rules;
mod run;

use std::sync::Arc;

use bytes::Bytes;
use prost::Message;
use railstock_proto::internal::answer::Kind;
use railstock_proto::{api, internal as pb};
use railstock_shard::convert::each_to_wire;
use railstock_stock::Change;
use railstock_timetable::{RunKey, TrainId};
use tokio::time::Instant;
use tonic::{Request, Response};

pub(crate) use self::run::render_run;
use super::rpc::{Rpc, deadline};
use super::timetable::StoredTimetable;
use crate::dispatch::{Answer, Dispatcher, Overview, Task};
use crate::failure::{Failure, Outcome};
use crate::limits::{ID_BYTES, ITEMS, TEXT_BYTES, UPDATE_BYTES};
use crate::render::{self, explain_rejection};
use crate::request::fields::{self, invalid};
use crate::transaction::{Driver, Record, Transactions};
use crate::view::{Planned, View};

pub(crate) struct OperationsService {
    pub(crate) stored: StoredTimetable,
    pub(crate) dispatcher: Arc<Dispatcher>,
    pub(crate) transactions: Transactions,
}

#[tonic::async_trait]
impl api::operations_service_server::OperationsService for OperationsService {
    /// A page token is the first train id of its page, so an import cannot make a page skip a run.
    async fn list_runs(&self, call: Request<api::ListRunsRequest>) -> Rpc<api::ListRunsResponse> {
        let (request, deadline) = (call.get_ref(), deadline(&call));
        let date = fields::date("service_date", &request.service_date)?;
        let size = fields::page_size(request.page_size)?;
        let first = TrainId(fields::page_start(&request.page_token)?);
        let train = fields::optional("train", &request.train, TEXT_BYTES)?;
        let view = self.stored.views.current().await?;

        let mut runs: Vec<RunKey> = match fields::given(train) {
            None => view.timetable.runs_on(date).map(|scheduled| scheduled.run).collect(),
            Some(train) => {
                let schedules = view.timetable.schedules(train).map_err(|e| view.not_found(e))?;
                let that_day = schedules.iter().filter(|schedule| schedule.dates.contains(&date));
                that_day.map(|schedule| RunKey { train: schedule.train, date }).collect()
            }
        };
        runs.retain(|run| run.train >= first);
        runs.sort();
        let next_page_token = render::text(runs.get(size).map(|run| run.train.0));
        let tasks = runs.iter().take(size).map(|run| Overview::task(&view, *run, false)).collect();
        let answers = self.dispatcher.ask_each(tasks, deadline.into()).await.into_iter();
        let runs = answers.map(|answer| render_run(&view, &Overview::from_answer(&view, answer?)?));
        let runs = runs.collect::<Outcome<_>>()?;
        Ok(Response::new(api::ListRunsResponse { runs, next_page_token }))
    }

    async fn get_run(&self, call: Request<api::GetRunRequest>) -> Rpc<api::GetRunResponse> {
        let run = fields::run("run", call.get_ref().run.as_ref())?;
        let view = self.stored.views.current().await?;
        let run = Some(self.run(&view, run, deadline(&call)).await?);
        Ok(Response::new(api::GetRunResponse { run }))
    }

    async fn update_run(
        &self,
        call: Request<api::UpdateRunRequest>,
    ) -> Rpc<api::UpdateRunResponse> {
        let (request, deadline) = (call.get_ref(), deadline(&call));
        let id = fields::required("request_id", &request.request_id, ID_BYTES)?.into();
        let run = fields::run("run", request.run.as_ref())?;
        if request.changes.is_empty() {
            return Err(invalid("changes", "is required").into());
        }
        fields::at_most("changes", request.changes.len(), ITEMS, "items")?;
        fields::at_most("changes", request.encoded_len(), UPDATE_BYTES, "bytes")?;
        let view = self.stored.views.current().await?;
        let mut changes = changes::resolve(&view, run, request)?;
        let merged = merged::check(&view, run, &changes)?;
        let hold =
            merged::hold(&merged, &changes, &request.request_id).filter(|_| !request.validate_only);
        changes.extend(hold.clone());
        let update = pb::Update {
            id,
            fingerprint: changes::fingerprint(request),
            changes: each_to_wire(&changes),
            allow_displacement: request.allow_displacement,
            expected_revision: request.expected_revision,
        };
        fields::at_most("changes", update.encoded_len(), UPDATE_BYTES, "bytes once resolved")?;

        let state = changes.iter().rev().find_map(merged::state);
        let followers = match state {
            Some(state) => {
                merged::followers(&self.dispatcher, &view, &merged, state, deadline).await?
            }
            None => Vec::new(),
        };
        let changes = each_to_wire(state.map(Change::SetState).as_slice());
        let passed_on = pb::Update { changes, expected_revision: None, ..update.clone() };
        for &follower in &followers {
            self.update(&view, follower, passed_on.clone(), true, deadline).await?;
        }
        let mut response = self.update(&view, run, update, request.validate_only, deadline).await?;
        for follower in followers {
            let more =
                self.update(&view, follower, passed_on.clone(), request.validate_only, deadline);
            response.displaced.extend(more.await.map_err(Failure::in_doubt)?.displaced);
        }
        if hold.is_some() {
            merged::lift_hold(&self.stored, &self.dispatcher, run)
                .await
                .map_err(Failure::in_doubt)?;
            response.run = Some(self.run(&view, run, deadline).await.map_err(Failure::in_doubt)?);
        }
        Ok(Response::new(response))
    }
}

impl OperationsService {
    async fn run(&self, view: &View, run: RunKey, deadline: Instant) -> Outcome<api::Run> {
        let answer = self.dispatcher.ask(Overview::task(view, run, false), deadline).await?;
        render_run(view, &Overview::from_answer(view, answer)?)
    }

    async fn update(
        &self,
        view: &Arc<View>,
        run: RunKey,
        update: pb::Update,
        validate_only: bool,
        deadline: Instant,
    ) -> Outcome<api::UpdateRunResponse> {
        let kind = Some(pb::write::Kind::Update(update));
        let write = pb::Write { kind, validate_only, ..Default::default() };
        let answer = self.dispatcher.ask(Task::new(view, run, write), deadline).await?;
        let on = answer.on.as_ref().ok_or_else(|| view.unknown_run())?;
        let updated = match answer.kind {
            Kind::Updated(updated) => updated,
            Kind::Rejection(rejection) => return Err(explain_rejection(rejection)),
            _ => return Err(Failure::unexpected_answer()),
        };
        let driver = self.transactions.driver(view, deadline);
        let reseated = visible(driver, view, on, updated.reseated).await?;
        let displaced = visible(driver, view, on, updated.displaced).await?;
        let kind = Kind::Overview(updated.overview.unwrap_or_default().into());
        let overview = Overview::from_answer(view, Answer { kind, ..answer })?;
        if !validate_only {
            let (train, moved) = (&overview.on.plan.plan.train, reseated.len() + displaced.len());
            let revision = overview.revision;
            tracing::info!(?train, date = %run.date, revision, moved, "updated a run");
        }
        Ok(api::UpdateRunResponse { run: Some(render_run(view, &overview)?), reseated, displaced })
    }
}

/// A part of a journey may be hidden only because its decision is still on the way.
async fn visible(
    driver: Driver<'_>,
    view: &View,
    on: &Planned,
    moved: Vec<Bytes>,
) -> Outcome<Vec<api::Booking>> {
    let records = moved.into_iter().map(|booking| Record::new(on.clone(), &booking));
    let mut records = records.collect::<Outcome<_>>()?;
    driver.reveal(&mut records).await.map_err(Failure::in_doubt)?;
    records.iter().map(|record| record.render(view)).collect()
}
