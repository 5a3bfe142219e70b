//! The stock's refusals, in words.

use railstock_proto::internal as pb;
use railstock_stock::{Passenger, Place, Reason as Stock, Refusal, Rule, RuleKind, limits};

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
        Stock::PartsOverlap => {
            (Reason::PassengerConflict, "the passenger is on an earlier part at that time")
        }
        Stock::InJourney => {
            (Reason::WrongState, "the booking is part of a held journey; confirm or cancel that")
        }
        Stock::BeingReplaced => {
            (Reason::WrongState, "the booking is being replaced; confirm or cancel its replacement")
        }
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
        (Stock::PassengerConflict | Stock::PartsOverlap, _) => {
            format!("passengers[{}]", refusal.subject)
        }
        (Stock::UnknownClass, _) => {
            format!("{:?}; it has {}", passenger.class, plan.consist.classes().join(", "))
        }
        (Stock::SaleNotOpen, _) => {
            format!("it opens at {}", local_time(view, &origin.station, ride.opens))
        }
        (Stock::SaleClosed, _) => {
            let departure = local_time(view, &origin.station, on.time(origin.departure_seconds));
            format!("departure is at {departure}")
        }
        _ => return Ok(failure),
    };
    Ok(failure.reason.because(format_args!("{}: {detail}", failure.message)))
}

fn wanted(passenger: &Passenger) -> String {
    let (class, require) = (&passenger.class, passenger.required());
    let features = String::from_iter(require.iter().map(|it| format!(" with {it:?}")));
    let product = text(given(&passenger.product).map(|it| format!(" as {it:?}")));
    format!("class {class:?}{features}{product}")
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
