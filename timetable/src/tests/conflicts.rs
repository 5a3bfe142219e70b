//! A kept edit never lets one train be sold twice, whatever the next feed makes of it.

use super::edits::runs;
use super::kept::{put, remove};
use super::*;
use crate::TrainId;

fn apart() -> Draft {
    Draft::new()
        .trip("t,501,daily", &["A 8:00", "B 9:00"])
        .trip("u,502,daily", &["B 9:02", "C 10:00"])
}

fn joined() -> Draft {
    apart().linking("t", "u")
}

fn line() -> Draft {
    [8, 13, 18].iter().fold(Draft::new(), |draft, hour| {
        let stops = [&*format!("A {hour}:00"), &format!("B {hour}:50")];
        draft.trip(&format!("t{hour},RE,daily"), &stops)
    })
}

fn until_the_10th(draft: Draft) -> Timetable {
    draft.replacing("20300331", "20300310").timetable()
}

/// Also checks that the import succeeds once the mark is lifted, as the refusal advises.
#[track_caller]
fn assert_conflict(draft: &Draft, old: &Timetable, numbers: &str, text: &str) {
    let error = draft.imported(old).map(|_| ()).unwrap_err();
    assert!(error.starts_with(&format!("a kept edit: train {numbers} on 2030-03-")), "{error}");
    assert!(error.contains(text) && error.contains("--lift"), "{error}");
    draft.after(&old.without_marks(&runs(numbers, None, 1, 31), Time(0)).unwrap().timetable);
}

#[test]
fn a_feed_that_splits_a_marked_train_is_refused() {
    let recut = apart().trip("v,503,daily", &["C 10:02", "D 11:00"]).linking("u", "v");
    let retimed = apart().replacing("9:02", "9:32").replacing("10:00", "10:30");
    let renamed = Draft::new()
        .trip("t,501,daily", &["A 8:00", "B 9:00"])
        .trip("x,777,daily", &["B 9:02", "C 10:00"]);
    // The first feed does not reach the 20th.
    for day in [5, 20] {
        let (first, marked) = (until_the_10th(joined()), runs("501/502", None, day, day));
        let late = put(&first, &marked, &["A 11:00", "B 12:00", "C 13:00"], None, true);
        for old in [late, remove(&first, &marked)] {
            joined().after(&old);
            for new in [&apart(), &recut, &retimed, &renamed] {
                assert_conflict(new, &old, "501/502", "shares a stretch with the feed's");
            }
        }
    }
}

#[test]
fn a_feed_that_renames_and_retimes_a_marked_train_or_part_of_it_is_refused() {
    let whole = Draft::new().trip("x,901,daily", &["A 8:02", "B 9:02", "C 10:02"]);
    let with_half =
        |stops| Draft::new().trip("t,501,daily", &["A 8:00", "B 9:00"]).trip("x,702,daily", stops);
    let (first, marked) = (joined().timetable(), runs("501/502", None, 5, 5));
    let old = put(&first, &marked, &["A 7:55", "B 9:00", "C 10:00"], None, true);
    for new in [whole, with_half(&["B 9:05", "C 10:03"])] {
        assert_conflict(&new, &old, "501/502", "2030-03-05 --lift");
    }
    assert_eq!(runs_on(&with_half(&["B 12:00", "C 13:00"]).after(&old), 5).len(), 2);
}

#[test]
fn a_kept_relief_leaves_its_train_on_sale_when_their_times_meet() {
    let feed = |stops| Draft::new().trip("t,501,daily", stops);
    let (first, later) = (feed(&["A 8:00", "B 9:00"]).timetable(), ["A 8:10", "B 9:10"]);
    let old = put(&first, &runs("501 Relief", None, 5, 5), &later, None, true);
    assert_eq!(runs_on(&feed(&later).after(&old), 5).len(), 2);
}

#[test]
fn a_feed_that_joins_a_marked_train_to_another_is_refused() {
    let first = apart().timetable();
    for (numbers, stops) in [("501", ["A 7:55", "B 9:00"]), ("502", ["B 9:02", "C 10:05"])] {
        let marked = runs(numbers, None, 5, 5);
        for old in [put(&first, &marked, &stops, None, true), remove(&first, &marked)] {
            for booked in ["501 A B 5", "502 B C 5"] {
                assert_conflict(&joined().booked(&[run(&first, booked)]), &old, numbers, "");
            }
            let later = Draft { now: instant("2030-03-06T00:00Z"), ..apart() };
            assert_eq!(runs_on(&later.after(&old), 5), runs_on(&old, 5));
        }
    }
}

#[test]
fn the_other_branch_of_a_marked_train_is_no_conflict() {
    let one = Draft::new()
        .trip("v,7,daily", &["A 12:00", "B 13:00"])
        .trip("w,8,daily", &["B 13:05", "C 14:00"])
        .linking("v", "w");
    let both = one.clone().trip("x,9,daily", &["B 13:10", "D 15:00"]).linking("v", "x");
    let first = both.timetable();
    for numbers in ["8", "9"] {
        let old = remove(&first, &runs(numbers, None, 5, 5));
        assert_eq!(runs_on(&both.after(&old), 5), runs_on(&old, 5));
        assert_eq!(runs_on(&one.after(&old), 5).len(), usize::from(numbers == "9"));
    }
}

#[test]
fn a_run_that_was_edited_before_it_was_marked_is_sold_once() {
    let (first, stops) = (line().timetable(), ["A 10:30", "B 11:20"]);
    let edited = |from, to| {
        let marked = runs("RE", Some(TrainId(1)), from, to);
        let removed = first.without_train(&marked, EditOptions::default()).unwrap().timetable;
        [put(&first, &marked, &stops, None, false), removed]
            .map(|old| put(&old, &marked, &stops, None, true))
    };
    for old in edited(5, 5) {
        assert_eq!(runs_on(&line().after(&old), 5), runs_on(&old, 5));
    }
    // No other date tells which departure it was.
    for old in edited(1, 31) {
        assert_conflict(&line(), &old, "RE", "whose RE at 08:00 may be the same train");
    }
}

#[test]
fn a_put_on_a_date_that_the_feed_lacks_takes_the_train_when_it_comes() {
    let shortened = Draft::simple().replacing("20300331", "20300310");
    for first in [shortened.timetable(), shortened.after(&Draft::simple().timetable())] {
        let old = put(&first, &runs("T1", None, 20, 20), &["A 15:00", "B 16:00"], None, true);
        let new = Draft::simple().after(&old);
        assert_eq!(runs_on(&new, 20), ["T1: A 15:00, B 16:00"]);
        assert_eq!(run(&new, "T1 A B 21").train, TrainId(1));
    }
}
