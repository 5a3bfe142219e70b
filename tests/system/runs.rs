//! `OperationsService` itself: reading runs, and what holds for every update.

use std::collections::HashMap;

use railstock_proto::v1::cluster_service_client::ClusterServiceClient;
use railstock_proto::v1::update_run_request::Change;
use railstock_proto::v1::update_run_request::change::Kind;
use railstock_proto::v1::*;
use tempfile::TempDir;
use tonic::Status;

use crate::support::change::*;
use crate::support::railway::{Day, LAST_DAY};
use crate::support::*;

async fn list(api: &Api, request: ListRunsRequest) -> Result<ListRunsResponse, Status> {
    Ok(api.operations().list_runs(request).await?.into_inner())
}

fn on(day: Day) -> ListRunsRequest {
    ListRunsRequest { service_date: day.to_string(), ..ListRunsRequest::default() }
}

#[tokio::test]
async fn a_run_shows_its_load_and_counts_each_refused_request_once() {
    let desk = Desk::open();
    let ride = desk.ride("G1", "RIV", "SEA");
    let untouched = desk.run(&ride).await;
    assert_eq!((&*untouched.train, untouched.state()), ("G1", RunState::Running));
    let capacity = [("first", 8), ("second", 20), ("standing", 2)];
    assert_eq!(untouched.legs[0].capacity, HashMap::from(capacity.map(|(it, n)| (it.into(), n))));

    desk.book(BookRequest { count: 3, ..hold(&ride) }).await.unwrap();
    desk.book(sale(&desk.ride("G1", "NOR", "LAK"))).await.unwrap();
    let crowd = BookRequest { count: 30, ..sale(&ride) };
    for _ in 0..2 {
        assert_refused(desk.book(crowd.clone()).await, "SOLD_OUT");
    }
    let run = desk.run(&ride).await;
    let taken: Vec<_> = run.legs.iter().map(|leg| leg.taken["second"]).collect();
    assert_eq!((taken, run.refused_passengers, run.revision), (vec![1, 4, 3], 30, 0));
}

#[tokio::test]
async fn runs_are_listed_by_date_and_number_in_pages() {
    let desk = Desk::open();
    let ride = desk.ride("G5", "NOR", "SEA");
    let changed = desk.change(&ride, [add_car("9", "second-1")]).await.unwrap().run.unwrap();
    let all = list(&desk, on(desk.day)).await.unwrap();
    assert_eq!((all.runs.len(), &*all.next_page_token), (8, ""));
    assert!(all.runs.contains(&changed));

    let mut page_token = String::new();
    for expected in all.runs.chunks(3) {
        let request = ListRunsRequest { page_size: 3, page_token, ..on(desk.day) };
        let page = list(&desk, request).await.unwrap();
        assert_eq!(page.runs, expected);
        page_token = page.next_page_token;
    }
    assert_eq!(page_token, "");

    for (train, count) in [("C9", 2), ("D8", 1)] {
        let request = ListRunsRequest { train: train.into(), ..on(desk.day) };
        assert_eq!(list(&desk, request).await.unwrap().runs.len(), count);
    }
    assert_eq!(list(&desk, on(Day::from_today(LAST_DAY + 1))).await.unwrap().runs, []);
}

#[tokio::test]
async fn an_update_is_made_once_however_often_it_is_sent() {
    let desk = Desk::open();
    let ride = desk.ride("G5", "NOR", "SEA");
    desk.book(sale(&ride)).await.unwrap();
    let swap = update([add_car("9", "second-2"), remove_car("1")]);
    let (first, twin) =
        tokio::join!(desk.update(&ride, swap.clone()), desk.update(&ride, swap.clone()));
    let first = first.unwrap();
    assert_eq!((first.reseated.len(), twin.unwrap()), (1, first.clone()));

    desk.change(&ride, [add_car("1", "second-1")]).await.unwrap();
    let late = desk.update(&ride, swap.clone()).await.unwrap();
    let run = late.run.unwrap();
    assert_eq!((late.reseated, run.revision, run.cars.len()), (first.reseated, 2, 2));

    let reused = UpdateRunRequest { request_id: swap.request_id, ..update([remove_car("9")]) };
    assert_refused(desk.update(&ride, reused).await, "REQUEST_ID_REUSED");
}

