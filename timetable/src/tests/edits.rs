//! Putting and removing one train, and listing what changed.

use jiff::civil::Weekday;

use super::*;
use crate::{EditError, TrainDates, TrainId, WrittenStop};

pub(super) fn runs(numbers: &str, train: Option<TrainId>, first: i8, last: i8) -> TrainDates {
    TrainDates::new(numbers, train, (march(first), march(last)), &[]).unwrap()
}

/// Each stop is "A 8:00". Also checks that the same again changes nothing.
fn put(timetable: &Timetable, runs: &TrainDates, stops: &[&str]) -> Result<Timetable, EditError> {
    let stops = Vec::from_iter(stops.iter().map(|stop| {
        let (station, departure) = stop.split_once(' ').unwrap();
        WrittenStop { station, arrival: "", departure, boarding: true, alighting: true }
    }));
    let new = timetable.with_train(runs, &stops, None, EditOptions::default())?.timetable;
    assert_eq!(new.with_train(runs, &stops, None, EditOptions::default())?.timetable, new);
    Ok(new)
}

pub(super) fn changes(new: &Timetable, old: &Timetable) -> Vec<String> {
    Vec::from_iter(new.changes_since(old).into_iter().map(|it| {
        let (first, last) = (it.first_date.day(), it.last_date.day());
        format!("#{} {} {:?} {} in {first}-{last}", it.train.0, it.numbers, it.kinds, it.runs)
    }))
}

#[test]
fn runs_keep_their_train_through_edits_and_the_next_import() {
    let imported = Draft::simple().timetable();
    let removed = imported
        .without_train(&runs("t1", None, 10, 12), EditOptions::default())
        .unwrap()
        .timetable;
    assert_eq!(changes(&removed, &imported), ["#1 T1 [Removed] 3 in 10-12"]);

    let longer =
        put(&removed, &runs("T1/T2", None, 12, 13), &["A 8:00", "B 9:00", "C 10:00"]).unwrap();
    let expected = ["#1 T1/T2 [Stops, Renumbered] 1 in 13-13", "#1 T1/T2 [Added] 1 in 12-12"];
    assert_eq!(changes(&longer, &removed), expected);
    assert_eq!(changes(&Draft::simple().after(&longer), &imported), [""; 0]);
}

#[test]
fn a_new_train_takes_the_fleet_files_consist_and_rules() {
    let old =
        Draft::simple().fleet("[[rule]]\nname = 'a'\ntrains = ['X*']\nquota.max = 1").timetable();
    let sundays = TrainDates::new("X1", None, (march(1), march(20)), &[Weekday::Sunday]).unwrap();
    let new = put(&old, &sundays, &["Dover 23:00", "A 25:00"]).unwrap();
    assert_eq!(changes(&new, &old), ["#2 X1 [Added] 3 in 3-17"]);
    let plan = &new.plans()[found(&new, "X1 D A 10").scheduled.plan.0 as usize];
    assert_eq!((plan.rules.len(), &plan.consist), (1, &old.consist("short").unwrap()));
}

#[test]
fn a_number_that_leaves_twice_needs_a_train_id() {
    let old = Draft::simple().trip("u,T1,daily", &["A 18:00", "B 19:00"]).timetable();
    let stops = ["A 8:30", "B 9:30"];
    let ambiguous = put(&old, &runs("T1", None, 5, 5), &stops);
    assert!(matches!(ambiguous, Err(EditError::Lookup(LookupError::AmbiguousRide(_)))));
    let other_number = put(&old, &runs("X1", Some(TrainId(2)), 5, 5), &stops);
    assert!(matches!(other_number, Err(EditError::Lookup(LookupError::UnknownTrain(_)))));

    let new = put(&old, &runs("T1", Some(TrainId(2)), 5, 5), &stops).unwrap();
    assert_eq!(changes(&new, &old), ["#2 T1 [Retimed] 1 in 5-5"]);
}
