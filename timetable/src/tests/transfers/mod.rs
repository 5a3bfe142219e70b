//! Itineraries with one change: each rule on a small railway, and all of them against brute force.

mod brute_force;
mod random;

use std::time::Duration;

use super::*;
use crate::{TransferError, TransferQuery};

fn asking<'a>(origin: &'a str, destination: &'a str, date: Date) -> TransferQuery<'a> {
    TransferQuery { origin, destination, date, min_connection: None, limit: 20, left_out: None }
}

/// Adds a daily train. Its stops are separated by commas.
fn train(draft: Draft, number: &str, stops: &str) -> Draft {
    draft.trip(&format!("{number},{number},daily"), &Vec::from_iter(stops.split(", ")))
}

fn railway(trains: &[(&str, &str)]) -> Draft {
    trains.iter().fold(Draft::new(), |draft, (number, stops)| train(draft, number, stops))
}

/// Each itinerary as "T1/5 A-B, T2/6 B-D", with the days of the service dates.
fn ways(draft: &Draft, origin: &str, destination: &str, day: i8) -> Vec<String> {
    let timetable = draft.timetable();
    let ride = |Found { scheduled, ride }| {
        let (plan, legs) = (&timetable.plans()[scheduled.plan.0 as usize], ride.legs.range());
        let [from, to] = [legs.start, legs.end].map(|stop| &plan.stops[stop].station.id);
        format!("{}/{} {from}-{to}", plan.train, scheduled.run.date.day())
    };
    let found = timetable.transfers(&asking(origin, destination, march(day))).unwrap();
    found.iter().map(|itinerary| itinerary.rides.map(ride).join(", ")).collect()
}

#[test]
fn a_train_that_leaves_too_soon_is_taken_the_next_day() {
    let draft =
        railway(&[("T1", "A 8:00, B 9:00"), ("T2", "B 9:14, D 10:00"), ("T3", "B 9:15, D 11:00")]);
    assert_eq!(ways(&draft, "A", "D", 5), ["T1/5 A-B, T3/5 B-D", "T1/5 A-B, T2/6 B-D"]);
    assert_eq!(ways(&draft, "A", "D", 31), ["T1/31 A-B, T3/31 B-D"]);
}

#[test]
fn each_ride_opens_at_its_own_stations_time() {
    let draft = railway(&[("T1", "A 8:00, B 9:00"), ("T2", "C 9:00, B 9:30, D 10:00")]);
    let timetable = draft.fleet("opening = [{ stations = ['B'], time = '8:00' }]").timetable();
    let itineraries = timetable.transfers(&asking("A", "D", march(5))).unwrap();
    let expected = ["2030-01-04T00:00+08:00", "2030-01-04T08:00+08:00"].map(instant);
    assert_eq!(itineraries[0].rides.map(|found| found.ride.opens), expected);
}

#[test]
fn crossing_a_city_takes_an_hour_more() {
    let draft = railway(&[
        ("T1", "A 8:00, B 9:00"),
        ("T2", "C 10:14, D 11:00"),
        ("T3", "C 10:15, D 12:00"),
    ]);
    assert_eq!(ways(&draft, "A", "D", 5), [""; 0]);
    let draft = draft.fleet("[cities]\nMid = ['B', 'C']");
    assert_eq!(ways(&draft, "A", "D", 5), ["T1/5 A-B, T3/5 C-D", "T1/5 A-B, T2/6 C-D"]);
}

#[test]
fn the_most_specific_row_of_transfers_txt_governs_a_change() {
    let draft = railway(&[
        ("T1", "A 8:00, B1 9:00"),
        ("T2", "B1 9:05, D 10:00"),
        ("T3", "B2 9:20, D 11:00"),
        ("T4", "C 9:30, D 12:00"),
    ])
    .replacing("Boxley,0,1", "Boxley,0,1,1\nB1,,,,0,B\nB2,,,,0,B");
    // Each row is the type, the trips, the stops, the seconds and the second route.
    for (rows, that_day) in [
        ("", "T3"),
        ("2,,,B,B,300", "T2 T3"),
        ("2,,,B,B,1201", ""),
        ("2,,,B,B,300\n2,,,B1,B2,1500", "T2"),
        ("3,,,B,B\n1,T1,T2,B,B", "T2"),
        ("2,,,B1,B2,60\n3,,,B,B,,r", ""),
        ("2,,,B,C,1800", "T3 T4"),
        ("2,,,B2,C,1800\n2,,,C,B,60", "T3"),
        ("0,,,B,C", "T3 T4"),
    ] {
        let ways = ways(&draft.clone().with("transfers.txt", rows), "A", "D", 5);
        let trains = ways.iter().filter_map(|way| way.split_once(", ")?.1.split_once("/5"));
        assert_eq!(Vec::from_iter(trains.map(|it| it.0)).join(" "), that_day, "{rows}");
    }

    let timetable = draft.with("transfers.txt", "2,,,B,B,300").timetable();
    let query = TransferQuery {
        min_connection: Some(Duration::from_mins(10)),
        ..asking("A", "D", march(5))
    };
    let best = timetable.transfers(&query).unwrap()[0];
    assert_eq!(
        (best.rides[1], best.min_connection),
        (found(&timetable, "T3 B D 5"), Duration::from_mins(10))
    );
}

