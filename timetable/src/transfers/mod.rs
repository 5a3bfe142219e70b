//! Finds the shortest itineraries with one change of train. `docs/api.md` has the rules.
//!
//! It lists the rides out of the origin, then the rides into the destination from the cities that
//! those reach, and joins the two lists city by city. Once it has enough itineraries, the longest
//! of them rules out nearly every other pair unseen. Instants are seconds since 1970.

mod halves;
mod shortlist;

use std::ops::Range;
use std::time::Duration;

use foldhash::HashMap;
use jiff::civil::Date;

use self::halves::{Ends, First, Half, Second};
use self::shortlist::{Candidate, Shortlist};
use crate::calendar::DAY_SECONDS;
use crate::directory::StationIndex;
use crate::{Found, LookupError, Timetable, limits};

/// Added to the least time for a change, between two stations of a city.
const CROSSING_SECONDS: i64 = 60 * 60;
/// How long a passenger waits once ready to board: enough for any daily train to come once.
const WAIT_SECONDS: i64 = DAY_SECONDS;

#[derive(Clone, Copy, Debug)]
pub struct TransferQuery<'a> {
    /// A station's id or name, or a city.
    pub origin: &'a str,
    pub destination: &'a str,
    /// The local date of the first departure.
    pub date: Date,
    /// The least time between two trains at one station.
    pub min_connection: Duration,
    pub limit: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Itinerary {
    pub rides: [Found; 2],
    /// The least time that this change needs.
    pub min_connection: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TransferError {
    #[error(transparent)]
    Lookup(#[from] LookupError),
    #[error(
        "too many trains serve these places: the search would pass its limit of {} steps",
        limits::TRANSFER_STEPS
    )]
    TooManyTrains,
}

/// What is left of the work that one search may do, which also bounds its memory.
struct Steps(usize);

impl Steps {
    fn take(&mut self, steps: usize) -> Result<(), TransferError> {
        self.0 = self.0.checked_sub(steps).ok_or(TransferError::TooManyTrains)?;
        Ok(())
    }
}

/// The least time between two trains at one station, in seconds.
#[derive(Clone, Copy)]
struct Connection(i64);

impl Connection {
    fn new(least: Duration) -> Connection {
        Connection(least.as_nanos().div_ceil(1_000_000_000).min(u32::MAX.into()) as i64)
    }

    fn needs(self, first: &Half, second: &Half) -> i64 {
        self.0 + if first.destination == second.origin { 0 } else { CROSSING_SECONDS }
    }

    fn joins(self, first: &Half, second: &Half) -> bool {
        let ready = first.arrival + self.needs(first, second);
        (ready..ready + WAIT_SECONDS).contains(&second.departure)
    }

    /// When a train that joins `first` might leave, from any station of the city.
    fn window(self, first: &Half) -> Range<i64> {
        let ready = first.arrival + self.0;
        ready..ready + CROSSING_SECONDS + WAIT_SECONDS
    }
}

impl Timetable {
    /// The shortest itineraries with one change of train, shortest first.
    pub fn transfers(&self, query: &TransferQuery) -> Result<Vec<Itinerary>, TransferError> {
        let ends = Ends::new(self, query.origin, query.destination)?;
        if ends.are_in_one_city() {
            return Ok(Vec::new());
        }
        let connection = Connection::new(query.min_connection);
        let mut steps = Steps(limits::TRANSFER_STEPS);
        let city = |first: &First| self.directory.city_of(first.half.destination);

        let firsts = ends.firsts(query.date.into(), &mut steps)?;
        let mut windows = HashMap::<StationIndex, Range<i64>>::default();
        for first in &firsts {
            let window = connection.window(&first.half);
            let all = windows.entry(city(first)).or_insert(window.clone());
            *all = all.start.min(window.start)..all.end.max(window.end);
        }
        let seconds = ends.seconds(&windows, &mut steps)?;

        let mut shortlist = Shortlist::new(query.limit);
        for first in &firsts {
            if let Some(seconds) = seconds.get(&city(first)) {
                join(first, seconds, connection, &mut shortlist, &mut steps)?;
            }
        }
        let itinerary = |Candidate { first, second }| Itinerary {
            rides: [first, second].map(|half| half.found(self)),
            min_connection: Duration::from_secs(connection.needs(first, second).unsigned_abs()),
        };
        Ok(shortlist.into_best().map(itinerary).collect())
    }
}

/// Offers `first` with each of a city's `seconds` that could make the shortlist.
fn join<'a>(
    &First { half: ref first, goes_on }: &'a First,
    seconds: &'a [Second],
    connection: Connection,
    shortlist: &mut Shortlist<'a>,
    steps: &mut Steps,
) -> Result<(), TransferError> {
    let window = connection.window(first);
    let missed = seconds.partition_point(|second| second.half.departure < window.start);
    for Second { half: second, soonest_arrival } in &seconds[missed..] {
        if second.departure >= window.end || !shortlist.admits(soonest_arrival - first.departure) {
            break;
        }
        steps.take(1)?;
        // Another day's run of the same train only helps where staying aboard does not.
        let pointless =
            first.trip.train == second.trip.train && (goes_on || first.day == second.day);
        if connection.joins(first, second) && !pointless {
            shortlist.offer(Candidate { first, second });
        }
    }
    Ok(())
}
