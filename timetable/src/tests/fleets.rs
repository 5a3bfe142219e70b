//! What the fleet file means, and how its faults are reported.

use std::sync::Arc;

use super::*;

#[test]
fn the_first_entry_that_covers_a_date_wins() {
    let fleet = r#"
        [consists]
        long = { cars = ["coach", "coach"], standing = 9 }
        same = { cars = ["coach"] }
        [[assign]]
        trains = ["t?"]
        consist = "long"
        from_date = 2030-03-10
        to_date = "2030-03-11"
        [[assign]]
        trains = ["u"]
        consist = "same"
    "#;
    let timetable =
        Draft::simple().trip("u,X1,daily", &["A 8:00", "B 9:00"]).fleet(fleet).timetable();
    let consist =
        |text| &timetable.plans()[found(&timetable, text).scheduled.plan.0 as usize].consist;
    let cars =
        ["T1 A B 9", "T1 A B 10", "T1 A B 11", "T1 A B 12"].map(|text| consist(text).cars().len());
    assert_eq!(cars, [1, 2, 2, 1]);
    assert_eq!(consist("T1 A B 10").cars()[1].label, "2");
    assert!(Arc::ptr_eq(consist("X1 A B 10"), consist("T1 A B 9")));
    assert_eq!(timetable.summary().trains, 2);
}

#[test]
fn car_types_and_consists_are_kept_by_name() {
    let timetable = Draft::simple().timetable();
    let consist = timetable.consist("short").unwrap();
    assert_eq!(timetable.car_type("coach").unwrap(), consist.cars()[0].sections);
    let unknown = timetable.car_type("bus").unwrap_err();
    assert_eq!(unknown, r#"the fleet file has no car type "bus"; it has coach"#);
}

#[test]
fn entries_that_match_nothing_are_warnings() {
    let draft = Draft::simple()
        .fleet("[cities]\nDover = ['Z']\n[[assign]]\ntrains = ['G*']\nconsist = 'short'");
    assert_eq!(
        draft.warnings(),
        [
            r#"fleet.toml, line 2: a search for "Dover" will find the station, not the city"#,
            r#"fleet.toml, line 2: the feed has no station "Z""#,
            "fleet.toml, line 5: this [[assign]] applies to no run",
        ]
    );
}

#[test]
fn errors_name_line_and_cause() {
    for (toml, error) in [
        ("[sale]\npresale = 3", "2: unknown field `presale`"),
        ("[sale]\npresale_days = 9999", "2: more than 3660 presale_days"),
        ("[cities]\nX = ['A']\nY = ['A']", r#"3: station "A" is in the city "X" too"#),
        ("[consists.c]\ncars = ['bus']", r#"2: there is no car "bus""#),
        ("[consists.c]\ncars = []", r#"1: consist "c": it has no seats"#),
        ("[[assign]]\ntrains = []\nconsist = 'c'", r#"3: there is no consist "c""#),
        (
            "[[assign]]\ntrains = []\nconsist = 'short'\nto_date = '1/2/2030'",
            r#"4: "1/2/2030" is not a date"#,
        ),
    ] {
        Draft::simple().fleet(toml).assert_refused(&format!("fleet.toml, line {error}"));
    }
    for (old, new, error) in [
        (r#", letters = "AB CD""#, "", "fleet.toml, line 3: a section needs either"),
        ("AB CD", "AB BD", r#"fleet.toml, line 3: car "coach", section 1: "B" appears twice"#),
        ("rows = 2", "rows = 65535", r#"fleet.toml, line 4: consist "short": it has more than"#),
        ("*", "G*", r#"trips.txt, line 2: no [[assign]] in fleet.toml gives train "T1" a consist"#),
    ] {
        Draft::simple().replacing(old, new).assert_refused(error);
    }
}
