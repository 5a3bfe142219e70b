//! How cars become labelled places, and which are refused.

use super::*;
use crate::Stock;

#[test]
fn places_are_labelled_and_described_in_train_order() {
    let business = Section { places: Some(4), ..seats("business", 2, "AC F") };
    let cars = cars([
        vec![business, seats("second", 1, "ABC DF")],
        vec![berths("sleeper", 1, &["lower", "upper"]), seats("business", 1, " A")],
    ]);
    let consist = Consist::new(cars, 7).unwrap();
    let capacity = [("business", 5), ("second", 5), ("sleeper", 2), ("standing", 7)];
    assert_eq!(consist.capacity(), capacity.map(|(class, count)| (class.into(), count)));

    let stock = Stock::new(Arc::new(hourly_plan(2, consist)), START);
    let map = stock.seat_map(ride(0, 1), "", "", START).unwrap();
    let lines =
        map.iter().map(|it| format!("{}: {} {}", it.place, it.class, it.features.join(" ")));
    assert_eq!(
        lines.collect::<Vec<_>>(),
        [
            "1A in car 1: business window",
            "1C in car 1: business aisle",
            "1F in car 1: business window aisle",
            "2A in car 1: business window",
            "3A in car 1: second window",
            "3B in car 1: second middle",
            "3C in car 1: second aisle",
            "3D in car 1: second aisle",
            "3F in car 1: second window",
            "1-lower in car 2: sleeper lower",
            "1-upper in car 2: sleeper upper",
            "2A in car 2: business window aisle",
        ]
    );
}

#[test]
fn a_bad_section_is_named_with_its_fault() {
    let cut = |places| Section { places: Some(places), ..seats("second", 2, "AB C") };
    for (section, fault) in [
        (seats("", 1, "A"), "it has no class"),
        (seats("standing", 1, "A"), "kept for tickets without a seat"),
        (seats("second", 0, "A"), "at least one row"),
        (seats("second", 1, " "), "at least one row"),
        (berths("sleeper", 1, &[]), "at least one row"),
        (seats("second", 1, "A1"), "'1' is not a seat letter"),
        (seats("second", 1, "AB a"), "\"a\" appears twice"),
        (berths("sleeper", 1, &["lower", "lower"]), "\"lower\" appears twice"),
        (berths("sleeper", 1, &[""]), "a berth has no name"),
        (cut(3), "hold 4 to 6 places, so it cannot be cut to 3"),
        (cut(7), "hold 4 to 6 places, so it cannot be cut to 7"),
    ] {
        let cars = cars([vec![seats("first", 1, "A"), section]]);
        let message = Consist::new(cars, 0).unwrap_err().to_string();
        assert!(message.starts_with("car 1 (coach), section 2: "), "{message}");
        assert!(message.contains(fault), "{message}");
    }
}

#[test]
fn a_bad_train_is_refused() {
    let labelled =
        |label: &str| Car { label: label.into(), kind: "diner".into(), ..cars([vec![]]).remove(0) };
    let classes = (0..33).map(|class| seats(&class.to_string(), 1, "A")).collect();
    for (cars, message) in [
        (vec![labelled("1")], "it has no seats, berths or standing places"),
        (vec![labelled("")], "a car of type \"diner\" has no label"),
        (vec![labelled("a"), labelled("A")], "two cars are labelled \"A\""),
        (cars([vec![seats("second", 8_193, "A")]]), "it has more than 8192 seats and berths"),
        (cars([classes]), "it has more than 32 classes"),
    ] {
        assert_eq!(Consist::new(cars, 0).unwrap_err().to_string(), message);
    }
}
