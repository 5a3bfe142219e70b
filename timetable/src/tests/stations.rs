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

#[test]
fn a_platform_without_a_parent_is_a_part_of_the_station_beside_it() {
    let stops = "P,Park,7,7,1\nP1,Park,7,7,0,P\nP2,Park,7,7.0003";
    let draft = Draft::new().with("stops.txt", stops).trip("t,T1,daily", &["P2 8:00", "B 9:00"]);
    assert_eq!(runs_on(&draft.timetable(), 5), ["T1: P 08:00, B 09:00"]);

    // A run with bookings goes on calling there under the id that they know.
    let old = draft.clone().replacing("7.0003", "7.01").timetable();
    let new = draft.booked(&[run(&old, "T1 P2 B 5")]).after(&old);
    assert_eq!(
        [5, 6].map(|day| runs_on(&new, day)),
        [["T1: P2 08:00, B 09:00"], ["T1: P 08:00, B 09:00"]]
    );
    assert_eq!(run(&new, "T1 Park B 5"), run(&old, "T1 P2 B 5"));
}

#[test]
fn a_station_keeps_its_id_whatever_the_feed_calls_it() {
    let old = Draft::simple().timetable();
    let swapped =
        Draft::new().replacing("A,Ash", "#,Ash").replacing("B,Box", "A,Box").replacing("#", "B");
    let swapped = swapped.trip("t,T1,daily", &["B 8:00", "A 9:00"]).fleet("cities.West = ['B']");
    let new = swapped.after(&old);
    assert_eq!((new.plans(), new.stations()[0].city.as_deref()), (old.plans(), Some("West")));
    assert_eq!(found(&new, "T1 A B 5"), found(&old, "T1 A B 5"));

    let renamed = Draft::simple().replacing("Ashford", "Ashford Central").after(&old);
    assert_eq!(runs_on(&renamed, 5), runs_on(&old, 5));
    let elsewhere = Draft::simple().replacing("Ashford,0,0", "Zennor,9,9").after(&old);
    assert_eq!(runs_on(&elsewhere, 5), ["T1: A~2 08:00, B 09:00"]);
    assert_eq!(elsewhere.run(run(&old, "T1 A B 5")), None);
}

#[test]
fn a_station_is_found_by_its_code_its_translations_and_without_accents() {
    let stops = "Z,Žilava,1,1,0,,,ZLV\nL,Łódź,2,2\nM,Malaga Harbour,3,3\nE1,Évry,4,4\nE2,Evrý,5,5";
    let translations =
        "stops,stop_name,Sillau,Z,\nstops,stop_name,Lodsch,,Łódź\nroutes,route_long_name,Küste,Z,";
    let draft = Draft::simple().with("stops.txt", stops).with("translations.txt", translations);
    let timetable = draft.fleet("cities.'Łódź Miasto' = ['L']").timetable();
    let id = |text| timetable.endpoint(text).map(|it| it.stations[0].to_string()).ok();
    for (text, station) in [
        ("zlv", "Z"),
        ("Zilava", "Z"),
        ("sillau", "Z"),
        ("lodz", "L"),
        ("Lodsch", "L"),
        ("Lodz Miasto", "L"),
        ("évry", "E1"),
    ] {
        assert_eq!(id(text).as_deref(), Some(station), "{text}");
    }
    assert_eq!(id("Küste"), None);
    assert!(matches!(timetable.endpoint("Evry"), Err(LookupError::AmbiguousStation(_))));
    assert_eq!(
        [ids(&timetable, "Málaga")[0].clone(), ids(&timetable, "sill")[0].clone()],
        ["M", "Z"]
    );
}

#[test]
fn an_empty_search_suggests_the_city_or_says_that_the_timetable_has_ended() {
    let timetable = Draft::simple().fleet("cities.West = ['A', 'C']").timetable();
    let why = |origin, date| timetable.why_no_trains(origin, "B", date).unwrap_or_default();
    assert_eq!(why("C", march(5)), "A search by city, from West to B, finds 1 train.");
    assert_eq!(why("A", jiff::civil::date(2030, 4, 1)), "The timetable ended on 2030-03-31.");
    assert_eq!(why("D", march(5)), "");
}
