//! Runs with bookings that turn out to be one train.

use super::*;
use crate::{MergedRun, TrainDates, WrittenStop};

fn halves() -> Draft {
    Draft::new()
        .trip("t,501,daily", &["A 8:00", "B 9:00"])
        .trip("u,502,daily", &["B 9:02", "C 10:00"])
}

fn rules(timetable: &Timetable, run: RunKey) -> Vec<&str> {
    plan(timetable, run).rules.iter().map(|rule| rule.name.as_str()).collect()
}

/// The joined timetable, with the runs of the two halves on the 5th.
fn both_booked() -> (Timetable, [RunKey; 2]) {
    let old = halves().timetable();
    let runs = ["501 A B 5", "502 B C 5"].map(|it| run(&old, it));
    (halves().linking("t", "u").booked(&runs).after(&old), runs)
}

#[test]
fn the_only_half_with_bookings_becomes_the_whole() {
    let old = halves().timetable();
    for half in ["501 A B 5", "502 B C 5"].map(|it| run(&old, it)) {
        let new = halves().linking("t", "u").booked(&[half]).after(&old);
        assert_eq!((run(&new, "501 A C 5"), new.merged_runs().count()), (half, 0));
    }
}

#[test]
fn a_second_run_with_bookings_is_kept_and_closed() {
    let (new, [first, second]) = both_booked();
    assert_eq!(Vec::from_iter(new.merged_runs()), [MergedRun { run: second, into: first }]);
    assert_eq!(described(plan(&new, second)), "502: B 09:02, C 10:00");
    assert_eq!(rules(&new, second), ["merged-into-another-run"]);
    assert!(matches!(rules(&new, first)[..], [hold] if hold.starts_with("merging-t2-")));
    assert_eq!((run(&new, "502 B C 5"), new.search("B", "C", march(5)).unwrap().len()), (first, 1));
    assert_eq!(rules(&new, run(&new, "501 A C 6")), [""; 0]);
}

#[test]
fn a_merged_run_follows_its_train_through_imports_and_edits() {
    let (joined, runs @ [_, second]) = both_booked();
    let later = Draft::new().trip("x,501,daily", &["A 9:00", "B 10:00", "C 11:00"]);
    assert_eq!(
        described(plan(&later.booked(&runs).after(&joined), second)),
        "502: B 10:00, C 11:00"
    );

    let dates = TrainDates::new("502", None, (march(5), march(5)), &[]).unwrap();
    let stops = [("A", "7:00"), ("B", "8:00"), ("C", "9:00")].map(|(station, departure)| {
        WrittenStop { station, arrival: "", departure, boarding: true, alighting: true }
    });
    let put = joined.with_train(&dates, &stops, None, EditOptions::default()).unwrap().timetable;
    assert_eq!(described(plan(&put, second)), "502: B 08:00, C 09:00");
    assert_eq!(
        put.with_train(&dates, &stops, None, EditOptions::default()).unwrap().timetable,
        put
    );
    assert_eq!(
        joined
            .without_train(&dates, EditOptions::default())
            .unwrap()
            .timetable
            .runs_on(march(5))
            .count(),
        0
    );
}

#[test]
fn a_half_with_other_cars_or_another_service_date_keeps_them() {
    let long =
        "consists.long.cars = ['coach', 'coach']\n[[assign]]\ntrains = [502]\nconsist = 'long'";
    let draft = halves()
        .replacing("[consists.short]\ncars", "[consists]\nshort.cars")
        .replacing("[[assign]]", &format!("{}\n[[assign]]", &long[9..]));
    let old = draft.timetable();
    let first = run(&old, "501 A B 5");
    let new = draft.linking("t", "u").booked(&[first]).after(&old);
    assert_eq!(
        [first, run(&new, "501 A B 5")].map(|it| plan(&new, it).consist.cars().len()),
        [1, 2]
    );

    let night = halves()
        .replacing("8:00", "23:00")
        .replacing("9:00", "24:00")
        .replacing("9:02", "0:02")
        .replacing("10:00", "1:00");
    let old = night.timetable();
    let second = run(&old, "502 B C 6");
    let new = night.linking("t", "u").booked(&[second]).after(&old);
    assert_eq!(
        Vec::from_iter(new.merged_runs()),
        [MergedRun { run: second, into: run(&new, "501 A C 5") }]
    );
    assert_eq!(plan(&new, second).stops[0].departure_seconds, 120);
}

#[test]
fn a_dropped_train_is_not_merged_into_one_that_was_coupled_to_it() {
    let old = Draft::simple().trip("u,T2,daily", &["A 8:00", "B 9:00"]).timetable();
    let dropped = run(&old, "T2 A B 5");
    assert_eq!(Draft::simple().booked(&[dropped]).after(&old).run(dropped), None);
}

#[test]
fn a_copy_that_an_operator_has_stopped_does_not_become_the_train() {
    let apart = Draft::simple().trip("u,T2,daily", &["A 8:00", "B 9:00"]);
    let old = apart.timetable();
    let runs = ["T1 A B 5", "T2 A B 5"].map(|it| run(&old, it));
    for [stopped, running] in [runs, [runs[1], runs[0]]] {
        let draft = Draft { stopped: vec![stopped], ..apart.clone() }
            .replacing("T2", "501")
            .replacing("T1", "501");
        let new = draft.booked(&[stopped]).after(&old);
        assert_eq!(Vec::from_iter(new.merged_runs()), [MergedRun { run: stopped, into: running }]);
    }
}

#[test]
fn a_common_stretch_is_merged_into_every_branch() {
    let apart = halves().trip("v,503,daily", &["B 9:10", "D 11:00"]);
    let old = apart.timetable();
    let runs @ [common, ..] = ["501 A B 5", "502 B C 5", "503 B D 5"].map(|it| run(&old, it));
    let draft = Draft { stopped: vec![common], ..apart.linking("t", "u").linking("t", "v") };
    assert_eq!(Vec::from_iter(draft.booked(&runs).after(&old).merged_into(common)), runs[1..]);
}

#[test]
fn a_removal_that_is_sent_again_removes_no_other_train() {
    let draft = Draft::new().trip("t,EC 120,daily", &["A 8:00", "B 9:00"]);
    let old = draft.trip("u,120,daily", &["C 8:00", "D 9:00"]).timetable();
    let dates = TrainDates::new("120", None, (march(1), march(31)), &[]).unwrap();
    let once = old.without_train(&dates, EditOptions::default()).unwrap().timetable;
    let twice = once.without_train(&dates, EditOptions::default()).unwrap().timetable;
    assert_eq!(runs_on(&twice, 5), ["EC 120: A 08:00, B 09:00"]);
}

#[test]
fn an_edit_finds_a_train_by_any_of_its_numbers_and_no_other() {
    let old = Draft::new().trip("t,EC 120,daily", &["A 8:00", "B 9:00"]).timetable();
    let stops = [("A", "7:00"), ("B", "8:00")].map(|(station, departure)| WrittenStop {
        station,
        arrival: "",
        departure,
        boarding: true,
        alighting: true,
    });
    for (number, runs) in [("120", 1), ("ec120", 1), ("IC 120", 2), ("EC 120 Relief", 2)] {
        let dates = TrainDates::new(number, None, (march(5), march(5)), &[]).unwrap();
        let new = old.with_train(&dates, &stops, None, EditOptions::default()).unwrap().timetable;
        assert_eq!(new.runs_on(march(5)).count(), runs, "{number}");
    }
}
