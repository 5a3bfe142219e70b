//! The fleet file sells like a railway, and is imported without its feed.

use railstock_proto::api::{RemoveTrainRequest, TrainDates};

use super::with_entries;
use crate::one_train::with_copies_and_halves;
use crate::support::railway::{Day, FLEET, Files};
use crate::support::*;

/// Runs a command whose words are split at spaces.
fn typed(server: &Server, line: &str) -> Outcome {
    run(railstock(&Vec::from_iter(line.split(' '))).args(["--addr", &server.addr]))
}

fn import_fleet(server: &Server, files: &Files, flags: &str) -> Outcome {
    let saved = files.save();
    typed(server, format!("import --fleet {} {flags}", saved.fleet).trim_end())
}

#[tokio::test]
async fn a_fleet_file_alone_sets_buckets_and_allotments_and_leaves_edits() {
    let server = Server::dev(&Files::new());
    let (api, day) = (Api::new(&server.addr), Day::from_today(3));
    let ride = day.ride("G1", "NOR", "SEA");
    let booking = api.book(sale(&ride)).await.unwrap();
    let runs = TrainDates { train: "G5".into(), from_date: day.to_string(), ..Default::default() };
    api.client.call(RemoveTrainRequest { runs: Some(runs), ..Default::default() }).await.unwrap();
    let files = with_entries(
        Files::new(),
        r#"
        [[rule]]
        name = "saver"
        trains = ["G1"]
        quota = { products = ["saver"], max = 1, per_leg = true }
        [[rule]]
        name = "tour"
        trains = ["G1"]
        reserve = { products = ["tour"], places = { count = 5, seat_class = "second" } }
        "#,
    );

    let preview = import_fleet(&server, &files, "--dry-run").success();
    assert!(preview.contains("other rules") && preview.contains("1 open run"), "{preview}");
    assert_eq!(api.left(&ride).await, 19);
    import_fleet(&server, &files, "--reason spring-fares").success();
    assert_eq!((api.left(&ride).await, api.booking(&booking.id).await.unwrap()), (14, booking));
    assert_refused(api.book(sale(&day.ride("G5", "NOR", "SEA"))).await, "NO_SUCH_RIDE");
    let history = typed(&server, &format!("run G1 {day} --history")).success();
    assert!(history.contains("with a new timetable: spring-fares"), "{history}");

    let book = |from, to, rest| {
        typed(&server, &format!("book G1 {from} {to} {day} --class second {rest}"))
    };
    book("NOR", "RIV", "--product saver").success();
    book("RIV", "SEA", "--product saver").success();
    assert!(book("RIV", "LAK", "--product saver").failure().contains("QUOTA_REACHED"));
    book("NOR", "SEA", "--product tour --count 5").success();
    assert_eq!(api.left(&ride).await, 13);

    let version = api.summary().await.unwrap().version;
    import_fleet(&server, &files, "").success();
    assert_eq!(api.summary().await.unwrap().version, version);
    let changes = api.import(&files).await.unwrap().changes.unwrap();
    assert_eq!((changes.runs_added, changes.runs_altered, changes.runs_removed), (1, 0, 0));

    let without_g5 = with_entries(files, "[[leave_out]]\ntrains = ['G5']");
    assert!(import_fleet(&server, &without_g5, "").failure().contains("needs the feed"));
    assert!(
        import_fleet(&server, &without_g5, "--check").failure().contains("--check needs the feed")
    );
}

#[tokio::test]
async fn a_sale_opens_at_its_stations_time_on_an_open_run_too() {
    let server = Server::dev(&Files::new());
    let (api, day) = (Api::new(&server.addr), Day::from_today(20));
    let (early, late) = (day.ride("G1", "NOR", "SEA"), day.ride("G1", "RIV", "SEA"));
    // The run then has a plan of its own.
    typed(&server, &format!("run G1 {day} --add-car 3,type=second-2")).success();
    let opening = "[[opening]]\nstations = ['RIV']\ntime = '9:30'\npresale_days = 10";
    api.import(&with_entries(Files::new(), opening)).await.unwrap();

    api.book(sale(&early)).await.unwrap();
    for ride in [late, day.ride("G5", "RIV", "SEA")] {
        let refusal = assert_refused(api.book(sale(&ride)).await, "SALE_NOT_OPEN");
        let opens = format!("{}T09:30:00+08:00", Day::from_today(10));
        assert!(refusal.message().contains(&opens), "{refusal}");
    }
    api.book(sale(&Day::from_today(5).ride("G1", "RIV", "SEA"))).await.unwrap();
}

#[tokio::test]
async fn a_place_that_a_merged_run_has_sold_is_kept_from_those_it_is_reserved_for() {
    let apart = with_copies_and_halves().replace("transfers.txt", ",4", ",5");
    let server = Server::dev(&apart);
    let (api, day) = (Api::new(&server.addr), Day::from_today(3));
    for ride in [day.ride("half-1", "EAS", "RIV"), day.ride("half-2", "RIV", "VI2")] {
        assert_eq!(places(&api.book(sale(&ride)).await.unwrap()), ["1:1A"]);
    }
    let tour = "[[rule]]\nname = 'tour'\ntrains = ['G9']\n\
                reserve = { products = ['tour'], places.cars = [1] }";
    let files = with_entries(with_copies_and_halves(), tour);
    api.import(&files).await.unwrap();
    import_fleet(&server, &files, "").success();

    let book = || typed(&server, &format!("book G9 RIV VI2 {day} --product tour"));
    assert!(book().success().contains("1B"));
    assert!(book().failure().contains("SOLD_OUT"));
}

#[tokio::test(flavor = "multi_thread")]
async fn what_the_first_release_would_drop_waits_for_the_upgrade() {
    let mut bed = Testbed::of(&[("a", 1)]);
    bed.set_env(&bed.nodes(), "RAILSTOCK_MAX_VERSION", "1");
    bed.found().await;
    let api = &bed.apis()[0];
    let fleet_only = |mut files: Files| {
        files.0.retain(|name, _| *name == FLEET);
        files
    };
    let refusal = assert_refused(api.import(&fleet_only(Files::new())).await, "INVALID_FIELD");
    assert!(refusal.message().contains("there is no timetable yet"), "{refusal}");
    api.import(&Files::new()).await.unwrap();

    for entry in [
        "rule]]\nname = 'a'\nquota = { max = 1, sellers = ['web'] }",
        "rule]]\nname = 'a'\nquota = { max = 1, per_leg = true }",
        "rule]]\nname = 'a'\nquota.max = 1\napplies_before = '1h'",
        "opening]]\ntime = '8:00'",
    ] {
        let files = with_entries(Files::new(), &format!("[[{entry}"));
        assert_refused(api.import(&files).await, "UPGRADE_PENDING");
    }
    let from_date = Day::from_today(3).to_string();
    let runs = Some(TrainDates { train: "G5".into(), from_date, ..Default::default() });
    let kept = api.client.call(RemoveTrainRequest { runs, keep: true, ..Default::default() }).await;
    assert!(kept.unwrap_err().to_string().contains("edits that outlast imports need version 2"));
    assert_eq!(api.summary().await.unwrap().version, 1);

    let plain = with_entries(Files::new(), "[[rule]]\ntrains = ['*']\nname = 'a'\nquota.max = 1");
    assert_eq!(api.import(&fleet_only(plain)).await.unwrap().timetable.unwrap().version, 2);
}
