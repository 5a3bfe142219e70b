//! `railstock run`, `report` and waiting, as typed.

use railstock_proto::v1::BookRequest;
use serde_json::json;

use crate::support::railway::{Day, Files};
use crate::support::*;

/// Each line, with one space between its words.
fn lines(output: &str) -> Vec<String> {
    output.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

#[tokio::test]
async fn run_makes_several_changes_as_one_and_shows_them() {
    let desk = Desk::open();
    desk.command("book G1 NOR RIV DAY --count 3").success();
    let changed = desk.command(
        "run G1 DAY --add-car 3,type=second-20 --add-car 4,type=second-2,from=RIV,to=LAK \
         --quota short,max=5,class=second,from=北城市,to=RIV,to=LAK,release=1d \
         --reserve far,car=3,to-and-beyond=LAK --block crew,seat=1:1A,seat=1:1C,from=LAK",
    );
    let changed = changed.success();
    let heading = format!("G1 on {} is running, at revision 1", desk.day);
    let expected = [
        &heading,
        "Load 2%, 0 parties waiting, 0 passengers refused",
        "",
        "Cars Type",
        "1 first-8",
        "2, 3 second-20",
        "4 second-2 河口 to Lakeside",
        "",
        "Rule Kind Of Where Used Lapses",
        "short quota second 北城市 to RIV or LAK 3/5 24h before",
        "far reserve car 3 to LAK and beyond - -",
        "crew block 1:1A, 1:1C from LAK - -",
        "",
        "From Departs To first second standing Load",
        "北岭 08:00 河口 0/8 3/40 0/2 6%",
        "河口 09:02 Lakeside 0/8 0/42 0/2 0%",
        "Lakeside 10:02 南海湾 0/8 0/40 0/2 0%",
    ];
    assert_eq!(lines(&changed), expected);
    assert_eq!(desk.command("run G1 DAY").success(), changed);

    let undo = "run G1 DAY --delete-rule far --remove-car 3 --json --request-id undo";
    let undone = desk.command(undo).json();
    assert_eq!(undone["run"]["rules"].as_array().unwrap().len(), 2);
    assert_eq!(desk.command(undo).json(), undone);
    assert_eq!(desk.command("run G1 DAY --json").json()["run"], undone["run"]);
    let outdated = desk.command("run G1 DAY --remove-car 4 --expected-revision 1").failure();
    assert!(outdated.contains("WRONG_STATE"), "{outdated}");
}

#[tokio::test]
async fn run_lists_who_would_move_and_who_did() {
    let desk = Desk::open();
    let ride = desk.ride("G1", "NOR", "SEA");
    let kept =
        desk.book(BookRequest { reference: "r\u{1b}1".into(), ..sale(&ride) }).await.unwrap();
    let lost = desk.book(sale(&ride)).await.unwrap();
    assert!(desk.command("run G1 DAY --consist single").failure().contains("WOULD_DISPLACE"));

    let swap = "run G1 DAY --consist single --allow-displacement";
    let preview = desk.command(&format!("{swap} --dry-run")).success();
    assert!(preview.contains("1 booking would be displaced:"), "{preview}");
    assert!(preview.ends_with("nothing has changed.\n"), "{preview}");
    assert_eq!(desk.run(&ride).await.revision, 0);

    let done = desk.command(swap).success();
    let (reseated, displaced) = done.split_once("1 booking displaced:").expect(&done);
    assert!(
        lines(reseated).contains(&format!(r"{} r\u{{1b}}1 北岭 南海湾 - 1:1A", kept.id)),
        "{done}"
    );
    assert!(displaced.contains(&lost.id), "{done}");
    assert!(desk.command(&format!("booking {}", lost.id)).success().contains("is displaced"));
}

#[tokio::test]
async fn search_shows_the_state_that_run_gives_to_one_departure() {
    let desk = Desk::open();
    for (flag, sale) in
        [("suspend", "suspended"), ("cancel", "train cancelled"), ("resume", "open")]
    {
        desk.command(&format!("run C9 DAY --departure 17:00 --{flag}")).success();
        let offers = lines(&desk.command("search NOR EAS DAY").success());
        assert!(offers[3].ends_with("open") && offers[4].ends_with(sale), "{offers:?}");
    }
}

#[tokio::test]
async fn book_waits_for_a_while_or_until_a_time_on_the_origins_clock() {
    let desk = Desk::open();
    desk.command("book G3 EAS SEA DAY").success();
    for time in ["DAYT07:30", "DAYT00:30+01:00"] {
        let output = desk.command(&format!("book G3 EAS SEA DAY --wait-until {time}")).success();
        assert!(output.contains(&format!("is waitlisted until {} 07:30:00", desk.day)), "{output}");
        assert_eq!(lines(&output).last().unwrap(), "1 - second - -");
    }
    let answer = desk.command("book G3 EAS SEA DAY --wait 1d --json").json();
    let time = |name| answer["booking"][name].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    let wait = time("expireTime").duration_since(time("createTime")).as_secs();
    assert!((86_300..86_500).contains(&wait), "{answer}");
}

#[tokio::test]
async fn report_shows_where_a_car_is_needed() {
    let desk = Desk::open();
    desk.command("book G5 RIV LAK DAY --count 2").success();
    desk.command("book G5 NOR SEA DAY --wait 1h").success();
    desk.command("book G5 NOR SEA DAY --count 4").failure();
    desk.command("book G1 NOR SEA DAY --class first --count 6").success();
    let (day, next) = (desk.day, desk.day.next());

    let table = lines(&desk.command("report DAY --top 2").success());
    let expected = [
        "Date Train Departs Load Busiest leg Peak Waiting Refused".to_owned(),
        format!("{day} G5 06:00 33% 河口 to Lakeside 100% 1 4"),
        format!("{day} G1 08:00 20% 北岭 to 河口 20% 0 0"),
    ];
    assert_eq!(table, expected);
    assert_eq!(desk.command(&format!("report DAY {next}")).success().lines().count(), 1 + 2 * 8);

    let runs = desk.command("report DAY --class first --json").json()["runs"].take();
    assert_eq!((&runs[0]["loadFactor"], &runs[1]), (&json!(0.75), &json!(null)));

    let csv = desk.command(&format!("report DAY {next} --train G5 --csv")).success();
    let expected = [
        format!(r#""{day}","G5","06:00","running",0.3333,"河口","Lakeside",1.0000,1,4"#),
        format!(r#""{next}","G5","06:00","running",0.0000,"","","",0,0"#),
    ];
    assert_eq!(csv.lines().skip(1).collect::<Vec<_>>(), expected);
}

#[tokio::test]
async fn report_reads_every_page_and_keeps_names_as_text() {
    let files = Files::new()
        .with_shuttles()
        .replace("stops.txt", "RIV,河口", r#"RIV,"=1+1,""x""""#)
        .replace("trips.txt", "trip-g5,G5", "trip-g5,007");
    let server = Server::dev(&files);
    let day = Day::from_today(2);
    Api::new(&server.addr).book(sale(&day.ride("007", "RIV", "LAK"))).await.unwrap();
    let command = |words: &[&str]| run(railstock(words).args(["--addr", &server.addr])).success();

    let csv = command(&["report", &day.to_string(), "--csv"]);
    let rows: Vec<_> = csv::Reader::from_reader(csv.as_bytes()).into_records().flatten().collect();
    assert_eq!(rows.len(), 108);
    assert_eq!((&rows[0][1], &rows[0][5]), ("'007", r#"'=1+1,"x""#));

    let today = Day::from_today(0).to_string();
    assert!(command(&["report"]).contains(&today) && command(&["run", "G1"]).contains(&today));
}

#[tokio::test]
async fn mistakes_get_a_message_that_says_what_to_do() {
    let desk = Desk::open();
    let cases = [
        ("run C9 DAY", "07:00, 17:00; choose one with --departure"),
        ("run G1 DAY --departure 09:00", "leaves at 08:00"),
        ("run G1 1999-01-01", "does not run on 1999-01-01"),
        ("run G404 DAY", "UNKNOWN_TRAIN"),
        ("run G1 tomorrow", "YYYY-MM-DD"),
        ("run G1 DAY --add-car 9", "type=second"),
        ("run G1 DAY --add-car 9,type=hovercraft", "second-20"),
        ("run G1 DAY --quota max=5", "begin with a name"),
        ("run G1 DAY --quota q,max=-1", "max=20"),
        ("run G1 DAY --quota q,max=1,max=2", "only once"),
        ("run G1 DAY --quota q,max=1,form=NOR", "from, to, to-and-beyond"),
        ("run G1 DAY --quota q,max=1,to=RIV,to-and-beyond=LAK", "not both"),
        ("run G1 DAY --reserve r,from=NOR", "car=3"),
        ("run G1 DAY --block b,seat=1A", "3:12F"),
        ("run G1 DAY --block b,car=1,release=soon", "2h"),
        ("run G1 DAY --suspend --cancel", "cannot be used with"),
        ("report DAY 1999-01-01", "before the first"),
        ("report DAY 9999-12-31", "at most 366 days"),
        ("report DAY --csv --json", "not both"),
        ("book G1 NOR SEA DAY --wait-until noon", "2026-12-26T07:30"),
        ("book G1 NOR SEA DAY --wait 1h --wait-until DAYT07:00", "cannot be used with"),
    ];
    for (line, advice) in cases {
        let message = desk.command(line).failure();
        assert!(message.starts_with("error: ") && message.contains(advice), "{line}: {message}");
    }
    assert_eq!(desk.run(&desk.ride("G1", "NOR", "SEA")).await.revision, 0);
}
