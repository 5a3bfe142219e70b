//! The fleet file's sale rules.

use railstock_stock::{Buyers, Names, Rule, RuleKind};

use super::*;

fn rules_on(timetable: &Timetable, day: i8) -> &[Rule] {
    &timetable.plans()[found(timetable, &format!("T1 A B {day}")).scheduled.plan.0 as usize].rules
}

#[test]
fn every_entry_applies_on_its_dates_but_only_the_first_of_a_name() {
    let fleet = r#"
        cities = { Coast = ["A", "D"] }
        [[rule]]
        name = "cap"
        trains = ["T*"]
        from_date = 2030-03-10
        to_date = 2030-03-20
        quota = { rides = { origins = ["coast"], destinations = ["Boxley"], and_beyond = true }, max = 1 }
        [[rule]]
        name = "crew"
        trains = ["t"]
        from_date = 2030-03-15
        block.places = { cars = [1], seats = [{ car = "1", seat = "2D" }] }
        release_before = "1d 30m"
        [[rule]]
        name = "cap"
        trains = ["*"]
        quota.max = 2
    "#;
    let draft = Draft::simple().fleet(fleet);
    let timetable = draft.timetable();
    assert_eq!(draft.warnings(), [""; 0]);
    let shown = |day| {
        Vec::from_iter(rules_on(&timetable, day).iter().map(|rule| match rule.kind {
            RuleKind::Quota { max, .. } => format!("{} {max}", rule.name),
            _ => rule.name.to_string(),
        }))
    };
    let expected = ["cap 2", "cap 1", "cap 1, crew", "crew, cap 2"];
    assert_eq!([9, 10, 20, 21].map(|day| shown(day).join(", ")), expected);

    let [Rule { kind: RuleKind::Quota { rides, .. }, .. }, crew] = rules_on(&timetable, 20) else {
        panic!("a quota comes first")
    };
    assert_eq!(rides.origins[0].stations, ["A", "D"]);
    assert_eq!(rides.destinations, [timetable.endpoint("Boxley").unwrap()]);
    assert!(rides.and_beyond);
    assert_eq!(crew.release_before_seconds, Some(88_200));
}

#[test]
fn what_a_train_lacks_matches_nothing_with_a_warning() {
    let draft = Draft::simple().fleet(
        "[[rule]]\nname = 'a'\ntrains = ['*']\n\
         quota = { rides.origins = ['A', 'C', 'Z'], seat_class = 'first', max = 1 }\n\
         [[rule]]\nname = 'b'\ntrains = ['*']\n\
         reserve.places = { cars = [2], seats = [{ car = 1, seat = '9A' }] }\n\
         [[rule]]\nname = 'c'\ntrains = ['G1']\nquota.max = 0",
    );
    let expected = [
        "10: this [[rule]] applies to no run",
        r#"2: in rule "a", the class "first" matches nothing on T1"#,
        r#"2: in rule "a", the station or city "C" matches nothing on T1"#,
        r#"2: in rule "a", the station or city "Z", which the feed lacks, matches nothing on T1"#,
        r#"6: in rule "b", car 2 matches nothing on T1"#,
        r#"6: in rule "b", no origin, destination, product or seller is named, so the places are kept from nobody on T1"#,
        r#"6: in rule "b", seat 9A in car 1 matches nothing on T1"#,
    ];
    assert_eq!(draft.warnings(), expected.map(|warning| format!("fleet.toml, line {warning}")));
    assert_eq!(rules_on(&draft.timetable(), 1).len(), 2);
}

