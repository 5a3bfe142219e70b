//! Says what is left on a ride: counts and seat maps. An exact count is read from the run's shard.
//! One that may be stale is made here, from the `cache` of whole stocks.

use std::sync::Arc;
use std::time::Duration;

use railstock_proto::api;
use railstock_proto::api::get_seat_map_response::Seat;
use railstock_proto::internal::answer::Kind;
use railstock_proto::serving::{Encoded, Items};
use railstock_shard::convert::FromWire;
use railstock_stock::{Availability, Name, Refusal, SaleState};
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};

use super::cache::StockCache;
use crate::dispatch::{Deadline, Dispatcher, Reply, RideDispatcher, UNTOUCHED, with_replies};
use crate::failure::{Failure, Outcome, only};
use crate::limits::SEAT_MAP_BYTES;
use crate::render::{self, explain};
use crate::request::fields;
use crate::view::{Asked, Resolved, View};
use crate::views::Views;
use crate::workers::Workers;

pub(super) struct Counts {
    views: Arc<Views>,
    rides: Arc<RideDispatcher>,
    cache: StockCache,
    workers: Workers,
    /// It has a permit for each of [`SEAT_MAP_BYTES`].
    seat_maps: Semaphore,
}

impl Counts {
    pub(super) fn new(
        views: Arc<Views>,
        dispatcher: Arc<Dispatcher>,
        rides: Arc<RideDispatcher>,
        workers: Workers,
    ) -> Counts {
        let (cache, seat_maps) = (StockCache::new(dispatcher), Semaphore::new(SEAT_MAP_BYTES));
        Counts { views, rides, cache, workers, seat_maps }
    }

    /// Passes what is left on each ride to `answer`, in order.
    pub(super) async fn availability(
        &self,
        rides: impl IntoIterator<Item = Option<&api::Ride>>,
        max_staleness: Option<prost_types::Duration>,
        deadline: Instant,
        mut answer: impl FnMut(Outcome<&mut api::Availability>),
    ) -> Outcome<()> {
        let staleness = fields::staleness(max_staleness)?;
        let view = self.views.current().await?;
        let mut rides: Vec<_> =
            rides.into_iter().map(|it| view.resolve(fields::ride(it)?)).collect();
        let valid = rides.iter_mut().flatten().collect();
        let (counts, _) = self.count(&view, valid, staleness, deadline.into()).await;
        let mut shown = api::Availability::default();
        for counted in with_replies(&rides, counts) {
            answer(counted.map(|(ride, left)| {
                render::fill_availability(&mut shown, &ride.resolved.on, &left);
                &mut shown
            }));
        }
        Ok(())
    }

    pub(super) async fn seat_map(
        &self,
        ride: Option<&api::Ride>,
        deadline: Instant,
    ) -> Outcome<Encoded> {
        let query = fields::ride(ride)?;
        let view = self.views.current().await?;
        let mut asked = view.resolve(query)?;
        let room = self.seat_maps.acquire_many(asked.resolved.on.stock_bytes() as u32);
        let _room = timeout_at(deadline, room).await.map_err(|_| Failure::overloaded())?;
        let seen = only(self.cache.get(&view, &mut [&mut asked], None, deadline.into()).await)?;
        let (ride, now) = (asked.resolved.ride, seen.now());
        let render = move || {
            let mut seats = Items::default();
            for seat in seen.stock.seat_map(ride, now).map_err(explain)? {
                seats.push(&Seat {
                    place: Some(render::place(&seat.place)),
                    seat_class: seat.class.into(),
                    free: seat.free,
                    features: seat.features.into_iter().map(Name::into).collect(),
                    row: seat.spot.row.into(),
                    column: seat.spot.column.into(),
                    compartment: seat.spot.compartment.into(),
                });
            }
            let sale_state =
                render::sale_state(seen.stock.sale(ride, now).map_err(explain)?).into();
            Ok(seats.finish().merged(&api::GetSeatMapResponse { sale_state, ..Default::default() }))
        };
        self.workers.run(render).await
    }

    /// Also returns an instant by which no write had finished that the counts lack.
    pub(super) async fn count(
        &self,
        view: &View,
        mut rides: Vec<&mut Asked<'_>>,
        staleness: Option<Duration>,
        deadline: Deadline,
    ) -> (Vec<Outcome<Availability>>, Instant) {
        let mut as_of = Instant::now();
        let counts = if staleness.is_none() {
            let replies = self.rides.count(view, &mut rides, deadline).await;
            rides.iter().zip(replies).map(|(ride, reply)| read(&ride.resolved, reply?)).collect()
        } else {
            let stocks = self.cache.get(view, &mut rides, staleness, deadline).await;
            let counts = rides.iter().zip(stocks).map(|(ride, seen)| {
                let seen = seen?;
                as_of = as_of.min(seen.asked_at);
                seen.stock.availability(ride.resolved.ride, seen.now()).map_err(explain)
            });
            counts.collect()
        };
        (counts, as_of)
    }
}

fn read(Resolved { on, ride }: &Resolved, reply: Reply) -> Outcome<Availability> {
    match reply.kind()? {
        Kind::Counts(left) => {
            Ok(Availability { sale: SaleState::from_wire(left.sale)?, counts: left.counts.into() })
        }
        Kind::Refusal(refusal) => Err(explain(Refusal::from_wire(refusal)?)),
        UNTOUCHED => on.untouched_stock().availability(*ride, reply.now).map_err(explain),
        _ => Err(Failure::unexpected_answer()),
    }
}
