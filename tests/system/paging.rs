//! Runs whose bookings are on the disk, and runs that have arrived: archived, and then deleted.

use std::time::Duration;

use railstock_proto::v1::BookingState::{Cancelled, Confirmed, Expired};
use railstock_proto::v1::*;

use crate::support::change::*;
use crate::support::railway::Day;
use crate::support::*;
use crate::timetable::{dates, put, train};
use crate::watch::Watch;

/// No run stays in memory once a checkpoint has it.
async fn without_memory(shards: &[(&str, usize)]) -> (Testbed, Api) {
    let mut bed = Testbed::of(shards);
    bed.set_env(&bed.nodes(), "RAILSTOCK_MEMORY_BUDGET", "0");
    bed.open().await;
    let api = bed.apis().remove(0);
    (bed, api)
}

async fn paged_out(bed: &Testbed) {
    eventually("no run is in memory", async || {
        let conditions = bed.conditions().await;
        (!conditions.is_empty() && conditions.iter().all(|it| it.hot_runs == 0)).then_some(())
    })
    .await;
}

async fn restart_with(bed: &mut Testbed, settings: &[(&str, &str)]) {
    bed.kill(&bed.nodes());
    for (name, value) in settings {
        bed.set_env(&bed.nodes(), name, value);
    }
    bed.start_all();
    bed.settle().await;
}

