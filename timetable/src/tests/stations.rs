//! What makes a station, and how one is found.

use railstock_stock::Station;

use super::*;

fn ids(timetable: &Timetable, query: &str) -> Vec<String> {
    timetable.find_stations(query, 10).iter().map(|entry| entry.station.id.to_string()).collect()
}

#[test]
fn any_part_of_a_parent_station_names_it() {
    let draft =
        Draft::new().with("stops.txt", "P1a,,,,4,P1\nP1,Platform 1,7,7,0,P\nP,Parkway,7,7,1");
    let timetable = draft.trip("t,T1,daily", &["P1 8:00", "B 9:00"]).timetable();
    assert_eq!(timetable.stations()[4].members, ["P1", "P1a"]);
    for origin in ["P1", "P1a", "Parkway", "PARKWAY", "p"] {
        assert_eq!(found(&timetable, &format!("T1 {origin} B 1")), found(&timetable, "T1 P B 1"));
    }
}

#[test]
fn stops_of_one_name_are_one_station_only_within_a_walk() {
    let timetable =
        Draft::simple().with("stops.txt", "A2,Ashford,0,0.004\nA3,Ashford,0,0.009").timetable();
    assert_eq!(timetable.stations()[0].members, ["A2"]);
    let LookupError::AmbiguousStation(message) = refusal(&timetable, "T1 Ashford B 1") else {
        panic!()
    };
    assert!(message.ends_with("Ashford (A), Ashford (A3)"), "{message}");
}

#[test]
fn a_station_keeps_its_id_when_it_gains_a_stop() {
    let new =
        Draft::simple().with("stops.txt", "0,Ashford,0,0").after(&Draft::simple().timetable());
    assert_eq!(new.stations()[0].station.id, "A");
}

#[test]
fn a_city_gives_an_offer_for_each_pair_of_stations() {
    let draft = Draft::new().trip("t,T1,daily", &["A 8:00", "B 9:00", "C 10:00", "D 11:00"]);
    let timetable = draft.fleet("[cities]\nWest = ['A', 'Boxley']\nEast = ['C', 'D']").timetable();
    let legs = |origin, destination| -> Vec<_> {
        let offers = timetable.search(origin, destination, march(1)).unwrap();
        offers.iter().map(|offer| offer.ride.legs.range()).collect()
    };
    assert_eq!(legs("West", "East"), [0..2, 0..3, 1..2, 1..3]);
    assert_eq!(legs("west", "Dover"), [0..3, 1..3]);
    assert_eq!(legs("East", "West"), []);
    assert!(refusal(&timetable, "T1 West D 1").to_string().contains("is a city"));
    assert_eq!(ids(&timetable, "east"), ["C", "D"]);
}

#[test]
fn names_that_look_the_same_are_the_same() {
    let draft = Draft::simple().replacing("Ashford", "Zu\u{308}rich\u{a0}HB");
    let timetable = draft.with("stops.txt", "A2,Zürich HB,0,0").timetable();
    let typed = RideQuery { origin: "zürich hb", ..query("Ｔ１ A B 1") };
    assert_eq!(timetable.resolve(&typed), Ok(found(&timetable, "T1 A B 1")));
}

#[test]
fn the_best_match_comes_first() {
    let stops = "E,East Dover,1,1\nP,Dover Priory,2,2\nO,Rover,3,3\nN,北京南,4,4";
    let timetable = Draft::simple().with("stops.txt", stops).timetable();
    assert_eq!(ids(&timetable, "dover"), ["D", "P", "E", "O"]);
    assert_eq!(ids(&timetable, "北京南站"), ["N"]);
    let near = r#"no station is called "Ashfrod"; near matches: Ashford (A)"#;
    assert_eq!(refusal(&timetable, "T1 Ashfrod B 1"), LookupError::UnknownStation(near.into()));
}

#[test]
fn local_time_needs_no_timetable() {
    let station = Station { id: "K".into(), name: "K".into(), zone: "Asia/Kathmandu".into() };
    let local = |time| Timetable::default().local_time(&station, time).0;
    assert_eq!(local(instant("2030-03-01T00:00Z")), march(1).at(5, 45, 0, 0));
    assert_eq!(local(Time(i64::MAX)).year(), 9999);
}
