//! The commands of a ticket desk and of a control room: changes, waits, disruption and
//! re-accommodation, as typed.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use railstock_proto::v1::{BookingState, WatchBookingsRequest};
use serde_json::json;

use crate::support::*;

const FAMILY: &str =
    "book G1 NOR SEA DAY --passenger ann --passenger bo --passenger 李明 --confirm";

/// Runs a command that prints "Booking ID is …", "Journey ID is …" or "Wait ID is …".
fn id(desk: &Desk, line: &str) -> String {
    let output = desk.command(line).success();
    output.split(' ').nth(1).expect(&output).to_owned()
}

/// Each of `lines` must be a line of `output`, however its columns are padded.
#[track_caller]
fn assert_lines(output: &str, lines: &[&str]) {
    let words = |line: &str| Vec::from_iter(line.split_whitespace()).join(" ");
    for line in lines {
        assert!(output.lines().any(|it| words(it) == *line), "no {line:?} in:\n{output}");
    }
}

#[tokio::test]
async fn one_ticket_of_a_family_is_changed_and_the_others_stand() {
    let desk = Desk::open();
    let old = id(&desk, &format!("{FAMILY} --seat 2:1A,2:1B,2:1C"));
    let change = desk.command(&format!(
        "book G5 NOR SEA DAY --replaces {old} --replaces-ticket 2 --passenger bo --confirm --json"
    ));
    assert_eq!(change.stderr, "");
    let new = change.json()["booking"]["id"].as_str().unwrap().to_owned();

    let shown = desk.command(&format!("booking {old}")).success();
    assert_lines(&shown, &[&format!("Booking {old} is confirmed"), "1 ann second 2 1A"]);
    let bo = shown.lines().find(|line| line.starts_with("2 ")).unwrap();
    assert!(bo.ends_with(&format!("replaced by {new}")), "{shown}");
    assert_eq!(desk.left(&desk.ride("G1", "NOR", "SEA")).await, 18);

    let held = id(
        &desk,
        &format!("book G5 NOR SEA DAY --replaces {old} --replaces-ticket 1 --passenger ann"),
    );
    let [old_text, held_text] =
        [&old, &held].map(|it| desk.command(&format!("booking {it}")).success());
    assert_lines(&old_text, &[&format!("Being replaced by: {held}")]);
    assert_lines(&held_text, &[&format!("Made to replace: {old}, ticket 1")]);
}

#[tokio::test]
async fn a_ticket_that_is_cancelled_after_its_train_is_not_counted() {
    let desk = Desk::open();
    let booking = id(&desk, "book G5 NOR SEA DAY --seat 1:1A,1:1B --confirm");
    desk.command("run G5 DAY --cancel --allow-displacement").success();
    let refunded = desk.command(&format!("cancel {booking} --ticket 1")).success();
    assert_lines(&refunded, &["1 - second 1 1A cancelled, and gets no other train"]);
    let plan = desk.command("reaccommodate G5 DAY --dry-run").success();
    assert_lines(&plan, &["Would place: 1 party, 1 passenger"]);
}

#[tokio::test]
async fn a_script_is_warned_of_a_change_that_drops_somebody_and_goes_on() {
    let desk = Desk::open();
    let old = id(&desk, FAMILY);
    let change =
        desk.command(&format!("book G5 NOR SEA DAY --replaces {old} --passenger bo --confirm"));
    let warning = [
        &format!("warning: this change gives up 3 tickets of {old}, and books 1"),
        "Left without a ticket: ann (ticket 1), 李明 (ticket 3).",
        "To change only some tickets and keep the rest, name them, as in --replaces-ticket 2.",
    ];
    assert_lines(&change.stderr, &warning);
    change.success();
    assert_eq!(desk.booking(&old).await.unwrap().state(), BookingState::Replaced);
}

