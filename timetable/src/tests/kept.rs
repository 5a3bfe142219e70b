//! Edits that outlast imports.

use super::edits::{changes, runs};
use super::*;
use crate::{EditKind, KeptEdit, TrainDates, WrittenStop, limits};

const KEEP: EditOptions = EditOptions { keep: true, now: Time(0) };

/// Each stop is "A 8:00". Also checks that the same again changes nothing.
#[track_caller]
pub(super) fn put(
    old: &Timetable,
    runs: &TrainDates,
    stops: &[&str],
    consist: Option<&str>,
    keep: bool,
) -> Timetable {
    let stops = Vec::from_iter(stops.iter().map(|stop| {
        let (station, departure) = stop.split_once(' ').unwrap();
        WrittenStop { station, arrival: "", departure, boarding: true, alighting: true }
    }));
    let put = |old: &Timetable| old.with_train(runs, &stops, consist, EditOptions { keep, ..KEEP });
    let new = put(old).unwrap().timetable;
    assert_eq!(put(&new).unwrap().timetable, new);
    new
}

#[track_caller]
pub(super) fn remove(old: &Timetable, runs: &TrainDates) -> Timetable {
    let new = old.without_train(runs, KEEP).unwrap().timetable;
    assert_eq!(new.without_train(runs, KEEP).unwrap().timetable, new);
    new
}

fn marks(timetable: &Timetable) -> Vec<String> {
    Vec::from_iter(timetable.contents().kept.iter().map(|edit| {
        let (first, last, _) = edit.span().unwrap();
        let kind = if edit.kind == EditKind::Removal { "removed" } else { "put" };
        format!("{} {kind} {}-{}", edit.numbers, first.day(), last.day())
    }))
}

#[test]
fn kept_edits_outlast_imports_until_their_marks_are_lifted() {
    let imported = Draft::simple().timetable();
    let old = put(&imported, &runs("T1", None, 5, 6), &["A 20:00", "C 22:00"], None, true);
    let old = put(&old, &runs("X1", None, 5, 5), &["C 8:00", "D 9:00"], None, true);
    let old = remove(&old, &runs("T1", None, 6, 8));
    assert_eq!(marks(&old), ["T1 put 5-5", "T1 removed 6-8", "X1 put 5-5"]);
    assert_eq!(Draft::simple().after(&old), old);
    let expected = [
        "a kept edit: train T1 stays as it was put, and the feed has it on 1 of its 1 dates",
        "a kept edit: train T1 stays removed, and the feed has it on 3 of its 3 dates",
        "a kept edit: train X1 stays as it was put, and the feed has it on 0 of its 1 dates",
    ];
    assert_eq!(Draft::simple().imported(&old).unwrap().warnings, expected);

    let with_rule = Draft::simple().fleet("[[rule]]\nname = 'a'\nquota.max = 1").after(&old);
    assert_eq!(changes(&with_rule, &old), ["#1 T1 [Rules] 28 in 1-31", "#2 X1 [Rules] 1 in 5-5"]);

    let lift = |old: &Timetable, runs| old.without_marks(&runs, Time(0)).unwrap().timetable;
    let lifted = lift(&old, runs("T1", None, 1, 7));
    assert_eq!(marks(&lifted), ["T1 removed 8-8", "X1 put 5-5"]);
    assert_eq!(changes(&lifted, &old), [""; 0]);
    let lifted = lift(&lift(&lifted, runs("T1", None, 8, 8)), runs("x1", None, 1, 31));
    assert_eq!(Draft::simple().imported_without_feed(&lifted).unwrap().timetable, lifted);
    let undone = Draft::simple().after(&lifted);
    assert_eq!(changes(&undone, &imported), [""; 0]);
    assert_eq!(undone.contents().set_aside, []);
}

#[test]
fn an_edit_that_is_not_kept_lifts_the_marks_of_the_runs_that_it_changes() {
    let old = remove(&Draft::simple().timetable(), &runs("T1", None, 5, 8));
    let new = put(&old, &runs("T1", None, 5, 5), &["A 8:30", "B 9:30"], None, false);
    assert_eq!(marks(&new), ["T1 removed 6-8"]);
    assert_eq!(runs_on(&Draft::simple().after(&new), 5), ["T1: A 08:00, B 09:00"]);
}

#[test]
fn a_mark_follows_the_feeds_train_to_other_numbers_and_more_dates() {
    let short = Draft::simple().replacing("20300331", "20300310").timetable();
    let old = put(&short, &runs("T1", None, 1, 5), &["A 20:00", "B 21:00"], None, true);
    let old = remove(&old, &runs("T1", None, 6, 20));
    let longer = Draft::simple().after(&old);
    assert_eq!(changes(&longer, &old), ["#1 T1 [Added] 11 in 21-31"]);
    let renumbered = Draft::new().trip("x,T5,daily", &["A 8:00", "B 9:00"]).after(&longer);
    assert_eq!(changes(&renumbered, &longer), ["#1 T5 [Renumbered] 11 in 21-31"]);
}

