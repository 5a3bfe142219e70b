//! Turns trips into real trains, so that each has one stock.
//!
//! `ties` finds the pairs of trips that are one train. Trips that are tied, directly or not, make a
//! family, whose members need not all run on the same dates. So its dates are divided by which of
//! them run, and each `chain` of those that do is a departure.

mod chain;
mod ties;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use railstock_stock::{Consist, Name, Stop};

use self::chain::{Chain, Owners, Together};
use self::ties::{Finder, Kind, Tie};
use super::ImportError;
use super::assemble::Size;
use super::report::{Budget, Line, Report, Topic};
use super::stations::Stations;
use super::stop_times::Visit;
use super::transfers::Transfers;
use super::trips::FeedTrip;
use crate::calendar::DAY_SECONDS;
use crate::{Calendar, Listing, TrainId, text};

/// Comparing two calendars costs about as much as comparing this many calls.
const DIVIDING_COST: usize = 32;

/// One real train, or one branch of it, on the dates on which the feed lists it in one way.
pub(super) struct Departure {
    /// As printed.
    pub(super) numbers: Name,
    pub(super) listing: Listing,
    pub(super) stops: Vec<Stop>,
    pub(super) dates: Calendar,
    pub(super) line: Line<'static>,
    /// The position of an earlier departure that is another branch of its train.
    pub(super) other_branch: Option<usize>,
    pub(super) origin: Origin,
    /// Overrides the `[[assign]]` entries.
    pub(super) consist: Option<Arc<Consist>>,
}

/// All but the first are carried over from the previous timetable, with their train.
#[derive(Clone, Copy)]
pub(super) enum Origin {
    Feed,
    /// It stands in for the feed's.
    Run(TrainId),
    SetAside(TrainId),
    Kept(TrainId),
}

struct Builder<'a> {
    stations: &'a Stations,
    /// Those that a rule for transfers names.
    platforms: HashSet<&'a Name>,
    departures: Vec<Departure>,
    size: Size,
    /// What has been reported, as the trips that it is about.
    reported: HashSet<(Kind, Vec<usize>)>,
    report: &'a Report,
}

pub(super) fn form(
    mut trips: Vec<FeedTrip>,
    transfers: &Transfers,
    stations: &Stations,
    report: &Report,
) -> Result<Vec<Departure>, ImportError> {
    ties::mark_lines(&mut trips);
    let mut ties_of = HashMap::<usize, Vec<Tie>>::default();
    for tie in Finder::find(&trips, &transfers.links, report)? {
        [tie.from, tie.to].into_iter().for_each(|trip| ties_of.entry(trip).or_default().push(tie));
    }
    let (platforms, reported) = (transfers.platforms(), HashSet::default());
    let mut builder = Builder {
        stations,
        platforms,
        departures: Vec::new(),
        size: Size::default(),
        reported,
        report,
    };
    let (mut is_done, mut budget) = (vec![false; trips.len()], Budget::new());
    for first in 0..trips.len() {
        if is_done[first] {
            continue;
        }
        let (days, ties) = family(first, &ties_of);
        let mut all = Calendar::default();
        let dates = days.iter().map(|(&trip, days)| (trip, trips[trip].dates.shifted(-days)));
        let dates = Vec::from_iter(dates.inspect(|(_, dates)| all.add(dates)));
        let mut parts = vec![(Vec::new(), all)];
        for (trip, dates) in dates {
            budget.spend(parts.len() * DIVIDING_COST, trips[trip].numbers())?;
            dates.divide(&mut parts, trip);
            is_done[trip] = true;
        }
        for (running, dates) in parts {
            let days = BTreeMap::from_iter(running.iter().map(|&trip| (trip, days[&trip])));
            let is_among = |tie: &&Tie| days.contains_key(&tie.from) && days.contains_key(&tie.to);
            budget.spend(ties.len() + running.len(), trips[first].numbers())?;
            let ties = Vec::from_iter(ties.iter().filter(is_among).copied());
            let copies = ties.iter().filter(|tie| tie.kind == Kind::Copy).count();
            budget.spend(copies * running.len(), trips[first].numbers())?;
            builder.add(&Together { trips: &trips, days, ties }, &dates)?;
        }
    }
    Ok(builder.departures)
}

