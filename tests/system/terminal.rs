//! The client commands, as typed.

use std::process::Stdio;

use railstock_proto::v1::BookRequest;
use serde_json::json;
use unicode_width::UnicodeWidthStr;

use crate::support::railway::{Day, FIRST_DAY, Files, LAST_DAY};
use crate::support::*;

/// The lines after the first blank one.
fn body(output: &str) -> Vec<&str> {
    output.split_once("\n\n").expect(output).1.lines().collect()
}

#[tokio::test]
async fn search_lines_up_chinese_names() {
    let desk = Desk::open();
    let output = desk.command("search 北城市 Lakeside DAY").success();
    let lines = body(&output);
    let words: Vec<_> =
        lines.iter().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert_eq!(
        words,
        [
            "Train From Departs To Arrives Takes second first standing sleeper Sale",
            "G5 北岭 06:00 Lakeside 08:00 2h00 2 - - - open",
            "G1 北岭 08:00 Lakeside 10:00 2h00 20 8 2 - open",
            "G3 北岭东 08:30 Lakeside 10:30 2h00 1 - - - open",
            "D7/D8 北岭 22:00 Lakeside 02:00+1 4h00 - - - 4 open",
        ]
    );
    let column = |line: &str, text| line[..line.find(text).unwrap()].width();
    for line in &lines[1..] {
        assert_eq!(column(line, "Lakeside"), column(lines[0], "To"), "{output}");
        assert_eq!(column(line, "open"), column(lines[0], "Sale"), "{output}");
    }
    assert!(desk.command("search SEA NOR DAY").success().starts_with("No trains"));
}

#[tokio::test]
async fn a_party_is_booked_confirmed_and_cancelled() {
    let desk = Desk::open();
    let book =
        "book G1 北岭 南海湾 DAY --passenger 李明 --passenger ann --seat 1:2F --prefer F --hold 1h";
    let held = desk.command(book).success();
    let id = held.split(' ').nth(1).unwrap();
    assert!(held.starts_with(&format!("Booking {id} is held until 20")), "{held}");
    assert!(held.contains(&format!("G1 on {}: 北岭 08:00 to 南海湾 11:30", desk.day)), "{held}");
    assert_eq!(body(&held)[0], "Ticket  Passenger  Class   Car  Seat");
    assert_eq!(body(&held)[1], "1       李明       first   1    2F");

    let booking = desk.booking(id).await.unwrap();
    assert_eq!(booking.expire_time.unwrap().seconds - booking.create_time.unwrap().seconds, 3_600);
    assert!(places(&booking)[1].starts_with("2:") && places(&booking)[1].ends_with('F'), "{held}");

    assert!(desk.command(&format!("confirm {id}")).success().contains("is confirmed"));
    let one_left = desk.command(&format!("cancel {id} --ticket 2")).success();
    let cancelled: Vec<_> =
        body(&one_left).iter().map(|line| line.ends_with("cancelled")).collect();
    assert_eq!(cancelled, [false, false, true], "{one_left}");
    assert!(desk.command(&format!("cancel {id}")).success().contains("is cancelled"));
}

#[tokio::test]
async fn json_is_the_response_or_the_failure() {
    let desk = Desk::open();
    let book = "book C9 NOR EAS DAY --departure 17:00 --count 2 --confirm --reference r7 --json";
    let first = desk.command(&format!("{book} --request-id once")).json();
    let booking = &first["booking"];
    assert_eq!(booking["state"], "BOOKING_STATE_CONFIRMED");
    assert_eq!((&booking["requestId"], &booking["reference"]), (&json!("once"), &json!("r7")));
    assert_eq!(booking["version"], "1", "proto3 JSON quotes 64-bit numbers");
    assert_eq!(booking["origin"]["time"], format!("{}T09:00:00Z", desk.day));
    assert_eq!(desk.command(&format!("{book} --request-id once")).json(), first);

    let refused = desk.command(book);
    assert_eq!(
        (&refused.json()["code"], &refused.json()["reason"]),
        (&json!(9), &json!("SOLD_OUT"))
    );
    assert!(refused.failure().starts_with("error: SOLD_OUT: "));

    let id = booking["id"].as_str().unwrap();
    let others = [
        ("search NOR EAS DAY", "/offers/1/train", "C9"),
        ("seats G3 EAS SEA DAY", "/seats/0/place/seat", "1A"),
        ("stations", "/stations/6/id", "VI2"),
        ("stations 河口", "/stations/0/timeZone", "Asia/Shanghai"),
        ("train D8", "/schedules/0/tripId", "trip-d7"),
        (&format!("confirm {id}"), "/booking/state", "BOOKING_STATE_CONFIRMED"),
        (&format!("cancel {id}"), "/booking/state", "BOOKING_STATE_CANCELLED"),
    ];
    for (line, pointer, expected) in others {
        let answer = desk.command(&format!("{line} --json")).json();
        assert_eq!(answer.pointer(pointer), Some(&json!(expected)), "{line}: {answer:#}");
    }
}

