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

use super::counts::Counts;
use crate::dispatch::Deadline;
use crate::failure::{Outcome, Reason};
use crate::limits::{LISTING_BYTES, TEXT_BYTES};
use crate::render;
use crate::request::fields;
use crate::view::{Asked, Resolved, View};
use crate::views::Views;

/// A search waits out a failover, and then answers with what it has.
const SEARCH_TIMEOUT: Duration = Duration::from_millis(2_500);

/// A ride that the timetable has.
struct Listed {
    resolved: Resolved,
    /// It is set only where the train calls at the origin more than once.
    departure: Option<Departure>,
    run: api::RunId,
    /// Its offer, without the counts.
    encoded: Vec<u8>,
}

struct Listing {
    rides: Vec<Listed>,
    /// Only where there are no rides.
    hint: Option<String>,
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
        let texts = origin.len() + destination.len() + listing.hint.as_ref().map_or(0, String::len);
        (2 * size_of::<Question>() + texts + rides.sum::<usize>()) as u64
    }
}

impl Listing {
    fn offers(&self, view: &View, counted: Vec<Option<Counted>>) -> Outcome<Encoded> {
        let mut offers =
            Items::with_capacity(self.rides.iter().map(|it| 3 * it.encoded.len() / 2).sum());
        let mut counts = api::Offer::default();
        for (listed, counted) in self.rides.iter().zip(counted) {
            match counted {
                Some((Resolved { on, .. }, Some(left)))
                    if on.plan_ref() == listed.resolved.on.plan_ref() =>
                {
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
    render::offer(view, &resolved, left.map(|left| render::availability(&resolved.on, &left)))
}

impl Listed {
    fn each(view: &View, found: &[Found]) -> Outcome<Vec<Listed>> {
        found.iter().map(|found| Listed::new(view, *found)).collect()
    }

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
            encoded: render::offer(view, &resolved, None)?.encode_to_vec(),
            resolved,
        })
    }

    /// Names the ride as a caller would, so that it can be found on the run's own plan.
    fn asked(&self) -> Outcome<Asked<'_>> {
        let Resolved { on, ride } = &self.resolved;
        let [origin, destination] = on.ends(ride.legs)?;
        let query = RideQuery {
            train: "",
            date: None,
            origin: &origin.station.id,
            destination: &destination.station.id,
            departure: self.departure,
            run: Some(on.run),
        };
        Ok(Asked { query, resolved: self.resolved.clone() })
    }
}

/// A ride as its run has it, and what is left unless its shard did not answer.
type Counted = (Resolved, Option<Availability>);

pub(crate) struct Search {
    views: Arc<Views>,
    counts: Arc<Counts>,
    listings: Cache<Question, Arc<Listing>, ByBytes>,
}

impl Search {
    pub(super) fn new(views: Arc<Views>, counts: Arc<Counts>) -> Search {
        let listings =
            Cache::with_weighter((LISTING_BYTES / 4_096) as usize, LISTING_BYTES, ByBytes);
        Search { views, counts, listings }
    }

    pub(crate) async fn search(
        &self,
        request: &api::SearchRequest,
        deadline: Instant,
    ) -> Outcome<Encoded> {
        let origin = fields::required("origin", &request.origin, TEXT_BYTES)?;
        let destination = fields::required("destination", &request.destination, TEXT_BYTES)?;
        let date = fields::date("date", &request.date)?;
        let staleness = fields::staleness(request.max_staleness)?;
        let view = self.views.current().await?;
        let question = (view.file.version, origin.into(), destination.into(), date);
        let listing = self.listings.get_or_insert_with(&question, || {
            let found = view.timetable.search(origin, destination, date);
            let rides = Listed::each(&view, &found.map_err(|error| view.not_found(error))?)?;
            let hint =
                rides.is_empty().then(|| view.timetable.why_no_trains(origin, destination, date));
            Outcome::Ok(Arc::new(Listing { rides, hint: hint.flatten(), last: Mutex::default() }))
        })?;
        if let Some(hint) = listing.hint.clone() {
            return Ok(Encoded::default().merged(&api::SearchResponse { hint, offers: Vec::new() }));
        }
        if let Some(limit) = staleness
            && let Some((as_of, offers)) = &*listing.last.lock()
            && as_of.elapsed() < limit
        {
            return Ok(offers.clone());
        }
        let (counted, as_of) =
            self.count_listed(&view, &listing.rides, staleness, deadline).await?;
        let is_whole = counted.iter().flatten().all(|(_, left)| left.is_some());
        let offers = listing.offers(&view, counted)?;
        if is_whole && staleness.is_some() {
            *listing.last.lock() = Some((as_of, offers.clone()));
        }
        Ok(offers)
    }

    /// An offer for each ride, or `None` where the run has kept a plan that lacks the ride.
    pub(super) async fn offers(
        &self,
        view: &View,
        found: &[Found],
        staleness: Option<Duration>,
        deadline: Instant,
    ) -> Outcome<Vec<Option<api::Offer>>> {
        let listing = Listed::each(view, found)?;
        let (counted, _) = self.count_listed(view, &listing, staleness, deadline).await?;
        counted.into_iter().map(|counted| counted.map(|it| offer(view, it)).transpose()).collect()
    }

    async fn count_listed(
        &self,
        view: &View,
        listing: &[Listed],
        staleness: Option<Duration>,
        deadline: Instant,
    ) -> Outcome<(Vec<Option<Counted>>, Instant)> {
        let mut rides = listing.iter().map(Listed::asked).collect::<Outcome<Vec<_>>>()?;
        let deadline = Deadline::from(deadline).best_effort(SEARCH_TIMEOUT);
        let (counts, as_of) =
            self.counts.count(view, rides.iter_mut().collect(), staleness, deadline).await;
        let mut counted = Vec::with_capacity(rides.len());
        for (ride, count) in rides.into_iter().zip(counts) {
            counted.push(match count {
                Ok(left) => Some((ride.resolved, Some(left))),
                Err(failure) if failure.reason == Reason::Unavailable => {
                    Some((ride.resolved, None))
                }
                Err(failure)
                    if matches!(failure.reason, Reason::NoSuchRide | Reason::UnknownTrain) =>
                {
                    None
                }
                Err(failure) => return Err(failure),
            });
        }
        Ok((counted, as_of))
    }
}
