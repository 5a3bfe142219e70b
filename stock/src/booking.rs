//! What a caller asks for, and the booking that it becomes.

use std::time::Duration;

use smallvec::SmallVec;

use crate::{
    Address, BookingNumber, Legs, Links, Name, Participant, Place, Role, Stop, TicketSet, Time,
};

/// Legs, with the instant at which their sale opens. That is a local midnight, which takes a
/// calendar to find, so the caller brings it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ride {
    pub legs: Legs,
    pub opens: Time,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Passenger {
    /// Empty for an anonymous passenger.
    pub id: Name,
    /// May be empty where `place` is set: it is then the place's class.
    pub class: Name,
    /// This place or none.
    pub place: Option<Place>,
    /// A seat letter or a feature, dropped if it cannot be met.
    pub prefer: Name,
    /// A label that rules may match. It may be empty.
    pub product: Name,
    /// Few passengers have any, and the first release knows of none.
    pub needs: Option<Box<Needs>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    /// The place must have all of these features, even after reseating.
    pub require: Vec<Name>,
    /// A wish to sit as close to this place as can be.
    pub near: Option<Place>,
}

impl Passenger {
    pub fn required(&self) -> &[Name] {
        self.needs.as_ref().map_or(&[], |needs| &needs.require)
    }

    pub fn near(&self) -> Option<&Place> {
        self.needs.as_ref()?.near.as_ref()
    }
}

pub(crate) fn any_requires(passengers: &[Passenger]) -> bool {
    passengers.iter().any(|passenger| !passenger.required().is_empty())
}

/// What a caller gives with a request and gets back with the booking. The stock never reads it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Details {
    /// The caller's own order number.
    pub reference: Name,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Request {
    pub id: Name,
    /// A hash of the caller's fields, which tells a retry from a reused id.
    pub fingerprint: u64,
    /// Stored with the booking, so that its public id cannot be mistyped into another's.
    pub tag: u32,
    pub ride: Ride,
    pub passengers: SmallVec<[Passenger; 1]>,
    /// `None` sells at once.
    pub hold: Option<Duration>,
    pub details: Details,
    /// For each passenger, where no one place is free all the way. More than
    /// [`crate::limits::SEAT_CHANGES`] counts as that many.
    pub max_seat_changes: u8,
    /// Join the waitlist until then, rather than be refused for want of places or quota.
    pub wait_until: Option<Time>,
    /// In a two-phase commit. The booking is then hidden until it is prepared.
    pub role: Option<Box<Role>>,
    /// Empty unless a seller sent it.
    pub seller: Name,
    /// The most places that the seller may then hold unpaid on the run.
    pub max_unpaid: Option<u32>,
    /// It re-accommodates a party, and so goes ahead of the public.
    pub has_priority: bool,
}

impl Request {
    pub(crate) fn key(&self) -> RequestKey<'_> {
        RequestKey { seller: &self.seller, id: &self.id }
    }

    #[inline]
    pub(crate) fn part(&self) -> Option<&Participant> {
        if let Some(Role::Part(participant)) = self.role.as_deref() {
            Some(participant)
        } else {
            None
        }
    }

    /// Whether a replica of version 1 would drop a part of it.
    pub fn has_new_fields(&self) -> bool {
        !self.seller.is_empty()
            || self.has_priority
            || self.role.as_deref().is_some_and(Role::has_new_fields)
            || self.passengers.iter().any(|it| it.needs.is_some() || !it.product.is_empty())
    }
}

/// What a run knows a request by. Each seller has ids of its own, and all other callers share theirs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RequestKey<'a> {
    pub seller: &'a str,
    pub id: &'a str,
}

impl RequestKey<'_> {
    pub fn of_no_seller(id: &str) -> RequestKey<'_> {
        RequestKey { seller: "", id }
    }
}

/// What a request asked for, where that is needed again: to serve a waiter, or to reseat a party
/// that will change seats or requires a feature, or to know that what a transaction holds is paid for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Terms {
    /// One for each ticket.
    pub passengers: Vec<Passenger>,
    pub hold: Option<Duration>,
    pub max_seat_changes: u8,
}

/// What to cancel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cancellation {
    /// Ticket numbers, from 1. `None` is every ticket.
    pub tickets: Option<Vec<u32>>,
    pub unless_confirmed: bool,
}

/// New names and places for some tickets of one booking.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TicketUpdates {
    pub updates: Vec<TicketUpdate>,
    pub expected_version: Option<u32>,
    /// A new name needs it, where the plan keeps records of passengers.
    pub claimed: Option<Claimed>,
}

