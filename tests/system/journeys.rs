//! Journeys: sold on every train or on none.

use std::time::Duration;

use futures::future::join_all;
use railstock_proto::v1::BookingState::{Cancelled, Confirmed, Displaced, Expired, Held};
use railstock_proto::v1::*;
use tonic::Status;
use tonic_types::StatusExt;

use crate::support::*;

/// A connection at RIV, on trains of two seats and of one.
fn connection(desk: &Desk) -> [Ride; 2] {
    [desk.ride("G5", "NOR", "RIV"), desk.ride("G3", "RIV", "SEA")]
}

async fn left(desk: &Desk, [first, second]: &[Ride; 2]) -> [u32; 2] {
    [desk.left(first).await, desk.left(second).await]
}

fn states(journey: &Journey) -> (BookingState, Vec<BookingState>) {
    (journey.state(), journey.bookings.iter().map(Booking::state).collect())
}

#[track_caller]
fn assert_part_refused(outcome: Result<Journey, Status>, part: usize, reason: &str) {
    let status = assert_refused(outcome, reason);
    assert!(status.message().starts_with(&format!("parts[{part}]: ")), "{status}");
    assert_eq!(status.get_details_error_info().unwrap().metadata["part"], part.to_string());
}

async fn cancel_train(desk: &Desk, ride: &Ride) {
    let cancellation = update([change::state(RunState::Cancelled)]);
    desk.update(ride, UpdateRunRequest { allow_displacement: true, ..cancellation }).await.unwrap();
}

#[tokio::test]
async fn is_held_confirmed_and_cancelled_as_one() {
    let desk = Desk::open();
    let rides = connection(&desk);
    let request = BookJourneyRequest { reference: "order 7".into(), ..journey(&rides.each_ref()) };
    let held = desk.book_journey(request.clone()).await.unwrap();
    assert_eq!(states(&held), (Held, vec![Held, Held]));
    assert_eq!(left(&desk, &rides).await, [1, 0]);
    for (booking, ride) in held.bookings.iter().zip(&rides) {
        assert_eq!(
            (&booking.journey_id, &booking.train, booking.version),
            (&held.id, &ride.train, 1)
        );
        assert_eq!(
            (booking.expire_time, booking.reference.as_str()),
            (held.expire_time, "order 7")
        );
        assert_eq!(desk.bookings(ride).await, std::slice::from_ref(booking));
        assert_eq!(desk.booking(&booking.id).await.unwrap(), *booking);
        assert_refused(desk.confirm(&booking.id).await, "WRONG_STATE");
        assert_refused(desk.cancel(&booking.id).await, "WRONG_STATE");
        assert_refused(desk.extend(&booking.id, held.expire_time).await, "WRONG_STATE");
    }
    assert_eq!(desk.journey(&held.id).await.unwrap(), held);

    let confirmed = desk.confirm_journey(&held.id).await.unwrap();
    assert_eq!(
        (states(&confirmed), confirmed.expire_time),
        ((Confirmed, vec![Confirmed; 2]), None)
    );
    assert_eq!(desk.confirm_journey(&held.id).await.unwrap(), confirmed);
    assert_eq!(desk.book_journey(request).await.unwrap(), confirmed);
    assert_refused(desk.cancel_journey(&held.id, true).await, "WRONG_STATE");

    let cancelled = desk.cancel_journey(&held.id, false).await.unwrap();
    assert_eq!(states(&cancelled), (Cancelled, vec![Cancelled; 2]));
    assert!(cancelled.bookings.iter().all(|booking| booking.version == 3));
    assert_eq!(left(&desk, &rides).await, [2, 1]);
    assert_eq!(desk.cancel_journey(&held.id, true).await.unwrap(), cancelled);
    assert_refused(desk.confirm_journey(&held.id).await, "WRONG_STATE");
}