#[test]
fn errors_name_line_and_cause() {
    for (rest, error) in [
        ("", "2: a rule needs exactly one of"),
        ("quota.max = 1\nblock.places.cars = [1]", "2: a rule needs exactly one of"),
        ("quota = {}", "4: missing field `max`"),
        ("quota = { max = 1, class = 'first' }", "4: unknown field `class`"),
        ("block.places = {}", "2: the rule's places name no cars"),
        ("block.places.cars = [1.5]", "4: this must be a label"),
        ("block.places.count = 2", "4: count needs a seat_class"),
        ("block.places = { cars = [1], seat_class = 'second' }", "4: seat_class needs a count"),
        ("block.places = { count = 0, seat_class = 'second' }", "4: count must be at least 1"),
        (
            "block.places = { count = 9, seat_class = 'second' }",
            r#"2: in rule "a", only 8 places of class "second" are free and in no other rule on T1"#,
        ),
        ("block = { places.cars = [1], sellers = ['a'] }", "4: unknown field `sellers`"),
        ("quota = { max = 1, products = [''] }", "4: this must be a label"),
        (&format!("quota.max = 1\nquota.sellers = {:?}", [1; 65]), "5: more than 64 products or"),
        ("quota.max = 1\napplies_before = 'soon'", r#"5: "soon" is not a duration"#),
        ("quota.max = 1\nrelease_before = 24", r#"5: "24" is not a duration"#),
        ("quota.max = 1\nrelease_before = '-1h'", r#"5: "-1h" is not a duration"#),
        ("quota.max = 1\nfrom_date = 2030-03-02\nto_date = 2030-03-01", "6: to_date is before"),
    ] {
        let fleet = format!("[[rule]]\nname = 'a'\ntrains = ['*']\n{rest}");
        Draft::simple().fleet(&fleet).assert_refused(&format!("fleet.toml, line {error}"));
    }
    let rule = |name| format!("[[rule]]\nname = '{name}'\ntrains = ['*']\nquota.max = 1\n");
    let too_many: String = (0..=railstock_stock::limits::RULES).map(rule).collect();
    Draft::simple().fleet(&too_many).assert_refused("trips.txt, line 2: more than 256 rules");
}

#[test]
fn rules_name_buyers_count_by_leg_and_start_at_a_time() {
    let draft = Draft::simple().fleet(
        r#"
        [[rule]]
        name = "saver"
        quota = { max = 3, per_leg = true, products = ["saver"], except_sellers = ["desk", 7] }
        applies_before = "2d"
        [[rule]]
        name = "tour"
        reserve = { places.cars = [1], sellers = ["tours"], products = ["group"] }
        [[rule]]
        name = "never"
        quota = { max = 0, sellers = ["web"], except_products = ["flex"] }
        applies_before = "1h"
        release_before = "2h"
        "#,
    );
    let never =
        r#"in rule "never", it would be released before it applies, so it never does on T1"#;
    assert_eq!(draft.warnings(), [format!("fleet.toml, line 10: {never}")]);
    let timetable = draft.timetable();
    let names = |only: &[&str], except: &[&str]| Names {
        only: only.iter().copied().map(Into::into).collect(),
        except: except.iter().copied().map(Into::into).collect(),
    };
    let expected = [
        Buyers { products: names(&["saver"], &[]), sellers: names(&[], &["desk", "7"]) },
        Buyers { products: names(&["group"], &[]), sellers: names(&["tours"], &[]) },
        Buyers { products: names(&[], &["flex"]), sellers: names(&["web"], &[]) },
    ];
    let rules = rules_on(&timetable, 1);
    assert_eq!(Vec::from_iter(rules.iter().map(|it| it.buyers.clone())), expected);
    assert!(matches!(rules[0].kind, RuleKind::Quota { max: 3, per_leg: true, .. }));
    assert_eq!(rules[0].applies_before_seconds, Some(2 * 86_400));
}

#[test]
fn counted_places_avoid_the_named_ones_and_each_other() {
    let draft = Draft::simple().trip("u,T2,daily", &["A 18:00", "B 19:00"]).fleet(
        r#"
        [[rule]]
        name = "tour"
        reserve = { places = { count = 3, seat_class = "second" }, sellers = ["tours"] }
        [[rule]]
        name = "berths"
        block.places = { count = 1, seat_class = "sleeper" }
        [[rule]]
        name = "crew"
        trains = ["T1"]
        block.places.seats = [{ car = 1, seat = "1A" }, { car = 1, seat = "2D" }]
        [[rule]]
        name = "spare"
        block.places = { count = 3, seat_class = "second", cars = [1] }
        "#,
    );
    draft.assert_warns(r#"line 6: in rule "berths", the run has no seats or berths of class "sleeper", so it is left out on T1, T2"#);
    let timetable = draft.timetable();
    let seats = |ride| {
        Vec::from_iter(plan(&timetable, run(&timetable, ride)).rules.iter().map(|rule| {
            let seats = Vec::from_iter(rule.mentions().seats().iter().map(|it| it.seat.clone()));
            format!("{} {}", rule.name, seats.join(" "))
        }))
    };
    assert_eq!(seats("T1 A B 1"), ["tour 2A 2B 2C", "crew 1A 2D", "spare 1B 1C 1D"]);
    assert_eq!(seats("T2 A B 1"), ["tour 2B 2C 2D", "spare 1B 1C 1D"]);
}
