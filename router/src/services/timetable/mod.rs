//! TimetableService says what runs where and when, and changes it.
//!
//! `lookup` answers from the router's view. An `import` or an `edit` goes through the `pipeline`,
//! which replaces the timetable in the `catalog`, and then gives the `open_runs` their new plans.
//! Last, it keeps the places that are taken on `merged` runs from being sold again.

mod catalog;
mod edit;
mod import;
mod listing;
pub(crate) mod lookup;
mod merged;
mod open_runs;
mod pipeline;

use std::sync::Arc;

use railstock_proto::api;
use tokio::sync::Semaphore;
use tonic::{Request, Response, Status, Streaming};

pub(crate) use self::catalog::StoredTimetable;
pub(crate) use self::merged::Keeper;
pub(crate) use self::open_runs::{OpenRuns, Options, SCANS_AT_ONCE, StaleRun};
use self::pipeline::Publisher;
use super::rpc::{Responses, Rpc, deadline, note, responses, to_completion};
use crate::views::Views;

pub(crate) struct TimetableService {
    views: Arc<Views>,
    publisher: Arc<Publisher>,
}

impl TimetableService {
    pub(crate) fn new(
        open_runs: OpenRuns,
        views: &Arc<Views>,
        turn: Arc<Semaphore>,
    ) -> TimetableService {
        let stored = StoredTimetable { client: open_runs.client.clone(), views: views.clone() };
        let env = open_runs.client.env.clone();
        let publisher = Arc::new(Publisher { env, turn, stored, open_runs });
        TimetableService { views: views.clone(), publisher }
    }
}

#[tonic::async_trait]
impl api::timetable_service_server::TimetableService for TimetableService {
    async fn get_timetable(
        &self,
        call: Request<api::GetTimetableRequest>,
    ) -> Rpc<api::GetTimetableResponse> {
        let mut response = lookup::get_timetable(&self.views).await?;
        if call.get_ref().list_kept_edits {
            response.kept_edits = lookup::kept_edits(&self.views).await?;
        }
        Ok(Response::new(response))
    }

    async fn list_stations(
        &self,
        call: Request<api::ListStationsRequest>,
    ) -> Rpc<api::ListStationsResponse> {
        Ok(Response::new(lookup::list_stations(&self.views, call.get_ref()).await?))
    }

    async fn find_stations(
        &self,
        call: Request<api::FindStationsRequest>,
    ) -> Rpc<api::FindStationsResponse> {
        Ok(Response::new(lookup::find_stations(&self.views, call.get_ref()).await?))
    }

    async fn get_train(&self, call: Request<api::GetTrainRequest>) -> Rpc<api::GetTrainResponse> {
        Ok(Response::new(lookup::get_train(&self.views, call.get_ref()).await?))
    }

    type ImportTimetableStream = Responses<api::ImportTimetableResponse>;

    /// The import has a task of its own, so that a caller who goes away cannot stop it half-way.
    async fn import_timetable(
        &self,
        call: Request<Streaming<api::ImportTimetableRequest>>,
    ) -> Rpc<Self::ImportTimetableStream> {
        // The reason comes with the pieces.
        let note = note(&call, "")?;
        let (publisher, (responder, stream)) = (self.publisher.clone(), responses(8));
        tokio::spawn(async move {
            let sender = responder.clone();
            let tell = move |news| drop(sender.try_send(Ok(news)));
            let result = import::import(&publisher, note, call.into_inner(), Arc::new(tell)).await;
            responder.send(result.map_err(Status::from)).await.ok();
        });
        Ok(Response::new(stream))
    }

    async fn put_train(&self, call: Request<api::PutTrainRequest>) -> Rpc<api::PutTrainResponse> {
        let note = note(&call, &call.get_ref().reason)?;
        let (deadline, request) = (deadline(&call), call.into_inner());
        Ok(Response::new(
            to_completion(edit::put(self.publisher.clone(), request, note, deadline)).await?,
        ))
    }

    async fn remove_train(
        &self,
        call: Request<api::RemoveTrainRequest>,
    ) -> Rpc<api::RemoveTrainResponse> {
        let note = note(&call, &call.get_ref().reason)?;
        let (deadline, request) = (deadline(&call), call.into_inner());
        let removal = edit::remove(self.publisher.clone(), request, note, deadline);
        Ok(Response::new(to_completion(removal).await?))
    }
}
