//! Parties that wait for places, and what serves them.

use std::time::{Duration, SystemTime};

use railstock_net::transport;
use railstock_proto::internal::DescribeRequest;
use railstock_proto::internal::node_service_client::NodeServiceClient;
use railstock_proto::v1::BookRequest;
use railstock_proto::v1::BookingState::{Cancelled, Confirmed, Expired, Held, Waitlisted};

use crate::support::change::*;
use crate::support::railway::Day;
use crate::support::*;

#[tokio::test]
async fn a_refund_serves_the_oldest_party_that_fits_ahead_of_new_requests() {
    let desk = Desk::open();
    let ride = desk.ride("G5", "NOR", "SEA");
    let sold = desk.book(BookRequest { count: 2, ..waiter(&ride) }).await.unwrap();
    assert_eq!(sold.state(), Confirmed, "nobody waits while there is room");

    let request = BookRequest { confirm: false, ..waiter(&ride) };
    let pair = desk.book(BookRequest { count: 2, ..waiter(&ride) }).await.unwrap();
    let older = desk.book(request.clone()).await.unwrap();
    let newer = desk.book(waiter(&ride)).await.unwrap();
    assert_eq!((older.state(), places(&older)), (Waitlisted, vec![]));
    assert_eq!(older.expire_time.unwrap().seconds, request.wait_until.unwrap().seconds);
    assert_refused(desk.confirm(&older.id).await, "WRONG_STATE");
    assert_eq!(desk.run(&ride).await.waitlisted, 3);

    desk.cancel_tickets(&sold.id, &[1]).await.unwrap();
    assert_refused(desk.book(sale(&ride)).await, "SOLD_OUT");
    let served = desk.book(request).await.unwrap();
    assert_eq!((&served.id, served.state(), served.version), (&older.id, Held, 2));
    assert_eq!(served.expire_time.unwrap().seconds - served.update_time.unwrap().seconds, 600);
    assert_eq!([desk.state_of(&pair).await, desk.state_of(&newer).await], [Waitlisted; 2]);
    audit(&desk, &ride).await;
}

#[tokio::test]
async fn a_new_car_and_a_raised_quota_serve_waiters_in_the_same_step() {
    let desk = Desk::open();
    let ride = desk.ride("G3", "EAS", "SEA");
    let cap = |max| quota("cap", rides(&[], &[]), "", max);
    desk.change(&ride, [cap(0)]).await.unwrap();
    let older = desk.book(waiter(&ride)).await.unwrap();
    let newer = desk.book(waiter(&ride)).await.unwrap();

    assert_eq!(desk.change(&ride, [cap(9)]).await.unwrap().run.unwrap().waitlisted, 1);
    assert_eq!([desk.state_of(&older).await, desk.state_of(&newer).await], [Confirmed, Waitlisted]);
    let run = desk.change(&ride, [add_car("9", "second-1")]).await.unwrap().run.unwrap();
    assert_eq!((run.waitlisted, run.legs[0].taken["second"]), (0, 2));
    assert_eq!(places(&desk.booking(&newer.id).await.unwrap()), ["9:1A"]);
}

#[tokio::test]
async fn a_waiter_who_left_or_ran_out_of_time_is_not_served() {
    let desk = Desk::open();
    let ride = desk.ride("G3", "EAS", "SEA");
    let sold = desk.book(sale(&ride)).await.unwrap();
    let left = desk.book(waiter(&ride)).await.unwrap();
    assert_eq!(desk.cancel(&left.id).await.unwrap().state(), Cancelled);

    let until = |time: SystemTime| BookRequest { wait_until: Some(time.into()), ..sale(&ride) };
    assert_refused(desk.book(until(SystemTime::UNIX_EPOCH)).await, "SOLD_OUT");
    let brief = desk.book(until(SystemTime::now() + Duration::from_secs(2))).await.unwrap();
    eventually("the wait ends", async || (desk.state_of(&brief).await == Expired).then_some(()))
        .await;
    desk.cancel(&sold.id).await.unwrap();
    assert_eq!(desk.left(&ride).await, 1);
}

#[tokio::test]
async fn an_expiry_serves_a_waiter_with_nobody_calling() {
    let (cluster, api) = Cluster::selling(&["a"]).await;
    // Any read of the run would move its time on, so the node's log is watched instead.
    let applied = async || {
        let channel = transport::channel(
            &Default::default(),
            &cluster.nodes[0].server.addr,
            &Default::default(),
        )
        .unwrap();
        let node = NodeServiceClient::new(channel).describe(DescribeRequest {}).await;
        node.unwrap().into_inner().condition.unwrap().applied_index
    };
    let ride = Day::from_today(2).ride("G3", "EAS", "SEA");
    let brief = BookRequest { hold_duration: duration(Duration::from_secs(2)), ..hold(&ride) };
    let booked = api.batch_book(vec![brief, waiter(&ride)]).await.unwrap();
    let [held, waiting] = booked.try_into().map(|it: [_; 2]| it.map(Result::unwrap)).unwrap();
    assert_eq!(waiting.state(), Waitlisted);

    let before = applied().await;
    let ticked = eventually("the timer runs", async || {
        Some(applied().await).filter(|applied| *applied > before)
    })
    .await;
    assert_eq!([api.state_of(&held).await, api.state_of(&waiting).await], [Expired, Confirmed]);
    assert_eq!(applied().await, ticked, "the reads found nothing left to do");
}

#[tokio::test]
async fn a_full_waitlist_and_a_time_out_of_range_are_refused() {
    let desk = Desk::open();
    let ride = desk.ride("G3", "EAS", "SEA");
    let never = prost_types::Timestamp { seconds: i64::MAX, nanos: 0 };
    let request = BookRequest { wait_until: Some(never), ..sale(&ride) };
    assert_invalid(desk.book(request).await, "wait_until");

    desk.book(sale(&ride)).await.unwrap();
    for _ in 0..10 {
        desk.batch_book((0..1_000).map(|_| waiter(&ride)).collect()).await.unwrap();
    }
    assert_eq!(desk.run(&ride).await.waitlisted, 10_000);
    assert_refused(desk.book(waiter(&ride)).await, "LIMIT_EXCEEDED");
}