#[test]
fn either_train_may_have_started_days_before() {
    let draft = railway(&[("T1", "C 20:00, A 47:00, B 48:30"), ("T2", "C 1:00, B 97:00, D 99:00")]);
    assert_eq!(ways(&draft, "A", "D", 9), ["T1/8 A-B, T2/6 B-D"]);
}

#[test]
fn the_hour_that_the_clocks_skip_is_no_time_to_change() {
    let draft = railway(&[("T1", "A 22:00, B 25:00"), ("T2", "B 2:00, D 5:00")])
        .replacing("Asia/Shanghai", "Europe/Berlin")
        .replacing("20300331", "20300430");
    assert_eq!(ways(&draft, "A", "D", 29), ["T1/29 A-B, T2/30 B-D"]);
    assert_eq!(ways(&draft, "A", "D", 30), ["T1/30 A-B, T2/1 B-D"]);
}

#[test]
fn two_trains_are_listed_once_with_the_longest_wait() {
    let draft = railway(&[("T1", "A 8:00, B 9:00, C 10:00"), ("T2", "C 10:30, B 11:30, D 13:00")]);
    assert_eq!(ways(&draft, "A", "D", 5), ["T1/5 A-B, T2/5 B-D"]);
}

#[test]
fn direct_trains_are_combined_but_never_with_themselves() {
    let draft = railway(&[("T1", "A 8:00, B 9:00, D 10:00"), ("T2", "A 9:00, B 10:00, D 11:00")]);
    assert_eq!(ways(&draft, "A", "D", 5), ["T1/5 A-B, T2/5 B-D", "T2/5 A-B, T1/6 B-D"]);
}

#[test]
fn a_ring_is_ridden_past_its_terminus_on_the_next_run() {
    let draft = railway(&[("R1", "A 8:00, B 9:00, C 10:00, A 11:00")]);
    assert_eq!(ways(&draft, "C", "B", 5), ["R1/5 C-A, R1/6 A-B"]);
}

#[test]
fn nobody_rides_past_the_destination_or_back_through_the_origin() {
    let past = railway(&[("T1", "A 8:00, D 9:00, B 10:00"), ("T2", "B 11:00, D 12:00")]);
    assert_eq!(ways(&past, "A", "D", 5), [""; 0]);
    let no_drop_off = past.replacing("D,9:00", "D,9:00,9:00,0,1");
    assert_eq!(ways(&no_drop_off, "A", "D", 5), ["T1/5 A-B, T2/5 B-D"]);

    let back = railway(&[("T1", "A 8:00, B 9:00"), ("T2", "B 10:00, A 11:00, D 12:00")]);
    assert_eq!(ways(&back, "A", "D", 5), [""; 0]);
    assert_eq!(ways(&back, "A", "A", 5), [""; 0]);
    let no_pickup = back.replacing("A,11:00", "A,11:00,11:00,1");
    assert_eq!(ways(&no_pickup, "A", "D", 5), ["T1/5 A-B, T2/5 B-D"]);
}

#[test]
fn nobody_changes_in_the_city_of_either_end() {
    let draft = railway(&[("T1", "A 8:00, B 9:00"), ("T2", "B 10:00, D 12:00")]);
    for city in ["['A', 'B']", "['B', 'D']"] {
        let draft = draft.clone().fleet(&format!("[cities]\nTown = {city}"));
        assert_eq!(ways(&draft, "A", "D", 5), [""; 0]);
    }
}

#[test]
fn a_search_stops_at_its_limit_of_work() {
    // Each of 100 trains can be boarded 250 times, and ridden from there to every later stop.
    let stops = Vec::from_iter((0..250).map(|stop| format!("A {}:{:02}", stop / 60, stop % 60)));
    let draft = train(Draft::new(), "R1", &stops.join(", "));
    let timetable = draft.with("frequencies.txt", "R1,6:00:00,7:40:00,60").timetable();
    let found = timetable.transfers(&asking("A", "D", march(5)));
    assert_eq!(found, Err(TransferError::TooManyTrains));
}

#[test]
fn the_ends_of_time_have_no_itineraries() {
    let timetable = railway(&[("T1", "A 8:00, B 9:00"), ("T2", "B 10:00, D 12:00")]).timetable();
    for date in [Date::MIN, Date::MAX] {
        assert_eq!(timetable.transfers(&asking("A", "D", date)), Ok(vec![]));
    }
    let query = TransferQuery { min_connection: Some(Duration::MAX), ..asking("A", "D", march(5)) };
    assert_eq!(timetable.transfers(&query), Ok(vec![]));
}
