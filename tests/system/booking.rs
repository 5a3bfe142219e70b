//! Taking places, giving them back, and finding bookings again.

use futures::future::join_all;
use railstock_proto::v1::*;

use crate::support::*;

fn named(id: &str) -> Passenger {
    Passenger { id: id.into(), ..Passenger::default() }
}

#[tokio::test]
async fn of_64_buyers_racing_for_one_seat_exactly_one_wins() {
    let desk = Desk::open();
    let ride = desk.ride("G3", "EAS", "SEA");
    let buyers: Vec<_> = (0..64).map(|_| Api::new(desk.addr())).collect();
    join_all(buyers.iter().map(Api::serving)).await;

    let outcomes = join_all(buyers.iter().map(|buyer| buyer.book(sale(&ride)))).await;
    let (won, lost): (Vec<_>, Vec<_>) = outcomes.into_iter().partition(Result::is_ok);
    assert_eq!(won.len(), 1);
    for outcome in lost {
        assert_refused(outcome, "SOLD_OUT");
    }
    assert_eq!(audit(&desk, &ride).await, won.into_iter().flatten().collect::<Vec<_>>());
}

#[tokio::test]
async fn a_party_sits_together_and_is_sold_whole_or_not_at_all() {
    let desk = Desk::open();
    let ride = desk.ride("G1", "NOR", "SEA");
    let three = desk.book(BookRequest { count: 3, ..hold(&ride) }).await.unwrap();
    let seats = places(&three);
    assert_eq!(seats, ["A", "B", "C"].map(|letter| format!("{}{letter}", &seats[0][..3])));
    assert_eq!(three.tickets.iter().map(|it| it.number).collect::<Vec<_>>(), [1, 2, 3]);

    assert_refused(desk.book(BookRequest { count: 18, ..hold(&ride) }).await, "SOLD_OUT");
    assert_eq!(desk.left(&ride).await, 17);
    desk.book(BookRequest { count: 17, ..hold(&ride) }).await.unwrap();
    assert_eq!(desk.left(&ride).await, 0);
    audit(&desk, &ride).await;
}

#[tokio::test]
async fn one_party_can_mix_classes_and_standing() {
    let desk = Desk::open();
    let ride = desk.ride("G1", "NOR", "SEA");
    let in_class = |class: &str| Passenger { seat_class: class.into(), ..Passenger::default() };

    let mixed = party(&ride, &[in_class("first"), in_class(""), in_class("standing")]);
    let booking = desk.book(mixed).await.unwrap();
    let classes: Vec<_> = booking.tickets.iter().map(|it| it.seat_class.as_str()).collect();
    assert_eq!(classes, ["first", "second", "standing"]);
    assert_eq!(places(&booking)[2], "standing");

    let too_many = party(&ride, &[in_class("first"), in_class("standing"), in_class("standing")]);
    assert_refused(desk.book(too_many).await, "SOLD_OUT");
    assert_eq!(desk.left_in(&ride, "first").await, 7);
    assert_refused(desk.book(party(&ride, &[in_class("sleeper")])).await, "UNKNOWN_CLASS");
}

#[tokio::test]
async fn an_exact_place_is_that_place_or_none() {
    let desk = Desk::open();
    let ride = desk.ride("G1", "NOR", "SEA");
    let booking = desk.book(party(&ride, &[seat("2:3D")])).await.unwrap();
    assert_eq!(places(&booking), ["2:3D"]);

    assert_refused(desk.book(party(&ride, &[seat("2:3F"), seat("2:3D")])).await, "PLACE_TAKEN");
    assert_refused(desk.book(party(&ride, &[seat("2:3E")])).await, "UNKNOWN_PLACE");
    assert_refused(desk.book(party(&ride, &[seat("9:1A")])).await, "UNKNOWN_PLACE");
    assert_eq!(desk.left(&ride).await, 19);
}

#[tokio::test]
async fn a_wish_is_met_while_it_can_be() {
    let desk = Desk::open();
    let ride = desk.ride("D7", "NOR", "SEA");
    let mut berths = Vec::new();
    for _ in 0..3 {
        let wish = Passenger { prefer: "upper".into(), seat_class: "sleeper".into(), ..named("") };
        berths.extend(places(&desk.book(party(&ride, &[wish])).await.unwrap()));
    }
    let is_upper: Vec<_> = berths.iter().map(|berth| berth.ends_with("-upper")).collect();
    assert_eq!(is_upper, [true, true, false], "{berths:?}");
}

