//! Reads `routes.txt`, `trips.txt` and `frequencies.txt` into departures.

use std::collections::BTreeSet;

use foldhash::HashMap;
use railstock_stock::{Name, Rule, Stop};

use super::fleet::mentions;
use super::report::{self, Line, Warnings};
use super::services::Services;
use super::stations::Stations;
use super::table::{Field, Table};
use super::{Feed, ImportError, stop_times};
use crate::{Calendar, limits, text};

/// A GTFS trip, or one of its repeats if it has a frequency.
pub(super) struct Departure<'a> {
    pub(super) trip: TripRow<'a>,
    /// At least two.
    pub(super) stops: Vec<Stop>,
}

#[derive(Clone)]
pub(super) struct TripRow<'a> {
    pub(super) id: Name,
    /// As printed.
    pub(super) numbers: Name,
    pub(super) dates: &'a Calendar,
    pub(super) line: Line<'static>,
}

/// How much has been made of the feed. Frequencies, consists and rules multiply what it lists.
#[derive(Default)]
pub(super) struct Size {
    trips: usize,
    calls: usize,
    series: usize,
    mentions: usize,
}

impl Size {
    pub(super) fn add(
        &mut self,
        stops: &[Stop],
        rules: &[Rule],
        dates: &Calendar,
    ) -> Result<(), String> {
        self.trips += 1;
        self.calls += stops.len();
        self.series += dates.series().len();
        self.mentions += rules.iter().map(mentions::count).sum::<usize>();
        report::limit(self.trips, limits::TRIPS, "trips, with their repeats")?;
        report::limit(self.calls, limits::CALLS, "stop times, with their repeats")?;
        report::limit(self.series, limits::SERIES, "weekly series of dates in all trips")?;
        report::limit(self.mentions, limits::RULE_MENTIONS, "names in the rules of all trips")
    }
}

/// The departures that ever run, in an order that does not depend on that of the rows.
pub(super) fn read<'a>(
    feed: &Feed,
    stations: &Stations,
    services: &'a Services,
    warnings: &mut Warnings,
) -> Result<Vec<Departure<'a>>, ImportError> {
    let (trips, positions) = read_trips(feed, services)?;
    let stop_times = stop_times::read(feed, stations, &positions)?;
    let starts = read_frequencies(feed, &positions)?;

    let mut departures = Vec::new();
    let mut size = Size::default();
    for ((trip, rows), starts) in trips.into_iter().zip(stop_times).zip(starts) {
        if rows.len() < 2 || trip.dates.is_empty() {
            let lack = if rows.len() < 2 { "fewer than two stops" } else { "no dates" };
            warnings.add(trip.line, format!("trip {:?} has {lack}, and is left out", trip.id));
            continue;
        }
        let stops = stop_times::into_stops(rows)?;
        let only_start = starts.is_empty().then_some(stops[0].departure_seconds);
        for start in starts.into_iter().chain(only_start) {
            size.add(&stops, &[], trip.dates).map_err(|cause| trip.line.error(cause))?;
            departures.push(Departure { trip: trip.clone(), stops: leaving_at(start, &stops) });
        }
    }
    if departures.is_empty() {
        return Err(ImportError::in_file("trips.txt", "no trip has both two stops and a date"));
    }
    departures.sort_by_cached_key(|Departure { trip, stops }| {
        (trip.numbers.clone(), stops[0].departure_seconds, trip.id.clone())
    });
    Ok(departures)
}

fn leaving_at(start: u32, stops: &[Stop]) -> Vec<Stop> {
    let moved = |seconds: u32| (seconds + start).saturating_sub(stops[0].departure_seconds);
    let stop = |stop: &Stop| Stop {
        arrival_seconds: moved(stop.arrival_seconds),
        departure_seconds: moved(stop.departure_seconds),
        ..stop.clone()
    };
    stops.iter().map(stop).collect()
}

