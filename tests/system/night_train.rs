//! The worked example of `docs/input-files.md`, at a terminal.

use crate::support::railway::{Day, FLEET, Files};
use crate::support::*;

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/night-train");

#[test]
fn the_night_train_is_sold_as_the_manual_says() {
    let (gtfs, fleet) = (format!("{EXAMPLE}/gtfs"), format!("{EXAMPLE}/fleet.toml"));
    let mut server = Server::start(&["dev", "--timetable", &gtfs, "--fleet", &fleet]);
    server.suggestions();
    let command = |line: &str| {
        let line = line.replace("DAY", &Day::from_today(5).to_string());
        run(railstock(&Vec::from_iter(line.split(' '))).args(["--addr", &server.addr]))
    };
    let book = |line: &str| {
        let booked = command(&format!("book {line} --json")).json();
        let tickets =
            booked["booking"]["tickets"].as_array().unwrap_or_else(|| panic!("{booked}")).iter();
        let place = |it: &serde_json::Value| {
            ["car", "seat"].map(|key| it["seatings"][0]["place"][key].as_str().unwrap().to_owned())
        };
        Vec::from_iter(tickets.map(|ticket| place(ticket).join(":"))).join(" ")
    };
    let offers = |line: &str| {
        command(&format!("search {line} DAY --json")).json()["offers"].as_array().unwrap().len()
    };
    assert_eq!(["Vienna Linz", "VIE Koln", "Wien Hamburg"].map(offers), [2, 1, 1]);

    assert_eq!(
        book("40490 Vienna Cologne DAY --class=couchette --count=4"),
        "32:11 32:13 32:15 32:12"
    );
    assert_eq!(book("40490 Vienna Cologne DAY --class=couchette --count=3"), "32:21 32:23 32:25");
    assert_eq!(book("490 Wien Hamburg DAY --require=wheelchair --extra=bicycle"), "21:41 21:201");
    assert_eq!(book("490 Linz Hamburg DAY --near=21:41"), "21:42");
    let refused = command("book 490 Wien Linz DAY --require=wheelchair").failure();
    assert!(refused.contains("SOLD_OUT") && refused.contains(r#"with "wheelchair""#), "{refused}");
    let misspelt = command("book 490 Wien Linz DAY --prefer=tabel");
    assert!(
        misspelt.stderr.contains(r#"no place on this train is "tabel""#),
        "{}",
        misspelt.stderr
    );

    let map = command("seats 40490 Wien Koln DAY --json").json();
    let berth = &map["seats"][27];
    assert!(berth["place"]["seat"] == "23" && berth["row"] == 3 && berth["column"] == 2, "{berth}");
    assert!(berth["compartment"] == 2 && berth["free"] != true, "{berth}");
    assert!(
        command("seats 40490 Wien Koln DAY").success().contains("Car 32, couchette: 11 of 18 free")
    );
}

#[test]
fn a_check_needs_no_cluster_and_lists_every_problem() {
    let check = |files: Files, flags: &[&str]| {
        let saved = files.save();
        run(railstock(&[
            "import",
            "--check",
            "--addr=nowhere",
            &saved.gtfs,
            "--fleet",
            &saved.fleet,
        ])
        .args(flags))
    };
    assert!(
        check(Files::new(), &[]).success().starts_with("These files have no problems: 7 stations")
    );

    let bad = || {
        Files::new().with_shuttles().replace("stop_times.txt", ",14:00:00,SEA-1", ",13:00:00,SEA-1")
    };
    let message = check(bad().replace(FLEET, "standing = 2", "standees = 2"), &[]).failure();
    assert!(
        message.contains("standees") && message.contains(r#"(trip "trip-s100", train S100)"#),
        "{message}"
    );
    assert_eq!(check(bad(), &["--json"]).json()["problems"].as_array().unwrap().len(), 100);
    check(bad(), &["--skip-bad-trips"]).success();

    let (server, saved) = (Server::dev(&Files::new()), bad().save());
    let import =
        || railstock(&["import", "--addr", &server.addr, &saved.gtfs, "--fleet", &saved.fleet]);
    assert_eq!(run(&mut import()).failure().matches("(trip ").count(), 100);
    run(import().arg("--skip-bad-trips")).success();
}