#[tokio::test]
async fn the_warning_counts_places_and_leaves_out_cancelled_tickets() {
    let desk = Desk::open();
    let old = id(&desk, "book G1 NOR SEA DAY --count 3 --confirm");
    desk.command(&format!("cancel {old} --ticket 1")).success();
    let change = format!("book G5 NOR SEA DAY --replaces {old}");

    let fewer = desk.command(&format!("{change} --json"));
    assert!(fewer.stderr.contains("gives up 2 tickets") && fewer.stderr.contains("-ticket 2."));
    desk.command(&format!("cancel {}", fewer.json()["booking"]["id"].as_str().unwrap())).success();
    let as_many = desk.command(&format!("{change} --count 2"));
    assert_eq!(as_many.stderr, "");
    as_many.success();
}

/// `script` gives the command a terminal, and types what it reads.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_person_is_asked_before_a_change_drops_somebody() {
    let desk = Desk::open();
    let old = id(&desk, FAMILY);
    let answering = |answer: &str, flags: &str| {
        let (day, addr) = (desk.day, desk.addr());
        let book =
            format!("'{BINARY}' book G5 NOR SEA {day} --replaces {old} --addr {addr} {flags}");
        let script = r#"echo "$0" | script --quiet --return --command "$1" /dev/null"#;
        run(&mut command("sh", &["-c", script, answer, &book]))
    };

    let refused = answering("", "--confirm");
    assert!(refused.stdout.contains("[y/N]"), "{refused:?}");
    assert!(refused.stdout.contains("error: the change was not made"), "{refused:?}");
    refused.failure();
    assert_eq!(desk.bookings(&desk.ride("G5", "NOR", "SEA")).await, []);

    let unasked = answering("n", "--yes --request-id once").success();
    assert!(unasked.contains(" is held") && !unasked.contains("[y/N]"), "{unasked}");
    let agreed = answering("y", "--request-id once").success();
    assert!(agreed.contains(" is held") && agreed.contains("[y/N]"), "{agreed}");
}

#[tokio::test]
async fn tickets_are_named_and_moved() {
    let desk = Desk::open();
    let booking = id(&desk, "book G1 NOR SEA DAY --seat 2:1A,2:1B --confirm");
    let update = |words: &str| desk.command(&format!("ticket {booking} {words}"));

    let named = update("1,2 --passenger 007 --passenger Li,Ming").success();
    assert_lines(&named, &["1 007 second 2 1A", "2 Li,Ming second 2 1B"]);
    let swapped = update("1,2 --seat 2:1B,2:1A").success();
    assert_lines(&swapped, &["1 007 second 2 1B", "2 Li,Ming second 2 1A"]);
    assert_lines(&update("2 --passenger= --seat 2:4F").success(), &["2 - second 2 4F"]);

    desk.command("run G1 DAY --block crew,seat=2:3A").success();
    for (words, cause) in [
        ("1", "--passenger or --seat"),
        ("1,2 --seat 2:2A", "one --seat for each ticket: 2, not 1"),
        ("1 --seat 2:4F", "PLACE_TAKEN"),
        ("1 --seat 2:3A", "a rule blocks"),
        ("1 --passenger ann --expected-version 1", "WRONG_STATE"),
    ] {
        let message = update(words).failure();
        assert!(message.contains(cause), "{words}: {message}");
    }
}

