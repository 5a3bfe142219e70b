//! A fleet file without its feed. [`Draft::after`] also tries that on every other test's timetable.

use super::edits::{changes, runs};
use super::kept::put;
use super::*;

const LONG: &str = "[consists.long]\ncars = ['coach', 'coach']\n";

#[test]
fn it_gives_what_the_feed_would_give_with_it() {
    let apart = Draft::new()
        .trip("t,501,daily", &["A 8:00", "B 9:00"])
        .trip("u,502,daily", &["B 9:02", "C 10:00"])
        .trip("v,7,daily", &["A 12:00", "B 13:00"])
        .trip("w,8,daily", &["B 13:05", "C 14:00"])
        .trip("x,9,daily", &["B 13:10", "D 15:00"])
        .linking("v", "w")
        .linking("v", "x");
    let first = apart.timetable();
    let booked = ["501 A B 5", "502 B C 5"].map(|it| run(&first, it));
    let railway = apart.linking("t", "u").booked(&booked);
    let fleets = [
        String::new(),
        format!("{LONG}[[assign]]\ntrains = [9, 501]\nweekdays = ['tue']\nconsist = 'long'"),
        "cities.Coast = ['A', 'D']\nsale = { presale_days = 9, close_minutes_before = 5 }\n\
         opening = [{ stations = ['Coast'], time = '8:00', from_date = 2030-03-04 }]\n\
         [[rule]]\nname = 'a'\nroutes = ['Coast']\nto_date = 2030-03-20\n\
         reserve = { places = { count = 2, seat_class = 'second' }, rides.origins = ['Coast'] }"
            .into(),
    ];
    for old in &fleets {
        let old = railway.clone().fleet(old).after(&first);
        let old = put(&old, &runs("8", None, 10, 12), &["A 12:30", "C 14:30"], None, true);
        assert!(old.merged_runs().count() > 0);
        for new in fleets.iter().map(|it| railway.clone().fleet(it)) {
            let [alone, with_feed] = [new.imported_without_feed(&old), new.imported(&old)];
            assert_eq!(alone.unwrap().timetable, with_feed.unwrap().timetable);
        }
    }
    let warnings = railway.imported_without_feed(&railway.after(&first)).unwrap().warnings;
    assert!(matches!(&warnings[..], [only] if only.contains("each has a car 1")), "{warnings:?}");
}

#[test]
fn edits_stand_and_take_the_new_rules_and_cars() {
    let draft = Draft::simple().fleet(LONG);
    let old = put(
        &draft.timetable(),
        &runs("X1", None, 5, 5),
        &["C 8:00", "D 9:00"],
        Some("long"),
        false,
    );
    let old = put(&old, &runs("T1", None, 6, 6), &["A 20:00", "B 21:00"], None, false);
    let old =
        old.without_train(&runs("T1", None, 7, 31), EditOptions::default()).unwrap().timetable;

    let longer = draft.clone().replacing("['coach', 'coach']", "['coach', 'coach', 'coach']");
    let mut longer = longer.replacing("cars = [\"coach\"]", "cars = ['coach']\nstanding = 1");
    longer.fleet += "[[rule]]\nname = 'a'\nquota.max = 1";
    let new = longer.imported_without_feed(&old).unwrap().timetable;
    let expected = ["#1 T1 [Cars, Rules] 6 in 1-6", "#2 X1 [Cars, Rules] 1 in 5-5"];
    assert_eq!(changes(&new, &old), expected);
    assert_eq!(plan(&new, run(&new, "X1 C D 5")).consist.cars().len(), 3);

    let error = Draft::simple().imported_without_feed(&old).unwrap_err();
    assert!(
        error.contains(r#"X1 was put with the consist "long", which fleet.toml lacks"#),
        "{error}"
    );
}

#[test]
fn what_needs_the_feed_is_refused() {
    let refusal = |draft: Draft, old| draft.imported_without_feed(old).unwrap_err();
    let none = Timetable::default();
    assert!(refusal(Draft::simple(), &none).starts_with("fleet.toml: there is no timetable yet"));

    let leave_out = "[[leave_out]]\nweekdays = ['sun']";
    let old = Draft::simple().fleet(leave_out).timetable();
    for (fleet, error) in [
        ("", "fleet.toml: a change to [[leave_out]] needs the feed"),
        ("[[leave_out]]\nweekdays = ['sat']", "fleet.toml, line 1: a change to [[leave_out]]"),
        (
            &format!("feed.train_number = 'x'\n{leave_out}"),
            "fleet.toml, line 1: a change to [feed]",
        ),
    ] {
        let found = refusal(Draft::simple().fleet(fleet), &old);
        assert!(found.starts_with(error), "{found}");
    }
    let unassigned = Draft::simple().fleet(leave_out).replacing("[\"*\"]", "['X*']");
    assert!(refusal(unassigned, &old).starts_with("the timetable in force: no [[assign]]"));

    // The first release stored no routes.
    let mut contents = Draft::simple().timetable().contents().clone();
    contents.trips[0].listing.parts[0].route = Default::default();
    let by_route = Draft::simple().fleet("[[opening]]\nroutes = ['Coast']\ntime = '8:00'");
    let found = refusal(by_route, &Timetable::new(contents).unwrap());
    assert!(found.starts_with("fleet.toml, line 1: this goes by routes"), "{found}");
}

#[test]
fn a_train_that_was_put_with_one_of_two_equal_consists_is_not_guessed_at() {
    let fleet = |big: usize, charter: usize| {
        let consist = |name, cars| format!("[consists.{name}]\ncars = {:?}\n", vec!["coach"; cars]);
        Draft::simple().fleet(&(consist("big", big) + &consist("charter", charter)))
    };
    let (first, own) = (fleet(2, 2).timetable(), runs("X9", None, 5, 5));
    let put = |keep| put(&first, &own, &["C 8:00", "D 9:00"], Some("charter"), keep);
    let cars = |draft: Draft, old| {
        let new = draft.imported_without_feed(&old)?.timetable;
        Ok::<_, String>(plan(&new, run(&new, "X9 C D 5")).consist.cars().len())
    };
    assert_eq!(cars(fleet(4, 4), put(false)), Ok(4));
    assert_eq!(cars(fleet(4, 2), put(true)), Ok(2));
    let arrived = Draft { now: instant("2030-03-08T00:00Z"), ..fleet(4, 2) };
    assert!(cars(arrived, put(false)).is_ok());
    for draft in [fleet(4, 2), fleet(4, 2).replacing("charter", "other")] {
        let error = cars(draft, put(false)).unwrap_err();
        assert!(error.contains("X9 was put with one of the equal consists"), "{error}");
    }
}
