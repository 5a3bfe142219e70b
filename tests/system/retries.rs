//! One request id has one outcome, however often it is sent.

use futures::future::join_all;
use railstock_proto::v1::{BookRequest, Passenger, Ride};
use railstock_stock::limits;

use crate::support::railway::{Day, Files};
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
async fn a_rush_of_refusals_is_told_sold_out_and_remembered() {
    const BATCH: usize = 1_000;
    let desk = Desk::open();
    let ride = desk.ride("G3", "EAS", "SEA");
    let (winner, first_loser) = (desk.book(sale(&ride)).await.unwrap(), sale(&ride));
    assert_refused(desk.book(first_loser.clone()).await, "SOLD_OUT");
    for _ in 0..limits::LISTED_REFUSALS / BATCH + 1 {
        let outcomes = desk.batch_book((0..BATCH).map(|_| sale(&ride)).collect()).await.unwrap();
        assert_failure(&outcomes[BATCH - 1], "SOLD_OUT");
    }
    desk.cancel(&winner.id).await.unwrap();
    assert_refused(desk.book(first_loser).await, "SOLD_OUT");
}

#[tokio::test]
async fn a_retry_finds_its_booking_after_the_train_is_retimed_past_midnight() {
    let server = Server::dev(&Files::new());
    let (api, day) = (Api::new(&server.addr), Day::from_today(3));
    let ride = day.ride("D7", "RIV", "SEA");
    let requests = ["", "00:05"].map(|departure| {
        let ride = Ride { departure: departure.into(), ..ride.clone() };
        BookRequest { seat_class: "sleeper".into(), ..sale(&ride) }
    });
    let mut sold = Vec::new();
    for request in &requests {
        sold.push(api.book(request.clone()).await.unwrap());
    }

    let earlier = Files::new().replace("stop_times.txt", "23:58:00,24:05:00", "23:50:00,23:55:00");
    api.import(&earlier).await.unwrap();
    for (request, booking) in requests.iter().zip(&sold) {
        assert_eq!(api.book(request.clone()).await.unwrap().id, booking.id);
    }
    let new = BookRequest { request_id: "new".into(), ..requests[0].clone() };
    assert_ne!(api.book(new).await.unwrap().run, sold[0].run);
}

#[tokio::test]
async fn a_batch_sells_only_what_its_response_has_room_for() {
    let desk = Desk::open();
    let ride = desk.ride("G11", "VI1", "VI2");
    let person = |number| Passenger { id: format!("{number:064}"), ..Passenger::default() };
    let crowds = (0..50).map(|crowd| Vec::from_iter((0..100).map(|it| person(crowd * 100 + it))));
    let requests = Vec::from_iter(crowds.map(|crowd| party(&ride, &crowd)));

    // Each retry is answered with its booking again, so the response grows and the run does not.
    let outcomes = desk.batch_book(requests.iter().cycle().take(600).cloned().collect()).await;
    let outcomes = outcomes.unwrap();
    let answered = outcomes.iter().take_while(|outcome| outcome.is_ok()).count();
    assert!((300..600).contains(&answered), "{answered}");
    outcomes[answered..].iter().for_each(|outcome| assert_failure(outcome, "OVERLOADED"));
}
