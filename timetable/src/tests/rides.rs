//! Which run and which legs a passenger means.

use super::*;
use crate::LookupError::{AmbiguousRide, NoSuchRide, UnknownTrain};
use crate::{Departure, RunKey, TrainId};

fn ring() -> Draft {
    Draft::new().trip("ring,R1,daily", &["A 22:00", "B 22:30", "C 23:00", "A 24:10", "B 24:40"])
}

/// Berlin's clocks go forward on 31 March 2030, and back on 27 October.
fn berlin() -> Draft {
    Draft::new().replacing("Asia/Shanghai", "Europe/Berlin").replacing("20300331", "20301031")
}

#[test]
fn boarding_after_midnight_is_on_the_run_of_the_day_before() {
    let timetable = Draft::new()
        .trip("t,N1,daily", &["A 22:00", "B 23:58 24:05", "C 73:00", "D 74:00"])
        .timetable();
    assert_eq!(found(&timetable, "N1 A C 2").scheduled.run.date, march(2));
    assert_eq!(found(&timetable, "N1 B C 2").scheduled.run.date, march(1));
    assert_eq!(found(&timetable, "N1 C D 4").scheduled.run.date, march(1));
    assert!(matches!(refusal(&timetable, "N1 B C 1"), NoSuchRide(_)));
}

#[test]
fn a_ride_opens_at_midnight_before_its_own_date() {
    let draft = Draft::new().trip("t,N1,daily", &["A 22:00", "B 24:05", "C 25:00"]);
    let timetable = draft.fleet("[sale]\npresale_days = 2\nclose_minutes_before = 5").timetable();
    assert_eq!(found(&timetable, "N1 A C 10").ride.opens, instant("2030-03-08T00:00+08:00"));
    assert_eq!(found(&timetable, "N1 B C 11").ride.opens, instant("2030-03-09T00:00+08:00"));
    assert_eq!(timetable.plans()[0].close_before_seconds, 300);
}

#[test]
fn a_train_with_two_numbers_is_one_run() {
    let timetable = Draft::new().trip("trip-7,D6 / D7,daily", &["A 8:00", "B 9:00"]).timetable();
    assert_eq!(timetable.plans()[0].train, "D6/D7");
    for train in ["D7", "d6", "D6/D7", "trip-7"] {
        assert_eq!(found(&timetable, &format!("{train} A B 1")), found(&timetable, "D6 A B 1"));
    }
    let near = r#"no train is called "D8"; near matches: D6, D7"#;
    assert_eq!(refusal(&timetable, "D8 A B 1"), UnknownTrain(near.into()));
}

#[test]
fn a_number_that_leaves_twice_needs_a_time() {
    let timetable = Draft::simple().trip("u,T1,daily", &["A 17:00", "B 18:00"]).timetable();
    let AmbiguousRide(message) = refusal(&timetable, "T1 A B 1") else { panic!() };
    assert!(message.contains("08:00+08:00, 17:00+08:00"), "{message}");
    let (early, late) = (found(&timetable, "T1 A B 1 08:00"), found(&timetable, "T1 A B 1 17:00"));
    assert_ne!(early.scheduled.run, late.scheduled.run);
    assert_eq!(found(&timetable, "T1 A B 1 09:00Z"), late);
    assert_eq!(found(&timetable, "u A B 1"), late);
    assert!(refusal(&timetable, "T1 A B 1 12:00").to_string().ends_with("not at 12:00"));
}

#[test]
fn on_a_ring_the_shortest_ride_is_meant() {
    let timetable = ring().timetable();
    for (text, legs, service_day) in [
        ("R1 C A 5", 2..3, 5),
        ("R1 A A 5", 0..3, 5),
        ("R1 C B 5", 2..4, 5),
        ("R1 A B 5", 0..1, 5),
        ("R1 A B 5 00:10", 3..4, 4),
    ] {
        let Found { scheduled, ride } = found(&timetable, text);
        assert_eq!((ride.legs.range(), scheduled.run.date), (legs, march(service_day)), "{text}");
    }
}