/// The trips that ties lead to, each with the days by which its service date is later than the
/// earliest, and the ties between them. One that would lead round to another day is dropped.
fn family(
    first: usize,
    ties_of: &HashMap<usize, Vec<Tie>>,
) -> (BTreeMap<usize, i64>, BTreeSet<Tie>) {
    let (mut days, mut ties, mut queue) =
        (BTreeMap::from([(first, 0)]), BTreeSet::new(), vec![first]);
    while let Some(trip) = queue.pop() {
        for &tie in ties_of.get(&trip).into_iter().flatten() {
            let (other, later) =
                if tie.from == trip { (tie.to, tie.days) } else { (tie.from, -tie.days) };
            let day = days[&trip] + later;
            queue.extend((!days.contains_key(&other)).then_some(other));
            if *days.entry(other).or_insert(day) == day {
                ties.insert(tie);
            }
        }
    }
    let earliest = days.values().copied().min().unwrap_or(0);
    days.values_mut().for_each(|day| *day -= earliest);
    (days, ties)
}

impl Builder<'_> {
    fn add(&mut self, together: &Together, dates: &Calendar) -> Result<(), ImportError> {
        let (chains, first, mut owners) =
            (together.chains(), self.departures.len(), Owners::default());
        for (position, chain) in chains.iter().enumerate() {
            chain.trips().for_each(|trip| owners.entry(trip).or_default().push(position));
        }
        // For each trip, the first chain that has it or a copy of it.
        let mut firsts = HashMap::from_iter(owners.iter().map(|(&trip, chains)| (trip, chains[0])));
        for tie in together.ties.iter().filter(|tie| tie.kind == Kind::Copy) {
            for (trip, copy) in [(tie.from, tie.to), (tie.to, tie.from)] {
                firsts.entry(trip).and_modify(|first| *first = owners[&copy][0].min(*first));
            }
        }
        for (position, chain) in chains.iter().enumerate() {
            let line = together.trips[chain.path[0]].line;
            self.size.add(chain.visits.len(), &[], dates).map_err(|cause| line.error(cause))?;
            let parts = together.parts(chain, position, &owners);
            let is_named = |visit: &Visit| self.platforms.contains(&visit.platform);
            let platforms = chain
                .visits
                .iter()
                .map(|it| if is_named(it) { it.platform.clone() } else { Name::default() });
            let platforms =
                if chain.visits.iter().any(is_named) { platforms.collect() } else { Vec::new() };
            // The run's service date is the earliest of its trips'.
            let days = chain.trips().map(|trip| together.days[&trip]).min().unwrap_or(0);
            let stop = |it: &Visit| {
                Visit { call: it.call.later(-days * DAY_SECONDS), ..it.clone() }.stop(self.stations)
            };
            let beside = chain.trips().map(|trip| firsts[&trip]).min().filter(|at| *at < position);
            let departure = Departure {
                numbers: together.printed(chain),
                listing: Listing {
                    id: parts[0].trip_id.clone(),
                    parts,
                    platforms,
                    merged_into: Vec::new(),
                },
                stops: chain.visits.iter().map(stop).collect(),
                dates: dates.shifted(days),
                line,
                other_branch: beside.map(|at| first + at),
                origin: Origin::Feed,
                consist: None,
            };
            self.describe(together, chain, &departure);
            self.departures.push(departure);
        }
        Ok(())
    }

    fn describe(&mut self, together: &Together, chain: &Chain, departure: &Departure) {
        let ids = |trips: &[usize]| {
            text::list(trips.iter().map(|&it| format!("{:?}", together.trips[it].part.trip_id)))
        };
        let Departure { numbers, stops, line, .. } = departure;
        let [from, to] = [0, stops.len() - 1].map(|stop| &stops[stop].station.name);
        if chain.path.len() > 1 && self.reported.insert((Kind::Continues, chain.path.clone())) {
            let warning = format!(
                "trips {} are joined, as train {numbers} from {from} to {to}",
                ids(&chain.path)
            );
            self.report.warn(Topic::Joined, line, warning);
        }
        let all = Vec::from_iter(chain.trips());
        if !chain.copies.is_empty() && self.reported.insert((Kind::Copy, all.clone())) {
            let warning = format!(
                "trips {} overlap, and are merged into one train {numbers} from {from} to {to}",
                ids(&all)
            );
            self.report.warn(Topic::Merged, line, warning);
        }
    }
}
