//! A hold's life: confirmed, extended, cancelled, or left to run out.

use std::time::Duration;

use prost_types::Timestamp;
use railstock_proto::v1::{BookRequest, BookingState, CancelRequest};

use crate::support::*;

fn minutes_after(time: Option<Timestamp>, minutes: i64) -> Option<Timestamp> {
    time.map(|time| Timestamp { seconds: time.seconds + minutes * 60, ..time })
}

#[tokio::test]
async fn a_hold_is_confirmed_once() {
    let desk = Desk::open();
    let request =
        BookRequest { reference: "order 7".into(), ..hold(&desk.ride("G5", "NOR", "SEA")) };
    let held = desk.book(request).await.unwrap();
    assert_eq!((held.state(), held.version, &*held.reference), (BookingState::Held, 1, "order 7"));
    assert_eq!(held.expire_time, minutes_after(held.create_time, 10));

    let confirmed = desk.confirm(&held.id).await.unwrap();
    assert_eq!((confirmed.state(), confirmed.version), (BookingState::Confirmed, 2));
    assert_eq!(confirmed.tickets, held.tickets);
    assert!(confirmed.confirm_time.is_some());
    assert_eq!(desk.confirm(&held.id).await.unwrap(), confirmed);
    assert_eq!(desk.booking(&held.id).await.unwrap(), confirmed);
}

#[tokio::test]
async fn an_expired_hold_frees_its_seat_and_cannot_be_confirmed() {
    let desk = Desk::open();
    let ride = desk.ride("G3", "EAS", "SEA");
    let brief = BookRequest { hold_duration: duration(Duration::from_millis(200)), ..hold(&ride) };
    let held = desk.book(brief.clone()).await.unwrap();

    eventually("the hold expires", async || (desk.left(&ride).await == 1).then_some(())).await;
    let resold = desk.book(sale(&ride)).await.unwrap();

    assert_refused(desk.confirm(&held.id).await, "HOLD_EXPIRED");
    assert_refused(desk.extend(&held.id, minutes_after(held.create_time, 5)).await, "HOLD_EXPIRED");
    let expired = desk.booking(&held.id).await.unwrap();
    assert_eq!(expired.state(), BookingState::Expired);
    assert_eq!(desk.cancel(&held.id).await.unwrap(), expired);
    assert_eq!(desk.book(brief).await.unwrap(), expired);
    assert_eq!(audit(&desk, &ride).await, [expired, resold]);
}

#[tokio::test]
async fn a_hold_is_extended_up_to_a_day_and_never_shortened() {
    let desk = Desk::open();
    let held = desk.book(hold(&desk.ride("G5", "NOR", "SEA"))).await.unwrap();
    let after = |minutes| minutes_after(held.create_time, minutes);

    let extended = desk.extend(&held.id, after(24 * 60)).await.unwrap();
    assert_eq!((extended.expire_time, extended.version), (after(24 * 60), 2));
    assert_eq!(desk.extend(&held.id, after(30)).await.unwrap(), extended);
    assert_refused(desk.extend(&held.id, after(24 * 60 + 1)).await, "LIMIT_EXCEEDED");

    desk.cancel(&held.id).await.unwrap();
    assert_refused(desk.extend(&held.id, after(30)).await, "WRONG_STATE");
    assert_refused(desk.confirm(&held.id).await, "WRONG_STATE");
}

#[tokio::test]
async fn a_payment_timeout_loses_to_the_payment() {
    let desk = Desk::open();
    let ride = desk.ride("G5", "NOR", "SEA");
    let unpaid = desk.book(hold(&ride)).await.unwrap();
    let paid = desk.book(sale(&ride)).await.unwrap();
    let timeout = |booking_id| CancelRequest {
        booking_id,
        all: true,
        unless_confirmed: true,
        ..CancelRequest::default()
    };

    assert_refused(desk.cancel_as(timeout(paid.id)).await, "WRONG_STATE");
    assert_eq!(desk.cancel_as(timeout(unpaid.id)).await.unwrap().state(), BookingState::Cancelled);
    assert_eq!(desk.left(&ride).await, 1);
}
