//! `railstock find` and `railstock manifest`, as typed.

use railstock_proto::v1::{BookRequest, Passenger};

use crate::support::*;

/// The words of each line, with `ID` for a booking's id.
fn words(output: &str) -> Vec<String> {
    let masked = |word| if str::matches(word, '-').count() == 3 { "ID" } else { word };
    output
        .lines()
        .map(|line| Vec::from_iter(line.split_whitespace().map(masked)).join(" "))
        .collect()
}

fn book(desk: &Desk, line: &str) -> String {
    let booked = desk.command(&format!("book {line} --json")).json();
    booked["booking"]["id"].as_str().unwrap_or_else(|| panic!("{booked}")).to_owned()
}

#[tokio::test]
async fn find_looks_for_a_passenger_and_a_reference_and_lists_a_day_in_order() {
    let desk = Desk::open();
    book(
        &desk,
        "G1 RIV SEA DAY --passenger staff-li --passenger bo --reference staff-li --confirm",
    );
    book(&desk, "G5 NOR RIV DAY --passenger staff-li");
    book(&desk, "G3 LAK SEA DAY --reference staff-li");
    let day = desk.day;
    let lines = [
        "Booking State Date Departs Train From To Passengers Reference Seller".to_owned(),
        format!("ID held {day} 06:00 G5 北岭 河口 staff-li"),
        format!("ID confirmed {day} 09:02 G1 河口 南海湾 staff-li, bo staff-li"),
        format!("ID held {day} 10:32 G3 Lakeside 南海湾 staff-li"),
    ];
    assert_eq!(words(&desk.command("find staff-li").success()), lines);
    assert_eq!(words(&desk.command("find --passenger staff-li").success()), lines[..3]);
    assert_eq!(words(&desk.command("find --reference staff-li").success())[1..], lines[2..]);
    assert_eq!(desk.command("find staff-li --json").json()["bookings"][2]["train"], "G3");

    let cut = desk.command("find staff-li --limit 2");
    assert!(cut.stderr.contains("there are more than 2"), "{cut:?}");
    assert_eq!(cut.success().lines().count(), 3);
    assert_eq!(desk.command("find staff-li --seller nobody").success(), "No bookings found.\n");
    assert!(desk.command("find").failure().contains("required"));
    assert!(desk.command("find a --reference b").failure().contains("cannot be used with"));
}

#[tokio::test]
async fn a_manifest_goes_through_the_train_and_can_be_narrowed_to_cars() {
    let desk = Desk::open();
    book(&desk, "G1 NOR SEA DAY --class standing --passenger sam --confirm");
    book(&desk, "G1 RIV SEA DAY --seat 2:1A --passenger cy");
    book(&desk, "G1 NOR RIV DAY --seat 2:1A --confirm");
    let pair = book(
        &desk,
        "G1 NOR LAK DAY --passenger al --passenger bo --seat 1:2F --seat 1:1A --confirm",
    );
    desk.command(&format!("cancel {pair} --ticket 2")).success();
    let gone = book(&desk, "G1 NOR SEA DAY --passenger gone");
    desk.command(&format!("cancel {gone}")).success();

    let all = words(&desk.command("manifest G1 DAY").success());
    assert_eq!(all[0], format!("G1 on {}: 4 tickets", desk.day));
    assert_eq!(
        all[2..],
        [
            "Car Seat Class Passenger From To Booking",
            "1 2F first al 北岭 Lakeside ID",
            "2 1A second - 北岭 河口 ID",
            "2 1A second cy 河口 南海湾 ID held",
            "- - standing sam 北岭 南海湾 ID",
        ]
    );
    assert_eq!(words(&desk.command("manifest G1 DAY --car 2").success())[3..], all[4..6]);
    assert_eq!(words(&desk.command("manifest G1 DAY --car 2,1").success())[3..], all[3..6]);
    assert_eq!(
        desk.command("manifest G3 DAY").success(),
        format!("G3 on {}: 0 tickets\n", desk.day)
    );
    for (flags, cause) in [
        ("--car 9", "G1 has no car \"9\"; its cars are 1, 2"),
        ("--station EAS", "G1 does not call at \"EAS\", only at 北岭, 河口"),
        ("--only boarding", "--station"),
        ("--csv --json", "not both"),
    ] {
        let failure = desk.command(&format!("manifest G1 DAY {flags}")).failure();
        assert!(failure.contains(cause), "{failure}");
    }
}

#[tokio::test]
async fn a_station_sees_who_boards_alights_stays_and_changes_seat() {
    let desk = Desk::open();
    book(&desk, "G5 NOR RIV DAY --seat 1:1A --passenger al --confirm");
    book(&desk, "G5 RIV SEA DAY --seat 1:1B --passenger bo --confirm");
    book(&desk, "G5 NOR SEA DAY --max-seat-changes 1 --passenger cy --confirm");
    assert_eq!(
        words(&desk.command("manifest G5 DAY --station RIV").success())[2..],
        [
            "Car Seat Class Passenger From To At 河口 Booking",
            "1 1A second al 北岭 河口 alights ID",
            "1 1A second cy 河口 南海湾 moves in ID from 1:1B",
            "1 1B second cy 北岭 河口 moves out ID then 1:1A",
            "1 1B second bo 河口 南海湾 boards ID",
        ]
    );
    let who = |train: &str, flags: &str| -> Vec<String> {
        let manifest = desk.command(&format!("manifest {train} DAY --json {flags}")).json();
        let places = manifest["places"].as_array().unwrap().iter();
        let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
        places
            .map(|it| format!("{} {}", text(&it["passengerId"]), text(&it["atStation"])))
            .collect()
    };
    assert_eq!(who("G5", "--station 河口 --only boarding"), ["bo boards"]);
    assert_eq!(who("G5", "--station RIV --only alighting"), ["al alights"]);
    assert_eq!(who("G5", "--station RIV --only on-board"), ["cy moves in", "bo boards"]);
    assert_eq!(who("G5", "--station lakeside"), ["cy stays", "bo stays"]);

    book(&desk, "R2 RIV LAK DAY --passenger al");
    book(&desk, "R2 VI1 RIV DAY --passenger bo");
    assert_eq!(who("R2", "--station RIV"), ["al boards", "bo alights"]);
}

#[tokio::test]
async fn what_a_seller_wrote_stays_text_on_a_terminal_and_in_a_spreadsheet() {
    let desk = Desk::open();
    let (id, reference) = ("=cmd(\"a,b\")\u{1b}[2J\n", "@staff-formula");
    let passenger = Passenger { id: id.into(), ..seat("2:1A") };
    let request = party(&desk.ride("G1", "NOR", "SEA"), &[passenger]);
    desk.book(BookRequest { reference: reference.into(), ..request }).await.unwrap();

    for (command, column) in
        [("manifest G1 DAY", "passenger_id"), ("find @staff-formula", "passengers")]
    {
        let table = desk.command(command).success();
        assert!(table.contains(r#"=cmd("a,b")\u{1b}[2J\n"#), "{table}");
        let sheet = desk.command(&format!("{command} --csv")).success();
        let mut reader = csv::Reader::from_reader(sheet.as_bytes());
        let (header, row) =
            (reader.headers().unwrap().clone(), reader.records().next().unwrap().unwrap());
        let cell = |name| &row[header.iter().position(|it| it == name).unwrap()];
        assert_eq!(cell(column), r#"'=cmd("a,b")\u{1b}[2J\n"#);
        assert_eq!(cell("reference"), "'@staff-formula");
    }
    assert_eq!(desk.command("manifest G1 DAY --json").json()["places"][0]["passengerId"], id);
}
