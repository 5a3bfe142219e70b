//! The stock's records against `stock.proto`. No literal here has a default, so a field that is added
//! to one of those messages must be added here, and then to its record.

use std::fmt::Debug;

use bytes::Bytes;
use prost::Message;
use railstock_proto::internal as pb;
use railstock_stock::{Booking, BookingState, Reason, Request, Stage};
use railstock_wire::{Enumeration, Record};

const LEGS: Option<pb::Legs> = Some(pb::Legs { from: 1, to: 2 });
const RUN: pb::RunAddress = pb::RunAddress { train: 3, date: -4 };
const ADDRESS: Option<pb::Address> = Some(pb::Address { run: Some(RUN), number: 5, tag: 6 });
const TICKETS: Bytes = Bytes::from_static(&[5, 0, 1]);
const PARTICIPANT: pb::Participant = pb::Participant {
    coordinator: ADDRESS,
    index: 7,
    replaced: ADDRESS,
    tickets: TICKETS,
    is_option: true,
};
const DECISION: Option<pb::Decision> = Some(pb::Decision {
    stage: 2,
    step: 8,
    at: 9,
    expires: Some(0),
    confirmed: Some(-10),
    served: 2,
});

fn place() -> Option<pb::Place> {
    Some(pb::Place { car: "1".into(), seat: "2A".into() })
}

fn passengers() -> Vec<pb::Passenger> {
    let (id, class, prefer) = ("p".into(), "second".into(), "window".into());
    let require = vec!["table".into(), "power".into()];
    vec![
        pb::Passenger {
            id,
            class,
            place: place(),
            prefer,
            require,
            near: place(),
            product: "saver".into(),
        };
        2
    ]
}

fn participants() -> [pb::Participants; 4] {
    let none = || pb::Participants {
        parts: Vec::new(),
        replaced: None,
        on_same_run: false,
        tickets: Bytes::new(),
        options: Vec::new(),
        only_passengers: false,
    };
    [
        pb::Participants { parts: vec![RUN; 2], ..none() },
        pb::Participants { replaced: ADDRESS, on_same_run: true, tickets: TICKETS, ..none() },
        pb::Participants { options: vec![RUN; 2], ..none() },
        pb::Participants { only_passengers: true, ..none() },
    ]
}

fn stop(id: &str) -> pb::Stop {
    pb::Stop {
        station: Some(pb::Station { id: id.into(), name: "Aue".into(), zone: "UTC".into() }),
        arrival_seconds: 11,
        departure_seconds: 12,
        no_boarding: true,
        no_alighting: true,
        delay_seconds: 60,
        skipped: true,
        leg_cancelled: true,
    }
}

#[test]
fn a_request_keeps_every_field() {
    let coordinators = participants().map(pb::role::Kind::Coordinator);
    for role in coordinators.into_iter().chain([pb::role::Kind::Part(PARTICIPANT)]) {
        let request = pb::Request {
            id: "r".into(),
            fingerprint: u64::MAX,
            tag: 13,
            ride: Some(pb::Ride { legs: LEGS, opens: -14 }),
            passengers: passengers(),
            hold_millis: Some(0),
            reference: "order".into(),
            max_seat_changes: 2,
            wait_until: Some(15),
            role: Some(pb::Role { kind: Some(role) }),
            max_unpaid: Some(0),
            has_priority: true,
            seller: "alpha".into(),
        };
        let bytes = request.encode_to_vec();
        assert_eq!(Request::read(&bytes).unwrap().to_bytes(), bytes);
    }
}

#[test]
fn a_booking_keeps_every_field() {
    for participants in participants() {
        let refusal = Some(pb::Refusal { reason: 3, subject: 16, rule: None });
        let coordinator = Some(pb::Coordinator {
            participants: Some(participants),
            decision: DECISION,
            unacknowledged: 6,
            hold_millis: Some(17),
            wait_until: Some(18),
            refusal: Some(pb::ParticipantRefusal { index: 1, refusal }),
            borrows: true,
        });
        let part = Some(pb::Participation { participant: Some(PARTICIPANT), heard: DECISION });
        let ticket = pb::Ticket {
            passenger: "p".into(),
            class: "second".into(),
            seatings: vec![pb::Seating { place: place(), legs: LEGS }; 2],
            cancelled: true,
            product: "saver".into(),
            replaced_by: ADDRESS,
        };
        let terms =
            pb::Terms { passengers: passengers(), hold_millis: Some(19), max_seat_changes: 1 };
        let booking = pb::Booking {
            number: 20,
            tag: 21,
            request_id: "r".into(),
            fingerprint: 22,
            state: 5,
            version: 23,
            legs: LEGS,
            tickets: vec![ticket; 2],
            reference: "order".into(),
            created: 24,
            updated: 25,
            expires: Some(26),
            confirmed: Some(27),
            terms: Some(terms),
            held_since: Some(28),
            former_stops: vec![stop("a"), stop("b")],
            links: Some(pb::Links {
                coordinator,
                part: part.clone(),
                successor: part,
                journey: ADDRESS,
                misconnected: true,
                declined: TICKETS,
                booked_departure: Some(30),
                booked_arrival: Some(31),
            }),
            detached: true,
            waitlist_position: 29,
            seller: "alpha".into(),
        };
        let bytes = booking.encode_to_vec();
        assert_eq!(Booking::read(&bytes).unwrap().to_bytes(), bytes);
    }
}

#[test]
fn each_value_of_an_enumeration_has_its_number() {
    fn check<Ours: Enumeration + Debug, Theirs: TryFrom<i32> + Debug>() {
        for number in 1..100 {
            let ours = Ours::from_number(number).ok().inspect(|it| assert_eq!(it.number(), number));
            assert_eq!(format!("{ours:?}"), format!("{:?}", Theirs::try_from(number as i32).ok()));
        }
    }
    check::<BookingState, pb::BookingState>();
    check::<Stage, pb::Stage>();
    check::<Reason, pb::Reason>();
}
