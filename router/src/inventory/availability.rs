//! What is left: searches, counts and seat maps.

use std::time::Duration;

use railstock_cluster::convert::{FromWire, ToWire};
use railstock_proto::internal::answer::Kind;
use railstock_proto::v1::get_seat_map_response::Seat;
use railstock_proto::{internal as pb, v1};
use railstock_stock::{Name, Refusal, SaleState, Stock, Time};
use railstock_timetable::{Departure, Found, RideQuery};
use tokio::time::Instant;

use super::refusals::explain;
use super::rides::Asked;
use crate::failure::{Failure, Outcome, Reason};
use crate::limits::TEXT_BYTES;
use crate::router::Router;
use crate::shards::{Patience, Reply, is_detour};
use crate::view::{Resolved, View};
use crate::{fields, render};

/// A search waits out a failover, and then answers with what it has.
const SEARCH_PATIENCE: Duration = Duration::from_millis(2_500);

pub(super) fn staleness(value: Option<prost_types::Duration>) -> Outcome<Duration> {
    fields::duration("max_staleness", value).map(Option::unwrap_or_default)
}

impl Router {
    pub(super) async fn search(
        &self,
        request: &v1::SearchRequest,
        deadline: Instant,
    ) -> Outcome<Vec<v1::Offer>> {
        let origin = fields::required("origin", &request.origin, TEXT_BYTES)?;
        let destination = fields::required("destination", &request.destination, TEXT_BYTES)?;
        let date = fields::date("date", &request.date)?;
        let staleness = staleness(request.max_staleness)?;
        let view = self.view().await?;

        let found = view.timetable.search(origin, destination, date);
        let found = found.map_err(|error| view.not_found(error))?;
        Ok(self.offers(&view, &found, staleness, deadline).await?.into_iter().flatten().collect())
    }

    /// An offer for each ride, or `None` where the run has kept a plan that lacks the ride.
    pub(super) async fn offers(
        &self,
        view: &View,
        found: &[Found],
        staleness: Duration,
        deadline: Instant,
    ) -> Outcome<Vec<Option<v1::Offer>>> {
        let found: Vec<_> = found.iter().map(|&found| view.resolved(found)).collect();
        let mut rides: Vec<_> = found.iter().map(|resolved| as_asked(view, resolved)).collect();
        let deadline = deadline.min(Instant::now() + SEARCH_PATIENCE);
        let patience = Patience { deadline, skip_dead_shards: true };
        let counts = self.count(view, &mut rides, staleness, patience).await;

        let offer = |(ride, count): (Outcome<Asked>, Outcome<v1::Availability>)| {
            let availability = match count {
                Ok(availability) => Some(availability),
                Err(failure) if failure.reason == Reason::Unavailable => None,
                Err(failure) if failure.reason == Reason::NoSuchRide => return Ok(None),
                Err(failure) => return Err(failure),
            };
            view.offer(&ride?.resolved, availability).map(Some)
        };
        rides.into_iter().zip(counts).map(offer).collect()
    }

    pub(super) async fn availability(
        &self,
        rides: impl IntoIterator<Item = Option<&v1::Ride>>,
        max_staleness: Option<prost_types::Duration>,
        deadline: Instant,
    ) -> Outcome<Vec<Outcome<v1::Availability>>> {
        let staleness = staleness(max_staleness)?;
        let view = self.view().await?;
        let mut rides: Vec<_> =
            rides.into_iter().map(|ride| Asked::resolve(&view, fields::ride(ride)?)).collect();
        Ok(self.count(&view, &mut rides, staleness, deadline.into()).await)
    }

    pub(super) async fn seat_map(
        &self,
        ride: Option<&v1::Ride>,
        deadline: Instant,
    ) -> Outcome<Vec<Seat>> {
        let query = fields::ride(ride)?;
        let view = self.view().await?;
        let mut asked = Asked::resolve(&view, query)?;
        let seen =
            super::only(self.stocks(&[&asked.resolved.on], Duration::ZERO, deadline.into()).await)?;
        seen.adopt(&view, &mut asked)?;
        let seats = seen.stock.seat_map(asked.resolved.ride, seen.now()).map_err(explain)?;
        let seats = seats.into_iter().map(|seat| Seat {
            place: Some(render::place(&seat.place)),
            seat_class: seat.class.into(),
            free: seat.free,
            features: seat.features.into_iter().map(Name::into).collect(),
        });
        Ok(seats.collect())
    }

    async fn count(
        &self,
        view: &View,
        rides: &mut [Outcome<Asked<'_>>],
        staleness: Duration,
        patience: Patience,
    ) -> Vec<Outcome<v1::Availability>> {
        if staleness.is_zero() {
            let read = |_, Resolved { on, ride }: &Resolved| {
                let kind = Some(pb::read::Kind::Counts(ride.to_wire()));
                Ok(pb::Read { run: Some(on.run_ref()), kind })
            };
            let replies = self.send_rides(view, rides, read, patience).await;
            let counted = |(ride, reply): (&Outcome<Asked>, Outcome<Reply>)| {
                let reply = reply?;
                counted_by_shard(&ride.as_ref().map_err(Clone::clone)?.resolved, reply)
            };
            return rides.iter().zip(replies).map(counted).collect();
        }

        let runs: Vec<_> = rides.iter().flatten().map(|asked| &asked.resolved.on).collect();
        let mut stocks = self.stocks(&runs, staleness, patience).await.into_iter();
        let counted = |ride: &mut Outcome<Asked>| {
            let asked = ride.as_mut().map_err(|failure| failure.clone())?;
            let seen = stocks.next().ok_or_else(Failure::unexpected_answer)??;
            seen.adopt(view, asked)?;
            counted_here(&asked.resolved, &seen.stock, seen.now())
        };
        rides.iter_mut().map(counted).collect()
    }
}

/// A ride that a search found, as a caller would name it.
fn as_asked<'a>(view: &View, resolved: &'a Resolved) -> Outcome<Asked<'a>> {
    let Resolved { on, ride } = resolved;
    let (origin, destination) = (on.stop(ride.legs.from())?, on.stop(ride.legs.to())?);
    let (local, offset) =
        view.timetable.local_time(&origin.station, on.time(origin.departure_seconds));
    let visits = on.plan.plan.stops.iter().filter(|stop| stop.station.id == origin.station.id);
    let query = RideQuery {
        train: "",
        date: None,
        origin: &origin.station.id,
        destination: &destination.station.id,
        departure: (visits.count() > 1)
            .then_some(Departure { time: local.time(), offset: Some(offset) }),
        run: Some(on.run),
    };
    Ok(Asked { query, resolved: resolved.clone() })
}

fn counted_by_shard(
    resolved: &Resolved,
    Reply { answer, now }: Reply,
) -> Outcome<v1::Availability> {
    match answer.kind {
        Some(Kind::Counts(left)) => {
            Ok(render::availability(&resolved.on, SaleState::from_wire(left.sale)?, &left.counts))
        }
        Some(Kind::Refusal(refusal)) => Err(explain(Refusal::from_wire(refusal)?)),
        _ if is_detour(&answer, pb::Detour::Untouched) => {
            counted_here(resolved, &resolved.on.untouched_stock(), now)
        }
        _ => Err(Failure::unexpected_answer()),
    }
}

fn counted_here(resolved: &Resolved, stock: &Stock, now: Time) -> Outcome<v1::Availability> {
    let left = stock.availability(resolved.ride, now).map_err(explain)?;
    Ok(render::availability(&resolved.on, left.sale, &left.counts))
}
