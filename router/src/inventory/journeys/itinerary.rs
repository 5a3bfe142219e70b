//! A BookJourneyRequest, checked and resolved.

use railstock_proto::{api, internal as pb};
use railstock_shard::convert::{ToWire, run_address};
use railstock_stock::limits::PARTS;
use railstock_stock::{Participants, Reason as Stock, Refusal, Role, Time};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::failure::{Failure, Outcome};
use crate::fields::{self, at_most, invalid};
use crate::inventory::order;
use crate::inventory::rides::Asked;
use crate::view::{Resolved, View};

pub(super) struct Itinerary<'a> {
    /// One for each part. The first names the others.
    pub(super) orders: Vec<pb::Request>,
    /// None has failed.
    pub(super) rides: Vec<Outcome<Asked<'a>>>,
}

impl<'a> Itinerary<'a> {
    pub(super) fn new(view: &View, request: &'a api::BookJourneyRequest) -> Outcome<Itinerary<'a>> {
        let api::BookJourneyRequest { request_id, parts, confirm, hold_duration, reference } =
            request;
        let shared = order::terms(request_id, *confirm, *hold_duration, reference)?;
        at_most("parts", parts.len(), PARTS, "parts")?;
        if parts.len() < 2 {
            return Err(invalid("parts", "must have at least 2; Book sells one ride"));
        }

        let (mut orders, mut rides) = (Vec::new(), Vec::new());
        for (n, part) in parts.iter().enumerate() {
            let check = || {
                let party = order::party(&part.seat_class, part.count, &part.passengers)?;
                let order = order::for_party(shared.clone(), party, part.max_seat_changes);
                Outcome::Ok((order, Asked::resolve(view, fields::ride(part.ride.as_ref())?)?))
            };
            let (order, ride) = check().map_err(|failure| failure.in_part(n))?;
            orders.push(order);
            rides.push(ride);
        }

        // So that a retry with any part changed is a reused id.
        let mut others = 0;
        for (order, ride) in orders.iter().zip(&rides).skip(1) {
            let fingerprint = order::fingerprint(order, &ride.resolved)?;
            others = xxh3_64_with_seed(&fingerprint.to_le_bytes(), others);
        }
        let runs = rides.iter().skip(1).map(|ride| run_address(ride.resolved.on.run)).collect();
        orders[0].fingerprint = others;
        orders[0].role = Some(Role::Coordinator(Participants::Parts(runs)).to_wire().into());
        Ok(Itinerary { orders, rides: rides.into_iter().map(Ok).collect() })
    }

    pub(super) fn resolved(&self, part: usize) -> Outcome<&Resolved> {
        let ride = self.rides.get(part).ok_or_else(Failure::unexpected_answer)?;
        ride.as_ref().map(|ride| &ride.resolved).map_err(Clone::clone)
    }

    /// The first part with a passenger who is on an earlier part at that time.
    pub(super) fn overlap(&self) -> Outcome<Option<(u8, Refusal)>> {
        let times = (0..self.orders.len()).map(|part| on_board(self.resolved(part)?));
        let parts: Vec<_> = self.orders.iter().zip(times.collect::<Outcome<Vec<_>>>()?).collect();
        for (part, (order, (boards, alights))) in parts.iter().enumerate() {
            let meanwhile =
                parts[..part].iter().filter(|(_, (from, to))| from < alights && boards < to);
            let elsewhere: Vec<_> = meanwhile.flat_map(|(order, _)| &order.passengers).collect();
            let is_elsewhere = |it: &pb::Passenger| {
                !it.id.is_empty() && elsewhere.iter().any(|other| other.id == it.id)
            };
            if let Some(position) = order.passengers.iter().position(is_elsewhere) {
                let refusal = Refusal { reason: Stock::PartsOverlap, subject: position as u8 };
                return Ok(Some((part as u8, refusal)));
            }
        }
        Ok(None)
    }
}

fn on_board(Resolved { on, ride }: &Resolved) -> Outcome<(Time, Time)> {
    let (origin, destination) = (on.stop(ride.legs.from())?, on.stop(ride.legs.to())?);
    Ok((on.time(origin.departure_seconds), on.time(destination.arrival_seconds)))
}
