//! What is left: counts and seat maps.

use std::time::Duration;

use railstock_proto::api::get_seat_map_response::Seat;
use railstock_proto::internal::answer::Kind;
use railstock_proto::{api, internal as pb};
use railstock_shard::convert::{FromWire, ToWire};
use railstock_stock::{Availability, Name, Refusal, SaleState, Stock, Time};
use tokio::time::Instant;

use super::refusals::explain;
use super::rides::Asked;
use crate::failure::{Failure, Outcome};
use crate::router::Router;
use crate::shards::{Patience, Reply};
use crate::view::{Resolved, View};
use crate::{fields, render};

pub(super) fn staleness(value: Option<prost_types::Duration>) -> Outcome<Duration> {
    fields::duration("max_staleness", value).map(Option::unwrap_or_default)
}

impl Router {
    /// Passes what is left on each ride to `answer`, in order.
    pub(super) async fn availability(
        &self,
        rides: impl IntoIterator<Item = Option<&api::Ride>>,
        max_staleness: Option<prost_types::Duration>,
        deadline: Instant,
        mut answer: impl FnMut(Outcome<&mut api::Availability>),
    ) -> Outcome<()> {
        let staleness = staleness(max_staleness)?;
        let view = self.view().await?;
        let mut rides: Vec<_> =
            rides.into_iter().map(|ride| Asked::resolve(&view, fields::ride(ride)?)).collect();
        let (counts, _) = self.count(&view, &mut rides, staleness, deadline.into()).await;
        let mut shown = api::Availability::default();
        for (ride, left) in rides.into_iter().zip(counts) {
            answer(left.and_then(|left| {
                render::fill_availability(&mut shown, &ride?.resolved.on, &left);
                Ok(&mut shown)
            }));
        }
        Ok(())
    }

    pub(super) async fn seat_map(
        &self,
        ride: Option<&api::Ride>,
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

    /// Also returns an instant by which no write had finished that the counts lack.
    pub(super) async fn count(
        &self,
        view: &View,
        rides: &mut [Outcome<Asked<'_>>],
        staleness: Duration,
        patience: Patience,
    ) -> (Vec<Outcome<Availability>>, Instant) {
        let mut as_of = Instant::now();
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
            return (rides.iter().zip(replies).map(counted).collect(), as_of);
        }

        let runs: Vec<_> = rides.iter().flatten().map(|asked| &asked.resolved.on).collect();
        let mut stocks = self.stocks(&runs, staleness, patience).await.into_iter();
        let counted = |ride: &mut Outcome<Asked>| {
            let asked = ride.as_mut().map_err(|failure| failure.clone())?;
            let seen = stocks.next().ok_or_else(Failure::unexpected_answer)??;
            as_of = as_of.min(seen.asked_at);
            seen.adopt(view, asked)?;
            counted_here(&asked.resolved, &seen.stock, seen.now())
        };
        (rides.iter_mut().map(counted).collect(), as_of)
    }
}

fn counted_by_shard(resolved: &Resolved, reply: Reply) -> Outcome<Availability> {
    match reply.answer()?.kind {
        Some(Kind::Counts(left)) => {
            Ok(Availability { sale: SaleState::from_wire(left.sale)?, counts: left.counts.into() })
        }
        Some(Kind::Refusal(refusal)) => Err(explain(Refusal::from_wire(refusal)?)),
        _ if reply.error == pb::ShardError::Untouched => {
            counted_here(resolved, &resolved.on.untouched_stock(), reply.now)
        }
        _ => Err(Failure::unexpected_answer()),
    }
}

fn counted_here(resolved: &Resolved, stock: &Stock, now: Time) -> Outcome<Availability> {
    stock.availability(resolved.ride, now).map_err(explain)
}
