//! Reads `stop_times.txt` into the stops of each trip, with a time at every one.

use railstock_stock::{Name, Stop};

use super::report::{Line, Report};
use super::stations::{Site, Stations};
use super::table::{Field, Table};
use super::trips::TripRows;
use super::{Feed, ImportError};
use crate::limits;
use crate::rides::Call;

/// The `pickup_type` or `drop_off_type` that forbids it. The others allow it, if only on request.
const FORBIDDEN: u32 = 1;

pub(super) struct StopTime<'a> {
    sequence: u32,
    site: &'a Site,
    /// Arrival and departure.
    times: Option<(u32, u32)>,
    boarding: bool,
    alighting: bool,
    line: Line<'static>,
}

/// A trip's stop.
#[derive(Clone)]
pub(super) struct Visit {
    pub(super) call: Call,
    /// Its `stop_id`, where that is only a part of the station.
    pub(super) platform: Name,
}

impl Visit {
    pub(super) fn stop(&self, stations: &Stations) -> Stop {
        let Call { station, arrival_seconds, departure_seconds, boarding, alighting } = self.call;
        let station = stations.entries[station as usize].station.clone();
        Stop {
            station,
            arrival_seconds,
            departure_seconds,
            boarding,
            alighting,
            disruption: Default::default(),
        }
    }
}

/// The rows of each of `trips`, in their order. A bad row spoils its trip.
pub(super) fn read<'a>(
    feed: &Feed,
    stations: &'a Stations,
    trips: &mut TripRows,
    report: &Report,
) -> Result<Vec<Vec<StopTime<'a>>>, ImportError> {
    let table = Table::required(feed, "stop_times.txt")?;
    let [trip, sequence, stop, arrival, departure] =
        table.columns(["trip_id", "stop_sequence", "stop_id", "arrival_time", "departure_time"])?;
    let [pickup, drop_off] = table.optional_columns(["pickup_type", "drop_off_type"])?;
    let on_demand = table.optional_columns([
        "location_group_id",
        "location_id",
        "start_pickup_drop_off_window",
        "end_pickup_drop_off_window",
    ])?;
    let stop_time = |row: &Table| {
        let arrival = row.get(arrival).optional(Field::time)?;
        let departure = row.get(departure).optional(Field::time)?;
        let stop = row.get(stop);
        Ok(StopTime {
            sequence: row.get(sequence).number()?,
            site: (stations.sites.get(stop.text))
                .ok_or_else(|| stop.error("is not a stop in stops.txt"))?,
            times: arrival.or(departure).zip(departure.or(arrival)),
            boarding: row.get(pickup).code_or_zero(3)? != FORBIDDEN,
            alighting: row.get(drop_off).code_or_zero(3)? != FORBIDDEN,
            line: row.line(),
        })
    };
    let mut by_trip: Vec<_> = trips.rows.iter().map(|_| Vec::new()).collect();
    let read = |row: &Table| {
        let Some(position) = trips.find(row.get(trip), report) else { return Ok(()) };
        let trip = &mut trips.rows[position];
        if on_demand.iter().any(|&column| !row.get(column).text.is_empty()) {
            trip.leave_out("runs on demand", report);
        } else {
            by_trip[position].extend(trip.check(stop_time(row), report));
        }
        Ok(())
    };
    table.each_row((limits::CALLS, "stop times"), |it| report.problem(it), read)?;
    Ok(by_trip)
}

/// Puts the rows of one trip in order, checks their times and fills in those that are missing.
pub(super) fn into_visits(mut rows: Vec<StopTime>) -> Result<Vec<Visit>, ImportError> {
    let most = railstock_stock::limits::STOPS;
    rows.get(most).map_or(Ok(()), |extra| extra.line.limit(rows.len(), most, "stops in a trip"))?;
    rows.sort_by_key(|row| row.sequence);
    if let Some([first, second]) = rows.array_windows().find(|[a, b]| a.sequence == b.sequence) {
        let (sequence, line) = (first.sequence, first.line.number);
        return Err(second
            .line
            .error(format!("this trip has stop_sequence {sequence} on line {line} too")));
    }

    let mut stops: Vec<Visit> = Vec::with_capacity(rows.len());
    for (position, row) in rows.iter().enumerate() {
        let Some((arrival, departure)) = row.times else {
            if position == 0 || position == rows.len() - 1 {
                return Err(row.line.error("the first and last stops of a trip need a time"));
            }
            continue;
        };
        let left = stops.last().map_or(0, |stop| stop.call.departure_seconds);
        if arrival < left {
            return Err(row.backwards("arrival_time is before the departure from an earlier stop"));
        }
        if departure < arrival {
            return Err(row.backwards("departure_time is before arrival_time"));
        }
        if stops.len() < position {
            let stretch = &rows[stops.len() - 1..=position];
            for (untimed, share) in stretch[1..].iter().zip(shares(stretch)) {
                let seconds = left + (f64::from(arrival - left) * share).round() as u32;
                stops.push(untimed.visit(seconds, seconds));
            }
        }
        stops.push(row.visit(arrival, departure));
    }
    Ok(stops)
}

/// How far along `stretch` each stop between its ends lies, from 0 to 1: by distance, or evenly
/// where that is not known.
fn shares(stretch: &[StopTime]) -> impl Iterator<Item = f64> {
    let metres = stretch.array_windows().map(|[a, b]| Some(a.site.point?.metres_to(b.site.point?)));
    let mut legs = (metres.collect::<Option<Vec<_>>>())
        .filter(|legs| legs.iter().any(|&metres| metres > 0.0))
        .unwrap_or_else(|| vec![1.0; stretch.len() - 1]);
    let total: f64 = legs.iter().sum();
    legs.pop();
    legs.into_iter().scan(0.0, move |travelled, leg| {
        *travelled += leg;
        Some(*travelled / total)
    })
}

impl StopTime<'_> {
    fn visit(&self, arrival_seconds: u32, departure_seconds: u32) -> Visit {
        let &StopTime { site, boarding, alighting, .. } = self;
        let call =
            Call { station: site.index, arrival_seconds, departure_seconds, boarding, alighting };
        Visit { call, platform: site.platform.clone() }
    }

    fn backwards(&self, fault: &str) -> ImportError {
        self.line.error(format!("{fault}; after midnight, count on from 24:00:00"))
    }
}