#[tokio::test]
async fn a_wait_is_joined_cancelled_and_served() {
    let (desk, options) = (Desk::open(), "G5 NOR SEA DAY or G1 NOR SEA class=first");
    desk.command("book G5 NOR SEA DAY --count 2 --confirm").success();
    let group = id(&desk, "book G1 NOR SEA DAY --class first --count 8 --confirm");
    let ahead = desk.command("book G5 NOR SEA DAY --wait 1h").success();
    assert_lines(&ahead, &["Waitlist position: 1"]);

    let join = format!("wait join {options} --wait 1h --passenger ann --confirm --reference r7");
    let wait = id(&desk, &join);
    let waiting = desk.command(&format!("wait show {wait}")).success();
    assert!(waiting.starts_with(&format!("Wait {wait} is waitlisted until 20")), "{waiting}");
    let [g5, g1] = [("G5", "06:00", "second 2"), ("G1", "08:00", "first 1")]
        .map(|(train, time, queue)| format!("{train} {} 北岭 {time} 南海湾 {queue}", desk.day));
    assert_lines(&waiting, &["Reference: r7", &g5, &g1]);
    let cancelled = desk.command(&format!("wait cancel {wait} --json")).json();
    assert_eq!(cancelled["wait"]["state"], "BOOKING_STATE_CANCELLED");

    let wait = id(&desk, &join);
    desk.command(&format!("cancel {group}")).success();
    let served = desk.command(&format!("wait show {wait}")).success();
    assert_lines(&served, &[&format!("Wait {wait} is served")]);
    assert!(served.contains(" is confirmed\nG1 on ") && served.contains(" ann "), "{served}");
    assert!(desk.command(&format!("wait cancel {wait}")).failure().contains("WRONG_STATE"));
}

#[tokio::test]
async fn a_delay_shows_wherever_the_train_does() {
    let desk = Desk::open();
    let feed = desk.inventory().watch_bookings(WatchBookingsRequest::default()).await;
    let cursor = feed.unwrap().into_inner().message().await.unwrap().unwrap().cursor;
    let journey = id(&desk, "journey book G5 NOR RIV DAY then G1 RIV SEA --confirm");

    let late = desk.command("run G5 DAY --delay 2h10m,from=河口").success();
    assert_lines(&late, &["北岭 06:00 河口 07:00 (expected 09:10) 1/2 50%"]);
    let history = desk.command("run G5 DAY --history").success();
    assert_lines(&history, &["delayed it by 2h 10m from 河口"]);
    let trains = desk.command("search NOR RIV DAY").success();
    assert!(trains.contains("07:00 (expected 09:10)   3h10"), "{trains}");

    let shown = desk.command(&format!("journey show {journey}")).success();
    let lines = [
        &format!("Journey {journey} is confirmed, and misses a connection"),
        &format!("G5 on {}: 北岭 06:00 to 河口 07:00 (expected 09:10)", desk.day),
        "Missed connection: the train before it arrives too late",
    ];
    assert_lines(&shown, &lines);

    let onward = desk.bookings(&desk.ride("G1", "RIV", "SEA")).await.remove(0).id;
    let mut watch = railstock(&["watch", "--addr", desk.addr(), "--cursor", &cursor]);
    let mut watch = watch.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let lines = BufReader::new(watch.stdout.take().unwrap()).lines().map_while(Result::ok);
    let version = format!("{onward} v{} ", desk.booking(&onward).await.unwrap().version);
    let line = lines.into_iter().find(|line| line.starts_with(&version));
    watch.kill().and_then(|()| watch.wait()).unwrap();
    assert!(line.as_ref().unwrap().ends_with("confirmed; missed connection"), "{line:?}");

    desk.command("runs G5 --from DAY --delay 0m").success();
    assert!(!desk.command(&format!("journey show {journey}")).success().contains("onnection"));
}

#[tokio::test]
async fn a_run_is_cut_short_skips_a_stop_and_is_reinstated() {
    let desk = Desk::open();
    let cut = desk.command("run G5 DAY --skip-stop RIV --cancel-between from=Lakeside").success();
    let legs =
        ["北岭 06:00 河口 07:00 (skipped) 0/2 0%", "Lakeside 08:02 南海湾 09:15 0/2 0% cancelled"];
    assert_lines(&cut, &legs);
    let trains = desk.command("search RIV LAK DAY").success();
    assert!(trains.contains("07:02 (skipped)"), "{trains}");

    let restored = desk.command("run G5 DAY --reinstate all").success();
    assert!(!restored.contains("skipped") && !restored.contains("cancelled"), "{restored}");
    let history = desk.command("run G5 DAY --history").success();
    assert_lines(&history, &["had it skip 河口"]);
    assert!(history.contains("cancelled it from Lakeside") && history.contains("reinstated it"));
}

