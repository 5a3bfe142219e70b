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
        Draft::simple().trip("u,X2,daily", &["A 8:00", "B 9:00"]).fleet(fleet).timetable();
    let consist =
        |text| &timetable.plans()[found(&timetable, text).scheduled.plan.0 as usize].consist;
    let cars =
        ["T1 A B 9", "T1 A B 10", "T1 A B 11", "T1 A B 12"].map(|text| consist(text).cars().len());
    assert_eq!(cars, [1, 2, 2, 1]);
    assert_eq!(consist("T1 A B 10").cars()[1].label, "2");
    assert!(Arc::ptr_eq(consist("X2 A B 10"), consist("T1 A B 9")));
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

#[test]
fn entries_select_by_route_type_agency_and_weekday() {
    let draft = (Draft::simple().replacing(
        "agency_timezone\nAsia/Shanghai",
        "agency_timezone,agency_id,agency_name\nAsia/Shanghai,a,Rail\nAsia/Shanghai,b,Road",
    ))
    .with("routes.txt", "sev,Replacement,714,b")
    .trip("u,B1,daily,sev", &["A 10:00", "B 11:00"]);
    draft.assert_warns("this [[assign]] gives a train's cars to the buses B1");
    // The 9th is a Saturday.
    for (keys, expected) in [
        ("routes = ['SEV']", [false, false, true, true]),
        ("routes = ['coast']", [true, true, false, false]),
        ("route_types = [714]", [false, false, true, true]),
        ("route_types = ['rail']\nweekdays = ['Sat', 7]", [false, true, false, false]),
        ("agencies = ['Road']\ntrains = ['B?']", [false, false, true, true]),
        ("agencies = ['b']\ntrains = ['T1']", [false; 4]),
    ] {
        let rides = ["T1 A B 8", "T1 A B 9", "B1 A B 8", "B1 A B 9"];
        let assigned = draft.clone().fleet(&format!(
            "[consists.bus]\ncars = []\nstanding = 9\n[[assign]]\n{keys}\nconsist = 'bus'"
        ));
        let (assigned, left_out) = (
            assigned.timetable(),
            draft.clone().fleet(&format!("[[leave_out]]\n{keys}")).timetable(),
        );
        assert_eq!(
            rides.map(|it| plan(&assigned, run(&assigned, it)).consist.standing() > 0),
            expected,
            "{keys}"
        );
        assert_eq!(rides.map(|it| left_out.resolve(&query(it)).is_err()), expected, "{keys}");
    }
}

#[test]
fn a_trip_that_is_left_out_may_have_problems() {
    let draft = Draft::simple()
        .trip("u,B1,daily", &["A 9:00", "Z 8:00"])
        .fleet("leave_out = [{ trains = ['B*'] }]");
    assert_eq!(draft.warnings(), [r#"fleet.toml, line 1: this leaves out "u""#]);
}

#[test]
fn cars_have_labels_numbers_features_and_compartments() {
    let with_section = |keys: &str| {
        let draft =
            Draft::simple().replacing("cars = [\"coach\"]", "cars = ['coach']\nlabels = [21]");
        draft.replacing(
            "CD\" }",
            &format!("CD\", {keys} }}, {{ class = 'bicycle', numbers = [201] }}"),
        )
    };
    let draft = with_section(
        "numbers = ['11-14', '28-26', 45], compartment_rows = 2, features = { quiet = true, table = ['A', '26-27'] }",
    );
    let timetable = draft.timetable();
    let Found { scheduled, ride } = found(&timetable, "T1 A B 5");
    let stock = railstock_stock::Stock::new(timetable.plans()[0].clone(), scheduled.day_start);
    let seats = stock.seat_map(ride, "", "", ride.opens).unwrap();
    let shown = |at: usize| {
        let (seat, spot) = (&seats[at], seats[at].spot);
        format!(
            "{} {} {}/{}/{}",
            seat.place,
            seat.features.join("+"),
            spot.row,
            spot.column,
            spot.compartment
        )
    };
    let expected = [
        "11 in car 21 window+quiet+table 1/1/1",
        "26 in car 21 aisle+quiet+table 2/4/1",
        "45 in car 21 window+quiet 2/5/1",
        "201 in car 21 bicycle 3/1/0",
    ];
    assert_eq!([0, 6, 7, 8].map(shown), expected);

    for (keys, error) in [
        ("numbers = ['1-7']", r#"car "coach", section 1: it has 8 places and 7 numbers"#),
        ("numbers = ['194-201']", r#"car "coach", section 2: the car has two places numbered 201"#),
        ("numbers = ['1 to 8']", r#""1 to 8" is not a number, or a range"#),
        (
            "features.table = ['3A']",
            r#"car "coach", section 1: the feature "table" names "3A", which"#,
        ),
        ("features.table = []", "a feature is true, or a list of places"),
    ] {
        with_section(keys).assert_refused(&format!("fleet.toml, line 3: {error}"));
    }
}

#[test]
fn a_rule_that_can_have_no_effect_is_a_warning() {
    let rule = |keys| Draft::simple().fleet(&format!("[[rule]]\nname = 'r'\n{keys}"));
    rule("quota = { max = 1, rides = { origins = ['B'], destinations = ['A'] } }")
        .assert_warns("so it matches no ride on T1");
    rule("reserve.places.cars = [1]")
        .assert_warns("no origin, destination, product or seller is named");
}