async fn restored_from(bed: &Testbed) -> (Testbed, Api) {
    let file = bed.folder().join("backup").to_str().unwrap().to_owned();
    bed.command(&["backup", &file]).success();
    let mut new = Testbed::of(&[("x", 1), ("y", 1)]);
    new.found().await;
    new.command(&["restore", &file]).success();
    let api = new.apis().remove(0);
    (new, api)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_on_the_disk_remembers_requests_passengers_holds_and_waiters() {
    let (bed, api) = without_memory(&[("a", 1)]).await;
    let ride = Day::from_today(2).ride("G5", "NOR", "SEA");
    let named = || party(&ride, &[Passenger { id: "Ann".into(), ..Default::default() }]);
    let (first, refused) = (BookRequest { confirm: true, ..named() }, sale(&ride));
    let sold = api.book(first.clone()).await.unwrap();
    paged_out(&bed).await;
    assert_refused(api.book(named()).await, "PASSENGER_CONFLICT");
    let second = api.book(sale(&ride)).await.unwrap();
    assert_refused(api.book(refused.clone()).await, "SOLD_OUT");
    paged_out(&bed).await;
    assert_eq!(api.book(first).await.unwrap(), sold);
    api.cancel(&second.id).await.unwrap();
    paged_out(&bed).await;
    assert_refused(api.book(refused).await, "SOLD_OUT");
    assert_eq!((api.left(&ride).await, api.run(&ride).await.refused_passengers), (1, 1));

    let mut watch = Watch::open(&api, "").await.unwrap();
    let brief = BookRequest { hold_duration: duration(Duration::from_secs(2)), ..hold(&ride) };
    let booked = api.batch_book(vec![brief, waiter(&ride)]).await.unwrap();
    let [held, waiting] = booked.try_into().map(|it: [_; 2]| it.map(Result::unwrap)).unwrap();
    assert_eq!(watch.version(&held.id, 2).await.state(), Expired);
    assert_eq!(watch.version(&waiting.id, 2).await.state(), Confirmed);
    paged_out(&bed).await;
    api.change(&ride, [add_car("9", "second-2"), remove_car("1")]).await.unwrap();
    paged_out(&bed).await;
    assert_eq!(places(&api.booking(&sold.id).await.unwrap()), ["9:1A"]);
    assert_eq!(audit(&api, &ride).await.len(), 4);
    bed.check();
}

#[tokio::test(flavor = "multi_thread")]
async fn runs_on_the_disk_survive_a_restart_a_snapshot_a_move_and_a_restore() {
    let (mut bed, api) = without_memory(&[("a", 3)]).await;
    let rides: Vec<_> = (2..22).map(|day| Day::from_today(day).ride("G11", "VI1", "VI2")).collect();
    // More than a page of each. The second half is appended to idle runs.
    let requests: Vec<_> = (0..40).flat_map(|_| rides.iter().map(sale)).collect();
    let mut sold = Vec::new();
    for half in requests.chunks(requests.len() / 2) {
        sold.extend(api.batch_book(half.to_vec()).await.unwrap());
        paged_out(&bed).await;
    }
    let verify = async |bed: &Testbed, api: &Api| {
        assert_eq!(api.left(&rides[0]).await, railway::G11_SEATS - 40);
        assert_eq!(audit(api, &rides[1]).await.len(), 40);
        assert_eq!(api.batch_book(requests.clone()).await.unwrap(), sold);
        bed.check();
    };
    restart_with(&mut bed, &[]).await;
    verify(&bed, &api).await;

    let node = bed.nodes()[0];
    bed.kill(&[node]);
    bed.wipe(node);
    bed.start(node);
    bed.settle().await;
    verify(&bed, &api).await;
    assert!(bed.log(node).contains("installing a snapshot"));

    bed.add_shard("b", 1);
    bed.settle().await;
    verify(&bed, &api).await;
    let (new, api) = restored_from(&bed).await;
    verify(&new, &api).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_arrived_run_leaves_memory_takes_refunds_and_is_then_deleted_for_good() {
    let mut bed = Testbed::of(&[("a", 1)]);
    bed.set_env(&bed.nodes(), "RAILSTOCK_MEMORY_BUDGET", "1GiB");
    bed.open().await;
    let api = bed.apis().remove(0);
    let [ride, later] = [2, 20].map(|day| Day::from_today(day).ride("G11", "VI1", "VI2"));
    let mut watch = Watch::open(&api, "").await.unwrap();
    let kept = api.book(sale(&later)).await.unwrap();
    // Enough for a checkpoint.
    let requests: Vec<_> = (0..1_000).map(|_| sale(&ride)).collect();
    let sold = api.batch_book(requests.clone()).await.unwrap().remove(0).unwrap();

    restart_with(&mut bed, &[("RAILSTOCK_CLOCK_OFFSET", "120h")]).await;
    assert_eq!(api.booking(&sold.id).await.unwrap(), sold);
    eventually("only the run to come is in memory", async || {
        assert_eq!(api.booking(&kept.id).await.unwrap(), kept);
        bed.conditions().await.pop().filter(|it| (it.runs, it.hot_runs) == (2, 1))
    })
    .await;
    let refunded = api.cancel(&sold.id).await.unwrap();
    assert_eq!(refunded.state(), Cancelled);

    restart_with(&mut bed, &[("RAILSTOCK_RETENTION", "1d")]).await;
    bed.command(&["cluster", "set-clock", "a"]).success();
    eventually("it is deleted", async || api.booking(&sold.id).await.err()).await;
    watch.expect(&[sold.clone(), refunded]).await;

    // A timetable in which that run is still to leave.
    let day = Day::from_today(2);
    put(&api, train(dates("G11", day, day), &["VI1 130:00", "VI2 150:00"])).await.unwrap();
    let postponed =
        Ride { departure: "10:00".into(), ..Day::from_today(7).ride("G11", "VI1", "VI2") };
    assert_eq!(Some(api.run_id(&postponed).await), sold.run);
    let verify = async |bed: &Testbed, api: &Api| {
        assert_refused(api.booking(&sold.id).await, "UNKNOWN_BOOKING");
        assert_refused(api.book(sale(&postponed)).await, "SALE_CLOSED");
        assert_refused(api.change(&postponed, [add_car("x", "second-1")]).await, "WRONG_STATE");
        assert_eq!(api.state_of(&kept).await, Confirmed);
        assert_eq!(bed.conditions().await.iter().map(|it| it.runs).sum::<u64>(), 1);
        bed.check();
    };
    verify(&bed, &api).await;
    let (new, api) = restored_from(&bed).await;
    verify(&new, &api).await;
}

#[test]
fn a_bad_budget_or_retention_is_refused_by_name() {
    for (flag, value) in
        [("--memory-budget", "much"), ("--retention", "3 months"), ("--feed-retention", "0s")]
    {
        assert!(run(&mut railstock(&["dev", flag, value])).failure().contains(flag));
    }
}
