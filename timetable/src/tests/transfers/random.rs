//! The search equals brute force on random railways, around a change of the clocks.

use std::collections::BTreeSet;

use fastrand::Rng;
use jiff::ToSpan;
use jiff::civil::date;

use super::brute_force::{self, Ride};
use super::*;
use crate::Departure;

const SEEDS: u64 = 150;
const STATIONS: [&str; 8] = ["A", "B", "C", "D", "E", "F", "G", "H"];
const CITIES: [&str; 2] = ["East", "West"];
/// Each with a date on which its clocks change, if they do.
const ZONES: [(&str, Date); 6] = [
    ("Asia/Shanghai", date(2030, 3, 10)),
    ("Europe/Berlin", date(2030, 3, 31)),
    ("Europe/Berlin", date(2030, 10, 27)),
    ("America/Santiago", date(2030, 4, 7)),
    ("America/Santiago", date(2030, 9, 8)),
    ("Australia/Lord_Howe", date(2030, 10, 6)),
];
/// The calendars reach this many days either side of that date.
const REACH: i32 = 4;

fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())]
}

fn clock(minutes: u32) -> String {
    format!("{}:{:02}:00", minutes / 60, minutes % 60)
}

fn random_railway(rng: &mut Rng, zone: &str, middle: Date) -> Timetable {
    let mut draft = Draft::new().replacing("Asia/Shanghai", zone);
    for id in &STATIONS[4..] {
        let zone = pick(rng, &["", "", "Europe/London", "Pacific/Kiritimati", "America/Adak"]);
        draft = draft.with("stops.txt", &format!("{id},Halt {id},1,1,,,{zone}"));
    }
    let mut stations = STATIONS;
    rng.shuffle(&mut stations);
    let (east, west) = (&stations[..2], &stations[2..rng.usize(3..6)]);
    draft = draft.fleet(&format!("[cities]\nEast = {east:?}\nWest = {west:?}"));

    for number in 0..rng.u32(4..16) {
        let often = pick(rng, &[0.5, 1.0, 1.0]);
        for days in (-REACH..=REACH).filter(|&days| days == 0 || rng.f32() < often) {
            let date = (middle + days.days()).strftime("%Y%m%d");
            draft = draft.with("calendar_dates.txt", &format!("s{number},{date},1"));
        }
        let stops = random_stops(rng);
        let stops = Vec::from_iter(stops.iter().map(String::as_str));
        draft = draft.trip(&format!("t{number},T{number},s{number}"), &stops);
        if rng.u8(..6) == 0 {
            let start = 15 * rng.u32(..96);
            let line = format!("t{number},{},{},1800", clock(start), clock(start + 90));
            draft = draft.with("frequencies.txt", &line);
        }
    }
    draft.imported(&Timetable::default()).unwrap().timetable
}

/// Times are in quarters of an hour, so that ties and exact connections are common.
fn random_stops(rng: &mut Rng) -> Vec<String> {
    let (mut minutes, slowest) = (15 * rng.u32(..104), pick(rng, &[2, 8, 8, 70]));
    let count = rng.usize(2..7);
    let stop = |_| {
        let arrival = minutes + 15 * rng.u32(1..=slowest);
        minutes = arrival + 15 * rng.u32(..2);
        let [no_pickup, no_drop_off] = [(); 2].map(|()| u8::from(rng.u8(..8) == 0));
        let station = pick(rng, &STATIONS);
        format!("{station} {} {} {no_pickup} {no_drop_off}", clock(arrival), clock(minutes))
    };
    (0..count).map(stop).collect()
}

/// What Book finds for the ride, named as an offer names it.
fn booked(timetable: &Timetable, ride: &Ride) -> Found {
    let (local, offset) = timetable.local_time(&ride.from.station, Time(ride.departure * 1_000));
    let query = RideQuery {
        train: "",
        date: Some(local.date()),
        origin: &ride.from.station.id,
        destination: &ride.to.station.id,
        departure: Some(Departure { time: local.time(), offset: Some(offset) }),
        run: Some(ride.run),
    };
    let found = timetable.resolve(&query).unwrap();
    assert_eq!(found.ride.legs.range(), ride.legs);
    found
}

/// The kinds of itinerary that the random railways must reach.
fn kinds(first: &Ride, second: &Ride) -> [(&'static str, bool); 6] {
    [
        ("at one station", first.to.station == second.from.station),
        ("across a city", first.to.station != second.from.station),
        ("onto an earlier service date", second.run.date < first.run.date),
        ("onto a later service date", second.run.date > first.run.date),
        ("onto the same train", first.run.train == second.run.train),
        ("across zones", first.from.station.zone != second.from.station.zone),
    ]
}

#[test]
fn the_search_equals_brute_force() {
    let places = [&STATIONS[..], &CITIES, &CITIES].concat();
    let (mut reached, mut compared) = (BTreeSet::new(), 0);
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let (zone, middle) = pick(rng, &ZONES);
        let timetable = random_railway(rng, zone, middle);
        let dates = (-REACH..=REACH).map(|days| middle + days.days());
        let rides = brute_force::rides(&timetable, dates);
        for _ in 0..25 {
            let query = TransferQuery {
                origin: pick(rng, &places),
                destination: pick(rng, &places),
                date: middle + rng.i32(-2..=2).days(),
                min_connection: Some(Duration::from_secs(60 * pick(rng, &[0, 15, 15, 40, 1_440]))),
                left_out: None,
                limit: pick(rng, &[1, 3, 100]),
            };
            let expected = brute_force::itineraries(&timetable, &rides, &query);
            let bookable = expected.iter().map(|pair| pair.map(|ride| booked(&timetable, ride)));
            let found = timetable.transfers(&query).unwrap().into_iter().map(|it| it.rides);
            assert_eq!(Vec::from_iter(found), Vec::from_iter(bookable), "seed {seed}: {query:?}");

            compared += expected.len();
            let kinds = expected.iter().flat_map(|[first, second]| kinds(first, second));
            reached.extend(kinds.filter_map(|(kind, holds)| holds.then_some(kind)));
        }
    }
    assert!(reached.len() == 6 && compared > 3_000, "only {compared} itineraries: {reached:?}");
}
