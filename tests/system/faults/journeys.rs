//! Journeys and changes of ticket, with a crash at every step and with messages that come late.

mod lagging;
mod scene;

use futures::future::join_all;
use railstock_proto::v1::cluster_service_client::ClusterServiceClient;
use railstock_proto::v1::{BookJourneyRequest, BookRequest, BookingState, RestoreRequest};

use self::scene::Deed::*;
use self::scene::*;
use super::*;

/// One of each message: a notification and a query, for a part and for a lock.
const MESSAGES: [(Deed, &str); 6] = [
    (SellJourney, "journey-concluded"),
    (SellChange, "change-concluded"),
    (CancelChange, "change-decided"),
    (CancelJourney, "journey-decided"),
    (HoldJourney, "journey-gathered"),
    (HoldChange, "change-locked"),
];

async fn retry_all(bed: &Testbed, cases: &mut [Case]) {
    join_all(cases.iter_mut().map(|case| case.retry(bed))).await;
}

/// The backup has each coordinator as preparing, and its participant has since heard a decision.
async fn rescue_undecided_coordinators(clock_offset: &str) {
    let mut scene = Scene::asleep().await;
    let mut cases = Vec::new();
    for deed in [HoldJourney, SellJourney] {
        cases.push(scene.cut_short(deed, "journey-gathered", "b").await);
    }
    for deed in [HoldChange, SellChange] {
        cases.push(scene.cut_short(deed, "change-locked", "b").await);
    }
    let backup = scene.back_up();
    retry_all(&scene.bed, &mut cases).await;
    // A lock hears that its change is held only from the outbox, or when it is read.
    for Case { rides: [_, kept], .. } in &cases {
        scene.api.booking(&audit(&scene.api, kept).await[0].id).await.unwrap();
    }

    let Scene { mut bed, api, .. } = scene;
    let (lost, nodes) = (bed.replicas("b"), bed.nodes());
    bed.kill(&lost);
    bed.wipe(lost[0]);
    bed.start(lost[0]);
    wake(&mut bed, &nodes, clock_offset);
    status_saying(&bed, "shard b").await;
    bed.command(&["cluster", "rescue", "b", "--backup", &backup, "--yes"]).success();
    let listed = bed.command(&["cluster", "resume", "b"]).success();

    let mut ends = Vec::new();
    for Case { rides: [_, kept], .. } in &cases {
        let left = api.left(kept).await;
        ends.push((audit(&api, kept).await.remove(0), left));
    }
    let seen = ends.iter().map(|(it, left)| (it.state(), *left, listed.contains(&it.id)));
    let expected = [
        (BookingState::Cancelled, SEATS, true),
        (BookingState::Confirmed, SEATS - 1, true),
        (BookingState::Confirmed, SEATS - 1, false),
        (BookingState::Replaced, SEATS, true),
    ];
    assert_eq!(Vec::from_iter(seen), expected, "{listed}");
    // The change that was held has let its old booking go.
    api.cancel(&ends[2].0.id).await.unwrap();
    bed.check();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rescue_that_loses_a_decision_ends_holds_and_keeps_paid_tickets() {
    for clock_offset in ["0s", A_MINUTE_ON] {
        rescue_undecided_coordinators(clock_offset).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_displaced_party_whose_change_is_unfinished_is_reported() {
    let mut scene = Scene::asleep().await;
    let [_, old] = scene.cut_short(SellChange, "change-locked", "b").await.rides;
    let (bed, id) = (&scene.bed, audit(&scene.api, &old).await.remove(0).id);
    bed.apis()[0].has_timetable().await;
    bed.command(&["run", &old.train, &old.date, "--cancel", "--allow-displacement"]).success();

    let report =
        bed.command(&["reaccommodate", &old.train, &old.date, "--dry-run", "--json"]).stdout;
    assert!(report.contains(&id) && report.contains("a change of it is unfinished"), "{report}");
}

/// Both the cluster and a backup of it, restored into other shards, must then finish the job.
async fn kill_the_router_after_each_step(retries: bool) {
    let mut scene = Scene::asleep().await;
    let cases = scene.cut_each_short(&every_step()).await;
    let file = scene.back_up();
    let restored = Testbed::restored(&[("x", 1), ("y", 1)], &file, "0s").await;

    for mut bed in [scene.bed, restored] {
        let (mut cases, nodes) = (cases.clone(), bed.nodes());
        if retries {
            retry_all(&bed, &mut cases).await;
        }
        wake(&mut bed, &nodes, A_MINUTE_ON);
        judge_all(&bed, &cases).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_retry_carries_on_from_any_step_also_after_a_restore() {
    kill_the_router_after_each_step(true).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn with_no_retry_the_shards_finish_or_undo_any_step_also_after_a_restore() {
    kill_the_router_after_each_step(false).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_leader_may_die_before_or_after_it_delivers_a_message() {
    let mut scene = Scene::asleep().await;
    // An odd number, so that each has its coordinator on one shard and then on the other.
    let steps = [&MESSAGES[..], &MESSAGES[..1], &MESSAGES[..]].concat();
    let mut cases = scene.cut_each_short(&steps).await;
    let (mut bed, step_count) = (scene.bed, MESSAGES.len());
    let nodes = bed.nodes();
    restart_with(&mut bed, &nodes, "RAILSTOCK_CLOCK_OFFSET", A_MINUTE_ON);

    for step in ["message-due", "message-answered"] {
        for &node in &nodes {
            bed.kill(&[node]);
            bed.set_env(&[node], "RAILSTOCK_FAULT", step);
            bed.start(node);
            await_crash(&mut bed, node);
            bed.set_env(&[node], "RAILSTOCK_FAULT", "deliver-no-messages");
            bed.start(node);
        }
    }
    retry_all(&bed, &mut cases[..step_count]).await;
    wake(&mut bed, &nodes, A_MINUTE_ON);
    judge_all(&bed, &cases).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_takes_its_messages_with_it_when_it_moves() {
    let mut scene = Scene::asleep().await;
    let steps = [&MESSAGES[..], &MESSAGES[..1], &MESSAGES[..]].concat();
    let mut cases = scene.cut_each_short(&steps).await;
    let mut bed = scene.bed;

    // Each case has a run on "b". The new shard delivers its messages while slots still move.
    bed.add_shard("c", 1);
    bed.recover().await;
    bed.drain("b");
    retry_all(&bed, &mut cases[..MESSAGES.len()]).await;
    bed.settle().await;
    bed.retire(bed.replicas("b")[0]);

    let nodes = bed.nodes();
    wake(&mut bed, &nodes, A_MINUTE_ON);
    judge_all(&bed, &cases).await;
}

/// The router's write to the participant is held up until the coordinator has aborted and said so. The
/// router then crashes at `step`, if there is one.
async fn overtake(deed: Deed, step: Option<&str>) -> (Scene, Case) {
    let mut scene = Scene::asleep().await;
    let case = scene.case(deed, "a").await;
    let api = scene.arm(step.unwrap_or_default()).await;
    let Scene { bed, inspector, .. } = &mut scene;
    let (a, run) = (bed.replicas("a"), run_of(&case.rides[0]));
    bed.cut(&bed.routers()[..1], &bed.replicas("b"), Loss::Requests);
    let call = case.call.clone();
    let sent = tokio::spawn(async move { call.send(&api).await });

    let coordinator =
        eventually("it is prepared", async || inspector.bookings(run).await.pop()).await;
    wake(bed, &a, A_MINUTE_ON);
    eventually("its abort is acknowledged", async || {
        inspector.has_settled(run, &coordinator).await.then_some(())
    })
    .await;
    bed.heal();
    assert!(outcome_is_unknown(&sent.await.unwrap().unwrap_err()));
    if step.is_some() {
        scene.revive();
    }
    (scene, case)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hold_or_a_lock_that_its_abort_overtook_asks_for_it() {
    for (deed, step) in [(SellJourney, "journey-gathered"), (SellChange, "change-locked")] {
        let (Scene { mut bed, inspector, .. }, case) = overtake(deed, Some(step)).await;
        assert!(!inspector.is_settled(run_of(&case.rides[1])).await, "it did not come late");
        let b = bed.replicas("b");
        wake(&mut bed, &b, A_MINUTE_ON);
        judge_all(&bed, &[case]).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hold_or_a_lock_that_its_abort_overtook_gives_way_to_a_retry() {
    for (deed, step) in [(SellJourney, "journey-gathered"), (SellChange, "change-locked")] {
        let (Scene { mut bed, .. }, mut case) = overtake(deed, Some(step)).await;
        case.retry(&bed).await;
        let b = bed.replicas("b");
        wake(&mut bed, &b, A_MINUTE_ON);
        judge_all(&bed, &[case]).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_router_takes_back_a_hold_that_it_made_too_late() {
    let (scene, case) = overtake(SellJourney, None).await;
    // The part's shard delivers no messages, so it cannot have asked.
    let freed = async || (scene.api.left(&case.rides[1]).await == SEATS).then_some(());
    eventually("it is free", freed).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn participants_outwait_a_coordinator_whose_shard_is_down_past_the_deadline() {
    let mut scene = Scene::asleep().await;
    let mut cases = Vec::new();
    for (deed, step) in [
        (ConfirmJourney, "journey-decided"),
        (SellJourney, "journey-concluded"),
        (SellChange, "change-concluded"),
        (SellJourney, "journey-gathered"),
        (SellChange, "change-locked"),
    ] {
        cases.push(scene.cut_short(deed, step, "b").await);
    }
    let unpaid = scene.case(ConfirmJourney, "b").await;
    let Scene { mut bed, api, .. } = scene;
    let (a, b) = (bed.replicas("a"), bed.replicas("b"));

    bed.kill(&[a[0], b[0]]);
    bed.set_env(&bed.nodes(), "RAILSTOCK_FAULT", "");
    bed.set_env(&bed.nodes(), "RAILSTOCK_CLOCK_OFFSET", "1h");
    bed.start(a[0]);
    let waits = cases.iter().chain([&unpaid]).map(async |Case { rides: [_, ride], .. }| {
        let list = railstock_proto::v1::ListBookingsRequest {
            run: ride.run.clone(),
            ..Default::default()
        };
        assert_unanswered(api.inventory().list_bookings(briefly(list)).await);
        assert_eq!(api.left(ride).await, SEATS - 1);
    });
    join_all(waits).await;

    bed.start(b[0]);
    retry_all(&bed, &mut cases[..1]).await;
    judge_all(&bed, &cases).await;
    let freed = async || (api.left(&unpaid.rides[1]).await == SEATS).then_some(());
    eventually("the unpaid part is free", freed).await;
    assert_refused(unpaid.call.send(&api).await, "HOLD_EXPIRED");
}

#[tokio::test(flavor = "multi_thread")]
async fn two_routers_give_one_answer_while_journeys_compete_for_places() {
    let mut scene = Scene::open().await;
    let (out, back) = (scene.ride_on("a").await, scene.ride_on("b").await);
    let apis = scene.bed.apis();
    // Half of them take their runs in the other order, so each holds what another needs.
    let races = [[&out, &back], [&back, &out]].into_iter().cycle().take(30).map(async |rides| {
        let request = BookJourneyRequest { confirm: true, ..journey(&rides) };
        let through =
            async |api: &Api| until_decided(async || api.book_journey(request.clone()).await).await;
        match tokio::join!(through(&apis[0]), through(&apis[1])) {
            (Ok(one), Ok(other)) => {
                assert_eq!(one, other);
                one.bookings
            }
            (one, other) => {
                let [one, other] = [one, other].map(|it| assert_refused(it, "SOLD_OUT"));
                assert_eq!(one.message(), other.message());
                Vec::new()
            }
        }
    });
    let sold = join_all(races).await.concat();

    for ride in [&out, &back] {
        let settled = async || scene.inspector.is_settled(run_of(ride)).await.then_some(());
        eventually("every part has heard", settled).await;
    }
    for ride in [&out, &back] {
        assert_eq!(apis[0].left(ride).await, SEATS - sold.len() as u32 / 2);
        let listed = audit(&apis[0], ride).await;
        assert_eq!(listed.len(), sold.len() / 2);
        assert!(listed.iter().all(|booking| sold.contains(booking)));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn of_two_changes_to_one_booking_at_once_just_one_is_made() {
    let mut scene = Scene::open().await;
    let rides = [scene.ride_on("a").await, scene.ride_on("a").await, scene.ride_on("b").await];
    let apis = scene.bed.apis();
    let races = (0..SEATS).map(async |_| {
        let old = apis[0].book(sale(&rides[0])).await.unwrap();
        let change = |n: usize| {
            apis[n].book(BookRequest { confirm: true, ..change_of(&old, &rides[n + 1]) })
        };
        let ((Ok(new), lost) | (lost, Ok(new))) = tokio::join!(change(0), change(1)) else {
            panic!("neither was made");
        };
        assert_refused(lost, "WRONG_STATE");
        assert_eq!(apis[0].booking(&old.id).await.unwrap().replaced_by, new.id);
    });
    join_all(races).await;

    assert_eq!(apis[0].left(&rides[0]).await, SEATS);
    assert_eq!(apis[0].left(&rides[1]).await + apis[0].left(&rides[2]).await, SEATS);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_change_that_was_cut_short_beats_a_rival_once_it_has_the_lock() {
    let mut scene = Scene::asleep().await;
    for step in ["change-prepared", "change-locked", "change-concluded"] {
        let case = scene.cut_short(SellChange, step, "a").await;
        let Call::Book(BookRequest { replaces, .. }) = case.call.clone() else { unreachable!() };
        let rival = BookRequest { replaces, ..sale(&scene.ride_on("b").await) };
        let outcomes = (scene.api.book(rival).await, case.call.send(&scene.api).await);
        let (won, lost) =
            if step == "change-prepared" { outcomes } else { (outcomes.1, outcomes.0) };
        assert_refused(lost, "WRONG_STATE");
        let new = won.unwrap();
        let old = scene.api.booking(&new.replaces).await.unwrap();
        assert_eq!((old.state(), old.replaced_by), (BookingState::Replaced, new.id));
    }
}

/// A run that has yet to be restored must not be taken for one that has no such booking.
#[tokio::test(flavor = "multi_thread")]
async fn a_restore_that_stalls_between_shards_loses_no_decision() {
    let mut scene = Scene::asleep().await;
    let cases = [
        scene.cut_short(CancelJourney, "journey-decided", "a").await,
        scene.cut_short(SellJourney, "journey-concluded", "b").await,
        scene.cut_short(SellChange, "change-concluded", "b").await,
    ];
    let Call::Book(change) = &cases[2].call else { unreachable!() };
    scene.bed.apis()[0].has_timetable().await;
    let file = scene.back_up();

    let mut bed = Testbed::of(&Scene::SHARDS);
    bed.set_env(&bed.nodes(), "RAILSTOCK_CLOCK_OFFSET", A_MINUTE_ON);
    bed.found().await;
    let (inspector, router) = (bed.inspector().await, bed.routers()[0]);
    // A restore begins by asking every shard for its version, so the cut comes after that. The runs
    // wait for the file's last byte.
    let mut data = std::fs::read(file).unwrap();
    let last = data.split_off(data.len() - 1);
    let (pieces, upload) = futures::channel::mpsc::unbounded();
    let mut client = ClusterServiceClient::new(bed.apis().remove(0).channel);
    let restore = tokio::spawn(async move { client.restore(upload).await });
    pieces.unbounded_send(RestoreRequest { data }).unwrap();
    let status = || bed.command(&["cluster", "status"]).stdout;
    eventually("the restore begins", async || status().find("a restore is unfinished")).await;
    bed.cut(&[router], &bed.replicas("b"), Loss::Requests);
    pieces.unbounded_send(RestoreRequest { data: last }).unwrap();
    drop(pieces);

    let first = run_of(&cases[0].rides[0]);
    eventually("shard a is restored", async || inspector.bookings(first).await.pop()).await;
    let early = bed.apis()[1].booking(&change.replaces).await;
    // Time enough for messages that should not be delivered.
    tokio::time::sleep(GREETING_PERIOD).await;
    bed.heal();
    restore.await.unwrap().unwrap();
    judge_all(&bed, &cases).await;
    assert_unanswered(early);
}
