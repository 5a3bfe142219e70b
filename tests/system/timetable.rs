//! What runs where and when, and putting or removing one train.

use std::collections::HashMap;

use railstock_proto::v1::*;
use tonic::Status;

use crate::support::railway::{Day, FIRST_DAY, Files, LAST_DAY};
use crate::support::*;

const DAYS: usize = (LAST_DAY - FIRST_DAY + 1) as usize;

#[tokio::test]
async fn the_summary_counts_the_railway() {
    let summary = Desk::open().summary().await.unwrap();
    let expected = TimetableSummary {
        version: 1,
        stations: 7,
        cities: 1,
        trains: 8,
        runs: 8 * DAYS as u64,
        first_date: Day::from_today(FIRST_DAY).to_string(),
        last_date: Day::from_today(LAST_DAY).to_string(),
    };
    assert_eq!(summary, expected);
}

#[tokio::test]
async fn stations_are_listed_by_id_in_pages() {
    let desk = Desk::open();
    let mut pages = Vec::new();
    let mut request = ListStationsRequest { page_size: 3, page_token: String::new() };
    for _ in 0..3 {
        let page = desk.timetable().list_stations(request.clone()).await.unwrap().into_inner();
        pages.push(
            page.stations.into_iter().map(|station| station.id).collect::<Vec<_>>().join(" "),
        );
        request.page_token = page.next_page_token;
    }
    assert_eq!(pages, ["EAS LAK NOR", "RIV SEA VI1", "VI2"]);
    assert_eq!(request.page_token, "");
}

#[tokio::test]
async fn stations_are_found_best_match_first() {
    let desk = Desk::open();
    let find = async |query: &str, limit| {
        let request = FindStationsRequest { query: query.into(), limit };
        desk.timetable().find_stations(request).await.unwrap().into_inner().stations
    };

    let found = find("北岭", 0).await;
    assert_eq!((&*found[0].id, &*found[1].id), ("NOR", "EAS"));
    assert_eq!((&*found[0].city, &*found[0].time_zone), ("北城市", "Asia/Shanghai"));
    assert_eq!(find("北岭", 1).await, found[..1]);
    assert_eq!(find("lake", 0).await[0].name, "Lakeside");
    assert!(find("SEA", 0).await[0].member_ids.contains(&"SEA-1".into()));
    assert_eq!(find("qqqqqqqq", 0).await, []);
}

#[tokio::test]
async fn a_train_shows_its_stops_calendar_and_places() {
    let desk = Desk::open();
    let schedules = async |train: &str| {
        let request = GetTrainRequest { train: train.into(), service_date: desk.day.to_string() };
        desk.timetable().get_train(request).await.map(|response| response.into_inner().schedules)
    };

    let [night] = &schedules("D8").await.unwrap()[..] else { panic!("D8 has one schedule") };
    assert_eq!((&*night.train, &*night.trip_id), ("D7/D8", "trip-d7"));
    assert_eq!((night.service_dates.len(), &night.shown_date), (DAYS, &desk.day.to_string()));
    assert_eq!(night.capacity, HashMap::from([("sleeper".into(), 4)]));
    assert_eq!(night.stops[1].arrival, format!("{}T23:58:00+08:00", desk.day));
    assert_eq!(night.stops[1].departure, format!("{}T00:05:00+08:00", desk.day.next()));
    assert_eq!((night.stops[2].boarding, night.stops[2].alighting), (false, true));

    let twice = schedules("C9").await.unwrap();
    let trips: Vec<_> = twice.iter().map(|schedule| schedule.trip_id.as_str()).collect();
    assert_eq!(trips, ["trip-c9-early", "trip-c9-late"]);
    assert_ne!(twice[0].train_id, twice[1].train_id);
    assert_refused(schedules("G404").await, "UNKNOWN_TRAIN");
}

pub(crate) fn dates(train: &str, first: Day, last: Day) -> TrainDates {
    let (from_date, to_date) = (first.to_string(), last.to_string());
    TrainDates { train: train.into(), from_date, to_date, ..Default::default() }
}

/// Each stop is "NOR 8:00".
pub(crate) fn train(runs: TrainDates, stops: &[&str]) -> PutTrainRequest {
    let stops = stops.iter().map(|stop| stop.split_once(' ').unwrap()).map(|(station, time)| {
        put_train_request::Stop {
            station: station.into(),
            departure: time.into(),
            ..Default::default()
        }
    });
    PutTrainRequest { runs: Some(runs), stops: stops.collect(), ..Default::default() }
}

pub(crate) async fn put(api: &Api, request: PutTrainRequest) -> Result<PutTrainResponse, Status> {
    Ok(api.timetable().put_train(request).await?.into_inner())
}

async fn remove(api: &Api, request: RemoveTrainRequest) -> Result<RemoveTrainResponse, Status> {
    Ok(api.timetable().remove_train(request).await?.into_inner())
}

