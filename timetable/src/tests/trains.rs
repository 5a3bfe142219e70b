//! One real train has one run, however many trips the feed makes of it.

use super::*;

const WHOLE: &str = "501: A 08:00, B 09:02, C 10:00";

fn whole() -> Draft {
    Draft::new().trip("t,501,daily", &["A 8:00", "B 9:00 9:02", "C 10:00"])
}

fn halves(first: &str, second: &str) -> Draft {
    let draft = Draft::new().trip(first, &["A 8:00", "B 9:00 9:00 1 0"]);
    draft.trip(second, &["B 9:02 9:02 0 1", "C 10:00"])
}

#[test]
fn copies_and_parts_of_a_numbered_train_are_that_train() {
    let draft = whole()
        .trip("copy,IC 501,daily", &["A 8:02", "B 9:10", "C 10:20"])
        .trip("part,0501,daily", &["B 9:02", "C 10:00"])
        .trip("express,501,daily", &["A 8:00", "C 10:00"]);
    let timetable = draft.timetable();
    assert_eq!(runs_on(&timetable, 5), [WHOLE]);
    for name in ["copy", "part", "express", "IC501"] {
        assert_eq!(found(&timetable, &format!("{name} A C 5")), found(&timetable, "501 A C 5"));
    }
    draft.assert_warns(
        r#""copy" overlap, and are merged into one train 501 from Ashford to Cobham"#,
    );
}

#[test]
fn copies_that_overlap_make_one_longer_train_on_the_dates_that_they_share() {
    let draft = whole().with("calendar_dates.txt", "once,20300305,1");
    let timetable = draft.trip("u,501,once", &["B 9:02", "C 10:00 10:05", "D 11:00"]).timetable();
    assert_eq!(runs_on(&timetable, 5), ["501: A 08:00, B 09:02, C 10:05, D 11:00"]);
    assert_eq!(runs_on(&timetable, 6), [WHOLE]);
}

#[test]
fn other_numbers_times_and_modes_are_other_trains() {
    for (trip, stops) in [
        ("u,502,daily", ["A 8:00", "C 10:00"]),
        ("u,501,daily", ["A 8:06", "C 10:06"]),
        ("u,501,daily", ["C 8:00", "A 10:00"]),
        ("u,501,daily,bus", ["A 8:00", "C 10:00"]),
    ] {
        let draft = whole().with("routes.txt", "bus,SEV,714").trip(trip, &stops);
        assert_eq!(draft.timetable().summary().trains, 2, "{trip} {stops:?}");
    }
}

