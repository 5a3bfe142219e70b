//! A run stays the same run from import to import.

use super::*;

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
        .trip("v,A0,daily", &["A 8:10", "B 9:00"])
        .after(&old);
    assert_eq!(run(&new, "T1 A B 9"), run(&old, "T1 A B 9"));
    assert_eq!(run(&new, "T4 B A 9"), run(&old, "T2 B A 9"));
    assert_eq!(old.run(run(&new, "A0 A B 9")), None);
}

#[test]
fn the_nearest_departure_keeps_the_run() {
    let old = Draft::simple().trip("u,T1,daily", &["A 17:00", "B 18:00"]).timetable();
    let new = Draft::new()
        .trip("x,T1,daily", &["A 16:45", "B 17:45"])
        .trip("y,T1,daily", &["A 7:00", "B 8:00"])
        .trip("z,T1,daily", &["A 8:20", "B 9:20"])
        .after(&old);
    assert_eq!(run(&new, "T1 A B 9 08:20"), run(&old, "T1 A B 9 08:00"));
    assert_eq!(run(&new, "T1 A B 9 16:45"), run(&old, "T1 A B 9 17:00"));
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
    let other = Draft::new().trip("t,X9,daily", &["A 8:15", "B 9:00"]);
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
fn twins_of_a_line_stay_apart() {
    let twin = |id: &str| (format!("{id},,daily"), ["A 8:00", "B 9:00"]);
    let ((t, stops), (u, _)) = (twin("t"), twin("u"));
    let old = Draft::new().trip(&t, &stops).trip(&u, &stops).timetable();
    let new = Draft::new().trip(&u, &stops).after(&old);
    assert_ne!(run(&old, "t A B 1"), run(&old, "u A B 1"));
    assert_eq!(run(&new, "u A B 1"), run(&old, "u A B 1"));
}

#[test]
fn the_less_two_trips_share_the_nearer_in_time_they_must_be() {
    let leaving = |trip: &str, minutes: u32| {
        let [from, to] = [8 * 60, 9 * 60].map(|it| clock((it + minutes) * 60));
        Draft::new().trip(&format!("{trip},daily"), &[&format!("A {from}"), &format!("B {to}")])
    };
    for (was, is, bound) in [
        ("t,501", "t,501", 720),
        ("t,501", "u,IC 0501", 360),
        ("t,1510/1", "u,1511", 360),
        ("t,", "t,", 120),
        ("t,", "u,", 20),
        ("t,501", "t,777", 10),
        ("t,501", "u,777", 0),
        ("t,1510/1", "u,7300/1", 0),
        ("t,EC 1", "u,IC 1", 0),
    ] {
        let old = leaving(was, 0).timetable();
        let is_kept =
            |minutes| leaving(is, minutes).after(&old).run(run(&old, "t A B 9")).is_some();
        assert_eq!([is_kept(bound), is_kept(bound + 1)], [true, false], "{was} becomes {is}");
    }
}

#[test]
fn swapped_labels_leave_the_trains_alone_and_a_retiming_moves_them() {
    let hourly = |trips: [&str; 2], [a, b, c]: [&str; 3]| {
        let draft = Draft::new().trip(trips[0], &[&format!("A {a}"), &format!("B {b}")]);
        draft.trip(trips[1], &[&format!("A {b}"), &format!("B {c}")])
    };
    let old = hourly(["t,1,daily", "u,3,daily"], ["8:00", "9:00", "10:00"]).timetable();
    let swapped = hourly(["t,3,daily", "u,1,daily"], ["8:00", "9:00", "10:00"]).after(&old);
    let retimed = hourly(["t,1,daily", "u,3,daily"], ["9:00", "10:00", "11:00"]).after(&old);
    assert_eq!(run(&swapped, "3 A B 9"), run(&old, "1 A B 9"));
    assert_eq!(run(&retimed, "1 A B 9"), run(&old, "1 A B 9"));
}

#[test]
fn a_displacement_is_explained() {
    let old = Draft::new().trip("t,,daily", &["A 8:00", "B 9:00", "C 10:00"]).timetable();
    let why = |new: Draft| new.after(&old).why_displaced(&old, run(&old, "t A B 9"));
    assert_eq!(
        why(Draft::new().trip("u,,daily", &["A 21:00", "C 23:00"])),
        "the 08:00 from Ashford is gone, and the new 21:00 from Ashford is too unlike it to be the same train"
    );
    assert_eq!(
        why(Draft::new().trip("t,,daily", &["A 8:00", "C 10:00"])),
        "it no longer serves Boxley"
    );
    assert_eq!(
        why(Draft::new().trip("u,7,daily", &["C 8:00", "D 9:00"])),
        "the timetable no longer has it"
    );
}

#[test]
fn a_retry_is_led_to_its_run_by_a_trip_id_that_has_gone() {
    let old = Draft::simple().timetable();
    let mut new = Draft::new().trip("u,T1,daily", &["A 8:00", "B 9:00"]).after(&old);
    let now = instant("2030-03-01T00:00Z");
    new.remember(&old, &new.changes_since(&old), now..=now);
    assert_eq!(new.former_runs(&query("t A B 9"))[0].0, run(&old, "t A B 9"));
}
