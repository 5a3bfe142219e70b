//! `railstock bench`: that it counts truly, and that its audit can fail. No test times anything.

use std::process::{Child, Stdio};

use railstock_proto::v1::{BookingState, ListBookingsRequest, ListRunsRequest, RunId};
use rustix::process::{Pid, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::railway::Files;
use crate::support::*;

const SMALL_NATION: &str = "--stations 40 --trains 20 --days 2";

fn command(line: &str) -> std::process::Command {
    railstock(&line.split_whitespace().collect::<Vec<_>>())
}

/// A `dev` that sells what `bench generate` writes with these flags.
fn selling(flags: &str) -> Server {
    let folder = TempDir::new().unwrap();
    run(command(&format!("bench generate {flags}")).arg(folder.path())).success();
    let [gtfs, fleet] = ["gtfs", "fleet.toml"].map(|name| folder.path().join(name));
    let [gtfs, fleet] = [&gtfs, &fleet].map(|path| path.to_str().unwrap());
    let mut server = Server::start(&["dev", "--timetable", gtfs, "--fleet", fleet]);
    server.suggestions();
    server
}

/// It ends by its count, however slow the machine.
fn bench(server: &Server, line: &str) -> Outcome {
    run(&mut command(&format!("bench {line} --duration 1h --addr {}", server.addr)))
}

fn report(server: &Server, line: &str) -> Value {
    let outcome = bench(server, &format!("{line} --json"));
    let report = outcome.json();
    outcome.success();
    assert_eq!(report["audit"]["passed"], true, "{report:#}");
    report
}

fn succeeded(report: &Value, call: &str) -> u64 {
    report["calls"][call]["succeeded"].as_u64().unwrap_or_else(|| panic!("{call}: {report:#}"))
}

fn bookings_held(server: &Server) -> u64 {
    let check = run(&mut command(&format!("cluster check --json --addr {}", server.addr))).json();
    let of_shard = |shard: &Value| shard["bookings"].as_str().map_or(0, |n| n.parse().unwrap());
    check["shards"].as_array().unwrap().iter().map(of_shard).sum()
}

#[test]
fn find_finds_the_passengers_that_book_has_named() {
    let server = selling(SMALL_NATION);
    report(&server, "book --batch 10 --count 20 --spread sweep --passenger-ids 10");
    let found = report(&server, "find --count 30 --passenger-ids 10");
    assert_eq!((succeeded(&found, "find"), &found["calls"]["find"]["offers"]), (30, &json!(60)));
    assert!(bench(&server, "find").failure().contains("needs --passenger-ids"));
    assert!(bench(&server, "mix --passenger-ids 1").failure().contains("only for book and find"));
}

#[test]
fn each_workload_makes_the_calls_that_it_reports() {
    let server = selling(SMALL_NATION);
    let mut bookings = 0;
    for (line, calls, made) in [
        ("book", &["book"][..], 50),
        // The same seed again books again.
        ("book --batch 20 --connections 2", &["book"], 50),
        ("book --rate 500", &["book"], 50),
        ("churn --runs 1", &["book", "cancel"], 50),
        ("confirm --hold 1h", &["book", "confirm"], 50),
        ("churn --stream", &["book", "cancel"], 50),
        ("confirm --stream --hold 1h", &["book", "confirm"], 50),
        ("search --stream --staleness 1s", &["search"], 0),
        ("journey", &["journey"], 100),
        ("hot", &["book", "lookup"], 50),
        ("lookup", &["lookup"], 0),
        ("lookup --batch 20 --staleness 1s", &["lookup"], 0),
        ("search --hubs 4", &["search"], 0),
        ("ping", &["ping"], 0),
    ] {
        let report = report(&server, &format!("{line} --count 50"));
        let reported: Vec<_> = report["calls"].as_object().unwrap().keys().collect();
        assert_eq!(reported.len(), calls.len(), "{line}: {reported:?}");
        for call in calls {
            assert_eq!(succeeded(&report, call), 50, "{line}: {report:#}");
        }
        assert_eq!(report["audit"]["bookings"], made, "{line}");
        bookings += made;
    }
    assert_eq!(bookings_held(&server), bookings);
}

#[test]
fn the_mix_is_mostly_reads_and_leaves_some_holds_unpaid() {
    let report = report(&selling(SMALL_NATION), "mix --count 1000 --hold 1h");
    let [searches, lookups, holds, paid] =
        ["search", "lookup", "book", "confirm"].map(|call| succeeded(&report, call));
    assert_eq!(searches + lookups + holds, 1_000);
    assert!((25..80).contains(&holds) && (holds / 3..holds * 4 / 5).contains(&paid), "{report:#}");
    assert_eq!(report["calls"]["search"]["empty"], 0);
    assert_eq!(report["audit"]["bookings"], holds);
}

#[test]
fn searches_count_the_offers_that_they_find() {
    let alike = selling("--stations 8 --trains 6 --days 1 --stops 4 --seats 10");
    assert_eq!(report(&alike, "search --count 20")["calls"]["search"]["offers"], 20 * 3);

    let report = report(&selling(SMALL_NATION), "transfers --count 100");
    let offers = report["calls"]["transfers"]["offers"].as_u64().unwrap();
    assert_eq!(succeeded(&report, "transfers"), 100);
    assert!(offers > 0 && offers.is_multiple_of(2), "{report:#}");
}

#[test]
fn refusals_are_counted_apart_from_throughput() {
    let server = selling("--stations 8 --trains 2 --days 1 --stops 2 --seats 10");
    let report = report(&server, "hot --raft-terms");
    assert_eq!((&report["operations"], &report["ended_by"]), (&json!(100), &json!("count")));
    let book = &report["calls"]["book"];
    assert_eq!(
        (&book["succeeded"], &book["refused"]["SOLD_OUT"]["count"]),
        (&json!(10), &json!(90))
    );
    let number = |value: &Value| value.as_f64().unwrap();
    assert!((number(&book["per_second"]) * number(&report["seconds"]) - 10.0).abs() < 1e-6);
    let latencies = ["p50", "p90", "p99", "p999", "max"].map(|at| number(&book["latency_ms"][at]));
    assert!(latencies[0] > 0.0 && latencies.is_sorted(), "{latencies:?}");
    let seconds = report["timeline"].as_array().unwrap();
    assert_eq!(seconds.iter().map(|second| number(&second["refused"])).sum::<f64>(), 90.0);
    let terms = report["raft_terms"].as_object().unwrap();
    assert!(terms.len() == 2 && terms.values().all(|it| number(&it["before"]) > 0.0), "{terms:?}");

    // Left to itself, `book` takes half of what is free.
    let table = bench(&server, "book --spread sweep");
    assert!(
        table.stderr.contains("real bookings") && table.stderr.contains("no room"),
        "{table:?}"
    );
    let table = table.success();
    assert!(table.starts_with("5 operations on 2 runs"), "{table}");
    assert!(table.contains("SOLD_OUT") && table.contains("Audit passed"), "{table}");
}

#[test]
fn a_sweep_writes_to_every_generated_run() {
    let report = report(&selling(SMALL_NATION), "book --spread sweep --batch 7 --count 40");
    assert_eq!([&report["runs"], &report["audit"]["runs"], &report["audit"]["bookings"]], [40; 3]);
}

#[test]
fn a_fixed_rate_reports_what_it_could_not_send() {
    let report = report(&selling(SMALL_NATION), "book --rate 100000000 --in-flight 1 --count 50");
    let unsent = report["unsent"].as_u64().unwrap();
    assert!(unsent > 0 && unsent + succeeded(&report, "book") == 50, "{report:#}");
    assert!(report["warnings"][0].as_str().unwrap().contains("--in-flight 1"), "{report:#}");
}

#[test]
fn it_finds_the_rides_of_any_timetable() {
    // It has a ring, a night train, a stop with no boarding, and a number that leaves twice a day.
    let server = Server::dev(&Files::new());
    let searches = report(&server, "search --count 300");
    assert_eq!(succeeded(&searches, "search"), 300);
    assert_eq!(searches["calls"]["search"]["empty"], 0);
    assert_eq!(succeeded(&report(&server, "lookup --count 2000 --batch 500"), "lookup"), 2_000);
}

/// Ends the process if its test fails first.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[tokio::test]
async fn the_audit_fails_if_a_booking_is_not_as_acknowledged() {
    let server = selling("--stations 8 --trains 1 --days 1 --stops 4 --seats 8000");
    let api = Api::new(&server.addr);
    let stdout = tempfile::NamedTempFile::new().unwrap();
    let line = format!("bench book --rate 20 --duration 5m --json --addr {}", server.addr);
    let spawned = command(&line).stdout(stdout.reopen().unwrap()).stderr(Stdio::null()).spawn();
    let mut bench = Running(spawned.unwrap());

    let service_date = api.summary().await.unwrap().first_date;
    let runs =
        api.operations().list_runs(ListRunsRequest { service_date, ..Default::default() }).await;
    let run: Option<RunId> = runs.unwrap().into_inner().runs.remove(0).id;
    let sold = eventually("the generator has booked", async || {
        let request = ListBookingsRequest { run: run.clone(), ..Default::default() };
        api.inventory().list_bookings(request).await.unwrap().into_inner().bookings.pop()
    });
    let cancelled = api.cancel(&sold.await.id).await.unwrap();
    assert_eq!(cancelled.state(), BookingState::Cancelled);

    kill_process(Pid::from_child(&bench.0), Signal::INT).unwrap();
    let status = eventually("the generator has ended", async || bench.0.try_wait().unwrap()).await;
    let report: Value = serde_json::from_reader(stdout).unwrap();
    assert_eq!((status.code(), &report["ended_by"]), (Some(1), &json!("interrupt")));
    assert_eq!(report["audit"]["passed"], false);
    let problem = report["audit"]["problems"][0].as_str().unwrap();
    assert!(problem.contains("not in the state or the place"), "{problem}");
}

#[test]
fn bad_flags_are_refused_with_their_cause() {
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("fleet.toml"), "mine").unwrap();
    let generate = |flags| run(command(&format!("bench generate {flags}")).arg(folder.path()));
    assert!(generate(SMALL_NATION).failure().contains("is not empty"));
    assert!(generate("--stations 8 --stops 9 --seats 1").failure().contains("--stations"));
    assert_eq!(std::fs::read_to_string(folder.path().join("fleet.toml")).unwrap(), "mine");

    let nowhere = DeadAddress::new();
    for (flags, cause) in [
        ("search --batch 2", "only for book and lookup"),
        ("book --duration 0s", "above zero"),
        ("book --rate 5 --callers 5", "cannot be used with"),
        ("book", "cannot reach a router"),
    ] {
        let message =
            run(&mut command(&format!("bench {flags} --addr {}", nowhere.addr))).failure();
        assert!(message.contains(cause), "{message}");
    }
}
