//! Finds the shortest itineraries with one change of train. `docs/api.md` has the rules.
//!
//! It lists the rides out of the origin, then the rides into the destination from the cities that
//! those reach, and joins the two lists city by city. Once it has enough itineraries, the longest
//! of them rules out nearly every other pair unseen. Instants are seconds since 1970.

mod halves;
mod rules;
mod shortlist;

use std::ops::Range;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use jiff::civil::Date;
use smallvec::SmallVec;

use self::halves::{Ends, First, Second};
use self::rules::Changes;
pub(crate) use self::rules::RuleIndex;
pub use self::rules::{Change, TransferEnd, TransferRule};
use self::shortlist::{Candidate, Shortlist};
use crate::directory::StationIndex;
use crate::{Found, LookupError, RunKey, Timetable, limits};

#[derive(Clone, Copy, Debug)]
pub struct TransferQuery<'a> {
    /// A station's id or name, or a city.
    pub origin: &'a str,
    pub destination: &'a str,
    /// The local date of the first departure.
    pub date: Date,
    /// The least time between two trains, even where `transfers.txt` allows less.
    pub min_connection: Option<Duration>,
    pub limit: usize,
    /// Rides that no itinerary may use, each as its run and legs.
    pub left_out: Option<&'a HashSet<(RunKey, Range<usize>)>>,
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

impl Timetable {
    /// The shortest itineraries with one change of train, shortest first.
    pub fn transfers(&self, query: &TransferQuery) -> Result<Vec<Itinerary>, TransferError> {
        let ends = Ends::new(self, query)?;
        if ends.are_in_one_city() {
            return Ok(Vec::new());
        }
        let mut steps = Steps(limits::TRANSFER_STEPS);
        let firsts = ends.firsts(query.date.into(), &mut steps)?;
        let mut windows = HashMap::<StationIndex, Range<i64>>::default();
        let mut onward = Vec::with_capacity(firsts.len());
        for first in &firsts {
            let changes = Changes::new(self, &first.half, query.min_connection);
            steps.take(changes.rules.len())?;
            let mut cities: SmallVec<[_; 2]> =
                changes.cities().filter(|it| !ends.is_in(*it)).collect();
            cities.sort_unstable();
            cities.dedup();
            for &city in &cities {
                let window = changes.window();
                let all = windows.entry(city).or_insert(window.clone());
                *all = all.start.min(window.start)..all.end.max(window.end);
            }
            onward.push((first, changes, cities));
        }
        let seconds = ends.seconds(&windows, &mut steps)?;

        let mut shortlist = Shortlist::new(query.limit);
        for (first, changes, cities) in &onward {
            for seconds in cities.iter().filter_map(|city| seconds.get(city)) {
                join(first, seconds, changes, &mut shortlist, &mut steps)?;
            }
        }
        let itinerary = |Candidate { first, second, least_seconds }| Itinerary {
            rides: [first, second].map(|half| half.found(self)),
            min_connection: Duration::from_secs(least_seconds.unsigned_abs()),
        };
        Ok(shortlist.into_best().map(itinerary).collect())
    }
}

/// Offers `first` with each of a city's `seconds` that could make the shortlist.
fn join<'a>(
    &First { half: ref first, goes_on }: &'a First,
    seconds: &'a [Second],
    changes: &Changes,
    shortlist: &mut Shortlist<'a>,
    steps: &mut Steps,
) -> Result<(), TransferError> {
    let window = changes.window();
    let missed = seconds.partition_point(|second| second.half.departure < window.start);
    for Second { half: second, soonest_arrival } in &seconds[missed..] {
        if second.departure >= window.end || !shortlist.admits(soonest_arrival - first.departure) {
            break;
        }
        // Passing over a rule costs far less than trying a connection.
        steps.take(1 + changes.rules.len() / 16)?;
        // Another day's run of the same train only helps where staying aboard does not.
        let pointless =
            first.trip.train == second.trip.train && (goes_on || first.day == second.day);
        if let Some(least_seconds) = changes.to(second).filter(|_| !pointless) {
            shortlist.offer(Candidate { first, second, least_seconds });
        }
    }
    Ok(())
}
