//! Reads `trips.txt` and `frequencies.txt` into trips, each with its stops and dates.

use std::collections::BTreeSet;

use foldhash::HashMap;
use railstock_stock::Name;

use super::assemble::Size;
use super::fleet::Fleet;
use super::report::{Line, Report, Topic};
use super::routes::{RouteRow, Routes};
use super::services::Services;
use super::stations::Stations;
use super::stop_times::{self, Visit};
use super::table::{Column, Field, Table};
use super::{Feed, ImportError};
use crate::{Calendar, Part, Sharing, limits, numbers};

/// A GTFS trip, or one of its repeats if it has a frequency.
pub(super) struct FeedTrip {
    /// It does not yet say which legs of a run it covers.
    pub(super) part: Part,
    pub(super) block: Name,
    /// At least two.
    pub(super) visits: Vec<Visit>,
    pub(super) dates: Calendar,
    pub(super) line: Line<'static>,
}

impl FeedTrip {
    pub(super) fn numbers(&self) -> &Name {
        &self.part.names[0]
    }

    pub(super) fn departure_seconds(&self) -> u32 {
        self.visits[0].call.departure_seconds
    }
}

pub(super) struct TripRow {
    /// It has no stops yet.
    trip: FeedTrip,
    fate: Fate,
}

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Runs,
    /// Its other problems are still worth knowing.
    Bad,
    LeftOut,
}

impl TripRow {
    /// Notes a failure as a problem of this trip.
    pub(super) fn check<T>(
        &mut self,
        result: Result<T, ImportError>,
        report: &Report,
    ) -> Option<T> {
        let complain = |error| {
            if self.fate != Fate::LeftOut {
                let (id, numbers) = (&self.trip.part.trip_id, self.trip.numbers());
                report.bad_trip(format_args!("trip {id:?}, train {numbers}"), error);
                self.fate = Fate::Bad;
            }
        };
        result.map_err(complain).ok()
    }

    pub(super) fn leave_out(&mut self, why: &str, report: &Report) {
        if std::mem::replace(&mut self.fate, Fate::LeftOut) == Fate::Runs {
            let warning = format!("trip {:?} {why}, and is left out", self.trip.part.trip_id);
            report.warn(Topic::LeftOut, self.trip.line, warning);
        }
    }
}

#[derive(Default)]
pub(super) struct TripRows {
    pub(super) rows: Vec<TripRow>,
    /// By id. `None` is one that another file names, and `trips.txt` lacks.
    positions: HashMap<Name, Option<usize>>,
}

impl TripRows {
    /// The position of the trip that a row of another file names.
    pub(super) fn find(&mut self, id: Field, report: &Report) -> Option<usize> {
        if let Some(&position) = self.positions.get(id.text) {
            return position;
        }
        report.bad_trip("all its rows", id.error("is not in trips.txt"));
        self.positions
            .extend((self.positions.len() < 2 * limits::TRIPS).then(|| (id.text.into(), None)));
        None
    }
}

/// What `trips.txt` refers to.
pub(super) struct Sources<'a> {
    pub(super) stations: &'a Stations,
    pub(super) services: &'a Services,
    pub(super) routes: Option<&'a Routes>,
    pub(super) fleet: &'a Fleet<'a>,
}

/// The trips that ever run, in an order that does not depend on that of the rows.
pub(super) fn read(
    feed: &Feed,
    sources: &Sources,
    report: &Report,
) -> Result<Vec<FeedTrip>, ImportError> {
    let mut listed = read_rows(feed, sources, report)?;
    let trips =
        listed.rows.iter_mut().map(|row| (&row.trip.part, &mut row.trip.dates, &mut row.fate));
    for fate in sources.fleet.leave_out(trips, report) {
        *fate = Fate::LeftOut;
    }
    let stop_times = stop_times::read(feed, sources.stations, &mut listed, report)?;
    let starts = read_frequencies(feed, &mut listed, report)?;

    let (mut trips, mut size) = (Vec::new(), Size::default());
    for ((mut row, times), starts) in listed.rows.into_iter().zip(stop_times).zip(starts) {
        if times.len() < 2 {
            row.leave_out("has fewer than two stops", report);
        } else if row.trip.dates.is_empty() {
            row.leave_out("has no dates", report);
        }
        let visits = (row.fate == Fate::Runs).then(|| stop_times::into_visits(times));
        let Some(visits) = visits.and_then(|it| row.check(it, report)) else { continue };
        let FeedTrip { part, block, dates, line, .. } = &row.trip;
        let only_start = starts.is_empty().then_some(visits[0].call.departure_seconds);
        for start in starts.into_iter().chain(only_start) {
            size.add(visits.len(), &[], dates).map_err(|cause| line.error(cause))?;
            let (part, block, dates) = (part.clone(), block.clone(), dates.clone());
            let visits = leaving_at(start, &visits);
            trips.push(FeedTrip { part, block, visits, dates, line: *line });
        }
    }
    if trips.is_empty() && !report.has_problems() {
        return Err(ImportError::in_file("trips.txt", "no trip has both two stops and a date"));
    }
    trips.sort_by_cached_key(|it| {
        (it.numbers().clone(), it.departure_seconds(), it.part.trip_id.clone())
    });
    Ok(trips)
}

fn leaving_at(start: u32, visits: &[Visit]) -> Vec<Visit> {
    let shift = i64::from(start) - i64::from(visits[0].call.departure_seconds);
    visits.iter().map(|it| Visit { call: it.call.later(shift), ..it.clone() }).collect()
}