#[tokio::test]
async fn seats_draws_each_car() {
    let desk = Desk::open();
    desk.command("book G1 NOR RIV DAY --seat 1:2A,2:3D").success();
    let expected = "\
Car 1, first: 7 of 8 free
   1  2
A  o  x
C  o  o

D  o  o
F  o  o

Car 2, second: 19 of 20 free
   1  2  3  4
A  o  o  o  o
B  o  o  o  o
C  o  o  o  o

D  o  o  x  o
F  o  o  o  o

o free for the whole ride, x not
";
    assert_eq!(desk.command("seats G1 NOR SEA DAY").success(), expected);

    desk.command("book D7 NOR SEA DAY --seat 1:2-upper").success();
    let berths = desk.command("seats D7 NOR SEA DAY").success();
    assert!(berths.contains("lower  o  o\nupper  o  x\n"), "{berths}");
}

#[tokio::test]
async fn stations_and_train_show_the_timetable() {
    let desk = Desk::open();
    let found = desk.command("stations 北岭").success();
    assert_eq!(found.lines().nth(2), Some("EAS  北岭东  北城市  Asia/Shanghai"), "{found}");
    assert_eq!(desk.command("stations").success().lines().count(), 1 + 7);

    let (day, first, last) = (desk.day, Day::from_today(FIRST_DAY), Day::from_today(LAST_DAY));
    let expected = format!(
        "\
D7/D8 on {day} (trip trip-d7)
Runs: {first} to {last}
Places: 4 sleeper

Station   Id   Arrives  Departs
北岭      NOR           22:00
河口      RIV  23:58    00:05+1
Lakeside  LAK  02:00+1  02:05+1  no boarding
南海湾    SEA  06:00+1
"
    );
    assert_eq!(desk.command("train D8 DAY").success(), expected);
}

