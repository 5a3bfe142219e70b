//! TimetableService: what runs where and when.

mod catalog;
mod edit;
mod import;
mod listing;
mod open_runs;
mod pipeline;

use std::sync::Arc;

use futures::stream::BoxStream;
use jiff::civil::Date;
use railstock_proto::api;
use railstock_stock::Time;
use railstock_timetable::{RunKey, Schedule, StationEntry};
use tonic::{Request, Response, Status, Streaming};

use crate::failure::Outcome;
use crate::limits::TEXT_BYTES;
use crate::router::Router;
use crate::view::View;
use crate::{fields, ids, render};

const DEFAULT_PAGE: usize = 100;
const DEFAULT_MATCHES: usize = 20;

pub(crate) struct TimetableService(pub(crate) Arc<Router>);

#[tonic::async_trait]
impl api::timetable_service_server::TimetableService for TimetableService {
    async fn get_timetable(
        &self,
        _: Request<api::GetTimetableRequest>,
    ) -> Result<Response<api::GetTimetableResponse>, Status> {
        Ok(Response::new(self.0.get_timetable().await?))
    }

    async fn list_stations(
        &self,
        request: Request<api::ListStationsRequest>,
    ) -> Result<Response<api::ListStationsResponse>, Status> {
        let request = request.into_inner();
        let size = fields::page_size("page_size", request.page_size, DEFAULT_PAGE)?;
        let start = fields::page_start(&request.page_token)? as usize;
        let view = self.0.view().await?;
        let all = view.timetable.stations();
        let next = Some(start + size).filter(|next| *next < all.len());
        Ok(Response::new(api::ListStationsResponse {
            stations: all.iter().skip(start).take(size).map(station).collect(),
            next_page_token: next.map(|next| next.to_string()).unwrap_or_default(),
        }))
    }

    async fn find_stations(
        &self,
        request: Request<api::FindStationsRequest>,
    ) -> Result<Response<api::FindStationsResponse>, Status> {
        Ok(Response::new(self.0.find_stations(request.get_ref()).await?))
    }

    async fn get_train(
        &self,
        request: Request<api::GetTrainRequest>,
    ) -> Result<Response<api::GetTrainResponse>, Status> {
        let request = request.into_inner();
        let train = fields::required("train", &request.train, TEXT_BYTES)?;
        let date = fields::optional_date("service_date", &request.service_date)?;
        let view = self.0.view().await?;
        let now = self.0.cluster.catalog.now().unwrap_or_default();
        let all = view.timetable.schedules(train).map_err(|error| view.not_found(error))?;
        let schedules = all.iter().filter_map(|each| schedule(&view, each, date, now)).collect();
        Ok(Response::new(api::GetTrainResponse { schedules }))
    }

    type ImportTimetableStream = BoxStream<'static, Result<api::ImportTimetableResponse, Status>>;

    async fn import_timetable(
        &self,
        request: Request<Streaming<api::ImportTimetableRequest>>,
    ) -> Result<Response<Self::ImportTimetableStream>, Status> {
        Ok(Response::new(import::start(self.0.clone(), request.into_inner())))
    }

    async fn put_train(
        &self,
        request: Request<api::PutTrainRequest>,
    ) -> Result<Response<api::PutTrainResponse>, Status> {
        let deadline = fields::deadline(&request);
        Ok(Response::new(edit::put(self.0.clone(), request.into_inner(), deadline).await?))
    }

    async fn remove_train(
        &self,
        request: Request<api::RemoveTrainRequest>,
    ) -> Result<Response<api::RemoveTrainResponse>, Status> {
        let deadline = fields::deadline(&request);
        Ok(Response::new(edit::remove(self.0.clone(), request.into_inner(), deadline).await?))
    }
}

impl Router {
    pub(crate) async fn get_timetable(&self) -> Outcome<api::GetTimetableResponse> {
        let timetable = Some(summary(&*self.view().await?));
        let now = self.cluster.catalog.now().map(render::timestamp);
        Ok(api::GetTimetableResponse { timetable, now })
    }

    pub(crate) async fn find_stations(
        &self,
        request: &api::FindStationsRequest,
    ) -> Outcome<api::FindStationsResponse> {
        let query = fields::required("query", &request.query, TEXT_BYTES)?;
        let limit = fields::page_size("limit", request.limit, DEFAULT_MATCHES)?;
        let view = self.view().await?;
        let stations =
            view.timetable.find_stations(query, limit).into_iter().map(station).collect();
        Ok(api::FindStationsResponse { stations })
    }
}

fn summary(view: &View) -> api::TimetableSummary {
    let summary = view.timetable.summary();
    let dates = summary.dates.map(|(first, last)| (first.to_string(), last.to_string()));
    let (first_date, last_date) = dates.unwrap_or_default();
    api::TimetableSummary {
        version: view.file.version,
        stations: summary.stations as u32,
        cities: summary.cities as u32,
        trains: summary.trains as u32,
        runs: summary.runs,
        first_date,
        last_date,
    }
}

fn station(entry: &StationEntry) -> api::Station {
    api::Station {
        id: entry.station.id.to_string(),
        name: entry.station.name.to_string(),
        city: entry.city.as_deref().unwrap_or_default().into(),
        time_zone: entry.station.zone.to_string(),
        member_ids: entry.members.iter().map(ToString::to_string).collect(),
    }
}

/// `None` if it does not run on `date`.
fn schedule(
    view: &View,
    schedule: &Schedule,
    date: Option<Date>,
    now: Time,
) -> Option<api::Schedule> {
    let on = |date: &Date| view.run(RunKey { train: schedule.train, date: *date });
    let shown = match date {
        Some(date) => schedule.dates.iter().find(|each| **each == date).and_then(on),
        None => {
            let mut runs = schedule.dates.iter().filter_map(on);
            let next = runs.find(|run| {
                run.plan.plan.stops.last().is_some_and(|end| run.time(end.arrival_seconds) > now)
            });
            next.or_else(|| schedule.dates.last().and_then(on))
        }
    }?;
    let plan = &shown.plan.plan;
    let stops = plan.stops.iter().map(|stop| api::schedule::Stop {
        station_id: stop.station.id.to_string(),
        station_name: stop.station.name.to_string(),
        arrival: view.local_time(&stop.station, shown.time(stop.arrival_seconds)),
        departure: view.local_time(&stop.station, shown.time(stop.departure_seconds)),
        boarding: stop.boarding,
        alighting: stop.alighting,
    });
    Some(api::Schedule {
        train_id: ids::PublicTrainId(schedule.train).to_string(),
        train: plan.train.to_string(),
        trip_id: schedule.trip_id.into(),
        stops: stops.collect(),
        service_dates: schedule.dates.iter().map(Date::to_string).collect(),
        shown_date: shown.run.date.to_string(),
        capacity: plan
            .consist
            .capacity()
            .into_iter()
            .map(|(c, places)| (c.into(), places))
            .collect(),
    })
}