#[test]
fn twins_that_have_only_a_lines_name_are_kept_with_a_warning() {
    for name in ["", "Night Owl", "S1"] {
        let trips = [("t", 8), ("u", 8), ("v", 9), ("w", 10)].into_iter();
        let draft = trips.fold(Draft::new(), |draft, (id, hour)| {
            draft.trip(
                &format!("{id},{name},daily"),
                &[&format!("A {hour}:00"), &format!("B {hour}:30")],
            )
        });
        assert_eq!(draft.timetable().summary().trains, 4);
        assert_eq!(draft.warnings().len(), 1);
        draft.assert_warns(r#"trips "t" and "u" make the same calls"#);
    }
}

#[test]
fn a_link_or_a_block_with_one_number_makes_a_through_train() {
    let linked = halves("t,501,daily", "u,501,daily").linking("t", "u");
    for draft in [linked, halves("t,501,daily,r,b", "u,501,daily,r,b")] {
        assert_eq!(draft.timetable().plans(), whole().timetable().plans());
        draft.assert_warns(r#"trips "t", "u" are joined, as train 501 from Ashford to Cobham"#);
    }
    let renumbered = halves("t,501,daily", "u,502,daily").linking("t", "u").timetable();
    assert_eq!(runs_on(&renumbered, 5), ["501/502: A 08:00, B 09:02, C 10:00"]);
    let shorter = halves("t,1510,daily", "u,12,daily").linking("t", "u").timetable();
    assert_eq!(runs_on(&shorter, 5), ["1510/0012: A 08:00, B 09:02, C 10:00"]);
    assert_eq!(found(&renumbered, "502 A C 5"), found(&renumbered, "t A C 5"));

    for apart in [
        halves("t,501,daily", "u,501,daily"),
        halves("t,501,daily,r,b", "u,502,daily,r,b"),
        halves("t,,daily,r,b", "u,,daily,r,b"),
        halves("t,501,daily,r,b", "u,501,daily,r,b").with("transfers.txt", "5,t,u"),
    ] {
        assert_eq!(apart.timetable().summary().trains, 2);
    }
    halves("t,501,daily", "u,501,daily").linking("u", "t").assert_warns("are not joined");
    halves("t,501,daily", "u,501,daily")
        .linking("T", "u")
        .assert_warns(r#""T" is not in trips.txt"#);
}

#[test]
fn a_part_may_be_listed_on_the_next_service_date() {
    let evening = Draft::new().trip("t,N1,daily", &["A 23:00", "B 24:10"]);
    let joined = evening.trip("u,N1,daily", &["B 0:15", "C 1:00"]).linking("t", "u");
    let copied = Draft::new()
        .trip("t,N1,daily", &["A 23:00", "B 24:10 24:15", "C 25:00"])
        .trip("u,N1,daily", &["B 0:15", "C 1:00"]);
    for timetable in [joined.timetable(), copied.timetable()] {
        assert_eq!(runs_on(&timetable, 5), ["N1: A 23:00, B 24:15, C 25:00"]);
        assert_eq!(runs_on(&timetable, 1)[1], "N1: B 00:15, C 01:00");
    }
}

#[test]
fn a_train_that_splits_is_a_run_for_each_branch_with_its_own_cars() {
    let draft = halves("t,501,daily", "u,511,daily").trip("v,521,daily", &["B 9:10", "D 11:00"]);
    let draft = draft.linking("t", "u").linking("t", "v");
    draft.assert_warns(r#"trips "u" and "v" are branches of one train, and each has a car 1"#);

    let fleet = "consists = { all.cars = ['coach', 'coach'], rear = { cars = ['coach'], labels = [21] }, \
                 short.cars = ['coach'] }\ncars.coach = [{ class = 'second', rows = 1, letters = 'A' }]\n\
                 assign = [{ trains = [501], consist = 'all' }, { trains = [521], consist = 'rear' }, { consist = 'short' }]";
    let timetable = Draft { fleet: fleet.into(), ..draft }.timetable();
    let cars = |found: &Found| {
        let cars = plan(&timetable, found.scheduled.run).consist.cars().iter();
        Vec::from_iter(cars.map(|car| car.label.as_str())).join(" ")
    };
    assert_eq!(
        Vec::from_iter(timetable.search("A", "B", march(5)).unwrap().iter().map(cars)),
        ["1", "21"]
    );
    let rides = ["501 A B 5", "0501 A B 5", "521 A B 5", "501 A D 5"];
    assert_eq!(rides.map(|it| cars(&found(&timetable, it))), ["1", "1", "21", "21"]);
}

#[test]
fn portions_that_join_and_part_again_keep_their_numbers() {
    let draft = (Draft::new().with("stops.txt", "E,Elm\nF,Fir"))
        .trip("a,1,daily", &["A 7:00", "B 8:00"])
        .trip("b,2,daily", &["E 7:10", "B 8:05"])
        .trip("both,1/2,daily", &["B 8:15", "C 9:00"])
        .trip("c,2,daily", &["C 9:05", "F 10:00"])
        .trip("d,1,daily", &["C 9:10", "D 10:00"]);
    let draft =
        draft.linking("a", "both").linking("b", "both").linking("both", "c").linking("both", "d");
    assert_eq!(
        runs_on(&draft.timetable(), 5),
        ["1/2: A 07:00, B 08:15, C 09:10, D 10:00", "2/1: E 07:10, B 08:15, C 09:05, F 10:00"]
    );
}

#[test]
fn whole_trips_of_one_number_that_part_are_branches() {
    let draft = whole().trip("u,501,daily", &["A 8:00", "B 9:00 9:10", "D 11:00"]);
    assert_eq!(draft.timetable().summary().trains, 2);
    draft.assert_warns("are branches of one train");
}

#[test]
fn an_endless_ring_is_cut_so_that_each_lap_is_sold_once() {
    let mut draft = Draft::new();
    for lap in 0..144 {
        let stops = [("A", 0), ("B", 3), ("C", 6), ("A", 9)];
        let stops = stops.map(|(id, minute)| format!("{id} {}", clock((lap * 10 + minute) * 60)));
        draft = draft.trip(&format!("{lap},,daily"), &stops.each_ref().map(String::as_str));
        draft = draft.linking(&lap.to_string(), &((lap + 1) % 144).to_string());
    }
    let timetable = draft.timetable();
    let legs = timetable.runs_on(march(5)).map(|it| plan(&timetable, it.run).stops.len() - 1);
    let legs = Vec::from_iter(legs);
    assert_eq!(legs, [3; 144]);
}
