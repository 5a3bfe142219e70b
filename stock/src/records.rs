//! The encoding of a request and of a booking. This is a stored format, which `stock.proto` states too.
//!
//! A request is encoded once, by its router. A booking is encoded once for each change, and its run
//! keeps only that record, which answers, the feed and checkpoints copy.

mod irregular;

use railstock_wire::{Fixed, Millis, enumeration, record};

use self::irregular::{Ends, Indexed, Near, Require};
use crate::{
    Address, Booking, BookingState, Claimed, Coordinator, Decision, Findings, Links, Participant,
    Participation, Passenger, Place, Reason, Refusal, Request, Ride, Seating, Stage, Station,
    Terms, Ticket, TicketUpdate, TicketUpdates,
};

record! {
    Request {
        1 id,
        2 fingerprint as Fixed,
        3 tag as Fixed,
        4 ride,
        5 passengers,
        6 hold as Millis,
        7 details.reference,
        8 max_seat_changes,
        9 wait_until,
        10 role,
        11 seller,
        12 max_unpaid,
        13 has_priority,
    }
    Booking {
        1 number.0,
        2 tag as Fixed,
        3 request_id,
        4 fingerprint as Fixed,
        5 state,
        6 version,
        7 legs,
        8 tickets,
        9 details.reference,
        10 created,
        11 updated,
        12 expires,
        13 confirmed,
        14 terms,
        15 held_since,
        16 former_stops as Ends,
        17 links,
        18 detached,
        19 seller,
        20 waitlist_position,
    }
    Ride { 1 legs, 2 opens }
    Place { 1 car, 2 seat }
    Passenger { 1 id, 2 class, 3 place, 4 prefer, 5 needs as Require, 6 needs as Near, 7 product }
    Seating { 1 place, 2 legs }
    Ticket { 1 passenger, 2 class, 3 seatings, 4 cancelled, 5 product, 6 replaced_by }
    Terms { 1 passengers, 2 hold as Millis, 3 max_seat_changes }
    Station { 1 id, 2 name, 3 zone }
    Refusal { 1 reason, 2 subject }
    TicketUpdate { 1 number, 2 passenger, 3 place }
    TicketUpdates { 1 updates, 2 expected_version, 3 claimed }
    Claimed { 1 version, 2 until }

    Address { 1 run, 2 number.0, 3 tag as Fixed }
    Decision { 1 stage, 2 step, 3 at, 4 expires, 5 confirmed, 6 served }
    Findings { 1 journey, 2 served, 3 closes }
    Participant { 1 coordinator, 2 index, 3 replaced, 4 tickets, 5 is_option }
    Participation { 1 participant, 2 heard }
    Coordinator {
        1 participants,
        2 decision,
        3 unacknowledged,
        4 hold as Millis,
        5 wait_until,
        6 refusal as Indexed,
        7 borrows,
    }
    Links {
        1 coordinator,
        2 part,
        3 successor,
        4 journey,
        5 misconnected,
        6 declined,
        7 booked_departure,
        8 booked_arrival,
    }
}

enumeration! {
    BookingState { 1 Held, 2 Confirmed, 3 Cancelled, 4 Expired, 5 Waitlisted, 6 Displaced, 7 Replaced }
    Stage { 1 Preparing, 2 Held, 3 Confirmed, 4 Cancelled, 5 Expired, 6 Aborted }
    Reason {
        1 SoldOut, 2 NoThroughSeat, 3 PlaceTaken, 4 PassengerConflict, 5 SaleNotOpen, 6 SaleClosed,
        7 NoSuchRide, 8 UnknownClass, 9 UnknownPlace, 10 PlaceNotInClass, 11 UnknownBooking,
        12 UnknownTicket, 13 HoldExpired, 14 WrongState, 15 HoldTooLong, 16 RequestIdReused,
        17 PartySize, 18 TooManyBookings, 19 Overloaded, 20 QuotaReached, 21 SaleSuspended,
        22 TrainCancelled, 23 WaitlistFull, 24 WouldDisplace, 25 InvalidChange, 26 LimitExceeded,
        27 InJourney, 28 BeingReplaced, 29 PartsOverlap, 30 UnknownFeature, 31 TooManyHolds,
        32 PassengerElsewhere, 33 PassengerHolds, 34 PassengerTickets, 35 OtherVersion,
    }
}
