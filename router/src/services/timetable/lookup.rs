//! The calls that only read the timetable. They need no shard.

use jiff::civil::Date;
use railstock_proto::api;
use railstock_stock::Time;
use railstock_timetable::{EditKind, RunKey, Schedule, StationEntry};

use crate::failure::Outcome;
use crate::limits::TEXT_BYTES;
use crate::request::fields;
use crate::view::View;
use crate::views::Views;
use crate::{ids, render};

const DEFAULT_MATCHES: usize = 20;

pub(crate) async fn get_timetable(views: &Views) -> Outcome<api::GetTimetableResponse> {
    let timetable = Some(summary(&*views.current().await?));
    let now = views.now().map(render::timestamp);
    Ok(api::GetTimetableResponse { timetable, now, kept_edits: Vec::new() })
}

pub(super) async fn kept_edits(views: &Views) -> Outcome<Vec<api::KeptEdit>> {
    let (view, now) = (views.current().await?, views.now().unwrap_or_default());
    let mut edits = Vec::from_iter(view.timetable.kept_edits(now).filter_map(|edit| {
        let (first, last, dates) = edit.span()?;
        Some(api::KeptEdit {
            train_id: ids::PublicTrainId(edit.train).to_string(),
            train: edit.numbers.to_string(),
            removed: edit.kind == EditKind::Removal,
            first_date: first.to_string(),
            last_date: last.to_string(),
            dates,
        })
    }));
    edits.sort_by(|a, b| a.first_date.cmp(&b.first_date));
    Ok(edits)
}

pub(super) async fn list_stations(
    views: &Views,
    request: &api::ListStationsRequest,
) -> Outcome<api::ListStationsResponse> {
    let size = fields::page_size(request.page_size)?;
    let start = fields::page_start(&request.page_token)? as usize;
    let view = views.current().await?;
    let all = view.timetable.stations();
    Ok(api::ListStationsResponse {
        stations: all.iter().skip(start).take(size).map(station).collect(),
        next_page_token: render::text(Some(start + size).filter(|next| *next < all.len())),
    })
}

pub(crate) async fn find_stations(
    views: &Views,
    request: &api::FindStationsRequest,
) -> Outcome<api::FindStationsResponse> {
    let query = fields::required("query", &request.query, TEXT_BYTES)?;
    let limit = fields::items("limit", request.limit, DEFAULT_MATCHES)?;
    let view = views.current().await?;
    let stations = view.timetable.find_stations(query, limit).into_iter().map(station).collect();
    Ok(api::FindStationsResponse { stations })
}

pub(crate) async fn get_train(
    views: &Views,
    request: &api::GetTrainRequest,
) -> Outcome<api::GetTrainResponse> {
    let train = fields::required("train", &request.train, TEXT_BYTES)?;
    let date = fields::optional_date("service_date", &request.service_date)?;
    let (view, now) = (views.current().await?, views.now().unwrap_or_default());
    let all = view.timetable.schedules(train).map_err(|error| view.not_found(error))?;
    let schedules = all.iter().filter_map(|each| schedule(&view, each, date, now)).collect();
    Ok(api::GetTrainResponse { schedules })
}

pub(super) fn summary(view: &View) -> api::TimetableSummary {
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
        time_zone: view.timetable.contents().zone.to_string(),
    }
}

fn station(entry: &StationEntry) -> api::Station {
    api::Station {
        id: entry.station.id.to_string(),
        name: entry.station.name.to_string(),
        city: entry.city.as_deref().unwrap_or_default().into(),
        time_zone: entry.station.zone.to_string(),
        member_ids: entry.members.iter().map(ToString::to_string).collect(),
        aliases: entry.aliases.iter().map(ToString::to_string).collect(),
    }
}

/// Returns `None` if the train does not run on `date`.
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
        arrival: render::local_time(view, &stop.station, shown.time(stop.arrival_seconds)),
        departure: render::local_time(view, &stop.station, shown.time(stop.departure_seconds)),
        boarding: stop.boarding,
        alighting: stop.alighting,
    });
    let capacity = plan.consist.capacity().into_iter();
    Some(api::Schedule {
        train_id: ids::PublicTrainId(schedule.train).to_string(),
        train: plan.train.to_string(),
        trip_id: schedule.trip_id.into(),
        stops: stops.collect(),
        service_dates: schedule.dates.iter().map(Date::to_string).collect(),
        shown_date: shown.run.date.to_string(),
        capacity: capacity.map(|(class, places)| (class.into(), places)).collect(),
    })
}