/// The name of each route, where there is a file of them.
fn read_routes(feed: &Feed) -> Result<Option<HashMap<Name, Name>>, ImportError> {
    let Some(mut table) = Table::optional(feed, "routes.txt")? else { return Ok(None) };
    let [id] = table.columns(["route_id"])?;
    let [short, long] = table.optional_columns(["route_short_name", "route_long_name"])?;
    let mut routes = HashMap::default();
    while table.advance()? {
        let name = [short, long].into_iter().find(|&name| !table.get(name).text.is_empty());
        // A slash would make two numbers of it, and one train of two routes that share a half.
        let name = table.get(name.unwrap_or(id)).name()?.replace('/', "-");
        if routes.insert(table.get(id).name()?, name.into()).is_some() {
            return Err(table.get(id).error("appears twice"));
        }
        table.line().limit(routes.len(), limits::RECORDS, "routes")?;
    }
    Ok(Some(routes))
}

/// The trips, and the position of each by its id.
fn read_trips<'a>(
    feed: &Feed,
    services: &'a Services,
) -> Result<(Vec<TripRow<'a>>, HashMap<Name, usize>), ImportError> {
    let routes = read_routes(feed)?;
    let mut table = Table::required(feed, "trips.txt")?;
    let [id, service] = table.columns(["trip_id", "service_id"])?;
    let [route, short_name] = table.optional_columns(["route_id", "trip_short_name"])?;
    let (mut trips, mut positions) = (Vec::new(), HashMap::default());
    while table.advance()? {
        let (route, service) = (table.get(route), table.get(service));
        let route_name = match &routes {
            Some(routes) => {
                Some(routes.get(route.text).ok_or_else(|| route.error("is not in routes.txt"))?)
            }
            None => None,
        };
        let numbers = match table.get(short_name).optional(numbers_in)? {
            Some(numbers) => numbers,
            None => route_name.cloned().map_or_else(|| numbers_in(table.get(id)), Ok)?,
        };
        let unknown = || service.error("is in neither calendar.txt nor calendar_dates.txt");
        let dates = services.get(service.text).ok_or_else(unknown)?;
        let trip = TripRow { id: table.get(id).name()?, numbers, dates, line: table.line() };
        if positions.insert(trip.id.clone(), trips.len()).is_some() {
            return Err(table.get(id).error("appears twice"));
        }
        trips.push(trip);
        table.line().limit(trips.len(), limits::TRIPS, "trips")?;
    }
    Ok((trips, positions))
}

fn numbers_in(field: Field) -> Result<Name, ImportError> {
    printed_numbers(&field.name()?).map_err(|problem| field.error(&problem))
}

/// "D7 / D8" as it is printed, or what is wrong with it.
pub(super) fn printed_numbers(written: &str) -> Result<Name, String> {
    let numbers: Vec<_> = text::numbers(written).collect();
    if !(1..=limits::NUMBERS).contains(&numbers.len()) {
        return Err(format!("is not 1 to {} numbers with slashes between them", limits::NUMBERS));
    }
    Ok(numbers.join("/").into())
}

/// For each trip, the times at which it starts, if it repeats.
fn read_frequencies(
    feed: &Feed,
    trips: &HashMap<Name, usize>,
) -> Result<Vec<BTreeSet<u32>>, ImportError> {
    let mut starts = vec![BTreeSet::new(); trips.len()];
    let Some(mut table) = Table::optional(feed, "frequencies.txt")? else { return Ok(starts) };
    let [trip, start, end, headway] =
        table.columns(["trip_id", "start_time", "end_time", "headway_secs"])?;
    let mut count = 0;
    while table.advance()? {
        let trip = table.get(trip);
        let position = trips.get(trip.text).ok_or_else(|| trip.error("is not in trips.txt"))?;
        let (first, until) = (table.get(start).time()?, table.get(end).time()?);
        if until < first {
            return Err(table
                .get(end)
                .error("is before start_time; after midnight, count on from 24:00:00"));
        }
        let step = table.get(headway).number()?;
        if step == 0 {
            return Err(table.get(headway).error("must be at least 1"));
        }
        // The end is not itself a departure, unless it is the start too.
        let times = (first..until.max(first + 1)).step_by(step as usize);
        count += times.len();
        table.line().limit(count, limits::TRIPS, "repeats of trips")?;
        starts[*position].extend(times);
    }
    Ok(starts)
}