#[tokio::test]
async fn an_update_from_an_old_revision_is_refused() {
    let desk = Desk::open();
    let ride = desk.ride("G5", "NOR", "SEA");
    let at = |revision, label| UpdateRunRequest {
        expected_revision: Some(revision),
        ..update([add_car(label, "second-1")])
    };
    let early = at(1, "7");
    assert_refused(desk.update(&ride, early.clone()).await, "WRONG_STATE");
    desk.update(&ride, at(0, "8")).await.unwrap();
    assert_refused(desk.update(&ride, at(0, "9")).await, "WRONG_STATE");
    // A delayed copy must not turn a refusal into a change.
    assert_refused(desk.update(&ride, early).await, "WRONG_STATE");
    assert_eq!(desk.update(&ride, at(1, "9")).await.unwrap().run.unwrap().revision, 2);
}

#[tokio::test]
async fn validate_only_foretells_an_update_and_changes_nothing() {
    let desk = Desk::open();
    let ride = desk.ride("G1", "NOR", "SEA");
    for _ in 0..2 {
        desk.book(sale(&ride)).await.unwrap();
    }
    let before = (desk.run(&ride).await, desk.bookings(&ride).await);
    let preview = UpdateRunRequest { validate_only: true, ..update([consist("single")]) };
    assert_refused(desk.update(&ride, preview.clone()).await, "WOULD_DISPLACE");
    let preview = UpdateRunRequest { allow_displacement: true, ..preview };
    let foretold = desk.update(&ride, preview.clone()).await.unwrap();
    assert_eq!((desk.run(&ride).await, desk.bookings(&ride).await), before);

    let real = UpdateRunRequest { validate_only: false, ..preview };
    let done = desk.update(&ride, real).await.unwrap();
    assert_eq!(foretold.run, done.run);
    assert_eq!(places(&foretold.reseated[0]), places(&done.reseated[0]));
    assert_eq!(foretold.displaced[0].id, done.displaced[0].id);
}

#[tokio::test]
async fn one_bad_change_is_named_and_undoes_the_others() {
    let desk = Desk::open();
    let ride = desk.ride("G1", "NOR", "SEA");
    let before = desk.run(&ride).await;
    let after_a_good_one = async |bad| desk.change(&ride, [add_car("8", "second-1"), bad]).await;
    let any = || rides(&[], &[]);
    let rule = |kind| Kind::PutRule(Rule { name: "r".into(), kind, release_before: None });

    let invalid = [
        add_car("", "second-1"),
        add_car("2", "second-1"),
        add_car("9", "hovercraft"),
        couple("9", "second-1", "LAK", "RIV"),
        couple("9", "second-1", "EAS", ""),
        consist("hovercraft"),
        delete_rule("absent"),
        state(RunState::Unspecified),
        Kind::SetState(77),
        rule(None),
        rule(Some(rule::Kind::Quota(rule::Quota::default()))),
        quota("", any(), "", 1),
        quota("r", rides(&["EAS"], &[]), "", 1),
        reserve("r", &[], any()),
        block("r", &["2"], "SEA", "NOR"),
        released(quota("r", any(), "", 1), -1),
        released(quota("r", any(), "", 1), i64::MAX),
    ];
    for bad in invalid {
        assert_invalid(after_a_good_one(bad).await, "changes[1]");
    }
    let unknown = [
        (remove_car("9"), "UNKNOWN_PLACE"),
        (block("r", &["2:9Z"], "", ""), "UNKNOWN_PLACE"),
        (quota("r", any(), "sleeper", 1), "UNKNOWN_CLASS"),
        (quota("r", rides(&["Mars"], &[]), "", 1), "UNKNOWN_STATION"),
        (quota("r", rides(&["新村"], &[]), "", 1), "AMBIGUOUS_STATION"),
    ];
    for (bad, reason) in unknown {
        assert_refused(after_a_good_one(bad).await, reason);
    }
    assert_eq!(desk.run(&ride).await, before);
}

