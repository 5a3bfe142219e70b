//! Rules that ask for a number of places.

use super::edits::runs;
use super::kept::put;
use super::*;

fn rule(name: &str, count: u32) -> String {
    format!(
        "[[rule]]\nname = '{name}'\nblock.places = {{ count = {count}, seat_class = 'second' }}\n"
    )
}

fn seats(timetable: &Timetable, day: i8) -> Vec<String> {
    let rules = &plan(timetable, run(timetable, &format!("T1 A B {day}"))).rules;
    Vec::from_iter(rules.iter().map(|rule| {
        let seats = Vec::from_iter(rule.mentions().seats().iter().map(|it| it.seat.clone()));
        format!("{} {}", rule.name, seats.join(" "))
    }))
}

#[test]
fn seats_stay_with_their_rule_while_they_fit() {
    let old = Draft::simple().fleet(&rule("tour", 2)).timetable();
    assert_eq!(seats(&old, 5), ["tour 2C 2D"]);
    let draft = Draft::simple().fleet(&(rule("school", 2) + &rule("tour", 2)));
    let new = draft.after(&old);
    assert_eq!(seats(&new, 5), ["school 2A 2B", "tour 2C 2D"]);
    assert_eq!(draft.imported(&old).unwrap().warnings, [""; 0]);
    assert_eq!(draft.imported_without_feed(&old).unwrap().timetable, new);

    let retimed = put(&new, &runs("T1", None, 5, 5), &["A 9:00", "B 10:00"], None, true);
    assert_eq!(seats(&retimed, 5), seats(&new, 5));
    assert_eq!(seats(&draft.after(&retimed), 5), seats(&new, 5));

    let crew = "[[rule]]\nname = 'crew'\nblock.places.seats = [{ car = 1, seat = '2D' }]\n";
    let draft = Draft::simple().fleet(&(rule("tour", 2) + crew));
    assert_eq!(seats(&draft.after(&old), 5), ["tour 2B 2C", "crew 2D"]);
    let warnings = draft.imported(&old).unwrap().warnings;
    assert!(matches!(&warnings[..], [only] if only.contains("no longer fit")), "{warnings:?}");
}

#[test]
fn too_few_places_are_an_error_unless_a_named_car_or_seat_is_missing() {
    let draft = |places, origins| {
        Draft::simple().fleet(&format!(
            "[[rule]]\nname = 'a'\nreserve = {{ sellers = ['x'], rides.origins = {origins}, \
             places = {{ count = 9, seat_class = 'second'{places} }} }}"
        ))
    };
    draft("", "['A', 'D']").assert_refused(r#"fleet.toml, line 2: in rule "a", only 8 places"#);
    draft(", cars = [1, 2]", "['A']").assert_warns("so it is left out");
}

#[test]
fn the_work_of_choosing_has_a_limit() {
    let rules: String = (0..256).map(|name| rule(&name.to_string(), 8_000)).collect();
    let error = "trips.txt, line 2: more than 250000000 steps to choose the places";
    Draft::simple().fleet(&rules).assert_refused(error);
}
