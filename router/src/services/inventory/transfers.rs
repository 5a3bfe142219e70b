//! Itineraries with one change of train: found in the timetable, then counted as a search's are.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use jiff::civil::Date;
use railstock_proto::api;
use railstock_proto::api::search_transfers_request::Bookable;
use railstock_stock::Name;
use railstock_timetable::{Found, Itinerary, RunKey, TransferError, TransferQuery};
use tokio::time::{Instant, timeout_at};

use super::search::Search;
use crate::failure::{Outcome, Reason};
use crate::limits::{self, LABEL_BYTES, TEXT_BYTES};
use crate::request::fields;
use crate::request::wanted::Wanted;
use crate::room::Room;
use crate::services::rpc::Context;
use crate::view::View;
use crate::views::Views;
use crate::workers::Workers;

const DEFAULT_LIMIT: usize = 20;

/// A search as a worker takes it.
#[derive(Clone)]
struct Question {
    origin: String,
    destination: String,
    date: Date,
    min_connection: Option<Duration>,
    limit: usize,
    left_out: HashSet<(RunKey, Range<usize>)>,
}

pub(super) struct Transfers {
    workers: Workers,
    views: Arc<Views>,
    search: Arc<Search>,
    /// It bounds the searches that run or wait.
    room: Arc<Room>,
}

impl Transfers {
    pub(super) fn new(workers: Workers, views: Arc<Views>, search: Arc<Search>) -> Transfers {
        Transfers { workers, views, search, room: Room::new(limits::TRANSFER_SEARCHES) }
    }

    /// Only the shards know what can be booked, and which trains are late. So the search is repeated
    /// without the rides that are not wanted, and for more itineraries each time.
    pub(super) async fn search(
        &self,
        request: &api::SearchTransfersRequest,
        Context { seller, deadline }: Context,
    ) -> Outcome<api::SearchTransfersResponse> {
        let mut question = Question::of(request)?;
        let mut products = Vec::from_iter(&request.products);
        let bookable = request.only_bookable.as_ref().map(|it| &it.product);
        products.extend(bookable.filter(|it| !it.is_empty() && !request.products.contains(it)));
        let (limit, wanted) =
            (question.limit, Wanted::new(&seller, &products, request.max_staleness)?);
        let view = self.views.current().await?;
        let mut offered = Vec::new();
        for _ in 0..limits::TRANSFER_ROUNDS {
            let found =
                match self.find(view.clone(), question.clone(), &seller.name, deadline).await {
                    // What an earlier round has found can be booked, even if it is not the best.
                    Err(_) if !offered.is_empty() => break,
                    found => found?,
                };
            let (rides, positions) = distinct_rides(&found);
            let mut offers = self.search.offers(&view, &rides, &wanted, deadline).await?;
            let known = question.left_out.len();
            for (ride, offer) in rides.iter().zip(&mut offers) {
                if let Some(wanted) = &request.only_bookable
                    && !offer.as_ref().is_some_and(|offer| can_be_booked(offer, wanted))
                {
                    question.left_out.insert((ride.scheduled.run, ride.ride.legs.range()));
                    *offer = None;
                }
            }
            let connected = found.iter().zip(positions).map(|(itinerary, [first, second])| {
                connect(offers[first].as_ref()?, offers[second].as_ref()?, itinerary.min_connection)
            });
            let connected = Vec::from_iter(connected);
            let is_best = connected.iter().take(limit).all(Option::is_some);
            offered = connected.into_iter().flatten().collect();
            let is_all = question.left_out.len() == known && found.len() < question.limit;
            if is_best || is_all {
                break;
            }
            question.limit = limits::ITEMS.min(2 * question.limit);
        }
        offered.sort_by_key(|(total_seconds, _)| *total_seconds);
        let itineraries = Vec::from_iter(offered.into_iter().take(limit).map(|(_, it)| it));
        let Question { origin, destination, date, .. } = &question;
        let hint = itineraries
            .is_empty()
            .then(|| view.timetable.why_no_trains(origin, destination, *date));
        Ok(api::SearchTransfersResponse { itineraries, hint: hint.flatten().unwrap_or_default() })
    }

    async fn find(
        &self,
        view: Arc<View>,
        question: Question,
        seller: &Name,
        deadline: Instant,
    ) -> Outcome<Vec<Itinerary>> {
        let search = move || {
            let Question { ref origin, ref destination, date, min_connection, limit, ref left_out } =
                question;
            let left_out = Some(left_out).filter(|rides| !rides.is_empty());
            let query =
                TransferQuery { origin, destination, date, min_connection, limit, left_out };
            view.timetable.transfers(&query).map_err(|error| match error {
                TransferError::Lookup(error) => view.not_found(error),
                TransferError::TooManyTrains => Reason::LimitExceeded.because(error),
            })
        };
        let busy = || Reason::Overloaded.because("too many searches are waiting; try again soon");
        let _room = self.room.take(seller, 1).ok_or_else(busy)?;
        timeout_at(deadline, self.workers.run_for(seller, search)).await.map_err(|_| busy())?
    }
}

impl Question {
    fn of(request: &api::SearchTransfersRequest) -> Outcome<Question> {
        let origin = fields::required("origin", &request.origin, TEXT_BYTES)?.to_owned();
        let destination =
            fields::required("destination", &request.destination, TEXT_BYTES)?.to_owned();
        let date = fields::date("date", &request.date)?;
        let min_connection = fields::duration("min_connection", request.min_connection)?;
        if min_connection > Some(limits::MIN_CONNECTION) {
            let hours = limits::MIN_CONNECTION.as_secs() / 3_600;
            let problem = format_args!("is too long; the limit is {hours} hours");
            return Err(Reason::LimitExceeded.in_field("min_connection", problem));
        }
        let limit = if request.limit == 0 { DEFAULT_LIMIT } else { request.limit as usize };
        fields::at_most("limit", limit, limits::ITINERARIES, "itineraries")?;
        if let Some(Bookable { seat_class, .. }) = &request.only_bookable {
            fields::optional("only_bookable.seat_class", seat_class, LABEL_BYTES)?;
        }
        Ok(Question {
            origin,
            destination,
            date,
            min_connection,
            limit,
            left_out: HashSet::default(),
        })
    }
}

/// Every count is 0 unless the sale is open. A train whose shard is silent cannot be booked now.
fn can_be_booked(offer: &api::Offer, Bookable { seat_class, count, product }: &Bookable) -> bool {
    let (mut classes, wanted) =
        (offer.availability.iter().flat_map(|it| &it.classes), seat_class.trim());
    classes.any(|it| {
        let available = it.by_product.get(product).unwrap_or(&it.available);
        (wanted.is_empty() || it.seat_class == wanted) && available >= count.max(&1)
    })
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
    let at = |call: &Option<api::Call>| {
        call.as_ref().and_then(|it| it.expected_time.or(it.time)).map(|it| it.seconds)
    };
    let wait_seconds = u64::try_from(at(&second.origin)? - at(&first.destination)?).ok()?;
    let total_seconds = at(&second.destination)? - at(&first.origin)?;
    (wait_seconds >= least.as_secs())
        .then(|| (total_seconds, api::Itinerary { offers: vec![first.clone(), second.clone()] }))
}
