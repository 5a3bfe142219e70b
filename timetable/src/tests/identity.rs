//! A run stays the same run from import to import.

use super::*;
use crate::RunKey;

#[track_caller]
fn run(timetable: &Timetable, text: &str) -> RunKey {
    found(timetable, text).scheduled.run
}

fn halves() -> Draft {
    Draft::new().with(
        "calendar.txt",
        "early,1,1,1,1,1,1,1,20300301,20300315\nlate,1,1,1,1,1,1,1,20300316,20300331",
    )
}

#[test]
fn new_trip_ids_times_stops_and_numbers_keep_the_run() {
    let old = Draft::simple().trip("u,T2/T3,daily", &["B 8:00", "A 9:00"]).timetable();
    let new = Draft::new()
        .trip("u,T1,daily", &["C 11:00", "A 12:00", "B 13:00", "D 14:00"])
        .trip("t,t3/T4,daily", &["B 8:00", "A 9:00"])
        .trip("v,A0,daily", &["A 8:00", "B 9:00"])
        .after(&old);
    assert_eq!(run(&new, "T1 A B 9"), run(&old, "T1 A B 9"));
    assert_eq!(run(&new, "T4 B A 9"), run(&old, "T2 B A 9"));
    assert_eq!(old.run(run(&new, "A0 A B 9")), None);
}

#[test]
fn the_nearest_departure_keeps_the_run() {
    let old = Draft::simple().trip("u,T1,daily", &["A 17:00", "B 18:00"]).timetable();
    let new = Draft::new()
        .trip("t,T1,daily", &["A 16:00", "B 17:00"])
        .trip("u,T1,daily", &["A 7:00", "B 8:00"])
        .trip("v,T1,daily", &["A 8:20", "B 9:20"])
        .after(&old);
    assert_eq!(run(&new, "T1 A B 9 08:20"), run(&old, "T1 A B 9 08:00"));
    assert_eq!(run(&new, "T1 A B 9 16:00"), run(&old, "T1 A B 9 17:00"));
    assert_eq!(old.run(run(&new, "T1 A B 9 07:00")), None);
}

#[test]
fn a_run_does_not_pass_to_the_train_that_goes_the_other_way() {
    let old = Draft::simple().trip("u,T1,daily", &["B 8:02", "A 9:02"]).timetable();
    let new = Draft::new()
        .trip("x,T1,daily", &["A 8:02", "B 9:02"])
        .trip("y,T1,daily", &["B 8:04", "A 9:04"]);
    assert_eq!(run(&new.after(&old), "T1 A B 9"), run(&old, "T1 A B 9"));
}

#[test]
fn trips_may_be_joined_and_split() {
    let split = halves()
        .trip("t,T1,early", &["A 8:00", "B 9:00"])
        .trip("u,T1,late", &["A 9:00", "B 10:00"]);
    for (first, second) in [(&split, &Draft::simple()), (&Draft::simple(), &split)] {
        let old = first.timetable();
        let new = second.after(&old);
        for text in ["T1 A B 15", "T1 A B 16"] {
            assert_eq!(run(&new, text), run(&old, text));
        }
    }
}

#[test]
fn a_dropped_train_gets_its_id_back_and_no_other_does() {
    let first = Draft::simple().timetable();
    let other = Draft::new().trip("t,X9,daily", &["A 8:00", "B 9:00"]);
    let second = other.after(&first);
    assert_eq!(second.run(run(&first, "T1 A B 9")), None);
    let third = other.trip("back,T1,daily", &["A 8:30", "B 9:30"]).after(&second);
    assert_eq!(run(&third, "T1 A B 9"), run(&first, "T1 A B 9"));
    assert_eq!(third.contents().retired, []);
}

#[test]
fn a_train_keeps_its_id_into_the_next_period() {
    let old = halves().trip("t,T1,early", &["A 8:00", "B 9:00"]).timetable();
    let new = halves()
        .trip("u,T1,late", &["A 8:05", "B 9:00"])
        .trip("v,T1,late", &["A 9:00", "B 10:00"])
        .after(&old);
    assert_eq!(run(&new, "T1 A B 20 08:05").train, run(&old, "T1 A B 1").train);
    assert_eq!(new.summary().trains, 2);
}

#[test]
fn twins_stay_apart() {
    let old = Draft::simple().trip("u,T1,daily", &["A 8:00", "B 9:00"]).timetable();
    let new = Draft::new().trip("u,T1,daily", &["A 8:00", "B 9:00"]).after(&old);
    assert_ne!(run(&old, "t A B 1"), run(&old, "u A B 1"));
    assert_eq!(run(&new, "u A B 1"), run(&old, "u A B 1"));
}
