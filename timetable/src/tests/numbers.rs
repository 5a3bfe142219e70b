//! The names by which a train is booked.

use super::*;

#[track_caller]
fn trip_of(timetable: &Timetable, train: &str, ride: &str) -> String {
    let found = timetable.resolve(&RideQuery { train, ..query(&format!("- {ride} 5")) }).unwrap();
    timetable.trip_on(found.scheduled.run.train, march(5).into()).unwrap().listing.id.to_string()
}

fn railway(trips: &[&str]) -> Draft {
    trips.iter().zip(6..).fold(Draft::new(), |draft, (trip, hour)| {
        draft.trip(trip, &[&format!("A {hour}:00"), &format!("B {hour}:30")])
    })
}

#[test]
fn a_number_books_as_it_is_written_and_as_it_is_meant() {
    let trips = ["a,EC 120 Morning Star,daily", "b,04142,daily", "c,1510/1,daily", "d,G101,daily"];
    let timetable = railway(&trips).timetable();
    for (trip, names) in [
        ("a", &["EC 120 Morning Star", "EC 120", "ec120", "120", "EC 0120", "a"][..]),
        ("b", &["04142", "4142", "004142"]),
        ("c", &["1510/1", "1510", "1511", "1"]),
        ("d", &["G101", "g 101"]),
    ] {
        names.iter().for_each(|name| assert_eq!(trip_of(&timetable, name, "A B"), trip, "{name}"));
    }
    assert!(matches!(refusal(&timetable, "101 A B 5"), LookupError::UnknownTrain(_)));
}

#[test]
fn a_train_that_is_called_just_that_comes_first() {
    let timetable =
        railway(&["a,EC 120,daily", "b,120,daily", "c,IC 7,daily", "d,EC 7,daily"]).timetable();
    assert_eq!(trip_of(&timetable, "120", "A B"), "b");
    assert!(matches!(refusal(&timetable, "7 A B 5"), LookupError::AmbiguousRide(_)));
}

#[test]
fn a_number_does_not_hide_a_trip_id() {
    let timetable = Draft::new()
        .trip("131,EC 131,daily", &["B 9:00", "C 10:00", "D 11:00"])
        .trip("114,IC 114/131,daily", &["A 8:00", "B 9:00", "C 10:00"])
        .timetable();
    assert_eq!(["A B", "C D"].map(|ride| trip_of(&timetable, "131", ride)), ["114", "131"]);
    assert!(refusal(&timetable, "131 B C 5").to_string().ends_with("give the run from a search"));
}

#[test]
fn the_fleet_file_names_the_column() {
    let draft = railway(&["a,,daily,r,,6101", "b,77,daily,r,,Dover"]);
    let timetable = draft.clone().fleet("feed.train_number = 'Trip_Headsign'").timetable();
    assert_eq!(["6101", "Coast", "77"].map(|it| trip_of(&timetable, it, "A B")), ["a", "a", "b"]);
    assert_eq!(runs_on(&timetable, 5)[0], "6101: A 06:00, B 06:30");

    let by_route =
        draft.clone().replacing("Coast", "IC 9").fleet("feed.train_number = 'route_short_name'");
    assert!(by_route.timetable().contents().trips.iter().all(|it| !it.listing.parts[0].is_line));
    let error = r#"fleet.toml, line 1: neither trips.txt nor routes.txt has a column "sign""#;
    draft.fleet("feed.train_number = 'sign'").assert_refused(error);
}
