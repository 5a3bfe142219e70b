//! The checker and the audit on small histories, good and bad. Times are in milliseconds.

mod operations;

use std::time::Duration;

use porcupine_rs::CheckResult;

use super::audit::audit;
use super::checker::check;
use super::history::Operation::{Confirm, Count, Get, List};
use super::history::State::{Cancelled, Confirmed, Expired, Held, Waitlisted};
use super::history::*;
use super::schedule::{Harm, Schedule};

const ALL_LEGS: Legs = 0..LEGS;

/// An order, with the seats that it is given.
struct Party(Order, Vec<Seat>);

impl Party {
    fn new(request: RequestId, legs: Legs, seats: impl IntoIterator<Item = Seat>) -> Party {
        let seats = Vec::from_iter(seats);
        let (party, terms) = (seats.len(), Terms::Hold);
        Party(Order { request, legs, party, terms, waits: false, seat_changes: 0 }, seats)
    }

    fn briefly(self) -> Party {
        Party(Order { terms: Terms::BriefHold, ..self.0 }, self.1)
    }

    fn book(&self) -> Operation {
        Operation::Book(self.0.clone())
    }

    fn cancel(&self) -> Operation {
        Operation::Cancel { request: self.0.request, ticket: None, unless_confirmed: false }
    }

    fn booking(&self, state: State, version: u64) -> Booking {
        let Party(Order { request, legs, .. }, seats) = self;
        let tickets = seats.iter().map(|&seat| Ticket {
            seats: if state == Waitlisted { Vec::new() } else { vec![seat; legs.len()] },
            cancelled: state == Cancelled,
        });
        let (id, legs) = (format!("booking-{request}"), legs.clone());
        Booking { request: *request, id, state, version, legs, tickets: tickets.collect() }
    }

    fn is(&self, state: State, version: u64) -> Answer {
        Answer::Booking(self.booking(state, version))
    }

    fn held_at(&self, sent: u64) -> Event {
        at(sent, self.book(), self.is(Held, 1))
    }
}

/// First sent, last sent and answered at these times.
fn during(times: [u64; 3], operation: Operation, answer: Answer) -> Event {
    let [first_sent, last_sent, answered] = times.map(Duration::from_millis);
    Event { client: 0, operation, answer, first_sent, last_sent, answered }
}

fn at(sent: u64, operation: Operation, answer: Answer) -> Event {
    during([sent, sent, sent + 1], operation, answer)
}

fn count_at(sent: u64, left: usize) -> Event {
    at(sent, Count(ALL_LEGS), Answer::Count(left))
}

fn refused(reason: &str) -> Answer {
    Answer::Refused(reason.into())
}

#[track_caller]
fn accepts(history: &[Event]) {
    assert_eq!(check(history), CheckResult::Ok);
}

#[track_caller]
fn rejects(history: &[Event]) {
    assert_eq!(check(history), CheckResult::Illegal);
}

#[test]
fn a_seat_is_sold_once_on_each_leg() {
    let first = Party::new(1, 0..2, [7]);
    accepts(&[first.held_at(0), Party::new(2, 2..4, [7]).held_at(0)]);
    rejects(&[first.held_at(0), Party::new(2, 1..4, [7]).held_at(0)]);
    rejects(&[Party::new(1, 0..2, [7, 7]).held_at(0)]);
    rejects(&[Party::new(1, 0..2, [SEATS]).held_at(0)]);
}

#[test]
fn a_seat_is_sold_again_only_after_its_cancellation() {
    let (first, second) = (Party::new(1, ALL_LEGS, [7]), Party::new(2, ALL_LEGS, [7]));
    let cancelled_at = |sent| at(sent, first.cancel(), first.is(Cancelled, 2));
    accepts(&[first.held_at(0), cancelled_at(10), second.held_at(20)]);
    rejects(&[first.held_at(0), second.held_at(10), cancelled_at(20)]);
}

#[test]
fn a_count_sees_every_finished_write_and_never_goes_back() {
    let party = Party::new(1, ALL_LEGS, [0, 1]);
    rejects(&[party.held_at(0), count_at(10, 20)]);

    let slow = || during([0, 0, 100], party.book(), party.is(Held, 1));
    accepts(&[slow(), count_at(10, 20), count_at(20, 18)]);
    rejects(&[slow(), count_at(10, 18), count_at(20, 20)]);
    rejects(&[slow(), count_at(10, 19)]);
}

#[test]
fn a_refusal_needs_the_right_reason() {
    let (front, back) = (Party::new(1, 0..1, 0..10), Party::new(2, 1..2, 10..20));
    let after_both = |legs, size, reason| {
        let order = Party::new(3, legs, 0..size).book();
        [front.held_at(0), back.held_at(0), at(10, order, refused(reason))]
    };
    accepts(&after_both(0..2, 1, "NO_THROUGH_SEAT"));
    rejects(&after_both(0..2, 1, "SOLD_OUT"));
    accepts(&after_both(0..1, 11, "SOLD_OUT"));
    rejects(&after_both(0..1, 10, "SOLD_OUT"));
}

