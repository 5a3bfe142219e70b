//! Reads `stop_times.txt` into the stops of each trip, with a time at every one.

use foldhash::HashMap;
use railstock_stock::{Name, Stop};

use super::report::Line;
use super::stations::{Site, Stations};
use super::table::{Field, Table};
use super::{Feed, ImportError};
use crate::limits;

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

/// The rows of each trip, at the position that `trips` gives for its id.
pub(super) fn read<'a>(
    feed: &Feed,
    stations: &'a Stations,
    trips: &HashMap<Name, usize>,
) -> Result<Vec<Vec<StopTime<'a>>>, ImportError> {
    let mut table = Table::required(feed, "stop_times.txt")?;
    let [trip, sequence, stop, arrival, departure] =
        table.columns(["trip_id", "stop_sequence", "stop_id", "arrival_time", "departure_time"])?;
    let [pickup, drop_off] = table.optional_columns(["pickup_type", "drop_off_type"])?;
    let mut by_trip: Vec<_> = trips.iter().map(|_| Vec::new()).collect();
    let mut count = 0;
    while table.advance()? {
        let (trip, stop) = (table.get(trip), table.get(stop));
        let rows =
            &mut by_trip[*trips.get(trip.text).ok_or_else(|| trip.error("is not in trips.txt"))?];
        let arrival = table.get(arrival).optional(Field::time)?;
        let departure = table.get(departure).optional(Field::time)?;
        rows.push(StopTime {
            sequence: table.get(sequence).number()?,
            site: stations
                .sites
                .get(stop.text)
                .ok_or_else(|| stop.error("is not a stop in stops.txt"))?,
            times: arrival.or(departure).zip(departure.or(arrival)),
            boarding: table.get(pickup).code_or_zero(3)? != FORBIDDEN,
            alighting: table.get(drop_off).code_or_zero(3)? != FORBIDDEN,
            line: table.line(),
        });
        count += 1;
        table.line().limit(rows.len(), railstock_stock::limits::STOPS, "stops in a trip")?;
        table.line().limit(count, limits::CALLS, "stop times")?;
    }
    Ok(by_trip)
}

/// Puts the rows of one trip in order, checks their times and fills in those that are missing.
pub(super) fn into_stops(mut rows: Vec<StopTime>) -> Result<Vec<Stop>, ImportError> {
    rows.sort_by_key(|row| row.sequence);
    if let Some([first, second]) = rows.array_windows().find(|[a, b]| a.sequence == b.sequence) {
        let (sequence, line) = (first.sequence, first.line.number);
        return Err(second
            .line
            .error(format!("this trip has stop_sequence {sequence} on line {line} too")));
    }

    let mut stops: Vec<Stop> = Vec::with_capacity(rows.len());
    for (position, row) in rows.iter().enumerate() {
        let Some((arrival, departure)) = row.times else {
            if position == 0 || position == rows.len() - 1 {
                return Err(row.line.error("the first and last stops of a trip need a time"));
            }
            continue;
        };
        let left = stops.last().map_or(0, |stop| stop.departure_seconds);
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
                stops.push(untimed.stop(seconds, seconds));
            }
        }
        stops.push(row.stop(arrival, departure));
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
    fn stop(&self, arrival_seconds: u32, departure_seconds: u32) -> Stop {
        let &StopTime { site, boarding, alighting, .. } = self;
        Stop {
            station: site.station.clone(),
            arrival_seconds,
            departure_seconds,
            boarding,
            alighting,
        }
    }

    fn backwards(&self, fault: &str) -> ImportError {
        self.line.error(format!("{fault}; after midnight, count on from 24:00:00"))
    }
}
