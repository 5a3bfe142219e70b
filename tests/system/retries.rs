//! One request id has one outcome, however often it is sent.

use futures::future::join_all;
use railstock_proto::v1::BookRequest;
use tonic_types::StatusExt;

use crate::support::*;

#[tokio::test]
async fn a_retry_returns_the_booking_as_it_stands() {
    let desk = Desk::open();
    let ride = desk.ride("G5", "NOR", "SEA");
    let request = hold(&ride);

    let at_once = join_all((0..16).map(|_| desk.book(request.clone()))).await;
    let bookings = audit(&desk, &ride).await;
    for outcome in at_once {
        assert_eq!(bookings, [outcome.unwrap()]);
    }

    let cancelled = desk.cancel(&bookings[0].id).await.unwrap();
    assert_eq!(desk.book(request).await.unwrap(), cancelled);
    assert_eq!(desk.left(&ride).await, 2);
}

#[tokio::test]
async fn an_id_cannot_be_used_for_another_request_on_its_run() {
    let desk = Desk::open();
    let request = hold(&desk.ride("G5", "NOR", "SEA"));
    let first = desk.book(request.clone()).await.unwrap();
    let on = |train, origin| BookRequest {
        ride: Some(desk.ride(train, origin, "SEA")),
        ..request.clone()
    };

    let others = [
        on("G5", "RIV"),
        BookRequest { count: 2, ..request.clone() },
        BookRequest { confirm: true, ..request.clone() },
        BookRequest { reference: "another order".into(), ..request.clone() },
    ];
    for other in others {
        assert_refused(desk.book(other).await, "REQUEST_ID_REUSED");
    }
    assert_ne!(desk.book(on("G1", "NOR")).await.unwrap().id, first.id);
}

#[tokio::test]
async fn a_late_duplicate_cannot_turn_a_refusal_into_a_ticket() {
    let desk = Desk::open();
    let ride = desk.ride("G3", "EAS", "SEA");
    let winner = desk.book(hold(&ride)).await.unwrap();
    let loser = hold(&ride);
    assert_refused(desk.book(loser.clone()).await, "SOLD_OUT");

    desk.cancel(&winner.id).await.unwrap();
    assert_refused(desk.book(loser).await, "SOLD_OUT");
    desk.book(hold(&ride)).await.unwrap();
}

#[tokio::test]
async fn a_run_that_can_remember_no_more_refusals_is_overloaded() {
    const REFUSALS: usize = 200_000;
    const BATCH: usize = 1_000;
    let desk = Desk::open();
    let ride = desk.ride("G3", "EAS", "SEA");
    let winner = desk.book(sale(&ride)).await.unwrap();
    for _ in 0..REFUSALS / BATCH {
        let outcomes = desk.batch_book((0..BATCH).map(|_| sale(&ride)).collect()).await.unwrap();
        assert_failure(&outcomes[BATCH - 1], "SOLD_OUT");
    }

    let one_more = sale(&ride);
    let status = assert_refused(desk.book(one_more.clone()).await, "OVERLOADED");
    assert!(status.get_details_retry_info().is_some_and(|info| info.retry_delay.is_some()));

    // Overload is no outcome, so the same request can still succeed.
    desk.cancel(&winner.id).await.unwrap();
    desk.book(one_more).await.unwrap();
}