#[test]
fn a_request_has_one_outcome() {
    let party = Party::new(1, ALL_LEGS, [0]);
    accepts(&[party.held_at(0), party.held_at(0), count_at(10, 19)]);
    rejects(&[party.held_at(0), Party::new(1, ALL_LEGS, [1]).held_at(0)]);

    let crowd = Party::new(2, ALL_LEGS, 0..SEATS);
    let retried = |answer| {
        let refusal = at(10, party.book(), refused("SOLD_OUT"));
        let refund = at(20, crowd.cancel(), crowd.is(Cancelled, 2));
        [crowd.held_at(0), refusal, refund, at(30, party.book(), answer)]
    };
    accepts(&retried(refused("SOLD_OUT")));
    rejects(&retried(party.is(Held, 1)));
}

#[test]
fn an_attempt_with_no_answer_may_have_taken_effect_or_not() {
    let party = Party::new(1, ALL_LEGS, [0]);
    let retried = || during([10, 50, 60], party.book(), party.is(Held, 1));
    accepts(&[retried(), count_at(20, 19)]);
    accepts(&[retried(), count_at(20, 20)]);
    rejects(&[retried(), count_at(0, 19)]);
    rejects(&[retried(), count_at(20, 19), count_at(30, 20)]);
    rejects(&[retried(), count_at(70, 18)]);
}

#[test]
fn a_retry_may_be_refused_after_its_first_attempt_worked() {
    let party = Party::new(1, ALL_LEGS, [0]);
    let confirming = |times| {
        let confirm = during(times, Confirm(1), refused("WRONG_STATE"));
        let seen = at(20, Get(1), party.is(Confirmed, 2));
        [party.held_at(0), confirm, seen, at(30, party.cancel(), party.is(Cancelled, 3))]
    };
    accepts(&confirming([10, 50, 60]));
    // A router sends it again by itself if its shard is back before the caller gives up.
    accepts(&confirming([10, 10, 60]));
    rejects(&confirming([25, 25, 60]));
}

#[test]
fn a_hold_expires_on_time() {
    let party = Party::new(1, ALL_LEGS, [0]).briefly();
    let (early, late) = (100, 1_000);
    accepts(&[party.held_at(0), count_at(early, 19), count_at(late, 20)]);
    accepts(&[party.held_at(0), at(late, Get(1), party.is(Expired, 2))]);
    accepts(&[party.held_at(0), at(early, Confirm(1), party.is(Confirmed, 2)), count_at(late, 19)]);
    rejects(&[party.held_at(0), at(early, Confirm(1), refused("HOLD_EXPIRED"))]);
    rejects(&[party.held_at(0), at(late, Confirm(1), party.is(Confirmed, 2))]);
}

#[test]
fn the_closing_list_has_just_what_was_booked() {
    let party = Party::new(1, ALL_LEGS, [0]);
    let listed = |bookings| at(10, List, Answer::List(bookings));
    accepts(&[party.held_at(0), listed(vec![party.booking(Held, 1)])]);
    rejects(&[party.held_at(0), listed(vec![])]);
    rejects(&[listed(vec![party.booking(Held, 1)])]);
}

#[test]
fn the_audit_names_each_breach() {
    let party = Party::new(1, ALL_LEGS, [0]);
    let (twin, rival) = (Party::new(1, ALL_LEGS, [1]), Party::new(2, 3..4, [0]));
    let brief = Party::new(1, ALL_LEGS, [0]).briefly();
    let breaches = |history: &[Event], listed: &[&Party], closing: &[Event]| {
        let bookings = listed.iter().map(|party| party.booking(Held, 1)).collect();
        audit(history, &[&[at(10, List, Answer::List(bookings))], closing].concat())
    };
    let sound = breaches(&[party.held_at(0)], &[&party], &[count_at(20, 19), party.held_at(20)]);
    assert_eq!(sound, [""; 0]);

    let confirmed = at(0, Confirm(1), party.is(Confirmed, 2));
    let refusal = at(0, party.book(), refused("SOLD_OUT"));
    for (found, expected) in [
        (breaches(&[], &[&party, &twin], &[]), "a request booked twice"),
        (breaches(&[], &[&party, &rival], &[]), "seat 0 is sold twice"),
        (breaches(&[party.held_at(0)], &[], &[]), "a write is lost"),
        (breaches(&[confirmed], &[&party], &[]), "a write is lost"),
        (breaches(&[refusal], &[&party], &[]), "a refused request has a booking"),
        (breaches(&[], &[&party], &[count_at(20, 20)]), "a recount gives Count(19)"),
        (breaches(&[], &[&party], &[twin.held_at(20)]), "a retry has another outcome"),
        (breaches(&[], &[&brief], &[brief.held_at(20)]), "a hold is stranded"),
    ] {
        assert!(matches!(&found[..], [breach] if breach.starts_with(expected)), "{found:?}");
    }
}

#[test]
fn a_schedule_follows_from_its_seed_and_empties_one_disk_at_a_time() {
    let rounds = |seed| Schedule::new(seed).take(1_000).collect::<Vec<_>>();
    assert_eq!(rounds(1), rounds(1));
    assert_ne!(rounds(1), rounds(2));

    let wipes = rounds(1).into_iter().map(|round| {
        round.faults.iter().filter(|(harm, _)| matches!(harm, Harm::Wipe | Harm::Replace)).count()
    });
    assert_eq!(wipes.max(), Some(1));
}