#[tokio::test]
async fn import_loads_a_folder_and_passes_on_warnings_and_errors() {
    let mut cluster = Cluster::of(&["a"]);
    cluster.init().success();
    let api = cluster.add_router();
    let import = |files: Files| {
        let saved = files.save();
        let addr = &cluster.routers[0].addr;
        run(&mut railstock(&["import", &saved.gtfs, "--fleet", &saved.fleet, "--addr", addr]))
    };

    let message =
        import(Files::new().replace("trips.txt", "daily,trip-g3", "never,trip-g3")).failure();
    assert!(message.contains("trips.txt") && message.contains("never"), "{message}");

    let outcome =
        import(Files::new().replace(railway::FLEET, r#""NOR", "EAS""#, r#""NOR", "MARS""#));
    assert!(
        outcome.stderr.starts_with("warning: ") && outcome.stderr.contains("MARS"),
        "{outcome:?}"
    );
    let summary = outcome.success();
    assert!(
        summary.starts_with("Timetable 1 is in force: 7 stations, 1 city, 8 trains"),
        "{summary}"
    );
    assert_eq!(api.left(&Day::from_today(2).ride("G1", "NOR", "SEA")).await, 20);
}

#[tokio::test]
async fn control_characters_never_reach_the_terminal() {
    const NOISE: &str = "a\u{1b}[2J\r\u{9b}\u{202e}z";
    let desk = Desk::open();
    let mut request = party(&desk.ride("G1", "NOR", "SEA"), &[seat("2:1A")]);
    request.passengers[0].id = NOISE.into();
    let id = desk.book(BookRequest { reference: NOISE.into(), ..request }).await.unwrap().id;

    let text = desk.command(&format!("confirm {id}")).success();
    let json = desk.command(&format!("confirm {id} --json"));
    let error = desk.command(&format!("search {NOISE} SEA DAY")).failure();
    for output in [&text, &json.stdout, &error] {
        assert!(!output.contains(['\u{1b}', '\r', '\u{9b}', '\u{202e}']), "{output:?}");
    }
    assert_eq!(text.matches(r"a\u{1b}[2J\r\u{9b}\u{202e}z").count(), 2, "{text}");
    assert_eq!(json.json()["booking"]["reference"], NOISE);
}

#[tokio::test]
async fn book_resends_when_its_reply_is_lost() {
    let desk = Desk::open();
    let ride = desk.ride("G5", "NOR", "SEA");
    let proxy = Proxy::losing_replies(desk.addr()).await;
    let mut book = railstock(&["book", "G5", "NOR", "SEA", &ride.date, "--addr", &proxy.addr]);
    let book = tokio::task::spawn_blocking(move || run(&mut book));

    let booking = eventually("it is booked", async || desk.bookings(&ride).await.pop()).await;
    proxy.heal();
    assert!(book.await.unwrap().success().contains(&booking.id));
    assert_eq!(desk.bookings(&ride).await, [booking]);
}

#[tokio::test]
async fn mistakes_get_a_message_that_says_what_to_do() {
    let desk = Desk::open();
    let cases = [
        ("book G1 NOR SEA DAY --seat 12F", "3:12F"),
        ("book G1 NOR SEA DAY --hold soon", "90s"),
        ("book G1 NOR SEA DAY --count 1 --seat 2:1A --seat 2:1B", "--count is 1"),
        ("book G1 NOR SEA DAY --class sleeper", "UNKNOWN_CLASS"),
        ("search Lakesid SEA", "Lakeside"),
        ("search NOR SEA tomorrow", "YYYY-MM-DD"),
        ("import no-such-feed --fleet no-such-fleet", "no-such-feed"),
    ];
    for (line, advice) in cases {
        let message = desk.command(line).failure();
        assert!(message.starts_with("error: ") && message.contains(advice), "{line}: {message}");
    }

    let nobody = DeadAddress::new();
    let outcome = run(&mut railstock(&["stations", "--json", "--addr", &nobody.addr]));
    assert_eq!(outcome.json()["code"], 14);
    let message = outcome.failure();
    assert!(message.contains(&nobody.addr) && message.contains("railstock dev"), "{message}");
}

#[tokio::test]
async fn flags_are_also_read_from_the_environment() {
    let desk = Desk::open();
    let mut book =
        railstock(&["book", "G1", "NOR", "SEA", &desk.day.to_string(), "--addr", desk.addr()]);
    let answer = run(book.env("RAILSTOCK_JSON", "1").env("RAILSTOCK_CLASS", "first")).json();
    assert_eq!(answer["booking"]["tickets"][0]["seatClass"], "first");

    let commands = "dev,node,router,cluster init,backup,verify,restore,import,search,book,confirm,cancel,booking,seats,stations,train,run,runs,plan,report,ticket,wait join,wait show,wait cancel,reaccommodate";
    for command in commands.split(',') {
        let help = run(railstock(&command.split(' ').collect::<Vec<_>>()).arg("--help")).success();
        let flags = help.lines().filter(|line| line.starts_with("      --")).count();
        assert!(flags > 0 && flags == help.matches("[env: RAILSTOCK_").count(), "{help}");
    }
}

#[tokio::test]
async fn a_closed_pipe_is_no_failure() {
    let desk = Desk::open();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut stations = railstock(&["stations", "--addr", desk.addr()]);
    let output = stations.stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert_eq!((output.status.code(), &*output.stderr), (Some(0), &b""[..]));
}

#[test]
fn bash_completes_commands_and_flags() {
    let complete = |words: &str| {
        let script = format!(
            r#"source <("$0" completions bash); COMP_WORDS=(railstock {words})
            COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _railstock railstock "${{COMP_WORDS[COMP_CWORD]}}" ""; echo "${{COMPREPLY[*]}}""#
        );
        run(std::process::Command::new("bash").args(["-c", &script, BINARY])).success()
    };
    assert_eq!(complete("clu"), "cluster\n");
    assert_eq!(complete("cluster drain --all"), "--all-but\n");
}

#[tokio::test]
async fn a_command_uses_the_first_router_that_it_can_reach() {
    let (desk, nobody) = (Desk::open(), DeadAddress::new());
    let addresses = format!("{0},{1},{0}", nobody.addr, desk.addr());
    // Without a date it makes several calls.
    run(&mut railstock(&["search", "NOR", "SEA", "--addr", &addresses])).success();
}