#[tokio::test]
async fn malformed_requests_name_their_fields() {
    let desk = Desk::open();
    let ride = desk.ride("G1", "NOR", "SEA");
    let good = || update([add_car("9", "second-1")]);
    let no_id = UpdateRunRequest { request_id: String::new(), ..good() };
    assert_invalid(desk.update(&ride, no_id).await, "request_id");
    assert_invalid(desk.change(&ride, []).await, "changes");
    let empty = UpdateRunRequest { changes: vec![Change::default()], ..good() };
    assert_invalid(desk.update(&ride, empty).await, "changes[0]");
    assert_invalid(desk.operations().update_run(good()).await, "run");
    assert_invalid(desk.operations().get_run(GetRunRequest::default()).await, "run");
    assert_invalid(list(&desk, ListRunsRequest::default()).await, "service_date");
    let page_token = "第二页".into();
    assert_invalid(list(&desk, ListRunsRequest { page_token, ..on(desk.day) }).await, "page_token");

    let request = ListRunsRequest { train: "G404".into(), ..on(desk.day) };
    assert_refused(list(&desk, request).await, "UNKNOWN_TRAIN");
    let service_date = Day::from_today(LAST_DAY + 1).to_string();
    let run = Some(RunId { service_date, ..desk.run_id(&ride).await });
    let request = UpdateRunRequest { run: run.clone(), ..good() };
    assert_refused(desk.operations().update_run(request).await, "UNKNOWN_TRAIN");
    assert_refused(desk.operations().get_run(GetRunRequest { run }).await, "UNKNOWN_TRAIN");
}

#[tokio::test]
async fn each_limit_can_be_reached_and_not_passed() {
    let desk = Desk::open();
    let ride = desk.ride("G11", "VI1", "VI2");
    let reach = async |within: Vec<Kind>, beyond: Vec<Kind>| {
        desk.change(&ride, within).await.unwrap();
        assert_refused(desk.change(&ride, beyond).await, "LIMIT_EXCEEDED");
    };
    let cap = |name: String| quota(&name, rides(&[], &[]), "", 9_999);
    reach(vec![cap("x".repeat(128))], vec![cap("x".repeat(129))]).await;
    reach((1..256).map(|n| cap(n.to_string())).collect(), vec![cap("more".into())]).await;
    let resume = |times| vec![state(RunState::Running); times];
    reach(resume(1_000), resume(1_001)).await;

    // With the 5,000 seats that it has, these make 8,192.
    let cars = [("second-500", 6), ("second-20", 9), ("second-2", 6)].into_iter();
    let cars = cars
        .flat_map(|(kind, count)| (0..count).map(move |n| add_car(&format!("{kind}-{n}"), kind)));
    reach(cars.collect(), vec![add_car("more", "second-1")]).await;
    assert_eq!(desk.left(&ride).await, 8_192);

    let wordy = block("1", &vec!["1:1A"; 40_000], "", "");
    assert_refused(desk.change(&ride, [wordy]).await, "LIMIT_EXCEEDED");
    let request = ListRunsRequest { page_size: 1_001, ..on(desk.day) };
    assert_refused(list(&desk, request).await, "LIMIT_EXCEEDED");
}