#[tokio::test]
async fn a_train_that_is_put_keeps_its_runs_and_bookings() {
    let server = Server::dev(&Files::new());
    let api = Api::new(&server.addr);
    let day = Day::from_today(2);
    let booking = api.book(sale(&day.ride("G1", "NOR", "RIV"))).await.unwrap();

    let express = train(dates("G1", day, day), &["NOR 8:00", "SEA 10:00"]);
    assert_refused(put(&api, express).await, "WOULD_DISPLACE");
    let later = train(dates("G1", day, day), &["NOR 9:00", "EAS 9:20", "河口 10:00", "SEA 24:30"]);
    let preview =
        put(&api, PutTrainRequest { validate_only: true, ..later.clone() }).await.unwrap();
    assert_eq!(api.booking(&booking.id).await.unwrap(), booking);

    let done = put(&api, later.clone()).await.unwrap();
    assert_eq!(done, preview);
    let changes = done.changes.unwrap();
    assert_eq!((changes.runs_altered, changes.open_runs_affected), (1, 1));
    let moved = api.booking(&booking.id).await.unwrap();
    assert_eq!((&moved.run, places(&moved)), (&booking.run, places(&booking)));
    assert_eq!(moved.origin.unwrap().local_time, format!("{day}T09:00:00+08:00"));
    assert_eq!(api.left(&day.ride("trip-g1", "EAS", "SEA")).await, 19);
    assert_refused(api.availability(&day.next().ride("G1", "EAS", "SEA")).await, "NO_SUCH_RIDE");

    let retried = put(&api, later).await.unwrap();
    assert_eq!((retried.timetable, retried.changes), (done.timetable, Some(Default::default())));
}

#[tokio::test]
async fn a_removed_train_comes_back_as_the_same_runs() {
    let server = Server::dev(&Files::new());
    let api = Api::new(&server.addr);
    let day = Day::from_today(2);
    let ride = day.ride("L1", "NOR", "SEA");
    let runs = dates("L1", day, day.next());
    let relief = PutTrainRequest {
        consist: "mixed".into(),
        ..train(runs.clone(), &["NOR 9:00", "SEA 12:00"])
    };
    assert_eq!(put(&api, relief.clone()).await.unwrap().changes.unwrap().runs_added, 2);
    let booking = api.book(sale(&ride)).await.unwrap();

    let removal = RemoveTrainRequest { runs: Some(runs), ..Default::default() };
    assert_refused(remove(&api, removal.clone()).await, "WOULD_DISPLACE");
    let removal = RemoveTrainRequest { allow_displacement: true, ..removal };
    let done = remove(&api, removal.clone()).await.unwrap();
    let changes = done.changes.unwrap();
    assert_eq!((changes.runs_removed, changes.bookings_displaced), (2, 1));
    assert_eq!(api.state_of(&booking).await, BookingState::Displaced);
    assert_refused(api.book(sale(&ride)).await, "UNKNOWN_TRAIN");
    assert_eq!(remove(&api, removal).await.unwrap().timetable, done.timetable);

    put(&api, relief).await.unwrap();
    assert_eq!(api.left(&ride).await, 20);
    assert_eq!(api.book(sale(&ride)).await.unwrap().run, booking.run);
}

#[tokio::test]
async fn trains_put_at_once_through_two_routers_all_run() {
    let (mut cluster, api) = Cluster::selling(&["a"]).await;
    let other = cluster.add_router();
    other.has_timetable().await;
    let day = Day::from_today(2);
    let puts = [(&api, "L1"), (&other, "L2"), (&api, "L3"), (&other, "L4")]
        .map(|(api, number)| put(api, train(dates(number, day, day), &["VI1 9:00", "SEA 12:00"])));
    futures::future::try_join_all(puts).await.unwrap();
    eventually("all four are on sale", async || {
        (api.search("VI1", "SEA", day).await.unwrap().len() == 4).then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_faulty_train_is_refused_by_field() {
    let desk = Desk::open();
    let (day, stops) = (desk.day, ["NOR 9:00", "SEA 12:00"]);
    let runs = || dates("L1", day, day);
    for (request, field) in [
        (PutTrainRequest::default(), "runs"),
        (train(dates("/", day, day), &stops), "runs.train"),
        (train(dates("L1", day.next(), day), &stops), "runs.to_date"),
        (train(TrainDates { weekdays: vec![0], ..runs() }, &stops), "runs.weekdays"),
        (train(runs(), &stops[..1]), "stops"),
        (train(runs(), &["NOR 9:00", "SEA 8:00"]), "stops[1]"),
        (train(runs(), &["NOR nine", "SEA 10:00"]), "stops[0]"),
        (PutTrainRequest { consist: "caboose".into(), ..train(runs(), &stops) }, "consist"),
    ] {
        assert_invalid(put(&desk, request).await, field);
    }
    assert_refused(put(&desk, train(runs(), &["NOR 9:00", "MARS 12:00"])).await, "UNKNOWN_STATION");
    assert_refused(put(&desk, train(dates("C9", day, day), &stops)).await, "AMBIGUOUS_RIDE");
    let unknown = RemoveTrainRequest { runs: Some(runs()), ..Default::default() };
    assert_refused(remove(&desk, unknown).await, "UNKNOWN_TRAIN");
}
