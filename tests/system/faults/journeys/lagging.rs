//! What callers see of a part that has not yet heard its journey's latest decision.

use railstock_proto::v1::Passenger;

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_part_that_was_shown_refunded_is_never_shown_confirmed_again() {
    let mut scene = Scene::asleep().await;
    let case = scene.cut_short(RefundJourney, "journey-decided", "a").await;
    let Call::CancelJourney(id) = &case.call else { unreachable!() };

    let part = scene.api.journey(id).await.unwrap().bookings.remove(1);
    assert_eq!(part.state(), BookingState::Cancelled);
    assert_eq!(scene.api.booking(&part.id).await.unwrap(), part);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_passenger_can_change_seats_on_a_part_that_has_just_been_sold() {
    let mut scene = Scene::asleep().await;
    let (out, back) = (scene.ride_on("a").await, scene.ride_on("b").await);
    let passengers = vec![Passenger { id: "ann".into(), ..Passenger::default() }];
    let mut request = BookJourneyRequest { confirm: true, ..journey(&[&out, &back]) };
    request.parts[1].passengers = passengers.clone();
    let old = scene.api.book_journey(request).await.unwrap().bookings.remove(1);

    let change = BookRequest { passengers, confirm: true, ..change_of(&old, &back) };
    let new = scene.api.book(change).await.unwrap();
    assert_eq!(scene.api.booking(&old.id).await.unwrap().replaced_by, new.id);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_part_is_refunded_or_exchanged_and_never_both() {
    let mut scene = Scene::asleep().await;
    for is_paid in [true, false] {
        let case = scene.cut_short(RefundJourney, "journey-decided", "a").await;
        let (elsewhere, api) = (scene.ride_on("a").await, &scene.api);
        let old = api.bookings(&case.rides[1]).await.remove(0);
        let new = api.book(change_of(&old, &elsewhere)).await.unwrap();

        // The refund reaches the part only now that it is locked.
        case.call.send(api).await.unwrap();
        assert_eq!(api.state_of(&old).await, BookingState::Confirmed);
        let (decided, fate) = match is_paid {
            true => (api.confirm(&new.id).await, BookingState::Replaced),
            false => (api.cancel(&new.id).await, BookingState::Cancelled),
        };
        decided.unwrap();
        assert_eq!(api.state_of(&old).await, fate);
        assert_eq!(api.left(&case.rides[1]).await, SEATS);
    }
}
