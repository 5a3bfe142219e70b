//! Search, which is most of all traffic. Between imports only an offer's counts change, so the rest
//! of each is kept encoded.

use std::sync::Arc;
use std::time::Duration;

use jiff::civil::Date;
use parking_lot::Mutex;
use prost::Message;
use quick_cache::sync::Cache;
use railstock_proto::api;
use railstock_proto::serving::{Encoded, Items};
use railstock_stock::{Availability, Name};
use railstock_timetable::{Departure, Found, RideQuery};
use tokio::time::Instant;

use super::availability::staleness;
use super::rides::Asked;
use crate::failure::{Outcome, Reason};
use crate::limits::{LISTING_BYTES, TEXT_BYTES};
use crate::router::Router;
use crate::shards::Patience;
use crate::view::{Resolved, View};
use crate::{fields, render};

/// A search waits out a failover, and then answers with what it has.
const SEARCH_PATIENCE: Duration = Duration::from_millis(2_500);

/// A ride that the timetable has.
struct Listed {
    resolved: Resolved,
    /// Where the train calls at the origin more than once.
    departure: Option<Departure>,
    run: api::RunId,
    /// Its offer, without the counts.
    encoded: Vec<u8>,
}

struct Listing {
    rides: Vec<Listed>,
    /// The last answer that allowed staleness, and how old its oldest count is.
    last: Mutex<Option<(Instant, Encoded)>>,
}

/// The timetable's version, the origin, the destination and the date.
type Question = (u64, Name, Name, Date);

#[derive(Clone)]
struct ByBytes;

impl quick_cache::Weighter<Question, Arc<Listing>> for ByBytes {
    fn weight(&self, (_, origin, destination, _): &Question, listing: &Arc<Listing>) -> u64 {
        let rides = listing.rides.iter().map(|it| 2 * size_of::<Listed>() + 3 * it.encoded.len());
        (2 * size_of::<Question>() + origin.len() + destination.len() + rides.sum::<usize>()) as u64
    }
}

pub(crate) struct Listings(Cache<Question, Arc<Listing>, ByBytes>);

impl Listings {
    pub(crate) fn new() -> Listings {
        Listings(Cache::with_weighter((LISTING_BYTES / 4_096) as usize, LISTING_BYTES, ByBytes))
    }

    fn get(
        &self,
        view: &View,
        origin: &str,
        destination: &str,
        date: Date,
    ) -> Outcome<Arc<Listing>> {
        let question = (view.file.version, origin.into(), destination.into(), date);
        self.0.get_or_insert_with(&question, || {
            let found = view.timetable.search(origin, destination, date);
            let found = found.map_err(|error| view.not_found(error))?;
            let rides = found.into_iter().map(|found| Listed::new(view, found));
            Ok(Arc::new(Listing { rides: rides.collect::<Outcome<_>>()?, last: Mutex::default() }))
        })
    }
}

impl Listing {
    fn offers(&self, view: &View, counted: Vec<Option<Counted>>) -> Outcome<Encoded> {
        let mut offers =
            Items::with_capacity(self.rides.iter().map(|it| 3 * it.encoded.len() / 2).sum());
        let mut counts = api::Offer::default();
        for (listed, counted) in self.rides.iter().zip(counted) {
            match counted {
                Some((Resolved { on, .. }, Some(left))) if on.is_like(&listed.resolved.on) => {
                    let availability = counts.availability.get_or_insert_default();
                    let run = availability.run.get_or_insert_default();
                    run.train_id.clone_from(&listed.run.train_id);
                    run.service_date.clone_from(&listed.run.service_date);
                    render::fill_counts(availability, &on, &left);
                    offers.push_merged(&listed.encoded, &counts);
                }
                Some(counted) => offers.push(&offer(view, counted)?),
                None => {}
            }
        }
        Ok(offers.finish())
    }
}

fn offer(view: &View, (resolved, left): Counted) -> Outcome<api::Offer> {
    view.offer(&resolved, left.map(|left| render::availability(&resolved.on, &left)))
}

