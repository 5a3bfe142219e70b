//! Leaders that die, stall or are cut off, and shards that are down.

use futures::future::join_all;
use railstock_proto::v1::{BookRequest, GetAvailabilityRequest, SearchRequest};

use super::*;
use crate::support::railway::Files;

fn count(ride: &Ride) -> tonic::Request<GetAvailabilityRequest> {
    briefly(GetAvailabilityRequest { ride: Some(ride.clone()), max_staleness: None })
}

#[tokio::test(flavor = "multi_thread")]
async fn a_leader_that_is_cut_off_serves_nothing_and_its_successor_has_everything() {
    let mut bed = Testbed::selling(&[("a", 3)]).await;
    let (apis, routers, ride) = (bed.apis(), bed.routers(), &rides()[0]);
    apis[0].book(sale(ride)).await.unwrap();

    // The first router stays with the old leader, on the minority's side.
    let minority = [bed.leader("a").await, routers[0]];
    bed.partition(&minority, &bed.all_but(&minority));
    let request = sale(ride);
    until_decided(async || apis[1].book(request.clone()).await).await.unwrap();
    let left = apis[1].left(ride).await;
    assert_unanswered(apis[0].inventory().get_availability(count(ride)).await);
    let stranded = sale(ride);
    assert_unanswered(apis[0].inventory().book(briefly(stranded.clone())).await);
    assert_eq!(apis[1].left(ride).await, left);

    bed.heal();
    until_decided(async || apis[0].book(stranded.clone()).await).await.unwrap();
    assert_eq!(apis[0].left(ride).await, left - 1);

    // A paused leader wakes believing that it still leads.
    let paused = bed.leader("a").await;
    bed.pause(paused);
    let request = sale(ride);
    until_decided(async || apis[1].book(request.clone()).await).await.unwrap();
    bed.resume(paused);
    assert_eq!(apis[0].left(ride).await, left - 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_routers_own_retry_is_answered_by_the_booking_as_it_then_stands() {
    let mut bed = Testbed::selling(&[("a", 3)]).await;
    let (apis, leader) = (bed.apis(), [bed.leader("a").await]);
    let id = apis[0].book(hold(&rides()[0])).await.unwrap().id;
    bed.cut(&bed.routers()[..1], &leader, Loss::Replies);
    let meanwhile = async {
        let is_confirmed = async || (apis[1].booking(&id).await.ok()?.version == 2).then_some(());
        eventually("it is confirmed, unknown to the first router", is_confirmed).await;
        assert_eq!(apis[1].cancel(&id).await.unwrap().version, 3);
        bed.kill(&leader);
    };
    let (confirmed, ()) = tokio::join!(apis[0].confirm(&id), meanwhile);
    assert_eq!(confirmed.unwrap_err().code(), Code::FailedPrecondition);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lost_reply_is_repeated_after_a_failover_a_restart_a_snapshot_and_a_move() {
    let mut bed = Testbed::selling(&[("a", 3)]).await;
    let (apis, routers) = (bed.apis(), bed.routers());
    let requests: Vec<_> = rides().iter().map(sale).collect();
    apis[0].batch_book(rides().iter().map(sale).collect()).await.unwrap();

    bed.cut(&routers[..1], &bed.nodes(), Loss::Replies);
    let batch = railstock_proto::v1::BatchBookRequest { requests: requests.clone() };
    apis[0].inventory().batch_book(briefly(batch)).await.ok();
    let sold = async || (apis[1].bookings(&rides()[0]).await.len() == 2).then_some(());
    eventually("the sale is made, unknown to its caller", sold).await;
    bed.heal();

    let retry = async || {
        let again = requests.iter().map(|r| until_decided(async || apis[0].book(r.clone()).await));
        join_all(again).await.into_iter().map(Result::unwrap).collect::<Vec<_>>()
    };
    let leader = bed.leader("a").await;
    bed.kill(&[leader]);
    let bookings = retry().await;

    bed.kill(&bed.nodes().into_iter().filter(|node| *node != leader).collect::<Vec<_>>());
    bed.start_all();
    assert_eq!(retry().await, bookings);

    let fresh = follower(&bed, "a").await;
    bed.outgrow_the_log().await;
    bed.kill(&[fresh]);
    bed.wipe(fresh);
    bed.start(fresh);
    make_leader(&mut bed, "a", fresh).await;
    assert!(bed.log(fresh).contains("installing a snapshot"));
    assert_eq!(retry().await, bookings);

    bed.add_shard("b", 1);
    bed.settle().await;
    assert_eq!(retry().await, bookings);
    for (ride, booking) in rides().iter().zip(bookings) {
        assert_eq!(audit(&apis[1], ride).await[1..], [booking]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stopping_leader_hands_over_first() {
    let mut bed = Testbed::selling(&[("a", 3)]).await;
    let leader = bed.leader("a").await;
    bed.terminate(leader);
    assert!(bed.log(leader).contains("handing over the lead"), "{}", bed.log(leader));
    assert_ne!(bed.leader("a").await, leader);
}

#[tokio::test(flavor = "multi_thread")]
async fn while_the_first_shard_is_down_the_others_sell_and_routers_start() {
    let mut bed = Testbed::selling(&[("a", 1), ("b", 1)]).await;
    let api = bed.apis().remove(0);
    bed.kill(&[bed.replicas("a"), bed.routers()].concat());
    let b = bed.replicas("b");
    bed.kill(&b);
    [b, bed.routers()].concat().into_iter().for_each(|id| bed.start(id));
    bed.leader("b").await;
    api.serving().await;

    let outcomes = join_all(rides().into_iter().map(async |ride| {
        let (origin, destination, date) =
            (ride.origin.clone(), ride.destination.clone(), ride.date.clone());
        let search = SearchRequest { origin, destination, date, max_staleness: None };
        let offers = api.inventory().search(search).await.unwrap().into_inner().offers;
        let counted =
            offers.iter().find(|offer| offer.train == "G1").unwrap().availability.is_some();
        let sold = api.inventory().book(briefly(sale(&ride))).await.is_ok();
        assert_eq!(counted, sold);
        sold
    }));
    let outcomes = outcomes.await;
    assert!(outcomes.contains(&true) && outcomes.contains(&false), "{outcomes:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_retry_through_a_router_that_missed_a_retiming_and_its_undoing_finds_its_booking() {
    let bed = Testbed::selling(&[("a", 1)]).await;
    let (apis, files) = (bed.apis(), Files::new().with_shuttles());
    bed.partition(&bed.routers()[..1], &bed.nodes());
    let earlier = files.clone().replace("stop_times.txt", "23:58:00,24:05:00", "23:50:00,23:55:00");
    apis[1].import(&earlier).await.unwrap();
    let ride = Day::from_today(3).ride("D7", "RIV", "SEA");
    let request = BookRequest { seat_class: "sleeper".into(), ..sale(&ride) };
    let sold = apis[1].book(request.clone()).await.unwrap();
    apis[1].import(&files).await.unwrap();

    let healing = async {
        tokio::time::sleep(GREETING_PERIOD).await;
        bed.heal();
    };
    let retry = until_decided(async || apis[0].book(request.clone()).await);
    assert_eq!(tokio::join!(retry, healing).0.unwrap().id, sold.id);
}
