//! Reads a request for a booking, a journey or a wait into orders, and makes each order's write. This is
//! the only file that knows what a caller can ask of a booking.

use std::time::Duration;

use railstock_shard::convert::run_address;
use railstock_stock::limits::{HOLD, OPTIONS, PARTS, PASSENGERS, REQUIRED_FEATURES, SEAT_CHANGES};
use railstock_stock::{
    Details, Needs, Participants, Passenger, Place, Request, Role, RunAddress, TicketSet,
};
use railstock_wire::{Fixed, Millis};
use smallvec::{SmallVec, smallvec};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::fields::{self, at_most, invalid, optional, required};
use super::{fingerprint, messages};
use crate::failure::{Failure, Outcome, Reason};
use crate::ids::BookingId;
use crate::limits::{ID_BYTES, LABEL_BYTES, REFERENCE_BYTES};
use crate::seller::Seller;
use crate::view::{Asked, Planned, Resolved, View};

pub(crate) const DEFAULT_HOLD: Duration = Duration::from_secs(10 * 60);

/// What is wanted on one run, checked and with the defaults filled in.
pub(crate) struct Order<'a> {
    /// It lacks what depends on the run's plan, which [`write`] adds.
    pub(crate) request: Request,
    pub(crate) ride: Asked<'a>,
}

impl Order<'_> {
    /// Gives the booking a role in a two-phase commit.
    pub(crate) fn set_role(&mut self, role: Role) {
        self.request.role = Some(role.into());
    }

    /// Whether its booking will be hidden until further steps have been taken.
    pub(crate) fn has_steps(&self) -> bool {
        self.request.role.is_some() || asks_passengers(&self.request, &self.ride.resolved)
    }

    /// Makes it a change of some `tickets` of an `old` booking.
    pub(crate) fn replace(&mut self, old: BookingId, tickets: TicketSet) {
        let (booking, on_same_run) = (old.address(), old.run == self.ride.resolved.on.run);
        self.set_role(Role::Coordinator(Participants::Replaced { booking, on_same_run, tickets }));
    }
}

/// `earlier` is the run on which an earlier attempt was sold, if the timetable would not lead there.
fn ride<'a>(
    view: &View,
    ride: &Option<messages::Ride<'a>>,
    earlier: Option<&Planned>,
) -> Outcome<Asked<'a>> {
    let query = fields::ride(ride.as_ref())?;
    earlier.map_or_else(|| view.resolve(query), |on| view.resolve_on(query, on.clone()))
}

/// `earlier` is empty, or has the run of an earlier attempt.
pub(crate) fn of_booking<'a>(
    view: &View,
    seller: &Seller,
    asked: &messages::BookRequest<'a>,
    earlier: &[Planned],
) -> Outcome<Order<'a>> {
    let terms =
        terms(seller, asked.request_id, asked.confirm, asked.hold_duration, asked.reference)?;
    let wait_until = asked.wait_until.map(|until| fields::time("wait_until", Some(until)));
    let request = Request {
        passengers: party(asked.seat_class, asked.product, asked.count, &asked.passengers)?,
        max_seat_changes: asked.max_seat_changes.min(SEAT_CHANGES.into()) as u8,
        wait_until: wait_until.transpose()?,
        ..terms
    };
    let mut order = Order { request, ride: ride(view, &asked.ride, earlier.first())? };
    let numbers = &asked.replaces_tickets.0;
    if let Some(old) = fields::given(asked.replaces) {
        at_most("replaces_tickets", numbers.len(), PASSENGERS, "items")?;
        let tickets = TicketSet::of_numbers(numbers, PASSENGERS).map_err(|_| unknown_ticket())?;
        order.replace(fields::booking_id("replaces", old)?, tickets);
    } else if !numbers.is_empty() {
        return Err(invalid("replaces_tickets", "needs replaces, the booking that has them"));
    }
    Ok(order)
}

/// Returns an order for each part. The first is the coordinator's, and names the runs of the
/// others.
pub(crate) fn of_journey<'a>(
    view: &View,
    seller: &Seller,
    asked: &messages::BookJourneyRequest<'a>,
    earlier: &[Planned],
) -> Outcome<Vec<Order<'a>>> {
    let terms =
        terms(seller, asked.request_id, asked.confirm, asked.hold_duration, asked.reference)?;
    at_most("parts", asked.parts.len(), PARTS, "parts")?;
    if asked.parts.len() < 2 {
        return Err(invalid("parts", "must have at least 2; Book sells one ride"));
    }
    let of_part = |n: usize, part: &messages::Part<'a>| -> Outcome<_> {
        let request = Request {
            passengers: party(part.seat_class, part.product, part.count, &part.passengers)?,
            max_seat_changes: part.max_seat_changes.min(SEAT_CHANGES.into()) as u8,
            ..terms.clone()
        };
        Ok(Order { request, ride: ride(view, &part.ride, earlier.get(n))? })
    };
    let orders = asked.parts.iter().enumerate();
    let orders = orders.map(|(n, part)| of_part(n, part).map_err(|failure| failure.in_part(n)));
    coordinated(orders.collect::<Outcome<_>>()?, Participants::Parts)
}

