//! Search, which is most of all traffic. Between imports only an offer's counts change, so the rest
//! of each is kept encoded.

use std::sync::Arc;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use jiff::civil::Date;
use prost::Message;
use quick_cache::sync::Cache;
use railstock_proto::v1;
use railstock_stock::{Availability, Name};
use railstock_timetable::{Departure, Found, RideQuery};
use tokio::time::Instant;

use super::availability::staleness;
use super::rides::Asked;
use crate::failure::{Outcome, Reason};
use crate::ids::run_id;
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
    run: v1::RunId,
    /// Its offer, without the counts.
    encoded: Vec<u8>,
}

/// The timetable's version, the origin, the destination and the date.
type Question = (u64, Name, Name, Date);

#[derive(Clone)]
struct ByBytes;

impl quick_cache::Weighter<Question, Arc<[Listed]>> for ByBytes {
    fn weight(&self, (_, origin, destination, _): &Question, listing: &Arc<[Listed]>) -> u64 {
        let rides = listing.iter().map(|it| 2 * size_of::<Listed>() + it.encoded.len());
        (2 * size_of::<Question>() + origin.len() + destination.len() + rides.sum::<usize>()) as u64
    }
}

pub(crate) struct Listings(Cache<Question, Arc<[Listed]>, ByBytes>);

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
    ) -> Outcome<Arc<[Listed]>> {
        let question = (view.file.version, origin.into(), destination.into(), date);
        self.0.get_or_insert_with(&question, || {
            let found = view.timetable.search(origin, destination, date);
            let found = found.map_err(|error| view.not_found(error))?;
            found.into_iter().map(|found| Listed::new(view, found)).collect()
        })
    }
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
            run: run_id(on.run),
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
    /// Encoded offers.
    pub(super) async fn search(
        &self,
        request: &v1::SearchRequest,
        deadline: Instant,
    ) -> Outcome<Vec<Bytes>> {
        let origin = fields::required("origin", &request.origin, TEXT_BYTES)?;
        let destination = fields::required("destination", &request.destination, TEXT_BYTES)?;
        let date = fields::date("date", &request.date)?;
        let staleness = staleness(request.max_staleness)?;
        let view = self.view().await?;
        let listing = self.listings.get(&view, origin, destination, date)?;
        let counted = self.count_listed(&view, &listing, staleness, deadline).await?;

        // Two encoded messages, end to end, are one with the fields of both.
        let mut counts = v1::Offer::default();
        let mut buffer =
            BytesMut::with_capacity(listing.iter().map(|it| 3 * it.encoded.len() / 2).sum());
        let mut offers = Vec::with_capacity(listing.len());
        for (listed, (resolved, left)) in
            listing.iter().zip(counted).filter_map(|(a, b)| Some((a, b?)))
        {
            if resolved.on.is_like(&listed.resolved.on) {
                buffer.extend_from_slice(&listed.encoded);
            } else {
                buffer.extend_from_slice(&view.offer(&resolved, None)?.encode_to_vec());
            }
            if let Some(left) = left {
                let availability = counts.availability.get_or_insert_default();
                let run = availability.run.get_or_insert_default();
                run.train_id.clone_from(&listed.run.train_id);
                run.service_date.clone_from(&listed.run.service_date);
                render::fill_counts(availability, &resolved.on, &left);
                counts.encode_raw(&mut buffer);
            }
            offers.push(buffer.split().freeze());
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
    ) -> Outcome<Vec<Option<v1::Offer>>> {
        let listing =
            found.iter().map(|found| Listed::new(view, *found)).collect::<Outcome<Vec<_>>>()?;
        let offer = |(resolved, left): Counted| {
            view.offer(&resolved, left.map(|left| render::availability(&resolved.on, &left)))
        };
        let counted = self.count_listed(view, &listing, staleness, deadline).await?;
        counted.into_iter().map(|counted| counted.map(offer).transpose()).collect()
    }

    async fn count_listed(
        &self,
        view: &View,
        listing: &[Listed],
        staleness: Duration,
        deadline: Instant,
    ) -> Outcome<Vec<Option<Counted>>> {
        let mut rides: Vec<_> = listing.iter().map(Listed::asked).collect();
        let deadline = deadline.min(Instant::now() + SEARCH_PATIENCE);
        let patience = Patience { deadline, skip_dead_shards: true };
        let counts = self.count(view, &mut rides, staleness, patience).await;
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
        Ok(counted)
    }
}
