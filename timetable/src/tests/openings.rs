//! When sales open.

use super::edits::changes;
use super::*;

fn railway(fleet: &str) -> Draft {
    Draft::new()
        .trip("t,T1,daily", &["A 8:00", "B 9:00", "C 10:00", "D 11:00"])
        .trip("n,N1,daily", &["A 23:00", "B 24:30", "C 26:00", "D 27:00"])
        .fleet(&format!("sale.presale_days = 2\ncities.Coast = ['A', 'B']\n{fleet}"))
}

/// Also checks that every way of finding the ride agrees.
#[track_caller]
fn assert_opens(timetable: &Timetable, text: &str, expected: &str) {
    let (query, offer) = (query(text), found(timetable, text));
    let Found { scheduled, ride } = offer;
    assert_eq!(ride.opens, instant(expected), "{text}");
    let offers = timetable.search(query.origin, query.destination, query.date.unwrap()).unwrap();
    assert!(offers.contains(&offer));
    assert_eq!(timetable.resolve(&RideQuery { run: Some(scheduled.run), ..query }), Ok(offer));
    let mut shorter = plan(timetable, scheduled.run).clone();
    shorter.stops.drain(..ride.legs.range().start);
    let on_own_plan = timetable.resolve_on(scheduled.run, &shorter, scheduled.day_start, &query);
    assert_eq!(on_own_plan.unwrap().opens, ride.opens);
}

#[test]
fn the_first_entry_that_matches_the_train_date_and_station_has_a_ride() {
    let draft = railway(
        r#"
        [[opening]]
        trains = ["N*"]
        stations = ["Boxley"]
        from_date = 2030-03-15
        time = 18:00:00
        presale_days = 10
        [[opening]]
        stations = ["Coast"]
        time = "8:30"
        [[opening]]
        trains = ["N*"]
        presale_days = 5
        "#,
    );
    assert_eq!(draft.warnings(), [""; 0]);
    let timetable = draft.timetable();
    for (ride, opens) in [
        ("T1 A D 20", "2030-03-18T08:30+08:00"),
        ("T1 C D 20", "2030-03-18T00:00+08:00"),
        ("N1 A D 20", "2030-03-18T08:30+08:00"),
        // These two leave on the day after their service dates.
        ("N1 B D 15", "2030-03-13T08:30+08:00"),
        ("N1 B D 16", "2030-03-06T18:00+08:00"),
        ("N1 C D 20", "2030-03-15T00:00+08:00"),
    ] {
        assert_opens(&timetable, ride, opens);
    }
}

#[test]
fn a_time_that_is_skipped_opens_at_the_jump_and_one_that_comes_twice_the_first_time() {
    // Berlin skips 02:00 to 03:00 on 2030-03-31, and had that hour twice on 2029-10-28.
    let fleet = "opening = [
        { stations = ['A'], time = '2:30', presale_days = 0 },
        { stations = ['B'], time = '2:30', presale_days = 124 },
        { time = '3:30', presale_days = 0 },
    ]";
    let timetable = railway(fleet).replacing("Asia/Shanghai", "Europe/Berlin").timetable();
    for (ride, opens) in [
        ("T1 A D 30", "2030-03-30T02:30+01:00"),
        ("T1 A D 31", "2030-03-31T03:00+02:00"),
        ("T1 C D 31", "2030-03-31T03:30+02:00"),
        ("T1 B D 1", "2029-10-28T02:30+02:00"),
        ("T1 B D 2", "2029-10-29T02:30+01:00"),
    ] {
        assert_opens(&timetable, ride, opens);
    }
}

#[test]
fn a_time_is_on_the_boarding_stations_clock() {
    let draft = railway("opening = [{ time = '9:00' }]");
    let timetable = draft.replacing("C,Cobham,0,4", "C,Cobham,0,4,,,Asia/Tokyo").timetable();
    assert_opens(&timetable, "T1 C D 20", "2030-03-18T09:00+09:00");
}

#[test]
fn other_openings_change_no_plan_and_are_listed() {
    let old = railway("").timetable();
    let new =
        railway("opening = [{ trains = ['T1'], weekdays = ['sun'], time = '9:00' }]").after(&old);
    assert_eq!(changes(&new, &old), ["#2 T1 [Rules] 5 in 3-31"]);
    assert_eq!(new.plans(), old.plans());
    let as_usual = railway("opening = [{ time = '0:00' }]").after(&new);
    assert_eq!(as_usual.contents().trips, old.contents().trips);
}

#[test]
fn mistakes_name_their_lines() {
    for (keys, error) in [
        ("stations = ['A']", "3: an [[opening]] needs a time, or presale_days"),
        ("time = '24:00'", r#"4: "24:00" is not a time of day"#),
        ("time = 8", r#"4: "8" is not a time of day"#),
        ("presale_days = 9999", "4: more than 3660 presale_days"),
        ("time = '8:00'\nstation = 'A'", "5: unknown field `station`"),
    ] {
        railway(&format!("[[opening]]\n{keys}"))
            .assert_refused(&format!("fleet.toml, line {error}"));
    }
    let unknown = railway("[[opening]]\nstations = ['Z']\ntime = '8:00'");
    unknown.assert_warns(r#"line 3: the feed has no station or city "Z""#);
    unknown.assert_warns("line 3: this [[opening]] applies to no stop");
}

#[test]
fn other_presale_days_are_listed_for_the_trains_that_follow_them() {
    let own = "opening = [{ trains = ['T2'], presale_days = 9 }]\n";
    let draft = |sale| {
        Draft::simple().trip("u,T2,daily", &["C 8:00", "D 9:00"]).fleet(&format!("{own}{sale}"))
    };
    let old = draft("").timetable();
    let new = draft("sale.presale_days = 5").after(&old);
    assert_eq!(changes(&new, &old), ["#1 T1 [Rules] 31 in 1-31"]);
}