#[test]
fn a_refusal_says_why_not() {
    let timetable =
        Draft::new().trip("t,T1,daily", &["A 8:00", "B 9:00 9:00 1 1", "C 10:00"]).timetable();
    for (text, why) in [
        ("T1 A D 1", r#"does not call at "D""#),
        ("T1 C A 1", r#"does not reach "A" after "C""#),
        ("T1 A A 1", r#"does not reach "A" after "A""#),
        ("T1 B C 1", r#"takes no passengers on at "B""#),
        ("T1 A B 1", r#"lets no passengers off at "B""#),
    ] {
        assert_eq!(refusal(&timetable, text), NoSuchRide(format!("train \"T1\" {why}")));
    }
    for date in [Date::MIN, jiff::civil::date(2030, 4, 1), Date::MAX] {
        let error =
            timetable.resolve(&RideQuery { date: Some(date), ..query("T1 A C 1") }).unwrap_err();
        assert!(error.to_string().ends_with("between 2030-03-01 and 2030-03-31"), "{error}");
    }
}

#[test]
fn a_run_decides_whatever_else_is_said() {
    let timetable = Draft::simple().timetable();
    let offer = found(&timetable, "T1 A B 5");
    let on = |run| timetable.resolve(&RideQuery { run: Some(run), ..query("other A B 9 12:00") });
    assert_eq!(on(offer.scheduled.run), Ok(offer));
    assert!(matches!(on(RunKey { date: Date::MAX, ..offer.scheduled.run }), Err(NoSuchRide(_))));
    assert!(matches!(on(RunKey { train: TrainId(99), date: march(5) }), Err(UnknownTrain(_))));
    assert!(timetable.runs_on(march(5)).eq([offer.scheduled]));
}

#[test]
fn when_the_clocks_go_forward_the_service_day_starts_the_evening_before() {
    let timetable = berlin().trip("t,N1,daily", &["A 0:30", "B 8:00", "C 9:00"]).timetable();
    let morning = found(&timetable, "N1 B C 31 08:00");
    assert_eq!(morning.scheduled.day_start, instant("2030-03-30T23:00+01:00"));
    assert!(matches!(refusal(&timetable, "N1 A B 30"), AmbiguousRide(_)));
    assert_eq!(found(&timetable, "N1 A B 30 23:30").scheduled, morning.scheduled);
    assert!(matches!(refusal(&timetable, "N1 A B 31"), NoSuchRide(_)));
}

#[test]
fn when_the_clocks_go_back_the_offset_tells_two_departures_apart() {
    let draft = berlin()
        .trip("t,N1,daily", &["A 1:30", "B 4:00"])
        .trip("u,N1,daily", &["A 2:30", "B 5:00"]);
    let timetable = draft.timetable();
    let date = Some(jiff::civil::date(2030, 10, 27));
    let resolve = |text| timetable.resolve(&RideQuery { date, ..query(text) });
    assert!(matches!(resolve("N1 A B 1 02:30"), Err(AmbiguousRide(_))));
    assert_eq!(resolve("N1 A B 1 02:30+02:00").unwrap(), resolve("t A B 1").unwrap());
    assert_eq!(resolve("N1 A B 1 02:30+01:00").unwrap(), resolve("u A B 1").unwrap());
}

#[test]
fn a_date_is_that_of_the_boarding_station() {
    let draft = Draft::new().with("stops.txt", "W,Westmark,9,9,,,Asia/Almaty");
    let timetable = draft.trip("t,K1,daily", &["W 1:00", "A 9:00"]).timetable();
    let ride = found(&timetable, "K1 W A 4 22:00+05:00");
    assert_eq!(ride.scheduled.run.date, march(5));
    assert_eq!(ride.ride.opens, instant("2030-01-03T00:00+05:00"));
}

#[test]
fn every_offer_resolves_to_itself() {
    let timetable = (berlin().with("stops.txt", "W,Westmark,9,9,,,America/New_York"))
        .trip(
            "ring,R1,daily",
            &["A 22:00", "B 22:30:30", "C 23:00", "A 24:10", "B 26:40", "W 29:30", "C 31:00"],
        )
        .trip("shuttle,S1,daily", &["B 0:00", "D 0:20"])
        .with("frequencies.txt", "shuttle,0:30,4:00,3600")
        .fleet("[cities]\nAll = ['A', 'B', 'C', 'D', 'W']")
        .timetable();
    let dates = march(1).series(jiff::Span::new().days(1)).take(250);
    let mut runs_from_b_to_d = 0;
    for date in dates {
        let mut last_departure = Time(i64::MIN);
        for offer in timetable.search("All", "all", date).unwrap() {
            let Found { scheduled, ride } = offer;
            let plan = &timetable.plans()[scheduled.plan.0 as usize];
            let (from, to) =
                (&plan.stops[ride.legs.range().start], &plan.stops[ride.legs.range().end]);
            let leaves =
                scheduled.day_start + std::time::Duration::from_secs(from.departure_seconds.into());
            let (local, offset) = timetable.local_time(&from.station, leaves);
            assert_eq!(local.date(), date);
            assert!(std::mem::replace(&mut last_departure, leaves) <= leaves);

            let time = jiff::civil::time(local.hour(), local.minute(), 0, 0);
            let query = RideQuery {
                train: &plan.train,
                date: Some(date),
                origin: &from.station.id,
                destination: &to.station.id,
                departure: Some(
                    Departure { time, offset: Some(offset) }.to_string().parse().unwrap(),
                ),
                run: Some(scheduled.run),
            };
            assert_eq!(timetable.resolve(&query), Ok(offer));
            assert_eq!(timetable.resolve(&RideQuery { run: None, ..query }), Ok(offer));
            assert_eq!(
                timetable.resolve_on(scheduled.run, plan, scheduled.day_start, &query),
                Ok(ride)
            );
            runs_from_b_to_d += usize::from(to.station.id == "D");
        }
    }
    assert_eq!(runs_from_b_to_d, 4 * 245, "each run is offered on exactly one date");
}

#[test]
fn an_open_run_is_resolved_on_its_own_plan() {
    let old = Draft::new().trip("t,T1,daily", &["A 8:00", "B 9:00", "C 10:00"]).timetable();
    let new = Draft::new()
        .replacing("B,Boxley,0,1\n", "")
        .trip("t,T1,daily", &["D 7:00", "A 8:10", "C 10:00"]);
    let new = new.after(&old);
    let crate::Scheduled { run, day_start, .. } = found(&old, "T1 A C 1").scheduled;
    let legs = |text| {
        new.resolve_on(run, &old.plans()[0], day_start, &query(text)).map(|ride| ride.legs.range())
    };
    assert_eq!(legs("T1 Ashford C 1 08:10"), Ok(0..2));
    assert_eq!(legs("T1 boxley C 1"), Ok(1..2));
    assert!(matches!(legs("T1 D C 1"), Err(NoSuchRide(_))));
    assert!(matches!(legs("T1 Nowhere C 1"), Err(LookupError::UnknownStation(_))));
}

#[test]
fn departures_are_read_strictly() {
    for (text, read) in
        [("8:05", "08:05"), ("08:05:30Z", "08:05:30+00:00"), ("23:59-03:30", "23:59-03:30")]
    {
        assert_eq!(text.parse::<Departure>().unwrap().to_string(), read);
    }
    for text in
        ["", "8", "24:00", "8:5", "08:60", "08:05+", "08:05Z1", "08:05+99:00", "八点", "-8:00"]
    {
        assert!(text.parse::<Departure>().is_err(), "{text}");
    }
}
