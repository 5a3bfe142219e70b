//! Changing one ticket of a booking, its passenger, or its seat.

use super::*;
use crate::support::change::{quota, rides};

#[tokio::test]
async fn one_of_a_family_changes_train_and_the_others_keep_their_tickets() {
    let office = Office::open();
    let family = office.sell("G1 NOR SEA", "a b c d").await;
    for tickets in [&[5][..], &[0], &[101]] {
        let change = office.change(&family, tickets, "G5 NOR SEA", "b");
        assert_refused(office.book(change).await, "INVALID_FIELD", "replaces_tickets");
    }
    let alone = BookRequest { replaces_tickets: vec![1], ..office.hold("G5 NOR SEA", "b") };
    assert_refused(office.book(alone).await, "INVALID_FIELD", "needs replaces");
    let stays = office.change(&family, &[2], "G1 NOR RIV", "c");
    assert_refused(office.book(stays).await, "PASSENGER_CONFLICT", "");

    let request = office.change(&family, &[2], "G5 NOR SEA", "b");
    let new = office.book(request.clone()).await.unwrap();
    let locked = Booking { pending_replacement: new.id.clone(), ..family.clone() };
    assert_eq!((office.now(&family).await, &*new.replaces_tickets), (locked, &[2][..]));
    let new = office.confirm(&new).await;
    let rest = office.now(&family).await;
    assert_eq!((rest.state(), rest.replaced_by.as_str()), (Confirmed, ""));
    let tickets =
        Vec::from_iter(rest.tickets.iter().map(|it| (it.state(), it.replaced_by.as_str())));
    let active = (TicketState::Active, "");
    assert_eq!(tickets, [active, (TicketState::Cancelled, &new.id), active, active]);
    assert_eq!([office.left("G1 NOR SEA").await, office.left("G5 NOR SEA").await], [17, 1]);
    assert_eq!(office.book(request.clone()).await.unwrap(), new);
    let other = BookRequest { replaces_tickets: vec![3], ..request };
    assert_refused(office.book(other).await, "REQUEST_ID_REUSED", "");
    let again = office.change(&family, &[2], "G5 NOR SEA", "_");
    assert_refused(office.book(again).await, "INVALID_FIELD", "replaces_tickets");

    let all =
        BookRequest { confirm: true, ..office.change(&family, &[1, 3, 4], "G1 NOR LAK", "a c d") };
    let all = office.book(all).await.unwrap();
    let given_up = office.now(&family).await;
    assert_eq!((given_up.state(), given_up.replaced_by), (Replaced, all.id));
}

#[tokio::test]
async fn a_ride_on_a_full_train_is_shortened_in_the_same_seat() {
    let office = Office::open();
    let ride = grown(office.ride("G5 NOR SEA"));
    office.api.change(&ride, [quota("all", rides(&[], &[]), "", 2)]).await.unwrap();
    let (_, old) = (office.sell("G5 NOR SEA", "_").await, office.sell("G5 NOR SEA", "li").await);

    let dropped = office.book(office.change(&old, &[], "G5 NOR LAK", "li")).await.unwrap();
    assert_eq!(places(&dropped), places(&old));
    office.cancel(&dropped).await;
    assert_eq!((office.now(&old).await, office.left("G5 NOR RIV").await), (old.clone(), 0));

    let new = office.book(office.change(&old, &[], "G5 NOR LAK", "li")).await.unwrap();
    let moved = office.update("G5 NOR SEA", [Kind::DeleteRule("all".into())]).await.unwrap();
    assert_eq!((moved.reseated, moved.displaced), (vec![], vec![]));
    assert_eq!(office.left("G5 LAK SEA").await, 0);
    let waiter = BookRequest { wait_until: in_an_hour(), ..office.sale("G5 LAK SEA", "_") };
    let waiter = office.book(waiter).await.unwrap();

    assert_eq!(places(&office.confirm(&new).await), places(&old));
    assert_eq!(places(&office.now(&waiter).await), places(&old));
    assert_eq!((office.now(&old).await.state(), office.left("G5 NOR LAK").await), (Replaced, 0));
}

