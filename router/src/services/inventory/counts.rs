//! Says what is left on a ride: counts and seat maps. An exact count is read from the run's shard.
//! One that may be stale is made here, from the router's `cache`.

use std::sync::Arc;

use railstock_proto::api::get_seat_map_response::Seat;
use railstock_proto::internal::answer::Kind;
use railstock_proto::serving::{Encoded, Fields};
use railstock_shard::convert::FromWire;
use railstock_stock::{Availability, Name, PREFETCHED, Refusal, SaleState};
use tokio::time::{Instant, timeout_at};

use super::cache::StockCache;
use crate::dispatch::{
    Deadline, Dispatcher, Overview, Reply, RideDispatcher, UNTOUCHED, with_replies,
};
use crate::failure::{Failure, Outcome};
use crate::fair_semaphore::FairSemaphore;
use crate::limits::{LABEL_BYTES, SEAT_MAP_BYTES};
use crate::render::{self, explain};
use crate::request::fields;
use crate::request::messages::{GetSeatMapRequest, Ride};
use crate::request::wanted::Wanted;
use crate::services::rpc::Context;
use crate::view::{Asked, Resolved, View};
use crate::views::Views;
use crate::workers::Workers;

pub(crate) struct Counts {
    views: Arc<Views>,
    dispatcher: Arc<Dispatcher>,
    rides: Arc<RideDispatcher>,
    cache: Arc<StockCache>,
    workers: Workers,
    /// It has a permit for each of [`SEAT_MAP_BYTES`].
    seat_maps: FairSemaphore,
}

impl Counts {
    pub(super) fn new(
        views: Arc<Views>,
        dispatcher: Arc<Dispatcher>,
        rides: Arc<RideDispatcher>,
        cache: Arc<StockCache>,
        workers: Workers,
    ) -> Counts {
        let seat_maps = FairSemaphore::new(SEAT_MAP_BYTES);
        Counts { views, dispatcher, rides, cache, workers, seat_maps }
    }

    /// Passes an encoded GetAvailabilityResponse for each ride to `answer`, in order.
    pub(super) async fn availability<'r>(
        &self,
        rides: impl IntoIterator<Item = Option<&'r Ride<'r>>>,
        wanted: &Wanted,
        deadline: Instant,
        mut answer: impl FnMut(Outcome<&[u8]>),
    ) -> Outcome<()> {
        let view = self.views.current().await?;
        let mut queries = Vec::from_iter(rides.into_iter().map(fields::ride)).into_iter();
        let mut rides = Vec::with_capacity(queries.len());
        while let Some(next) = queries.as_slice().chunks(PREFETCHED).next() {
            view.timetable
                .prefetch_trains(next.iter().flatten().filter_map(|it| Some(it.run?.train)));
            rides.extend(queries.by_ref().take(PREFETCHED).map(|query| view.resolve(query?)));
        }
        let valid = rides.iter_mut().flatten().collect();
        let counts = self.count(&view, valid, wanted, deadline.into()).await;
        let mut response = Fields::with_capacity(128);
        for counted in with_replies(&rides, counts) {
            response.0.clear();
            answer(counted.map(|(ride, left)| {
                response.group(1, |it| {
                    render::write_availability(it, &ride.resolved.on, &wanted.products, &left)
                });
                &response.0[..]
            }));
        }
        Ok(())
    }

    pub(super) async fn seat_map(
        &self,
        request: GetSeatMapRequest<'_>,
        Context { seller, deadline }: Context,
    ) -> Outcome<Encoded> {
        let query = fields::ride(request.ride.as_ref())?;
        let product = Name::from(fields::optional("product", request.product, LABEL_BYTES)?);
        let view = self.views.current().await?;
        let Resolved { on: scheduled, mut ride } = view.resolve(query)?.resolved;
        let room = self.seat_maps.acquire(&seller.name, scheduled.stock_bytes() as u32);
        let _room = timeout_at(deadline, room).await.map_err(|_| Failure::overloaded())?;
        let task = Overview::task(&view, scheduled.run, false).of_seller(&seller.name);
        let answer = self.dispatcher.ask(task, deadline);
        let Overview { on, stock, now, .. } = Overview::from_answer(&view, answer.await?)?;
        if on.plan_ref() != scheduled.plan_ref() {
            ride = view.resolve_on(query, on)?.resolved.ride;
        }
        let name = seller.name.clone();
        let render = move || {
            let mut seats = Fields::default();
            for seat in stock.seat_map(ride, &name, &product, now).map_err(explain)? {
                let seat = Seat {
                    place: Some(render::place(&seat.place)),
                    seat_class: seat.class.into(),
                    free: seat.free,
                    features: seat.features.into_iter().map(Name::into).collect(),
                    row: seat.spot.row.into(),
                    column: seat.spot.column.into(),
                    compartment: seat.spot.compartment.into(),
                };
                seats.message(1, &seat);
            }
            seats.number(2, render::sale_state(stock.sale(ride, now).map_err(explain)?) as u32);
            Ok(seats.finish())
        };
        self.workers.run_for(&seller.name, render).await
    }

    pub(super) async fn count(
        &self,
        view: &View,
        mut rides: Vec<&mut Asked<'_>>,
        wanted: &Wanted,
        deadline: Deadline,
    ) -> Vec<Outcome<Availability>> {
        if let Some(staleness) = wanted.staleness {
            return self
                .cache
                .count(view, &mut rides, wanted.audience(), staleness, deadline)
                .await;
        }
        let replies = Box::pin(self.rides.count(view, &mut rides, wanted, deadline)).await;
        rides
            .iter()
            .zip(replies)
            .map(|(ride, reply)| read(&ride.resolved, wanted, reply?))
            .collect()
    }
}

fn read(Resolved { on, ride }: &Resolved, wanted: &Wanted, reply: Reply) -> Outcome<Availability> {
    match reply.kind()? {
        Kind::Counts(left) => {
            Ok(Availability { sale: SaleState::from_wire(left.sale)?, counts: left.counts.into() })
        }
        Kind::Refusal(refusal) => Err(explain(Refusal::from_wire(refusal)?)),
        UNTOUCHED => {
            on.untouched_stock().availability(*ride, wanted.audience(), reply.now).map_err(explain)
        }
        _ => Err(Failure::unexpected_answer()),
    }
}