#[tokio::test]
async fn a_passenger_cannot_be_in_two_seats_at_once() {
    let desk = Desk::open();
    let li = |origin, destination| party(&desk.ride("G1", origin, destination), &[named("李明")]);
    let first = desk.book(li("NOR", "LAK")).await.unwrap();
    assert_eq!(first.tickets[0].passenger_id, "李明");

    assert_refused(desk.book(li("RIV", "SEA")).await, "PASSENGER_CONFLICT");
    desk.book(li("LAK", "SEA")).await.unwrap();
    desk.cancel(&first.id).await.unwrap();
    desk.book(li("NOR", "RIV")).await.unwrap();
}

#[tokio::test]
async fn a_second_cancel_does_not_free_a_resold_seat() {
    let desk = Desk::open();
    let ride = desk.ride("G3", "EAS", "SEA");
    let first = desk.book(sale(&ride)).await.unwrap();
    let cancelled = desk.cancel(&first.id).await.unwrap();
    assert_eq!((cancelled.state(), cancelled.version), (BookingState::Cancelled, 2));

    let second = desk.book(sale(&ride)).await.unwrap();
    assert_eq!(desk.cancel(&first.id).await.unwrap(), cancelled);
    assert_eq!(audit(&desk, &ride).await, [cancelled, second]);
    assert_eq!(desk.left(&ride).await, 0);
}

#[tokio::test]
async fn a_booking_stands_until_its_last_ticket_is_cancelled() {
    let desk = Desk::open();
    let ride = desk.ride("G5", "NOR", "SEA");
    let id = desk.book(BookRequest { count: 2, ..sale(&ride) }).await.unwrap().id;

    assert_invalid(desk.cancel_tickets(&id, &[1, 3]).await, "ticket_numbers");
    let booking = desk.cancel_tickets(&id, &[2]).await.unwrap();
    let states: Vec<_> = booking.tickets.iter().map(Ticket::state).collect();
    assert_eq!(states, [TicketState::Active, TicketState::Cancelled]);
    assert_eq!((booking.state(), desk.left(&ride).await), (BookingState::Confirmed, 1));

    let booking = desk.cancel_tickets(&id, &[1]).await.unwrap();
    assert_eq!((booking.state(), desk.left(&ride).await), (BookingState::Cancelled, 2));
}

#[tokio::test]
async fn a_batch_decides_each_run_in_the_order_given() {
    let desk = Desk::open();
    let trains = [desk.ride("G1", "NOR", "SEA"), desk.ride("G5", "NOR", "SEA")];
    let mut requests: Vec<_> = trains.iter().cycle().take(50).map(hold).collect();
    requests.push(BookRequest { request_id: String::new(), ..hold(&trains[0]) });
    requests.push(requests[0].clone());

    let outcomes = desk.batch_book(requests.clone()).await.unwrap();
    assert_eq!(outcomes.len(), 52);
    for (index, outcome) in outcomes[..50].iter().enumerate() {
        let seats = [20, 2][index % 2];
        if index / 2 < seats {
            assert_eq!(outcome.as_ref().unwrap().request_id, requests[index].request_id);
        } else {
            assert_failure(outcome, "SOLD_OUT");
        }
    }
    assert_failure(&outcomes[50], "INVALID_FIELD");
    assert_eq!(outcomes[51], outcomes[0]);
}

#[tokio::test]
async fn bookings_are_listed_oldest_first_in_pages() {
    let desk = Desk::open();
    let ride = desk.ride("G11", "VI1", "VI2");
    let outcomes = desk.batch_book((0..130).map(|_| hold(&ride)).collect()).await.unwrap();
    let mut made: Vec<_> = outcomes.into_iter().map(Result::unwrap).collect();
    made[7] = desk.cancel(&made[7].id).await.unwrap();
    let all = ListBookingsRequest { run: made[0].run.clone(), ..Default::default() };

    let first = desk.list(all.clone()).await.unwrap();
    assert_eq!(first.bookings, made[..100]);
    let page_token = first.next_page_token;
    let next = ListBookingsRequest { page_token, page_size: 7, ..all.clone() };
    assert_eq!(desk.list(next).await.unwrap().bookings, made[100..107]);
    assert_eq!(desk.bookings(&ride).await, made);

    let made_by = |id: &str| ListBookingsRequest { request_id: id.into(), ..all.clone() };
    assert_eq!(desk.list(made_by(&made[120].request_id)).await.unwrap().bookings, made[120..121]);
    assert_eq!(desk.list(made_by("never sent")).await.unwrap().bookings, []);
    assert_eq!(desk.bookings(&desk.ride("G1", "NOR", "SEA")).await, []);
}