/// Passengers' records expect the new names only from this version of the booking, and by this time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Claimed {
    pub version: u32,
    pub until: Time,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TicketUpdate {
    /// From 1.
    pub number: u32,
    pub passenger: Option<Name>,
    pub place: Option<Place>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum BookingState {
    #[default]
    Held,
    Confirmed,
    Cancelled,
    /// A hold or a wait ran out.
    Expired,
    Waitlisted,
    /// It lost its places, its stop or its train.
    Displaced,
    /// Given up for its successor.
    Replaced,
}

impl BookingState {
    /// Whether the booking's uncancelled tickets take up room.
    pub fn is_live(self) -> bool {
        matches!(self, BookingState::Held | BookingState::Confirmed)
    }

    /// Whether it will never travel.
    pub fn has_ended(self) -> bool {
        !self.is_live() && self != BookingState::Waitlisted
    }
}

/// Where a passenger sits on some legs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Seating {
    /// `None` for a standing ticket.
    pub place: Option<Place>,
    pub legs: Legs,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ticket {
    pub passenger: Name,
    pub class: Name,
    /// In order along the ride. Empty for a ticket that has never had a place. While its booking
    /// [waits](Booking::is_waiting), they are only kept for it.
    pub seatings: SmallVec<[Seating; 1]>,
    pub cancelled: bool,
    pub product: Name,
    /// Set if a change took it, and left other tickets of its booking. It is then cancelled.
    pub replaced_by: Option<Box<Address>>,
}

/// The tickets of one party on one ride.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Booking {
    pub number: BookingNumber,
    pub tag: u32,
    pub request_id: Name,
    /// Empty unless a seller made it.
    pub seller: Name,
    pub fingerprint: u64,
    pub state: BookingState,
    /// Grows with every change, and is at least 1 once callers can see the booking.
    pub version: u32,
    pub legs: Legs,
    pub tickets: SmallVec<[Ticket; 1]>,
    pub details: Details,
    pub created: Time,
    pub updated: Time,
    /// Set while held or waitlisted, and once expired.
    pub expires: Option<Time>,
    pub confirmed: Option<Time>,
    pub terms: Option<Box<Terms>>,
    /// When a wait became a hold.
    pub held_since: Option<Time>,
    /// Where and when it began and finished, once the run's plan no longer says so: a stop of an
    /// ended booking has gone, or the run has changed since the ride arrived. They override the
    /// stops that `legs` names, which may then be beyond the route.
    pub former_stops: Option<Box<[Stop; 2]>>,
    /// The run no longer has the stops or the class of this ride, which has arrived. Or it is the
    /// record of a wait, and never had a ride.
    pub detached: bool,
    pub links: Option<Box<Links>>,
    /// Only in an answer. See [`Run::answer`](crate::Run::answer).
    pub waitlist_position: u32,
}

impl Booking {
    /// Whether a caller may see it. One that is no seller, whose name is empty, sees all.
    pub fn is_shown_to(&self, seller: &str) -> bool {
        seller.is_empty() || self.seller == seller
    }

    pub(crate) fn key(&self) -> RequestKey<'_> {
        RequestKey { seller: &self.seller, id: &self.request_id }
    }

    /// How many places it holds unpaid, or will once it is served.
    pub fn unpaid_places(&self) -> u32 {
        let is_paid = self.terms.as_ref().is_some_and(|terms| terms.hold.is_none());
        let is_unpaid =
            matches!(self.state, BookingState::Held | BookingState::Waitlisted) && !is_paid;
        if is_unpaid { self.active_tickets().count() as u32 } else { 0 }
    }

    /// Whether `legs` and the seatings are only a record, and no longer refer to the run's plan. A
    /// detached booking takes no places or quota, even if it is live.
    pub(crate) fn is_detached(&self) -> bool {
        self.former_stops.is_some() && (self.detached || self.state.has_ended())
    }

    /// The tickets that are not cancelled, with their positions.
    pub fn active_tickets(&self) -> impl Iterator<Item = (usize, &Ticket)> {
        self.tickets.iter().enumerate().filter(|(_, ticket)| !ticket.cancelled)
    }

    pub(crate) fn active_among(&self, chosen: TicketSet) -> impl Iterator<Item = &Ticket> {
        self.active_tickets().filter(move |(at, _)| chosen.has(*at)).map(|(_, ticket)| ticket)
    }

    /// Whether callers see it as waitlisted, with no places.
    #[inline]
    pub fn is_waiting(&self) -> bool {
        self.state == BookingState::Waitlisted || self.is_ready_option()
    }

    pub fn max_seat_changes(&self) -> u8 {
        self.terms.as_ref().map_or(0, |terms| terms.max_seat_changes)
    }
}