/// Returns the coordinator's order, which has the ride of the first option, and then one for each option.
pub(crate) fn of_wait<'a>(
    view: &View,
    seller: &Seller,
    asked: &messages::JoinWaitlistRequest<'a>,
    earlier: &[Planned],
) -> Outcome<Vec<Order<'a>>> {
    let terms = Request {
        max_seat_changes: asked.max_seat_changes.min(SEAT_CHANGES.into()) as u8,
        wait_until: Some(fields::time("wait_until", asked.wait_until)?),
        ..terms(seller, asked.request_id, asked.confirm, asked.hold_duration, asked.reference)?
    };
    at_most("options", asked.options.len(), OPTIONS, "options")?;
    let first = asked.options.first().ok_or_else(|| invalid("options", "is required"))?;
    let of_option = |n: usize, option: &messages::WaitOption<'a>| -> Outcome<_> {
        let passengers = party(option.seat_class, asked.product, asked.count, &asked.passengers)?;
        let request = Request { passengers, ..terms.clone() };
        Ok(Order { request, ride: ride(view, &option.ride, earlier.get(n))? })
    };
    let orders = [first].into_iter().chain(&asked.options).enumerate();
    let orders = orders
        .map(|(n, it)| of_option(n, it).map_err(|it| it.in_item("options", n.saturating_sub(1))));
    coordinated(orders.collect::<Outcome<_>>()?, Participants::Options)
}

/// Makes the first order the coordinator of the others.
fn coordinated(
    mut orders: Vec<Order>,
    role: fn(Vec<RunAddress>) -> Participants,
) -> Outcome<Vec<Order>> {
    let (first, others) = orders.split_at_mut(1);
    let runs = others.iter().map(|order| run_address(order.ride.resolved.on.run)).collect();
    first[0].set_role(Role::Coordinator(role(runs)));
    // The coordinator's fingerprint covers every part, so a retry that changes any is a reused id.
    let covered = &mut first[0].request.fingerprint;
    for order in others {
        let part = fingerprint(&order.request, &order.ride.resolved)?;
        *covered = xxh3_64_with_seed(&part.to_le_bytes(), *covered);
    }
    Ok(orders)
}

pub(crate) fn unknown_ticket() -> Failure {
    invalid("replaces_tickets", "names a ticket that the booking does not have, or has cancelled")
}

pub(crate) fn write(order: &Request, ride: &Resolved, cluster_id: u64) -> Outcome<Request> {
    let mut request = Request {
        fingerprint: fingerprint(order, ride)?,
        tag: BookingId::tag(cluster_id, &order.id),
        ride: ride.ride,
        ..order.clone()
    };
    // This role is no part of the fingerprint, since the policy may change between two attempts.
    if request.role.is_none() && asks_passengers(order, ride) {
        request.role = Some(Role::Coordinator(Participants::Passengers).into());
    }
    Ok(request)
}

fn asks_passengers(order: &Request, ride: &Resolved) -> bool {
    ride.on.plan.plan.policy.keeps_records() && order.passengers.iter().any(|it| !it.id.is_empty())
}

/// What the parts of a journey have in common.
fn terms(
    seller: &Seller,
    request_id: &str,
    confirm: bool,
    hold_duration: Option<prost_types::Duration>,
    reference: &str,
) -> Outcome<Request> {
    Ok(Request {
        id: required("request_id", request_id, ID_BYTES)?.into(),
        hold: hold(confirm, hold_duration)?,
        details: Details { reference: optional("reference", reference, REFERENCE_BYTES)?.into() },
        seller: seller.name.clone(),
        max_unpaid: seller.max_unpaid,
        ..Default::default()
    })
}

pub(crate) fn hold(
    confirm: bool,
    duration: Option<prost_types::Duration>,
) -> Outcome<Option<Duration>> {
    match fields::duration("hold_duration", duration)?.unwrap_or(DEFAULT_HOLD) {
        hold if hold > HOLD => {
            Err(Reason::LimitExceeded.in_field("hold_duration", "is over the limit of 24 hours"))
        }
        _ if confirm => Ok(None),
        Duration::ZERO => Err(invalid("hold_duration", "must be more than zero")),
        hold => Ok(Some(hold.max(Duration::from_millis(1)))),
    }
}

fn party(
    seat_class: &str,
    product: &str,
    count: u32,
    passengers: &[messages::Passenger],
) -> Outcome<SmallVec<[Passenger; 1]>> {
    let class = optional("seat_class", seat_class, LABEL_BYTES)?;
    let product = optional("product", product, LABEL_BYTES)?;
    if passengers.is_empty() {
        at_most("count", count as usize, PASSENGERS, "passengers")?;
        let class = required("seat_class", class, LABEL_BYTES)?.into();
        let passenger = Passenger { class, product: product.into(), ..Default::default() };
        return Ok(smallvec![passenger; count.max(1) as usize]);
    }
    if count != 0 {
        return Err(invalid("count", "cannot be set together with passengers"));
    }
    at_most("passengers", passengers.len(), PASSENGERS, "passengers")?;
    let party = passengers.iter().enumerate().map(|(n, each)| passenger(n, each, class, product));
    let mut party = party.collect::<Outcome<SmallVec<[Passenger; 1]>>>()?;
    for (n, each) in passengers.iter().enumerate() {
        for class in &each.extra_classes {
            let class =
                required(format_args!("passengers[{n}].extra_classes"), class, LABEL_BYTES)?;
            let product = party[n].product.clone();
            party.push(Passenger { class: class.into(), product, ..Default::default() });
            at_most("passengers", party.len(), PASSENGERS, "places, with their extra classes")?;
        }
    }
    Ok(party)
}

