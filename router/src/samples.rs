//! A small railway, and requests with every field set, for the unit tests.

use railstock_proto::api::update_run_request::Change;
use railstock_proto::api::update_run_request::change::Kind;
use railstock_proto::{api, internal as pb};
use railstock_shard::convert::encode_timetable;
use railstock_timetable::{Feed, Timetable};

use crate::view::View;

/// The train T1 runs A, B, A, C on 1 and 2 March 2030.
pub(crate) fn view() -> View {
    let mut feed = Feed::default();
    for (name, text) in [
        ("agency.txt", "agency_timezone\nAsia/Shanghai"),
        ("stops.txt", "stop_id,stop_name\nA,Ashford\nB,Boxley\nC,Cobham"),
        ("calendar_dates.txt", "service_id,date,exception_type\ns,20300301,1\ns,20300302,1"),
        ("routes.txt", "route_id,route_short_name\nr,Coast"),
        ("trips.txt", "trip_id,trip_short_name,service_id,route_id\nt,T1,s,r"),
        (
            "stop_times.txt",
            "trip_id,stop_sequence,stop_id,arrival_time,departure_time\n\
             t,0,A,8:00,8:00\nt,1,B,9:00,9:00\nt,2,A,10:00,10:00\nt,3,C,11:00,11:00",
        ),
    ] {
        feed.append(name, text.as_bytes()).unwrap();
    }
    let fleet = br#"
        cars.coach = [{ class = "second", rows = 2, letters = "AB CD" }]
        consists.short.cars = ["coach"]
        assign = [{ trains = ["*"], consist = "short" }]
    "#;
    let imported = railstock_timetable::import(
        &feed,
        ("fleet.toml", fleet),
        &Timetable::default(),
        &Default::default(),
    );
    let data = encode_timetable(&imported.unwrap().timetable);
    View::new(7, pb::TimetableFile { version: 1, data }).unwrap()
}

fn ride(date: &str, origin: &str, departure: &str) -> Option<api::Ride> {
    Some(api::Ride {
        train: "T1".into(),
        date: date.into(),
        origin: origin.into(),
        destination: "C".into(),
        departure: departure.into(),
        ..Default::default()
    })
}

fn place() -> api::Place {
    api::Place { car: "1".into(), seat: "2A".into() }
}

fn passengers() -> Vec<api::Passenger> {
    let named = api::Passenger {
        id: "p".repeat(128),
        seat_class: "first".into(),
        place: Some(place()),
        prefer: "window".into(),
        ..Default::default()
    };
    vec![named, api::Passenger::default()]
}

/// The least that can be asked, everything that can, and a change of ticket on another run.
pub(crate) fn bookings() -> [api::BookRequest; 3] {
    let least = api::BookRequest {
        request_id: "r".into(),
        ride: ride("2030-03-01", "B", ""),
        seat_class: "second".into(),
        ..Default::default()
    };
    let most = api::BookRequest {
        ride: ride("2030-03-01", "A", "10:00"),
        passengers: passengers(),
        hold_duration: Some(prost_types::Duration { seconds: 90, nanos: 0 }),
        reference: "order 9".into(),
        max_seat_changes: 1,
        wait_until: Some(prost_types::Timestamp { seconds: -5, nanos: 0 }),
        replaces: "t1-20300301-12-0000beef".into(),
        ..least.clone()
    };
    let change = api::BookRequest {
        count: 2,
        confirm: true,
        wait_until: Some(prost_types::Timestamp::default()),
        replaces: "t0-19690301-0-00000000".into(),
        ..least.clone()
    };
    [least, most, change]
}

pub(crate) fn journey() -> api::BookJourneyRequest {
    let part = |date, passengers, max_seat_changes| api::book_journey_request::Part {
        ride: ride(date, "B", ""),
        seat_class: "second".into(),
        passengers,
        max_seat_changes,
        ..Default::default()
    };
    api::BookJourneyRequest {
        request_id: "j".into(),
        parts: vec![
            part("2030-03-01", vec![], 0),
            part("2030-03-02", passengers(), 1),
            part("2030-03-01", vec![], 2),
        ],
        reference: "order 9".into(),
        ..Default::default()
    }
}

/// Every kind of change with its fields set, and every kind with them empty.
pub(crate) fn updates() -> [api::UpdateRunRequest; 2] {
    use api::rule::Kind::{Block, Quota, Reserve};
    let (a, b) = (|| "A".to_owned(), || "B".to_owned());
    let rides = Some(api::Rides {
        origins: vec![a(), String::new()],
        destinations: vec![b()],
        and_beyond: true,
    });
    let places = Some(api::Places {
        cars: vec!["2".into()],
        seats: vec![place(), place()],
        ..Default::default()
    });
    let release_before = Some(prost_types::Duration { seconds: 60, nanos: 5 });
    let rule = |kind| {
        Kind::PutRule(api::Rule { name: "n".into(), kind, release_before, ..Default::default() })
    };
    let quota = api::rule::Quota {
        rides: rides.clone(),
        seat_class: "c".into(),
        max: Some(3),
        used: 4,
        ..Default::default()
    };
    let car = api::Car { label: "9".into(), r#type: "coach".into(), origin: a(), destination: b() };
    let full = [
        Kind::AddCar(car),
        Kind::RemoveCar("1".into()),
        Kind::ReplaceConsist("short".into()),
        rule(Some(Quota(quota))),
        rule(Some(Reserve(api::rule::Reserve {
            places: places.clone(),
            rides,
            ..Default::default()
        }))),
        rule(Some(Block(api::rule::Block { places, origin: a(), destination: b() }))),
        Kind::DeleteRule("n".into()),
        Kind::SetState(api::RunState::Suspended.into()),
    ];
    let no_places =
        api::rule::Quota { rides: Some(api::Rides::default()), max: Some(0), ..Default::default() };
    let empty = [
        Kind::AddCar(api::Car::default()),
        Kind::RemoveCar(String::new()),
        Kind::PutRule(api::Rule::default()),
        rule(Some(Quota(no_places))),
        rule(Some(Reserve(Default::default()))),
        rule(Some(Block(Default::default()))),
        Kind::SetState(0),
    ];
    let update = |kinds: &[Kind], allow_displacement, revision| api::UpdateRunRequest {
        request_id: "u".into(),
        run: Some(api::RunId { train_id: "t1".into(), service_date: "2030-03-01".into() }),
        changes: kinds.iter().map(|kind| Change { kind: Some(kind.clone()) }).collect(),
        allow_displacement,
        validate_only: true,
        expected_revision: Some(revision),
        ..Default::default()
    };
    [update(&full, true, 300), update(&empty, false, 0)]
}