fn read_rows(feed: &Feed, sources: &Sources, report: &Report) -> Result<TripRows, ImportError> {
    let table = Table::required(feed, "trips.txt")?;
    let [id, service] = table.columns(["trip_id", "service_id"])?;
    let [route, short_name, block] =
        table.optional_columns(["route_id", "trip_short_name", "block_id"])?;
    let named = number_column(&table, sources, report);
    let mut trips = TripRows::default();
    let read = |row: &Table| {
        let (trip_id, route, service) = (row.get(id).name()?, row.get(route), row.get(service));
        if trips.positions.contains_key(&trip_id) {
            return Err(row.get(id).error("appears twice"));
        }
        let listed = sources.routes.map(|routes| routes.get(route.text));
        let listed = listed.map(|it| it.ok_or_else(|| route.error("is not in routes.txt")));
        let unknown = || service.error("is in neither calendar.txt nor calendar_dates.txt");
        let dates = sources.services.get(service.text).ok_or_else(unknown);

        let route = listed.clone().and_then(Result::ok);
        let names = names(row, [id, short_name], named, route);
        let (printed, is_line) = names.clone().unwrap_or_else(|_| (vec![trip_id.clone()], true));
        trips.positions.insert(trip_id.clone(), Some(trips.rows.len()));
        let route = route.map(|it| it.route.clone()).unwrap_or_default();
        let trip = FeedTrip {
            part: Part {
                trip_id,
                names: printed,
                is_line,
                route,
                legs: 0..0,
                sharing: Sharing::Own,
            },
            block: row.get(block).name_or_empty(),
            visits: Vec::new(),
            dates: dates.clone().cloned().unwrap_or_default(),
            line: row.line(),
        };
        let mut trip = TripRow { trip, fate: Fate::Runs };
        for error in [listed.and_then(Result::err), names.err(), dates.err()].into_iter().flatten()
        {
            trip.check::<()>(Err(error), report);
        }
        trips.rows.push(trip);
        Ok(())
    };
    table.each_row((limits::TRIPS, "trips"), |it| report.problem(it), read)?;
    Ok(trips)
}

/// The column in which the fleet file says that the numbers are, unless it is one of `routes.txt`.
fn number_column(table: &Table, sources: &Sources, report: &Report) -> Option<Column> {
    let (name, line) = sources.fleet.number_column.as_ref()?;
    let column = table.column_called(name, "the train number");
    let mut routes = sources.routes.iter().flat_map(|routes| routes.values());
    if column.is_none() && routes.all(|route| route.number.is_empty()) {
        report
            .problem(line.error(format!("neither trips.txt nor routes.txt has a column {name:?}")));
    }
    column
}

/// A trip's printed numbers and its other names, and whether the first is only a line's name.
fn names(
    row: &Table,
    [id, short_name]: [Column; 2],
    named: Option<Column>,
    route: Option<&RouteRow>,
) -> Result<(Vec<Name>, bool), ImportError> {
    let short_name = row.get(short_name).optional(numbers_in)?;
    let has_own_name = short_name.is_some();
    let usual = short_name.or_else(|| route.map(|route| route.name.clone()));
    let usual = usual.map_or_else(|| numbers_in(row.get(id)), Ok)?;
    let named = named.map(|column| row.get(column).name_or_empty());
    let named = named.or_else(|| route.map(|route| route.number.clone()));
    // A column such as the headsign has numbers for only some trips.
    let named = named.filter(|it| numbers::has_digits(it)).and_then(|it| printed_numbers(&it).ok());
    let is_line = named.is_none() && !(has_own_name && numbers::has_digits(&usual));
    let mut names = Vec::from_iter(named.into_iter().chain([usual]));
    names.dedup();
    Ok((names, is_line))
}

fn numbers_in(field: Field) -> Result<Name, ImportError> {
    printed_numbers(&field.name()?).map_err(|problem| field.error(&problem))
}

/// "D7 / D8" as it is printed, or what is wrong with it.
pub(super) fn printed_numbers(written: &str) -> Result<Name, String> {
    let pieces: Vec<_> = numbers::pieces(written).collect();
    if !(1..=limits::NUMBERS).contains(&pieces.len()) {
        return Err(format!("is not 1 to {} numbers with slashes between them", limits::NUMBERS));
    }
    Ok(pieces.join("/").into())
}

/// For each trip, the times at which it starts, if it repeats.
fn read_frequencies(
    feed: &Feed,
    trips: &mut TripRows,
    report: &Report,
) -> Result<Vec<BTreeSet<u32>>, ImportError> {
    let mut starts = vec![BTreeSet::new(); trips.rows.len()];
    let Some(table) = Table::optional(feed, "frequencies.txt")? else { return Ok(starts) };
    let [trip, start, end, headway] =
        table.columns(["trip_id", "start_time", "end_time", "headway_secs"])?;
    let times = |row: &Table| {
        let (first, until) = (row.get(start).time()?, row.get(end).time()?);
        if until < first {
            let fault = "is before start_time; after midnight, count on from 24:00:00";
            return Err(row.get(end).error(fault));
        }
        match row.get(headway).number()? {
            0 => Err(row.get(headway).error("must be at least 1")),
            // The end is not itself a departure, unless it is the start too.
            step => Ok((first..until.max(first + 1)).step_by(step as usize)),
        }
    };
    let (mut count, repeats) = (0, "repeats of trips");
    let read = |row: &Table| {
        if let Some(position) = trips.find(row.get(trip), report)
            && let Some(times) = trips.rows[position].check(times(row), report)
            && trips.rows[position].fate == Fate::Runs
        {
            row.line().limit(count + times.len(), limits::TRIPS, repeats)?;
            count += times.len();
            starts[position].extend(times);
        }
        Ok(())
    };
    table.each_row((limits::TRIPS, repeats), |it| report.problem(it), read)?;
    Ok(starts)
}
