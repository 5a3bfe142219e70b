//! A run's history, and the same update to many runs.

use railstock_proto::api::*;

use crate::support::railway::{Day, FLEET, Files};
use crate::support::{self, Api, Desk, Server, Testbed, grown, railstock, run};

async fn history(api: &Api, ride: &railstock_proto::v1::Ride) -> Vec<RunChange> {
    let run = Some(grown(api.run_id(ride).await));
    let (mut request, mut changes) =
        (ListRunChangesRequest { run, page_size: 2, ..Default::default() }, Vec::new());
    loop {
        let page = api.client.call(request.clone()).await.unwrap();
        changes.extend(page.changes);
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() {
            return changes;
        }
    }
}

#[tokio::test]
async fn history_has_each_change_once_and_nothing_that_changed_nothing() {
    let desk = Desk::open();
    assert!(desk.command("run G1 DAY --history").success().contains("no recorded changes"));
    desk.command("book G1 NOR SEA DAY --count 2 --confirm").success();
    let swap = "run G1 DAY --consist pair --reason=breakdown\u{1b}[2J --request-id swap";
    for line in [swap, swap, "run G1 DAY --suspend --dry-run", "run G1 DAY --resume"] {
        desk.command(line).success();
    }
    desk.command("run G1 DAY --remove-car 7").failure();
    desk.command("run G1 DAY --quota late,max=1,start=2h,product=saver --suspend").success();
    desk.command("run G1 DAY --delete-rule late").success();

    let changes = history(&desk, &desk.ride("G1", "NOR", "SEA")).await;
    assert_eq!(Vec::from_iter(changes.iter().map(|it| it.revision)), [1, 2, 3]);
    let shown = desk.command("run G1 DAY --history").success();
    assert!(shown.lines().next().unwrap().ends_with(r": breakdown\u{1b}[2J"), "{shown}");
    let what = Vec::from_iter(shown.lines().filter_map(|line| line.strip_prefix("  ")));
    let expected = [
        "removed car 1",
        "removed car 2",
        "added car 1 of type second-2",
        "set its standing places to 0",
        "reseated 1 booking",
        "put quota late: at most 1, any class, for saver, starts 2h before",
        "set it to suspended",
        "deleted the rule late",
    ];
    assert_eq!(what, expected);
}

#[tokio::test(flavor = "multi_thread")]
async fn history_and_demand_outlast_an_import_a_restart_and_a_restore() {
    let (mut bed, day) = (Testbed::selling(&[("a", 1)]).await, Day::from_today(2));
    let (ride, api) = (day.ride("G3", "EAS", "SEA"), bed.apis()[0].clone());
    bed.command(&["run", "G3", &day.to_string(), "--quota", "none,max=0", "--reason", "why not"])
        .success();
    support::assert_refused(api.book(support::sale(&ride)).await, "QUOTA_REACHED");
    let files = Files::new().with_shuttles().replace(FLEET, r#"["G3", "R2"]"#, r#"["R2"]"#);
    api.import(&files).await.unwrap();
    let read = async |api: &Api| {
        let run = Some(grown(api.run_id(&ride).await));
        (history(api, &ride).await, api.client.call(GetDemandRequest { run }).await.unwrap().pairs)
    };
    let before = read(&api).await;
    assert_eq!(
        Vec::from_iter(before.0.iter().map(|it| (&*it.reason, it.by_timetable))),
        [("why not", false), ("", true)]
    );
    assert_eq!(before.1[0].refused.iter().sum::<u32>(), 1);

    let (nodes, folder) = (bed.nodes(), tempfile::tempdir().unwrap());
    bed.kill(&nodes);
    bed.start(nodes[0]);
    bed.recover().await;
    assert_eq!(read(&api).await, before);
    bed.check();
    let backup = folder.path().join("backup").to_str().unwrap().to_owned();
    bed.command(&["backup", &backup]).success();
    let restored = Testbed::restored(&[("x", 1), ("y", 1)], &backup, "0s").await;
    assert_eq!(read(&restored.apis()[0]).await, before);
}

#[tokio::test]
async fn one_command_changes_the_runs_that_match_and_names_those_that_fail() {
    let server = Server::dev(&Files::new().with_shuttles());
    let api = Api::new(&server.addr);
    let (first, last) = (Day::from_today(2), Day::from_today(15));
    let runs = |line: &str| {
        let line = format!("runs {line} --from {first} --to {last} --addr {}", server.addr);
        run(&mut railstock(&Vec::from_iter(line.split(' '))))
    };
    let quota =
        "s1?,d8 --weekdays fri,Sunday --quota saver,max=2,product=saver --request-id spring";
    let tried = runs(&format!("{quota} --dry-run")).success();
    assert!(tried.starts_with("44 runs of 11 trains would take the changes"), "{tried}");
    for _ in 0..2 {
        let results = runs(&format!("{quota} --reason=spring --json")).json()["results"].clone();
        assert_eq!(results.as_array().unwrap().len(), 44);
        assert!(results.as_array().unwrap().iter().all(|it| it["revision"] == "1"), "{results}");
    }
    let mut changed = 0;
    for days in 1..=16 {
        let (day, changes) = (
            Day::from_today(days),
            history(&api, &Day::from_today(days).ride("S17", "NOR", "EAS")).await,
        );
        let weekday =
            day.to_string().parse::<jiff::civil::Date>().unwrap().weekday().to_monday_one_offset();
        assert_eq!(
            changes.len(),
            usize::from((2..=15).contains(&days) && [5, 7].contains(&weekday)),
            "{day}"
        );
        changed += changes.iter().filter(|it| it.reason == "spring").count();
    }
    assert_eq!(changed, 4);

    let partly = runs("G1,G3 --quota north,max=2,from=NOR");
    assert!(partly.stdout.starts_with("14 runs of 1 train took the changes"), "{partly:?}");
    assert!(
        partly.stdout.contains(&format!("14 runs  G3 on {first}"))
            && partly.stdout.contains("does not call at"),
        "{partly:?}"
    );
    assert!(partly.failure().contains("14 of 28 runs failed"));
    assert!(runs("G1,X* --suspend").failure().contains(r#"no train that matches "X*""#));
    assert!(runs("G1").failure().contains("give a change"));
}
