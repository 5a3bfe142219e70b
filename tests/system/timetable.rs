//! What runs where and when.

use std::collections::HashMap;

use railstock_proto::v1::*;

use crate::support::railway::{Day, FIRST_DAY, LAST_DAY};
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
