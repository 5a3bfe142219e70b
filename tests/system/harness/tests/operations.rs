//! Small histories with rules, cars, waiters and changes of seat.

use super::*;
use crate::harness::history::State::Displaced;
use crate::harness::setup::Change::{self, *};
use crate::harness::setup::{Rides, Rule};

/// The first seat of the second car.
const EXTRA: Seat = SEATS;

impl Party {
    fn waiting(self) -> Party {
        Party(Order { waits: true, ..self.0 }, self.1)
    }

    fn waitlisted_at(&self, sent: u64) -> Event {
        at(sent, self.book(), self.is(Waitlisted, 1))
    }

    fn cancelled_at(&self, sent: u64) -> Event {
        at(sent, self.cancel(), self.is(Cancelled, 2))
    }

    fn refused_at(&self, sent: u64, reason: &str) -> Event {
        at(sent, self.book(), refused(reason))
    }
}

fn update(request: RequestId, change: Change, allow_displacement: bool) -> Operation {
    Operation::Update(Update { request, changes: vec![change], allow_displacement })
}

/// An update that moves nobody. Its request id is 100 more than its time.
fn changed_at(sent: u64, change: Change) -> Event {
    at(sent, update(100 + sent as RequestId, change, false), moved(&[], &[]))
}

fn moved(reseated: &[&Party], displaced: &[RequestId]) -> Answer {
    let seats = |party: &&Party| (party.0.request, vec![party.1[0]; party.0.legs.len()]);
    Answer::Moved(Moved {
        reseated: reseated.iter().map(seats).collect(),
        displaced: displaced.iter().copied().collect(),
    })
}

fn listed(bookings: impl Into<Vec<Booking>>) -> Event {
    at(2_000, List, Answer::List(bookings.into()))
}

#[test]
fn a_quota_counts_earlier_tickets_and_gets_refunds_back() {
    let (first, second) = (Party::new(1, 0..2, [0, 1]), Party::new(2, 0..1, [2, 3]));
    let quota = || changed_at(10, PutRule(0, Rule::Quota { rides: Rides::From(0), max: 3 }));
    accepts(&[first.held_at(0), quota(), count_at(20, 1), second.refused_at(30, "QUOTA_REACHED")]);
    rejects(&[first.held_at(0), quota(), second.held_at(30)]);
    accepts(&[first.held_at(0), quota(), first.cancelled_at(20), second.held_at(30)]);
    accepts(&[first.held_at(0), quota(), Party::new(2, 1..2, [2, 3]).held_at(30)]);
}

#[test]
fn reserved_and_blocked_seats_are_kept_from_other_rides() {
    let reserve = Rule::Reserve { seats: 0..2, rides: Rides::Reaching(3) };
    let block = Rule::Block { seats: 0..2, legs: 0..1 };
    for rule in [reserve, block] {
        let (kept_out, let_in) = (Party::new(1, 0..2, [1]), Party::new(1, 1..4, [1]));
        let put = || changed_at(0, PutRule(0, rule.clone()));
        rejects(&[put(), kept_out.held_at(20)]);
        accepts(&[put(), let_in.held_at(20)]);
        accepts(&[put(), changed_at(10, DeleteRule(0)), kept_out.held_at(20)]);
    }
}

#[test]
fn a_suspended_run_sells_nothing_and_an_update_is_made_once() {
    let party = Party::new(1, ALL_LEGS, [0]);
    let suspend = changed_at(0, Suspend);
    accepts(&[suspend.clone(), count_at(10, 0), party.refused_at(10, "SALE_SUSPENDED")]);
    rejects(&[suspend.clone(), party.held_at(10)]);

    let retry = at(20, suspend.operation.clone(), suspend.answer.clone());
    let then = |left| [suspend.clone(), changed_at(10, Resume), retry.clone(), count_at(30, left)];
    accepts(&then(20));
    rejects(&then(0));
}

#[test]
fn a_removed_car_displaces_only_those_who_do_not_fit_and_only_if_allowed() {
    let [older, newer] = [1, 2].map(|it| Party::new(it, ALL_LEGS, [EXTRA + it as Seat - 1]));
    let removal = |seats_left: Seat, allowed, answer| {
        let crowd = Party::new(3, ALL_LEGS, seats_left..SEATS);
        let removal = at(40, update(4, RemoveCar(1), allowed), answer);
        let car = changed_at(0, AddCar(1, ALL_LEGS));
        [car, older.held_at(10), newer.held_at(20), crowd.held_at(30), removal]
    };
    let to = |request, seat| Party::new(request, ALL_LEGS, [seat]);
    accepts(&removal(2, false, moved(&[&to(1, 1), &to(2, 0)], &[])));
    rejects(&removal(2, false, moved(&[&to(1, 0), &to(2, 0)], &[])));
    rejects(&removal(2, false, moved(&[], &[])));
    rejects(&removal(2, false, refused("WOULD_DISPLACE")));
    rejects(&removal(2, true, moved(&[&to(1, 0)], &[2])));

    accepts(&removal(1, false, refused("WOULD_DISPLACE")));
    accepts(&removal(1, true, moved(&[&to(1, 0)], &[2])));
    rejects(&removal(1, false, moved(&[&to(1, 0)], &[2])));
    rejects(&removal(1, true, moved(&[&to(2, 0)], &[1])));
}