#[tokio::test]
async fn tickets_are_named_and_moved_all_together_or_not_at_all() {
    let office = Office::open();
    let (pair, other) =
        (office.sell("G1 NOR SEA", "_ lee").await, office.sell("G1 RIV LAK", "wu").await);
    let ([first, second], taken) =
        (<[String; 2]>::try_from(places(&pair)).unwrap(), &places(&other)[0]);
    for (update, reason) in [
        ((2, "wu"), "PASSENGER_CONFLICT"),
        ((2, "zhao"), "PASSENGER_CONFLICT"),
        ((2, taken), "PLACE_TAKEN"),
        ((2, &first), "PLACE_TAKEN"),
        ((2, "1:1A"), "INVALID_FIELD"),
        ((2, "9:1A"), "UNKNOWN_PLACE"),
        ((3, "li"), "INVALID_FIELD"),
        ((1, "li"), "INVALID_FIELD"),
    ] {
        assert_refused(
            office.update_tickets(&pair, &[(1, "zhao"), update]).await,
            reason,
            "updates[",
        );
    }
    assert_eq!(office.now(&pair).await, pair);

    let named = office.update_tickets(&pair, &[(1, "zhao"), (2, "li")]).await.unwrap();
    assert_eq!([&named.tickets[0].passenger_id, &named.tickets[1].passenger_id], ["zhao", "li"]);
    assert_eq!(office.update_tickets(&pair, &[(2, "li")]).await.unwrap(), named);
    assert_refused(office.book(office.sale("G1 NOR RIV", "li")).await, "PASSENGER_CONFLICT", "");
    office.cancel(&office.sell("G1 NOR RIV", "lee").await).await;

    let swapped = office.update_tickets(&pair, &[(1, &second), (2, &first)]).await.unwrap();
    assert_eq!((places(&swapped), swapped.version), (vec![second, first.clone()], 3));
    assert_eq!(places(&office.update_tickets(&pair, &[(2, "2:4F")]).await.unwrap())[1], "2:4F");
    assert_eq!(places(&office.update_tickets(&other, &[(1, &first)]).await.unwrap()), [first]);

    let updates = vec![update_tickets_request::Update {
        ticket_number: 1,
        passenger_id: Some(String::new()),
        place: None,
    }];
    let late =
        UpdateTicketsRequest { booking_id: pair.id.clone(), updates, expected_version: Some(1) };
    assert_refused(office.client().call(late).await, "WRONG_STATE", "version");
}

#[tokio::test]
async fn a_changed_part_stays_in_its_journey_and_is_refunded_with_it() {
    let office = Office::open();
    let journey = office.sell_journey(&["G5 NOR RIV", "G1 RIV SEA"], "a b").await.unwrap();
    let change = |old, tickets, ride, ids| BookRequest {
        confirm: true,
        ..office.change(old, tickets, ride, ids)
    };
    let first = office.book(change(&journey.bookings[0], &[], "G1 NOR RIV", "a b")).await.unwrap();
    let one = office.book(change(&journey.bookings[1], &[2], "G3 RIV SEA", "b")).await.unwrap();
    assert_eq!([&first.journey_id, &one.journey_id], [&journey.id; 2]);
    let ids = |journey: Journey| Vec::from_iter(journey.bookings.into_iter().map(|it| it.id));
    assert_eq!(ids(office.journey(&journey).await), [&*first.id, &journey.bookings[1].id, &one.id]);

    let refund = CancelJourneyRequest { journey_id: journey.id.clone(), unless_confirmed: false };
    let refunded = office.client().call(refund).await.unwrap().journey.unwrap();
    assert_eq!(Vec::from_iter(refunded.bookings.iter().map(Booking::state)), [Cancelled; 3]);
    assert_eq!([office.left("G1 NOR SEA").await, office.left("G3 RIV SEA").await], [20, 1]);
}

#[tokio::test]
async fn a_journey_cannot_be_changed_without_end() {
    let office = Office::open();
    let journey = office.sell_journey(&["G5 NOR RIV", "G1 RIV SEA"], "_").await.unwrap();
    let change = |old: &Booking, tickets: &[u32], ids: &str| BookRequest {
        confirm: true,
        ..office.change(old, tickets, "G11 VI1 VI2", ids)
    };
    let group =
        office.book(change(&journey.bookings[1], &[], &["_"; 100].join(" "))).await.unwrap();
    for ticket in 1..98 {
        office.book(change(&group, &[ticket], "_")).await.unwrap();
    }
    assert_refused(office.book(change(&group, &[98], "_")).await, "LIMIT_EXCEEDED", "100 bookings");
    assert_eq!(office.journey(&journey).await.bookings.len(), 99);
}