#[tokio::test]
async fn another_router_follows_an_update_in_its_counts_maps_and_sales() {
    let (mut cluster, operator) = Cluster::selling(&["a"]).await;
    let reader = cluster.add_router();
    reader.has_timetable().await;
    let ride = Day::from_today(2).ride("G5", "NOR", "SEA");
    reader.has_copy_with(&ride, 2).await;

    let changes = [add_car("9", "second-20"), quota("cap", rides(&[], &[]), "", 5)];
    operator.change(&ride, changes).await.unwrap();
    assert_eq!(reader.seat_map(&ride).await.unwrap().len(), 22, "a seat map is never stale");
    reader.has_copy_with(&ride, 5).await;
    reader.book(party(&ride, &[seat("9:1A")])).await.unwrap();
    reader.has_copy_with(&ride, 4).await;

    operator.change(&ride, [remove_car("9")]).await.unwrap();
    assert_eq!(reader.left(&ride).await, 1);
    audit(&reader, &ride).await;
}

/// A run that has been reshaped and has a waiter, with all that must be kept of it.
struct Reshaped {
    ride: Ride,
    update: UpdateRunRequest,
    updated: UpdateRunResponse,
    bookings: Vec<Booking>,
    run: Run,
}

impl Reshaped {
    async fn new(api: &Api, day: Day) -> Reshaped {
        let ride = day.ride("G5", "NOR", "SEA");
        api.book(sale(&ride)).await.unwrap();
        let update = update([
            add_car("8", "second-2"),
            couple("9", "second-20", "RIV", ""),
            remove_car("1"),
            quota("cap", rides(&["北城市"], &[]), "second", 1),
            released(reserve("far", &["8:1B"], rides(&[], &["SEA"])), 60),
            block("crew", &["9:1A"], "LAK", ""),
        ]);
        let updated = api.update(&ride, update.clone()).await.unwrap();
        assert_refused(api.book(sale(&ride)).await, "QUOTA_REACHED");
        api.book(waiter(&ride)).await.unwrap();
        let (bookings, run) = (api.bookings(&ride).await, api.run(&ride).await);
        assert_eq!((run.revision, run.waitlisted, run.refused_passengers), (1, 1, 1));
        Reshaped { ride, update, updated, bookings, run }
    }

    async fn assert_kept(&self, api: &Api) {
        assert_eq!(api.run(&self.ride).await, self.run);
        assert_eq!(api.bookings(&self.ride).await, self.bookings);
        let retried = api.update(&self.ride, self.update.clone()).await.unwrap();
        assert_eq!(retried.reseated, self.updated.reseated);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn reshaped_runs_survive_a_kill_a_hand_over_and_a_restore() {
    let (mut cluster, api) = Cluster::selling(&["a"]).await;
    let mut runs = Vec::new();
    for days in 2..18 {
        runs.push(Reshaped::new(&api, Day::from_today(days)).await);
    }
    let assert_all_kept = async |cluster: &Cluster, api: &Api| {
        api.has_timetable().await;
        for run in &runs {
            run.assert_kept(api).await;
        }
        cluster.command(&["cluster", "check"]).await.success();
    };

    cluster.nodes[0].server.stop(Signal::KILL);
    cluster.restart(0);
    let api = cluster.add_router();
    assert_all_kept(&cluster, &api).await;

    cluster.add_node("b");
    let newcomer = eventually("slots have moved to the new shard", async || {
        let mut client = ClusterServiceClient::new(api.channel.clone());
        let status = client.get_status(GetStatusRequest {}).await.ok()?.into_inner();
        status.shards.get(1).filter(|_| status.health() == Health::Healthy).cloned()
    })
    .await;
    assert_ne!(newcomer.runs, 0);
    assert_all_kept(&cluster, &api).await;

    let folder = TempDir::new().unwrap();
    let file = folder.path().join("backup").to_str().unwrap().to_owned();
    cluster.command(&["backup", &file]).await.success();
    let mut cluster = Cluster::of(&["x"]);
    cluster.init().success();
    let api = cluster.add_router();
    cluster.command(&["restore", &file]).await.success();
    assert_all_kept(&cluster, &api).await;

    let Reshaped { ride, bookings, .. } = &runs[0];
    api.cancel(&bookings[0].id).await.unwrap();
    assert_eq!(api.state_of(&bookings[1]).await, BookingState::Confirmed);
    assert_eq!(api.quota_used(ride).await, [1]);
}