#[tokio::test]
async fn the_displaced_are_placed_and_those_left_over_are_listed() {
    let desk = Desk::open();
    let placed = id(&desk, "book G5 NOR SEA DAY --confirm");
    let left = id(&desk, "book G5 NOR SEA DAY --confirm --reference r7");
    desk.command("book G1 NOR SEA DAY --count 19 --confirm").success();
    let refused = desk.command("runs G5 --from DAY --cancel --json").json();
    assert_eq!(refused["results"][0]["failure"]["reason"], "WOULD_DISPLACE");
    desk.command("run G5 DAY --cancel --allow-displacement").success();
    desk.command("run G1 DAY --suspend").success();
    let rebook = "reaccommodate G5 DAY --max-delay 3h --use-suspended";

    let dry = desk.command(&format!("{rebook} --dry-run"));
    let lines = [
        &format!("G5 G1 {} second 1 1", desk.day),
        "Would place: 1 party, 1 passenger",
        "Delay: median 2h15, worst 2h15",
        "Left over: 1 party, 1 passenger",
    ];
    assert_lines(&dry.stdout, &lines);
    let why = dry.stdout.lines().find(|line| line.starts_with(&left)).expect(&dry.stdout);
    assert!(why.contains("r7") && why.contains("no room"), "{why}");
    assert_eq!(dry.failure(), "error: 1 party left without a train\n");
    assert_eq!(desk.booking(&placed).await.unwrap().state(), BookingState::Displaced);

    let first = desk.command(&format!("{rebook} --json"));
    let report = first.json();
    first.failure();
    assert_eq!(report["summary"]["placed"], json!({"parties": 1, "passengers": 1}));
    assert_eq!(report["summary"]["worstDelaySeconds"], 8_100);
    assert_eq!(report["results"][0]["replacement"]["replaces"], placed);
    assert_eq!(report["results"][1]["failure"]["reason"], "SOLD_OUT");

    let second = desk.command(&format!("{rebook} --other-class first")).success();
    assert_lines(
        &second,
        &[&format!("G5 G1 {} first 1 1", desk.day), "Placed: 1 party, 1 passenger"],
    );
    assert_eq!(desk.command(rebook).success(), "Nobody needs another train.\n");
}

#[tokio::test]
async fn mistakes_get_a_message_that_says_what_to_do() {
    let desk = Desk::open();
    for (line, advice) in [
        ("book G1 NOR SEA DAY --replaces-ticket 1", "--replaces <BOOKING>"),
        ("wait join G5 NOR SEA DAY", "--wait or --wait-until"),
        ("wait join G5 NOR SEA DAY or --wait 1h", "an option on each side"),
        ("wait join G5 NOR SEA DAY seat=1:1A --wait 1h", "the keys are class, departure, not"),
        ("wait show nothing", "UNKNOWN_BOOKING"),
        ("run G5 DAY --delay from=RIV", "begin with how late it is"),
        ("run G5 DAY --delay 5m,to=RIV", "one of from"),
        ("run G5 DAY --cancel-between RIV,LAK", "one of from, to"),
        ("run G5 DAY --skip-stop EAS", "does not call at"),
        ("reaccommodate G5,G99 DAY", "UNKNOWN_TRAIN"),
        ("reaccommodate Z* DAY", "no train that matches"),
        ("reaccommodate G5 DAY --other-class frist", "UNKNOWN_CLASS"),
    ] {
        let message = desk.command(line).failure();
        assert!(message.starts_with("error: ") && message.contains(advice), "{line}: {message}");
    }
}