#[tokio::test]
async fn a_refusal_names_its_part_takes_nothing_and_is_replayed() {
    let desk = Desk::open();
    let rides = connection(&desk);
    let taken = desk.book(sale(&rides[1])).await.unwrap();
    let request = journey(&rides.each_ref());
    assert_part_refused(desk.book_journey(request.clone()).await, 1, "SOLD_OUT");
    assert_part_refused(desk.book_journey(journey(&[&rides[1], &rides[0]])).await, 0, "SOLD_OUT");
    assert_eq!(left(&desk, &rides).await, [2, 0]);
    assert_eq!(desk.bookings(&rides[0]).await, []);
    let (run, request_id) = (Some(desk.run_id(&rides[0]).await), request.request_id.clone());
    let made = desk.list(ListBookingsRequest { run, request_id, ..Default::default() }).await;
    assert_eq!(made.unwrap().bookings, []);

    desk.cancel(&taken.id).await.unwrap();
    assert_part_refused(desk.book_journey(request).await, 1, "SOLD_OUT");
    desk.book_journey(journey(&rides.each_ref())).await.unwrap();
}

#[tokio::test]
async fn of_many_at_once_one_gets_the_last_seat_and_copies_share_it() {
    let desk = Desk::open();
    let rides = [desk.ride("G1", "NOR", "RIV"), desk.ride("G3", "RIV", "SEA")];
    let requests: Vec<_> = (0..8).map(|_| journey(&rides.each_ref())).collect();
    let copies = requests.iter().flat_map(|it| [it; 2]).map(|it| desk.book_journey(it.clone()));
    let won: Vec<_> = join_all(copies).await.into_iter().flatten().collect();
    assert_eq!(won.len(), 2);
    assert_eq!(won[0], won[1]);
    eventually("the others' seats are free", async || {
        (left(&desk, &rides).await == [19, 0]).then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_request_id_is_the_first_runs_alone() {
    let desk = Desk::open();
    let rides = [desk.ride("G5", "NOR", "RIV"), desk.ride("G1", "RIV", "SEA")];
    let request = journey(&rides.each_ref());
    desk.book_journey(request.clone()).await.unwrap();

    let mut other = request.clone();
    other.parts[1].count = 2;
    assert_refused(desk.book_journey(other).await, "REQUEST_ID_REUSED");
    let single = |ride| BookRequest { request_id: request.request_id.clone(), ..hold(ride) };
    assert_refused(desk.book(single(&rides[0])).await, "REQUEST_ID_REUSED");
    assert_eq!(desk.book(single(&rides[1])).await.unwrap().journey_id, "");
}

#[tokio::test]
async fn expires_on_every_train_with_nobody_calling() {
    let desk = Desk::open();
    let rides = connection(&desk);
    let hold_duration = duration(Duration::from_millis(200));
    let request = BookJourneyRequest { hold_duration, ..journey(&rides.each_ref()) };
    let id = desk.book_journey(request).await.unwrap().id;
    eventually("the seat is free", async || (desk.left(&rides[1]).await == 1).then_some(())).await;
    assert_refused(desk.confirm_journey(&id).await, "HOLD_EXPIRED");
    assert_eq!(
        states(&desk.cancel_journey(&id, false).await.unwrap()),
        (Expired, vec![Expired; 2])
    );
}

#[tokio::test]
async fn once_confirmed_each_part_stands_alone() {
    let desk = Desk::open();
    let ([first, second], back) = (connection(&desk), desk.ride("G11", "VI1", "VI2"));
    let request = BookJourneyRequest { confirm: true, ..journey(&[&first, &second, &back]) };
    let sold = desk.book_journey(request).await.unwrap();
    assert_eq!(states(&sold), (Confirmed, vec![Confirmed; 3]));
    desk.cancel(&sold.bookings[1].id).await.unwrap();
    cancel_train(&desk, &first).await;
    let now = desk.journey(&sold.id).await.unwrap();
    assert_eq!(states(&now), (Confirmed, vec![Displaced, Cancelled, Confirmed]));

    let change = desk.book(change_of(&sold.bookings[2], &back)).await.unwrap();
    assert_part_refused(desk.cancel_journey(&sold.id, false).await, 2, "WRONG_STATE");
    desk.confirm(&change.id).await.unwrap();
    let ended = desk.cancel_journey(&sold.id, false).await.unwrap();
    assert_eq!(states(&ended), (Cancelled, vec![Displaced, Cancelled, Cancelled]));
    assert_eq!(ended.bookings[2].id, change.id);
    assert_eq!(desk.state_of(&sold.bookings[2]).await, BookingState::Replaced);
}

#[tokio::test]
async fn a_held_journey_that_loses_a_train_is_cancelled() {
    for lost in [0, 1] {
        let desk = Desk::open();
        let rides = connection(&desk);
        let id = desk.book_journey(journey(&rides.each_ref())).await.unwrap().id;
        cancel_train(&desk, &rides[lost]).await;
        assert_refused(desk.confirm_journey(&id).await, "WRONG_STATE");
        let mut expected = vec![Cancelled; 2];
        expected[lost] = Displaced;
        assert_eq!(states(&desk.journey(&id).await.unwrap()), (Cancelled, expected));
    }
}

#[tokio::test]
async fn one_passenger_cannot_be_on_two_trains_at_once() {
    let desk = Desk::open();
    let named = |rides: &[&Ride], names: [&str; 2]| {
        let mut request = journey(rides);
        for (part, id) in request.parts.iter_mut().zip(names) {
            part.passengers = vec![Passenger { id: id.into(), ..Passenger::default() }];
        }
        request
    };
    let at_once = [&desk.ride("G5", "NOR", "SEA"), &desk.ride("G1", "NOR", "RIV")];
    assert_part_refused(
        desk.book_journey(named(&at_once, ["li", "li"])).await,
        1,
        "PASSENGER_CONFLICT",
    );
    desk.book_journey(named(&at_once, ["li", "wu"])).await.unwrap();

    let same_train = [&desk.ride("G1", "NOR", "RIV"), &desk.ride("G1", "RIV", "SEA")];
    let sold = desk.book_journey(named(&same_train, ["ma", "ma"])).await.unwrap();
    assert_eq!(states(&desk.confirm_journey(&sold.id).await.unwrap()).1, [Confirmed; 2]);
}

#[tokio::test]
async fn has_two_to_eight_parts_and_bad_fields_are_named() {
    let desk = Desk::open();
    let ride = desk.ride("G11", "VI1", "VI2");
    assert_eq!(desk.book_journey(journey(&[&ride; 8])).await.unwrap().bookings.len(), 8);
    assert_refused(desk.book_journey(journey(&[&ride; 9])).await, "LIMIT_EXCEEDED");
    assert_invalid(desk.book_journey(journey(&[&ride])).await, "parts");
    let mut request = journey(&[&ride; 2]);
    request.parts[1].seat_class.clear();
    assert_invalid(desk.book_journey(request.clone()).await, "parts[1].seat_class");
    request.parts[1].seat_class = "cabin".into();
    assert_part_refused(desk.book_journey(request).await, 1, "UNKNOWN_CLASS");
    let backwards = desk.ride("G11", "VI2", "VI1");
    assert_part_refused(desk.book_journey(journey(&[&ride, &backwards])).await, 1, "NO_SUCH_RIDE");

    let single = desk.book(hold(&ride)).await.unwrap().id;
    for id in [single.clone(), format!("j{single}"), "jt1-20990101-0-00000000".into()] {
        assert_refused(desk.journey(&id).await, "UNKNOWN_BOOKING");
        assert_refused(desk.confirm_journey(&id).await, "UNKNOWN_BOOKING");
        assert_refused(desk.cancel_journey(&id, false).await, "UNKNOWN_BOOKING");
    }
    assert_invalid(desk.journey("").await, "journey_id");
}
