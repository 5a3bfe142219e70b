//! Changes of ticket: the passenger ends with the old one or the new one.

use std::time::Duration;

use railstock_proto::v1::BookingState::{Confirmed, Held, Replaced, Waitlisted};
use railstock_proto::v1::*;

use crate::support::*;

/// A confirmed booking of G3's one seat, and a ride on another train.
async fn sold(desk: &Desk) -> (Ride, Booking, Ride) {
    let ride = desk.ride("G3", "RIV", "SEA");
    let booking = desk.book(sale(&ride)).await.unwrap();
    (ride, booking, desk.ride("G5", "RIV", "SEA"))
}

#[tokio::test]
async fn the_old_ticket_stands_until_the_new_one_is_confirmed() {
    let desk = Desk::open();
    let (old_ride, old, ride) = sold(&desk).await;
    let request = change_of(&old, &ride);
    let new = desk.book(request.clone()).await.unwrap();
    assert_eq!((new.state(), &new.replaces, new.version), (Held, &old.id, 1));
    assert_eq!(desk.booking(&old.id).await.unwrap(), old);
    assert_refused(desk.cancel(&old.id).await, "WRONG_STATE");
    assert_refused(desk.book(change_of(&old, &ride)).await, "WRONG_STATE");
    assert_eq!([desk.left(&old_ride).await, desk.left(&ride).await], [0, 1]);

    let confirmed = desk.confirm(&new.id).await.unwrap();
    let given_up = desk.booking(&old.id).await.unwrap();
    assert_eq!((given_up.state(), &given_up.replaced_by, given_up.version), (Replaced, &new.id, 2));
    assert_eq!(desk.left(&old_ride).await, 1);
    assert_eq!(desk.book(request).await.unwrap(), confirmed);
    assert_eq!(desk.cancel(&old.id).await.unwrap(), given_up);
    assert_refused(desk.book(change_of(&old, &ride)).await, "WRONG_STATE");
    assert_eq!(desk.bookings(&ride).await, [confirmed]);
}

#[tokio::test]
async fn any_other_ending_leaves_the_old_ticket_as_it_was() {
    let desk = Desk::open();
    let (old_ride, old, ride) = sold(&desk).await;
    assert_refused(
        desk.book(BookRequest { count: 2, ..change_of(&old, &old_ride) }).await,
        "SOLD_OUT",
    );
    let cancelled = desk.book(change_of(&old, &ride)).await.unwrap();
    desk.cancel(&cancelled.id).await.unwrap();

    let hold_duration = duration(Duration::from_millis(100));
    let expiring =
        desk.book(BookRequest { hold_duration, ..change_of(&old, &ride) }).await.unwrap();
    eventually("the hold has expired", async || {
        (desk.state_of(&expiring).await != Held).then_some(())
    })
    .await;
    assert_eq!(desk.booking(&old.id).await.unwrap(), old);
    desk.cancel(&old.id).await.unwrap();
}

#[tokio::test]
async fn a_passenger_may_change_class_on_the_same_run_and_change_again() {
    let desk = Desk::open();
    let ride = desk.ride("G1", "NOR", "SEA");
    let passengers = vec![Passenger { id: "li".into(), ..Passenger::default() }];
    let mut current =
        desk.book(BookRequest { passengers: passengers.clone(), ..sale(&ride) }).await.unwrap();
    for (class, left) in [("first", [7, 20]), ("second", [8, 19])] {
        let (seat_class, passengers) = (class.into(), passengers.clone());
        let change =
            BookRequest { seat_class, passengers, confirm: true, ..change_of(&current, &ride) };
        let new = desk.book(change).await.unwrap();
        assert_eq!((new.state(), desk.state_of(&current).await), (Confirmed, Replaced));
        assert_eq!([desk.left_in(&ride, "first").await, desk.left(&ride).await], left);
        current = new;
    }
    assert_refused(desk.book(party(&ride, &passengers)).await, "PASSENGER_CONFLICT");
}

#[tokio::test]
async fn a_change_can_wait_for_a_seat_and_frees_the_old_one_for_a_waiter() {
    let desk = Desk::open();
    let (old_ride, old, ride) = sold(&desk).await;
    let in_the_way = desk.book(BookRequest { count: 2, ..sale(&ride) }).await.unwrap();
    let new = desk.book(BookRequest { replaces: old.id.clone(), ..waiter(&ride) }).await.unwrap();
    let next = desk.book(waiter(&old_ride)).await.unwrap();
    assert_eq!((new.state(), desk.state_of(&old).await), (Waitlisted, Confirmed));

    desk.cancel(&in_the_way.id).await.unwrap();
    assert_eq!(desk.state_of(&new).await, Confirmed);
    eventually("the waiter is served", async || {
        (desk.state_of(&next).await == Confirmed).then_some(())
    })
    .await;
    assert_eq!(desk.state_of(&old).await, Replaced);
}

#[tokio::test]
async fn only_a_confirmed_booking_can_be_replaced() {
    let desk = Desk::open();
    let ride = desk.ride("G1", "NOR", "SEA");
    let held = desk.book(hold(&ride)).await.unwrap();
    let unknown = |id: &str| BookRequest { replaces: id.into(), ..hold(&ride) };
    let batch =
        vec![change_of(&held, &ride), unknown("t1-20990101-0-00000000"), unknown("x"), hold(&ride)];
    let results = desk.batch_book(batch).await.unwrap();
    for (result, reason) in
        results.iter().zip(["WRONG_STATE", "UNKNOWN_BOOKING", "UNKNOWN_BOOKING"])
    {
        assert_failure(result, reason);
    }
    assert_eq!(desk.bookings(&ride).await, [held, results[3].clone().unwrap()]);
    assert_eq!(desk.left(&ride).await, 18);
}
