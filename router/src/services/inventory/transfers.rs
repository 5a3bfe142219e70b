//! Itineraries with one change of train: found in the timetable, then counted as a search's are.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use railstock_proto::api;
use railstock_timetable::{Found, Itinerary, TransferError, TransferQuery};
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};

use super::search::Search;
use crate::failure::{Outcome, Reason};
use crate::limits::{self, TEXT_BYTES};
use crate::request::fields;
use crate::views::Views;
use crate::workers::Workers;

const DEFAULT_MIN_CONNECTION: Duration = Duration::from_secs(15 * 60);
const DEFAULT_LIMIT: usize = 20;

pub(super) struct Transfers {
    workers: Workers,
    views: Arc<Views>,
    search: Arc<Search>,
    /// It bounds the searches that run or wait.
    room: Semaphore,
}

impl Transfers {
    pub(super) fn new(workers: Workers, views: Arc<Views>, search: Arc<Search>) -> Transfers {
        Transfers { workers, views, search, room: Semaphore::new(limits::TRANSFER_SEARCHES) }
    }

    pub(super) async fn search(
        &self,
        request: &api::SearchTransfersRequest,
        deadline: Instant,
    ) -> Outcome<Vec<api::Itinerary>> {
        let origin = fields::required("origin", &request.origin, TEXT_BYTES)?.to_owned();
        let destination =
            fields::required("destination", &request.destination, TEXT_BYTES)?.to_owned();
        let date = fields::date("date", &request.date)?;
        let staleness = fields::staleness(request.max_staleness)?;
        let min_connection = min_connection(request.min_connection)?;
        let limit = if request.limit == 0 { DEFAULT_LIMIT } else { request.limit as usize };
        fields::at_most("limit", limit, limits::ITINERARIES, "itineraries")?;
        let view = self.views.current().await?;

        let searched = view.clone();
        let search = move || {
            let (origin, destination) = (&origin, &destination);
            let query = TransferQuery { origin, destination, date, min_connection, limit };
            searched.timetable.transfers(&query).map_err(|error| match error {
                TransferError::Lookup(error) => searched.not_found(error),
                TransferError::TooManyTrains => Reason::LimitExceeded.because(error),
            })
        };
        let busy = || Reason::Overloaded.because("too many searches are waiting; try again soon");
        let room = self.room.try_acquire().map_err(|_| busy())?;
        let found = timeout_at(deadline, self.workers.run(search)).await.map_err(|_| busy())??;
        drop(room);

        let (rides, positions) = distinct_rides(&found);
        let offers = self.search.offers(&view, &rides, staleness, deadline).await?;
        let offered = found.iter().zip(positions).filter_map(|(itinerary, [first, second])| {
            connect(offers[first].as_ref()?, offers[second].as_ref()?, itinerary.min_connection)
        });
        let mut offered: Vec<_> = offered.collect();
        offered.sort_by_key(|(total_seconds, _)| *total_seconds);
        Ok(offered.into_iter().map(|(_, itinerary)| itinerary).collect())
    }
}

fn min_connection(value: Option<prost_types::Duration>) -> Outcome<Duration> {
    let least = fields::duration("min_connection", value)?.unwrap_or(DEFAULT_MIN_CONNECTION);
    if least > limits::MIN_CONNECTION {
        let hours = limits::MIN_CONNECTION.as_secs() / 3_600;
        let problem = format_args!("is too long; the limit is {hours} hours");
        return Err(Reason::LimitExceeded.in_field("min_connection", problem));
    }
    Ok(least)
}

/// Each ride once, and where each itinerary's two are among them.
fn distinct_rides(itineraries: &[Itinerary]) -> (Vec<Found>, Vec<[usize; 2]>) {
    let (mut rides, mut known) = (Vec::new(), HashMap::default());
    let mut position = |found: Found| {
        *known.entry((found.scheduled.run, found.ride.legs.range())).or_insert_with(|| {
            rides.push(found);
            rides.len() - 1
        })
    };
    let positions = itineraries.iter().map(|it| it.rides.map(&mut position)).collect();
    (rides, positions)
}

/// The itinerary and its length in seconds, unless the change is too tight. An offer has the times
/// of its run's own plan, which may not be the timetable's.
fn connect(
    first: &api::Offer,
    second: &api::Offer,
    least: Duration,
) -> Option<(i64, api::Itinerary)> {
    let at = |call: &Option<api::Call>| Some(call.as_ref()?.time?.seconds);
    let wait_seconds = u64::try_from(at(&second.origin)? - at(&first.destination)?).ok()?;
    let total_seconds = at(&second.destination)? - at(&first.origin)?;
    (wait_seconds >= least.as_secs())
        .then(|| (total_seconds, api::Itinerary { offers: vec![first.clone(), second.clone()] }))
}
