//! The stock's refusals, in words.

use railstock_proto::internal as pb;
use railstock_stock::{
    Legs, Passenger, Place, Plan, Reason as Stock, Refusal, Rule, RuleKind, Stop, limits,
};

use super::{local_time, text};
use crate::failure::{Failure, Outcome, Reason};
use crate::request::fields::{given, invalid};
use crate::request::order::Order;
use crate::view::{Resolved, View};

pub(crate) fn explain(Refusal { reason, subject }: Refusal) -> Failure {
    let (reason, message) = match reason {
        Stock::SoldOut => (Reason::SoldOut, "too few places are left"),
        Stock::NoThroughSeat => {
            (Reason::NoThroughSeat, "every leg has room, but too few places are free all the way")
        }
        Stock::QuotaReached => {
            (Reason::QuotaReached, "there is room, but the ride's quota is used up")
        }
        Stock::SaleSuspended => {
            (Reason::SaleSuspended, "the railway has suspended this run's sale")
        }
        Stock::TrainCancelled => (Reason::TrainCancelled, "the train is cancelled"),
        Stock::WaitlistFull => {
            (Reason::LimitExceeded, "too few places are left, and the waitlist is full")
        }
        // Only an update is refused for these.
        Stock::WouldDisplace | Stock::InvalidChange | Stock::LimitExceeded => {
            return Failure::unexpected_answer();
        }
        Stock::PlaceTaken => (Reason::PlaceTaken, "the place is taken"),
        Stock::PassengerConflict => (
            Reason::PassengerConflict,
            "the passenger has, or waits for, an overlapping ticket on this run",
        ),
        Stock::PassengerElsewhere => (
            Reason::PassengerConflict,
            "the passenger has, or waits for, another ticket at that time",
        ),
        Stock::PassengerHolds => {
            (Reason::TooManyHolds, "the passenger has as many unpaid holds as the railway allows")
        }
        Stock::PassengerTickets => {
            let limit = railstock_shard::CLAIMS;
            return Reason::LimitExceeded.because(format_args!(
                "the passenger has {limit} tickets for rides that are yet to end"
            ));
        }
        Stock::OtherVersion => {
            (Reason::WrongState, "the booking is not at the expected version; read it again")
        }
        Stock::PartsOverlap => {
            (Reason::PassengerConflict, "the passenger is on an earlier part at that time")
        }
        Stock::InJourney => (
            Reason::WrongState,
            "the booking is part of a held journey or of a wait; confirm or cancel that",
        ),
        Stock::BeingReplaced => (
            Reason::WrongState,
            "the booking is being replaced; confirm or cancel its pending_replacement",
        ),
        Stock::SaleNotOpen => (Reason::SaleNotOpen, "the sale has not opened"),
        Stock::SaleClosed => (Reason::SaleClosed, "the sale has closed"),
        Stock::NoSuchRide => (Reason::NoSuchRide, "the train does not serve that ride"),
        Stock::UnknownClass => (Reason::UnknownClass, "the train has no such class"),
        Stock::UnknownPlace => (Reason::UnknownPlace, "the train has no such place"),
        Stock::UnknownFeature => {
            (Reason::UnknownPlace, "no place that could be given has the required features")
        }
        Stock::UnknownBooking => (Reason::UnknownBooking, "no booking has that id"),
        Stock::HoldExpired => (Reason::HoldExpired, "the hold has expired; book again"),
        Stock::TooManyHolds => {
            (Reason::TooManyHolds, "the seller would hold too many unpaid places on this run")
        }
        Stock::WrongState => {
            (Reason::WrongState, "the booking's state does not allow that; GetBooking shows it")
        }
        Stock::RequestIdReused => {
            (Reason::RequestIdReused, "the request id was used with other fields; use a new one")
        }
        Stock::Overloaded => (Reason::Overloaded, "too many requests are being refused; try later"),
        Stock::PlaceNotInClass => {
            return invalid(format_args!("passengers[{subject}].place"), "is of another class");
        }
        Stock::UnknownTicket => {
            return invalid("ticket_numbers", "names a ticket that the booking does not have");
        }
        Stock::HoldTooLong => {
            return Reason::LimitExceeded.in_field("expire_time", "is over 24 hours into the hold");
        }
        Stock::PartySize => return Reason::LimitExceeded.in_field("passengers", "has too many"),
        Stock::TooManyBookings => {
            let limit = limits::BOOKINGS;
            return Reason::LimitExceeded.because(format_args!("the run has had {limit} bookings"));
        }
    };
    reason.because(message)
}

