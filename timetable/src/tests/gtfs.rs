//! What GTFS files mean, and how their faults are reported.

use super::*;

fn departures(timetable: &Timetable) -> Vec<u32> {
    timetable.plans()[0].stops.iter().map(|stop| stop.departure_seconds / 60).collect()
}

#[test]
fn exceptions_add_and_remove_dates() {
    let timetable = Draft::new()
        .with("calendar.txt", "mondays,1,0,0,0,0,0,0,20300301,20300318")
        .with("calendar_dates.txt", "mondays,20300311,2\nmondays,20300330,1")
        .trip("t,T1,mondays", &["A 8:00", "B 9:00"])
        .timetable();
    assert_eq!(timetable.schedules("t1").unwrap()[0].dates, [4, 18, 30].map(march));
    let summary = timetable.summary();
    assert_eq!((summary.runs, summary.dates), (3, Some((march(4), march(30)))));
}

#[test]
fn a_calendar_without_end_is_cut_with_a_warning() {
    let draft = Draft::simple().replacing("20300331", "99991231");
    assert_eq!(
        draft.warnings(),
        ["calendar.txt, line 2: dates before 1970 and after 2099 are left out"]
    );
    assert_eq!(draft.timetable().summary().dates.unwrap().1, jiff::civil::date(2099, 12, 31));
}

#[test]
fn an_empty_file_is_a_warning() {
    let draft = Draft::simple().replacing("service_id,date,exception_type", "");
    assert_eq!(
        draft.warnings(),
        ["calendar_dates.txt: the file is empty, and is taken as missing"]
    );
}

#[test]
fn missing_times_go_by_distance_or_else_evenly() {
    let draft = Draft::new().trip("t,T1,daily", &["A 0:00", "B", "C", "D 1:00"]);
    let rounded = |draft: Draft| -> Vec<_> {
        draft.timetable().plans()[0]
            .stops
            .iter()
            .map(|stop| (stop.departure_seconds + 30) / 60)
            .collect()
    };
    assert_eq!(rounded(draft.clone()), [0, 12, 48, 60]);
    assert_eq!(departures(&draft.replacing("Boxley,0,1", "Boxley").timetable()), [0, 20, 40, 60]);
}

#[test]
fn each_repeat_is_a_train_named_after_its_route() {
    let timetable = Draft::new()
        .trip("t,,daily", &["A 7:50 8:00", "B 9:00"])
        .with("frequencies.txt", "t,0:00,1:00,1800\nt,1:00,1:01,1800")
        .timetable();
    assert_eq!(timetable.summary().trains, 3);
    assert_eq!(departures(&timetable), [0, 60]);
    assert_eq!(
        found(&timetable, "Coast A B 1 00:30"),
        timetable.search("A", "B", march(1)).unwrap()[1]
    );
}

#[test]
fn trips_that_cannot_be_ridden_are_left_out_with_a_bounded_warning() {
    let draft = (0..150)
        .fold(Draft::simple(), |draft, id| draft.trip(&format!("{id},X,daily"), &["A 8:00"]));
    let warnings = draft.warnings();
    assert_eq!(
        warnings[0],
        r#"trips.txt, line 3: trip "0" has fewer than two stops, and is left out"#
    );
    assert_eq!(warnings[100..], ["and 50 more trips that are left out"]);
}

#[test]
fn the_way_a_file_was_saved_does_not_matter() {
    let plain = Draft::simple().trip("u,T2,daily", &["B 8:00", "C", "D 9:00"]);
    let changes: [fn(&str) -> String; 8] = [
        |text| text.replace(",1,", ",1.0,"),
        |text| format!("\u{feff}{text}"),
        |text| text.replace('\n', "\r\n"),
        |text| text.replace('\n', "\n\n,,\n"),
        |text| text.replace(',', " , ").replace('\n', ",\n"),
        |text| text.replace("_id", "_ID").replace("Asia/Shanghai", "asia/shanghai"),
        |text| text.replace("20300301", "2030-03-01").replace("20300331", "2030/3/31"),
        |text| {
            text.lines()
                .take(1)
                .chain(text.lines().rev())
                .take(text.lines().count())
                .collect::<Vec<_>>()
                .join("\n")
        },
    ];
    for change in changes {
        let mut draft = plain.clone();
        draft.files.values_mut().for_each(|text| *text = change(text));
        assert_eq!(draft.timetable(), plain.timetable());
    }
}