#[test]
fn a_passenger_may_be_reseated_before_hearing_of_the_booking() {
    let party = Party::new(1, ALL_LEGS, [0]);
    let history = |answer| {
        let removal = at(20, update(2, RemoveCar(1), false), answer);
        let retried = during([10, 50, 60], party.book(), party.is(Held, 2));
        [changed_at(0, AddCar(1, ALL_LEGS)), retried, removal]
    };
    accepts(&history(moved(&[&party], &[])));
    rejects(&history(moved(&[], &[])));
}

#[test]
fn a_freed_seat_goes_at_once_to_the_oldest_waiter_that_fits() {
    let (crowd, leaver) = (Party::new(1, ALL_LEGS, 1..SEATS), Party::new(2, ALL_LEGS, [0]));
    let pair = Party::new(3, ALL_LEGS, [0, 1]).waiting();
    let [older, newer] = [4, 5].map(|request| Party::new(request, ALL_LEGS, [0]).waiting());
    let history = |served: Option<RequestId>, left| {
        let mut history = vec![crowd.held_at(0), leaver.held_at(10)];
        let mut list = vec![crowd.booking(Held, 1), leaver.booking(Cancelled, 2)];
        for (waiter, sent) in [(&pair, 20), (&older, 30), (&newer, 40)] {
            history.push(waiter.waitlisted_at(sent));
            let (state, version) =
                if served == Some(waiter.0.request) { (Held, 2) } else { (Waitlisted, 1) };
            list.push(waiter.booking(state, version));
        }
        history.extend([leaver.cancelled_at(50), count_at(60, left), listed(list)]);
        history
    };
    accepts(&history(Some(4), 0));
    rejects(&history(Some(4), 1));
    rejects(&history(Some(5), 0));
    rejects(&history(None, 1));
    rejects(&[older.waitlisted_at(0)]);
}

#[test]
fn holds_that_expire_together_serve_a_party_that_needs_both_seats() {
    let [left, right] = [1, 2].map(|it| Party::new(it, ALL_LEGS, [it as Seat - 1]).briefly());
    let crowd = Party::new(3, ALL_LEGS, 2..SEATS);
    let (pair, single) = (Party::new(4, ALL_LEGS, [0, 1]), Party::new(5, ALL_LEGS, [0]));
    let (pair, single) = (pair.waiting(), single.waiting());
    let history = |right_held_at| {
        let expired = [&left, &right].map(|party| party.booking(Expired, 2));
        let rest = [crowd.booking(Held, 1), pair.booking(Held, 2), single.booking(Waitlisted, 1)];
        [
            left.held_at(0),
            right.held_at(right_held_at),
            crowd.held_at(260),
            pair.waitlisted_at(270),
            single.waitlisted_at(280),
            count_at(520, 0),
            listed([&expired[..], &rest].concat()),
        ]
    };
    accepts(&history(0));
    rejects(&history(250));
}

#[test]
fn a_passenger_changes_seat_only_if_allowed_and_as_seldom_as_can_be() {
    // Seat 0 is free on the last two legs, and seat 1 on all but the last.
    let others =
        [Party::new(1, ALL_LEGS, 2..SEATS), Party::new(2, 0..2, [0]), Party::new(3, 3..4, [1])];
    let history = |legs, seat_changes, seats: Option<&[Seat]>| {
        let Party(order, seat) = Party::new(4, legs, [0]);
        let party = Party(Order { seat_changes, ..order }, seat);
        let answer = seats.map_or(refused("NO_THROUGH_SEAT"), |seats| {
            let tickets = vec![Ticket { seats: seats.into(), cancelled: false }];
            Answer::Booking(Booking { tickets, ..party.booking(Held, 1) })
        });
        let before = others.iter().map(|other| other.held_at(0));
        before.chain([at(10, party.book(), answer)]).collect::<Vec<_>>()
    };
    accepts(&history(ALL_LEGS, 1, Some(&[1, 1, 0, 0])));
    rejects(&history(ALL_LEGS, 1, Some(&[1, 0, 0, 0])));
    rejects(&history(ALL_LEGS, 1, None));
    accepts(&history(ALL_LEGS, 0, None));
    rejects(&history(ALL_LEGS, 0, Some(&[1, 1, 0, 0])));
    rejects(&history(0..3, 1, Some(&[1, 1, 0])));
}

#[test]
fn the_audit_names_each_breach_of_an_operation() {
    let (outside, waiter) = (Party::new(1, ALL_LEGS, [EXTRA]), Party::new(1, 0..1, [0]).waiting());
    let car = changed_at(0, AddCar(1, ALL_LEGS));
    let car_added = std::slice::from_ref(&car);
    let sound = audit(car_added, &[listed([outside.booking(Held, 1)]), count_at(10, 21)]);
    assert_eq!(sound, [""; 0]);

    let retry = at(10, car.operation.clone(), refused("INVALID_FIELD"));
    let waiting = [listed([waiter.booking(Waitlisted, 1)]), waiter.waitlisted_at(10)];
    for (found, expected) in [
        (audit(&[], &[listed([outside.booking(Held, 1)])]), "a seat is not on the train"),
        (audit(&[], &[listed([outside.booking(Displaced, 2)])]), "the updates name others"),
        (audit(&[], &waiting), "a waiter fits and is not served"),
        (audit(car_added, &[listed([]), count_at(10, 20)]), "a recount gives Count(22)"),
        (audit(car_added, &[listed([]), retry]), "a retry has another outcome"),
    ] {
        assert!(matches!(&found[..], [breach] if breach.starts_with(expected)), "{found:?}");
    }
}
