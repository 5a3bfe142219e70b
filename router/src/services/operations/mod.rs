//! OperationsService is what the railway's staff call, to see runs and change them while they sell.

mod batch;
mod changes;
mod demand;
mod field;
mod history;
mod listing;
mod merged;
mod reaccommodate;
mod rules;
mod run;
mod service;
mod update;

use std::sync::Arc;

use railstock_proto::api;
use railstock_timetable::TrainId;
use tonic::{Request, Response};

use self::listing::runs_on;
pub(crate) use self::run::render_run;
pub(crate) use self::service::Operations;
use self::update::Update;
use super::rpc::{Responses, Rpc, deadline, note};
use crate::dispatch::Overview;
use crate::failure::Outcome;
use crate::limits::TEXT_BYTES;
use crate::render;
use crate::request::fields;

#[tonic::async_trait]
impl api::operations_service_server::OperationsService for Operations {
    /// A page token is the first train id of its page, so an import cannot make a page skip a run.
    async fn list_runs(&self, call: Request<api::ListRunsRequest>) -> Rpc<api::ListRunsResponse> {
        let (request, deadline) = (call.get_ref(), deadline(&call));
        let date = fields::date("service_date", &request.service_date)?;
        let size = fields::page_size(request.page_size)?;
        let first = TrainId(fields::page_start(&request.page_token)?);
        let train = fields::optional("train", &request.train, TEXT_BYTES)?;
        let view = self.stored.views.current().await?;

        let withdrawn = match request.include_withdrawn {
            true => self.withdrawn_runs(deadline).await?,
            false => Vec::new(),
        };
        let mut runs = runs_on(&view, date, fields::given(train), withdrawn)?;
        runs.retain(|run| run.train >= first);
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
        let merged_runs =
            view.timetable.merged_with(run).map(|it| render::run_id(it.run)).collect();
        let run = Some(self.run(&view, run, deadline(&call)).await?);
        Ok(Response::new(api::GetRunResponse { run, merged_runs }))
    }

    async fn update_run(
        &self,
        call: Request<api::UpdateRunRequest>,
    ) -> Rpc<api::UpdateRunResponse> {
        let (note, deadline) = (note(&call, &call.get_ref().reason)?, deadline(&call));
        let update = Arc::new(Update { request: call.into_inner(), note });
        let Update { request, note } = &*update;
        update::check(request)?;
        let run = fields::run("run", request.run.as_ref())?;
        let response = update.clone().apply(self.clone(), run, deadline).await?;
        if let Some(api::Run { train, revision, .. }) =
            response.run.as_ref().filter(|_| !request.validate_only)
        {
            let (actor, moved) = (&note.actor, response.reseated.len() + response.displaced.len());
            tracing::info!(?train, date = %run.date, revision, moved, ?actor, "updated a run");
        }
        Ok(Response::new(response))
    }

    type BatchUpdateRunsStream = Responses<api::BatchUpdateRunsResponse>;

    async fn batch_update_runs(
        &self,
        call: Request<api::BatchUpdateRunsRequest>,
    ) -> Rpc<Self::BatchUpdateRunsStream> {
        let note = note(&call, &call.get_ref().reason)?;
        Ok(Response::new(batch::start(self.clone(), call.into_inner(), note).await?))
    }

    type ReaccommodateStream = Responses<api::ReaccommodateResponse>;

    async fn reaccommodate(
        &self,
        call: Request<api::ReaccommodateRequest>,
    ) -> Rpc<Self::ReaccommodateStream> {
        let actor = note(&call, "")?.actor;
        Ok(Response::new(reaccommodate::start(self.clone(), call.get_ref(), actor).await?))
    }

    async fn list_run_changes(
        &self,
        call: Request<api::ListRunChangesRequest>,
    ) -> Rpc<api::ListRunChangesResponse> {
        Ok(Response::new(self.history(call.get_ref(), deadline(&call)).await?))
    }

    async fn get_demand(
        &self,
        call: Request<api::GetDemandRequest>,
    ) -> Rpc<api::GetDemandResponse> {
        let run = fields::run("run", call.get_ref().run.as_ref())?;
        let view = self.stored.views.current().await?;
        Ok(Response::new(self.demand(&view, run, deadline(&call)).await?))
    }
}