fn passenger(
    n: usize,
    passenger: &messages::Passenger,
    default_class: &str,
    default_product: &str,
) -> Outcome<Passenger> {
    let messages::Passenger { id, seat_class, place, prefer, require, near, product, .. } =
        passenger;
    let product = optional(format_args!("passengers[{n}].product"), product, LABEL_BYTES)?;
    let class = optional(format_args!("passengers[{n}].seat_class"), seat_class, LABEL_BYTES)?;
    let class = if class.is_empty() { default_class } else { class };
    if class.is_empty() && place.is_none() {
        return Err(invalid("seat_class", format_args!("is required, for passengers[{n}]")));
    }
    let place_in = |field: &str, place: &Option<messages::Place>| -> Outcome<_> {
        let Some(messages::Place { car, seat }) = place else { return Ok(None) };
        Ok(Some(Place {
            car: required(format_args!("passengers[{n}].{field}.car"), car, LABEL_BYTES)?.into(),
            seat: required(format_args!("passengers[{n}].{field}.seat"), seat, LABEL_BYTES)?.into(),
        }))
    };
    let feature =
        |it| Ok(required(format_args!("passengers[{n}].require"), it, LABEL_BYTES)?.into());
    at_most(format_args!("passengers[{n}].require"), require.len(), REQUIRED_FEATURES, "features")?;
    let needs = || -> Outcome<_> {
        let require = require.iter().copied().map(feature).collect::<Outcome<_>>()?;
        Ok(Box::new(Needs { require, near: place_in("near", near)? }))
    };
    Ok(Passenger {
        id: optional(format_args!("passengers[{n}].id"), id, ID_BYTES)?.into(),
        class: class.into(),
        place: place_in("place", place)?,
        prefer: optional(format_args!("passengers[{n}].prefer"), prefer, LABEL_BYTES)?.into(),
        product: fields::given(product).unwrap_or(default_product).into(),
        needs: (!require.is_empty() || near.is_some()).then(needs).transpose()?,
    })
}

/// Each end of the ride counts as the nth visit to a station. So a retry may spell the ride
/// otherwise, and is still known after an import has added a stop.
fn fingerprint(order: &Request, Resolved { on, ride }: &Resolved) -> Outcome<u64> {
    let mut hash = fingerprint::of(|fields| {
        fields.field(1, &order.id);
        fields.field_as::<Fixed>(2, &order.fingerprint);
        fields.field(5, &order.passengers);
        fields.field_as::<Millis>(6, &order.hold);
        fields.field(7, &order.details.reference);
        fields.field(8, &order.max_seat_changes);
        fields.field(9, &order.wait_until);
        fields.field(10, &order.role);
    });
    for index in [ride.legs.from(), ride.legs.to()] {
        let station = &on.stop(index)?.station.id;
        let visit = on.other_visits(index).filter(|(at, _)| *at < index.into()).count();
        hash = xxh3_64_with_seed(station.as_bytes(), hash.wrapping_add(visit as u64));
    }
    Ok(hash)
}

#[cfg(test)]
mod tests {
    use prost::Message;
    use railstock_stock::Participant;

    use super::*;
    use crate::samples;

    fn stored(order: &Order) -> u64 {
        write(&order.request, &order.ride.resolved, 7).unwrap().fingerprint
    }

    #[test]
    fn a_booking_has_the_fingerprint_of_the_first_release() {
        let view = samples::view();
        let found = samples::bookings().map(|it| it.encode_to_vec()).map(|it| {
            stored(
                &of_booking(&view, &Seller::default(), &messages::read_request(&it).unwrap(), &[])
                    .unwrap(),
            )
        });
        assert_eq!(found, [0xed5e_9a2d_c0fd_af76, 0xf8d8_8ab6_13d1_fc2a, 0x1c57_8e4b_9394_c976]);
    }

    #[test]
    fn a_journey_has_the_fingerprints_of_the_first_release() {
        let request = samples::journey().encode_to_vec();
        let request = messages::read_request(&request).unwrap();
        let mut orders = of_journey(&samples::view(), &Seller::default(), &request, &[]).unwrap();
        let coordinator = BookingId::parse("t1-20300301-12-0000beef").unwrap().address();
        orders[1].set_role(Role::Part(Participant { coordinator, index: 1, ..Default::default() }));
        assert_eq!(
            [stored(&orders[0]), stored(&orders[1])],
            [0x8cbb_6191_d3d7_5fdb, 0xbd0c_e4e5_c6a0_d0c4]
        );
    }
}