#[test]
fn errors_name_file_line_and_cause() {
    for (file, lines, error) in [
        ("agency.txt", "Mars/Olympus", r#"3: agency_timezone "Mars/Olympus" is not an IANA"#),
        ("agency.txt", "Asia/Tokyo", r#"3: agency_timezone "Asia/Tokyo" is not the first"#),
        ("stops.txt", "\r\n\r\nA,Again", r#"8: stop_id "A" appears twice"#),
        ("stops.txt", "E,", "6: stop_name is empty"),
        ("stops.txt", "E,Elm,NaN,0", r#"6: stop_lat "NaN" is not in degrees"#),
        ("stops.txt", "E,Elm,0,0,0,F", r#"6: parent_station "F" is not"#),
        ("stops.txt", "E,Elm,0,0,0,E", "6: parent_station leads round in a circle"),
        ("stops.txt", "E,\"Elm\nF,Fir", "6: a quotation mark is never closed"),
        ("stops.txt", &",".repeat(200_000), "6: more than 65536 bytes in a line"),
        ("routes.txt", "s,Hill,Dale,2,a", "3: there are more values than the 4 columns"),
        ("stops.txt", r#"E, "Elm""#, "6: in stop_name, a space stands before a quotation mark"),
        (
            "routes.txt",
            r#"s, "Hill, Dale",2,a"#,
            "3: there are more values than the 4 columns; a space",
        ),
        (
            "calendar.txt",
            "s,1,1,1,1,1,1,1,01/02/2030,20300331",
            r#"3: start_date "01/02/2030" is not"#,
        ),
        (
            "calendar.txt",
            "s,1,1,1,1,1,1,1,20300302,20300301",
            r#"3: end_date "20300301" is before"#,
        ),
        ("calendar.txt", "s,,1,1,1,1,1,1,20300301,20300302", "3: monday is empty"),
        ("calendar_dates.txt", "s,20300230,1", r#"2: date "20300230" is not a date"#),
        ("trips.txt", "u,T2,never,r", r#"3: service_id "never" is in neither"#),
        ("trips.txt", "u,/,daily,r", r#"3: trip_short_name "/" is not 1 to 16 numbers"#),
        ("stop_times.txt", "u,2,C,10:00", r#"4: trip_id "u" is not in trips.txt"#),
        ("stop_times.txt", "t,2,Z,10:00", r#"4: stop_id "Z" is not a stop"#),
        ("stop_times.txt", "t,1,C,10:00", "4: this trip has stop_sequence 1 on line 3 too"),
        ("stop_times.txt", "t,2,C,0:10", "4: arrival_time is before the departure"),
        ("stop_times.txt", "t,2,C,23:58,0:05", "4: departure_time is before arrival_time"),
        ("stop_times.txt", "t,2,C", "4: the first and last stops of a trip need a time"),
        ("stop_times.txt", "t,2,C,721:00", r#"4: arrival_time "721:00" is after 720:00:00"#),
        ("stop_times.txt", &"t,2,C\n".repeat(255), "258: more than 256 stops in a trip"),
        ("frequencies.txt", "t,8:00,9:00,0", r#"2: headway_secs "0" must be at least 1"#),
        ("frequencies.txt", "t,0:00,700:00,1", "2: more than 200000 repeats"),
    ] {
        Draft::simple().with(file, lines).assert_refused(&format!("{file}, line {error}"));
    }
    Draft::simple()
        .replacing("stop_id,stop_name", "stop_id;stop_name")
        .assert_refused("stops.txt, line 1: there is no column");
    Draft::simple()
        .replacing("agency_timezone\nAsia/Shanghai", "")
        .assert_refused("agency.txt: the file is missing");
    Draft::new().assert_refused("trips.txt: no trip has");
}

#[test]
fn every_problem_is_listed_at_once() {
    let draft = Draft::simple()
        .trip("u,N3,daily", &["A 22:42", "B 22:08"])
        .trip("v,N5,daily", &["A 8:00", "Z 9:00", "E 25:61"])
        .with("stops.txt", "E,Elm,north,0")
        .with("calendar_dates.txt", "daily,20300230,1")
        .fleet("sale.presale = 1\ncities.X = 7\nrule = [{ name = 'r' }, { name = 's', weekdays = ['someday'], quota.max = 1 }]");
    let error = draft.imported(&Timetable::default()).unwrap_err();
    let places = Vec::from_iter(error.lines().map(|it| it.split_once(": ").unwrap().0));
    let expected = "fleet.toml, line 1; fleet.toml, line 2; calendar_dates.txt, line 2; stops.txt, line 6; \
        fleet.toml, line 3; fleet.toml, line 3; stop_times.txt, line 7; stop_times.txt, line 8; stop_times.txt, line 5";
    assert_eq!(places.join("; "), expected, "{error}");
    assert!(error.ends_with(r#"(trip "u", train N3)"#), "{error}");
}

#[test]
fn bad_trips_are_left_out_if_that_is_asked() {
    let draft = Draft::simple()
        .trip("u,N3,daily", &["A 22:42", "B 22:08"])
        .trip("v,N5,never", &["A 8:00", "B 9:00"]);
    let draft =
        Draft { skips_bad_trips: true, ..draft.with("stop_times.txt", "w,1,A,8:00\nw,2,B,9:00") };
    assert_eq!(draft.timetable().plans(), Draft::simple().timetable().plans());
    assert_eq!(draft.warnings().len(), 3);
    draft.assert_warns(r#"(trip "u", train N3): the trip is left out"#);
}

#[test]
fn a_trip_on_demand_is_left_out() {
    let draft = Draft::simple()
        .replacing("drop_off_type", "drop_off_type,location_group_id,end_pickup_drop_off_window");
    let draft = draft
        .trip("u,F1,daily", &["   2 1 zone", "   1 2 zone"])
        .trip("v,F2,daily", &["A 8:00", "B   1 2  9:00"]);
    assert_eq!(draft.timetable().summary().trains, 1);
    assert_eq!(
        draft.warnings()[1],
        r#"trips.txt, line 4: trip "v" runs on demand, and is left out"#
    );
}

#[test]
fn a_fault_in_transfers_or_translations_stops_no_import() {
    let draft =
        Draft::simple().with("transfers.txt", "2,,,A,Z,60\n9").replacing(",translation,", ",text,");
    assert_eq!(draft.warnings().iter().filter(|it| it.ends_with("this is passed over")).count(), 3);
}