#[test]
fn only_the_marked_departure_of_a_line_is_set_aside() {
    let line = |trips: &[(&str, u8)]| {
        trips.iter().fold(Draft::new(), |draft, (id, minute)| {
            draft.trip(
                &format!("{id},,daily"),
                &[&format!("A 8:{minute}"), &format!("B 9:{minute}")],
            )
        })
    };
    let all = line(&[("a", 10), ("b", 20), ("c", 30)]).timetable();
    let train = run(&all, "Coast A B 5 08:20").train;
    let old = remove(&all, &runs("Coast", Some(train), 5, 5));
    let without = line(&[("x", 10), ("y", 30)]).after(&old);
    let again = line(&[("y", 10), ("z", 20), ("x", 30)]).after(&without);
    for new in [&line(&[("c", 10), ("a", 20), ("b", 30)]).after(&old), &without, &again] {
        assert_eq!(runs_on(new, 5), ["Coast: A 08:10, B 09:10", "Coast: A 08:30, B 09:30"]);
    }
}

#[test]
fn a_train_that_the_feed_comes_to_have_is_sold_once_and_keeps_its_id() {
    let old = put(
        &Draft::simple().timetable(),
        &runs("X1", None, 5, 6),
        &["C 8:00", "D 9:00"],
        None,
        true,
    );
    let (own, with) = (run(&old, "X1 C D 5"), |stops| Draft::simple().trip("x,X1,daily", stops));
    let far_off = with(&["C 20:00", "D 21:00"]).booked(&[own]).after(&old);
    assert_eq!((runs_on(&far_off, 5), run(&far_off, "X1 C D 5")), (runs_on(&old, 5), own));

    let same = with(&["C 8:00", "D 9:00"]).booked(&[own]);
    let Imported { timetable, warnings } = same.imported(&old).unwrap();
    assert!(warnings[0].contains("X1 is now in the feed as it was put"), "{warnings:?}");
    let lifted = timetable.without_marks(&runs("X1", None, 5, 6), Time(0)).unwrap().timetable;
    assert_eq!(changes(&same.after(&lifted), &timetable), [""; 0]);
}

#[test]
fn a_relief_train_does_not_set_aside_the_train_that_it_relieves() {
    let short = Draft::simple().replacing("20300331", "20300310").timetable();
    let old = put(&short, &runs("T1 Relief", None, 20, 20), &["A 8:30", "B 9:30"], None, true);
    let expected = ["T1 Relief: A 08:30, B 09:30", "T1: A 08:00, B 09:00"];
    assert_eq!(runs_on(&Draft::simple().after(&old), 20), expected);
}

#[test]
fn an_import_that_lacks_what_a_kept_train_needs_is_refused_until_that_has_arrived() {
    let draft = Draft::simple().fleet("[consists.long]\ncars = ['coach', 'coach']");
    let put = |old: &Timetable, day, stops| {
        put(old, &runs("X1", None, day, day), stops, Some("long"), true)
    };
    let old = put(&put(&draft.timetable(), 5, &["C 8:00", "D 9:00"]), 20, &["B 8:00", "C 9:00"]);
    let renamed = draft.clone().replacing("D,Dover", "17,Dover").after(&old);
    assert_eq!(changes(&renamed, &old), [""; 0]);

    let without_dover = draft.clone().replacing("D,Dover,0,5\n", "");
    for (draft, cause) in [
        (&without_dover, "calls at Dover, which the feed lacks"),
        (&Draft::simple(), r#"was put with the consist "long", which fleet.toml lacks"#),
    ] {
        let error = draft.imported(&old).unwrap_err();
        assert!(
            error.starts_with(&format!("a kept edit: train X1 on 2030-03-05 {cause}")),
            "{error}"
        );
    }
    let later = Draft { now: instant("2030-03-10T00:00Z"), ..without_dover }.after(&old);
    assert_eq!(marks(&later), ["X1 put 20-20"]);
}

#[test]
fn marks_lapse_once_their_last_run_has_arrived() {
    let old = put(
        &Draft::simple().timetable(),
        &runs("N1", None, 4, 5),
        &["A 23:00", "D 60:00"],
        None,
        true,
    );
    let on = |now: &str| Draft { now: instant(now), ..Draft::simple() }.after(&old);
    assert_eq!(on("2030-03-07T12:00+08:00"), old);
    let later = on("2030-03-10T00:00+08:00");
    assert_eq!((marks(&later), runs_on(&later, 5).len()), (Vec::new(), 1));

    // One that is extended loses its past.
    let now = instant("2030-03-10T00:00+08:00");
    let old = remove(&Draft::simple().timetable(), &runs("T1", None, 1, 12));
    let new = old.without_train(&runs("T1", None, 13, 14), EditOptions { now, ..KEEP }).unwrap();
    assert_eq!(marks(&new.timetable), ["T1 removed 8-14"]);
}

#[test]
fn marks_have_a_limit() {
    let mut contents =
        remove(&Draft::simple().timetable(), &runs("T1", None, 5, 5)).contents().clone();
    contents.next_train.0 += limits::KEPT_EDITS as u32;
    let first = contents.kept[0].clone();
    let others = (2..=limits::KEPT_EDITS as u32).map(crate::TrainId);
    contents.kept.extend(others.map(|train| KeptEdit { train, ..first.clone() }));
    let full = Timetable::new(contents).unwrap();
    let error = full.without_train(&runs("T 1", None, 6, 6), KEEP).unwrap_err().to_string();
    assert_eq!(error, "more than 10000 kept edits, which is the limit");
}