impl Listed {
    fn new(view: &View, found: Found) -> Outcome<Listed> {
        let resolved = view.resolved(found);
        let on = &resolved.on;
        let origin = on.stop(resolved.ride.legs.from())?;
        let (local, offset) =
            view.timetable.local_time(&origin.station, on.time(origin.departure_seconds));
        let visits = on.plan.plan.stops.iter().filter(|stop| stop.station.id == origin.station.id);
        Ok(Listed {
            departure: (visits.count() > 1)
                .then_some(Departure { time: local.time(), offset: Some(offset) }),
            run: render::run_id(on.run),
            encoded: view.offer(&resolved, None)?.encode_to_vec(),
            resolved,
        })
    }

    /// As a caller would name it, so that it can be found on the run's own plan.
    fn asked(&self) -> Outcome<Asked<'_>> {
        let Resolved { on, ride } = &self.resolved;
        let query = RideQuery {
            train: "",
            date: None,
            origin: &on.stop(ride.legs.from())?.station.id,
            destination: &on.stop(ride.legs.to())?.station.id,
            departure: self.departure,
            run: Some(on.run),
        };
        Ok(Asked { query, resolved: self.resolved.clone() })
    }
}

/// A ride as its run has it, and what is left unless its shard did not answer.
type Counted = (Resolved, Option<Availability>);

impl Router {
    pub(crate) async fn search(
        &self,
        request: &api::SearchRequest,
        deadline: Instant,
    ) -> Outcome<Encoded> {
        let origin = fields::required("origin", &request.origin, TEXT_BYTES)?;
        let destination = fields::required("destination", &request.destination, TEXT_BYTES)?;
        let date = fields::date("date", &request.date)?;
        let staleness = staleness(request.max_staleness)?;
        let view = self.view().await?;
        let listing = self.listings.get(&view, origin, destination, date)?;
        if let Some((_, offers)) =
            listing.last.lock().as_ref().filter(|(as_of, _)| as_of.elapsed() < staleness)
        {
            return Ok(offers.clone());
        }
        let (counted, as_of) =
            self.count_listed(&view, &listing.rides, staleness, deadline).await?;
        let is_whole = counted.iter().flatten().all(|(_, left)| left.is_some());
        let offers = listing.offers(&view, counted)?;
        if is_whole && !staleness.is_zero() {
            *listing.last.lock() = Some((as_of, offers.clone()));
        }
        Ok(offers)
    }

    /// An offer for each ride, or `None` where the run has kept a plan that lacks the ride.
    pub(super) async fn offers(
        &self,
        view: &View,
        found: &[Found],
        staleness: Duration,
        deadline: Instant,
    ) -> Outcome<Vec<Option<api::Offer>>> {
        let listing =
            found.iter().map(|found| Listed::new(view, *found)).collect::<Outcome<Vec<_>>>()?;
        let (counted, _) = self.count_listed(view, &listing, staleness, deadline).await?;
        counted.into_iter().map(|counted| counted.map(|it| offer(view, it)).transpose()).collect()
    }

    async fn count_listed(
        &self,
        view: &View,
        listing: &[Listed],
        staleness: Duration,
        deadline: Instant,
    ) -> Outcome<(Vec<Option<Counted>>, Instant)> {
        let mut rides: Vec<_> = listing.iter().map(Listed::asked).collect();
        let deadline = deadline.min(Instant::now() + SEARCH_PATIENCE);
        let patience = Patience { deadline, skip_dead_shards: true };
        let (counts, as_of) = self.count(view, &mut rides, staleness, patience).await;
        let mut counted = Vec::with_capacity(rides.len());
        for (ride, count) in rides.into_iter().zip(counts) {
            counted.push(match count {
                Ok(left) => Some((ride?.resolved, Some(left))),
                Err(failure) if failure.reason == Reason::Unavailable => {
                    Some((ride?.resolved, None))
                }
                Err(failure) if failure.reason == Reason::NoSuchRide => None,
                Err(failure) => return Err(failure),
            });
        }
        Ok((counted, as_of))
    }
}