/// As [`explain`], with what the order and its ride can add. `rule` is the position of the rule
/// that refused it, if the shard said.
pub(crate) fn explain_order(
    view: &View,
    refusal: Refusal,
    rule: Option<u32>,
    order: &Order,
) -> Outcome<Failure> {
    let (mut failure, Resolved { on, ride }) = (explain(refusal), &order.ride.resolved);
    if let Some(Rule { name, kind, .. }) = rule.and_then(|it| on.plan.plan.rules.get(it as usize)) {
        failure.message = match kind {
            RuleKind::Quota { .. } => format!("there is room, but the quota {name:?} is used up"),
            RuleKind::Reserve { .. } => {
                format!("the rule {name:?} reserves the place for other rides, products or sellers")
            }
            RuleKind::Block { .. } => format!("the rule {name:?} blocks the place"),
        };
    }
    let Some(passenger) = order.request.passengers.get(usize::from(refusal.subject)) else {
        return Ok(failure);
    };
    let (plan, origin) = (&on.plan.plan, on.stop(ride.legs.from())?);
    let detail = match (refusal.reason, &passenger.place) {
        (Stock::SoldOut | Stock::NoThroughSeat | Stock::QuotaReached, _) => {
            let (from, to) = (&origin.station.name, &on.stop(ride.legs.to())?.station.name);
            format!("{} on {} from {from} to {to}", wanted(passenger), plan.train)
        }
        (Stock::UnknownFeature, _) => wanted(passenger),
        (Stock::TooManyHolds, _) => {
            format!("its limit is {}; confirm or cancel some", text(order.request.max_unpaid))
        }
        (Stock::UnknownPlace, None) => format!("passengers[{}].near", refusal.subject),
        (Stock::PlaceTaken | Stock::UnknownPlace, Some(Place { car, seat })) => {
            format!("car {car:?}, seat {seat:?}")
        }
        (
            Stock::PassengerConflict
            | Stock::PartsOverlap
            | Stock::PassengerElsewhere
            | Stock::PassengerHolds
            | Stock::PassengerTickets,
            _,
        ) => {
            format!("passengers[{}]", refusal.subject)
        }
        (Stock::UnknownClass, _) => {
            format!("{:?}; it has {}", passenger.class, plan.consist.classes().join(", "))
        }
        (Stock::TrainCancelled, _) if let Some(gap) = gap_in(plan, ride.legs) => {
            return Ok(failure.reason.because(gap));
        }
        (Stock::SaleNotOpen, _) => {
            format!("it opens at {}", local_time(view, &origin.station, ride.opens))
        }
        (Stock::SaleClosed, _) => {
            let departure =
                local_time(view, &origin.station, on.time(origin.expected_departure_seconds()));
            format!("departure is at {departure}")
        }
        _ => return Ok(failure),
    };
    Ok(failure.reason.because(format_args!("{}: {detail}", failure.message)))
}

/// Why a train that runs does not make a ride.
fn gap_in(plan: &Plan, ride: Legs) -> Option<String> {
    let stops = plan.stops.get(ride.range().start..=ride.range().end)?;
    let skipped = [stops.first()?, stops.last()?].into_iter().find(|it| it.disruption.is_skipped);
    let cancelled = stops.array_windows().find(|[from, _]| from.disruption.is_leg_cancelled);
    let cut = |[from, to]: &[Stop; 2]| {
        format!("the train does not run from {} to {}", from.station.name, to.station.name)
    };
    skipped
        .map(|it| format!("the train does not call at {}", it.station.name))
        .or(cancelled.map(cut))
}

fn wanted(passenger: &Passenger) -> String {
    let (class, require) = (&passenger.class, passenger.required());
    let features = String::from_iter(require.iter().map(|it| format!(" with {it:?}")));
    let product = text(given(&passenger.product).map(|it| format!(" as {it:?}")));
    let class = given(class).map_or("a place".into(), |class| format!("class {class:?}"));
    format!("{class}{features}{product}")
}

/// As [`explain`], for an UpdateTickets.
pub(crate) fn explain_update(refusal: Refusal) -> Failure {
    let failure = match refusal.reason {
        Stock::UnknownTicket => invalid(
            "ticket_number",
            "names a ticket that the booking does not have, or has cancelled",
        ),
        Stock::PlaceNotInClass => {
            invalid("place", "is of another class; Book with replaces changes the class")
        }
        Stock::QuotaReached => Reason::QuotaReached.because(
            "the run is closed for a merge; Book with replaces on the run that sells the train",
        ),
        Stock::PlaceTaken => {
            Reason::PlaceTaken.because("the place is taken, or a rule blocks or reserves it")
        }
        Stock::UnknownPlace
        | Stock::UnknownFeature
        | Stock::PassengerConflict
        | Stock::PassengerElsewhere
        | Stock::PassengerHolds
        | Stock::PassengerTickets => explain(refusal),
        Stock::SaleClosed => return Reason::SaleClosed.because("the ride has ended"),
        Stock::Overloaded => return Failure::unknown_outcome("it took too long"),
        _ => return explain(refusal),
    };
    failure.within(&format!("updates[{}]", refusal.subject))
}

/// Why a run would not take an update or a new plan.
pub(crate) fn explain_rejection(rejection: pb::answer::Rejection) -> Failure {
    let reason = match rejection.reason() {
        pb::Reason::WouldDisplace => Reason::WouldDisplace,
        pb::Reason::SoldOut => Reason::SoldOut,
        pb::Reason::WrongState => Reason::WrongState,
        pb::Reason::TrainCancelled => Reason::TrainCancelled,
        pb::Reason::RequestIdReused => Reason::RequestIdReused,
        pb::Reason::UnknownClass => Reason::UnknownClass,
        pb::Reason::UnknownPlace => Reason::UnknownPlace,
        pb::Reason::LimitExceeded => Reason::LimitExceeded,
        pb::Reason::Overloaded => Reason::Overloaded,
        _ => Reason::InvalidField,
    };
    match rejection.change {
        Some(position) => {
            let field = format!("changes[{position}]");
            reason.about(&field, format_args!("{field}: {}", rejection.message))
        }
        None => reason.because(rejection.message),
    }
}
