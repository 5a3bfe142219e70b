//! Finds the pairs of trips that are one train: copies, and trips that follow on.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use railstock_stock::Name;

use crate::Calendar;
use crate::calendar::DAY_SECONDS;
use crate::directory::StationIndex;
use crate::import::ImportError;
use crate::import::overlap::{self, DRIFT_SECONDS, Overlap, TOLERANCE_SECONDS};
use crate::import::report::{Budget, Report, Topic, too_alike};
use crate::import::transfers::Link;
use crate::import::trips::FeedTrip;
use crate::limits;
use crate::numbers::{self, Numbers};
use crate::rides::Call;

/// The longest that a train stands between two trips, where `transfers.txt` links them,
const LINKED_WAIT_SECONDS: i64 = 12 * 60 * 60;
/// and where only their block and number do.
const BLOCK_WAIT_SECONDS: i64 = 3 * 60 * 60;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Kind {
    /// They have one number, and overlap in stops and times.
    Copy,
    /// Passengers stay aboard from the end of the first for the second.
    Continues,
}

/// `from` and `to` are positions of trips.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Tie {
    pub(super) from: usize,
    pub(super) to: usize,
    /// The service date of `to` is this much later.
    pub(super) days: i64,
    pub(super) kind: Kind,
}

/// A "number" that starts from one station three times in a day is a line's name.
pub(super) fn mark_lines(trips: &mut [FeedTrip]) {
    for namesakes in trips.chunk_by_mut(|a, b| a.numbers() == b.numbers()) {
        // For each station, the dates with one start at least, and with two.
        let (mut starts, mut is_line) = (HashMap::<_, [Calendar; 2]>::default(), false);
        let mut rest = &*namesakes;
        while let Some(first) = rest.first().map(FeedTrip::departure_seconds) {
            // Copies start together, and count once.
            let is_near =
                |it: &FeedTrip| i64::from(it.departure_seconds() - first) <= TOLERANCE_SECONDS;
            let (trips, later) = rest.split_at(rest.partition_point(is_near));
            rest = later;
            let mut dates = HashMap::<_, Calendar>::default();
            trips
                .iter()
                .for_each(|it| dates.entry(it.visits[0].call.station).or_default().add(&it.dates));
            for (station, dates) in dates {
                let [once, twice] = starts.entry(station).or_default();
                is_line |= twice.overlaps(&dates);
                twice.add(&once.intersection(&dates));
                once.add(&dates);
            }
        }
        namesakes.iter_mut().for_each(|trip| trip.part.is_line |= is_line);
    }
}

pub(super) struct Finder<'a> {
    trips: &'a [FeedTrip],
    /// These three have an entry for each trip.
    numbers: Vec<Numbers>,
    calls: Vec<Vec<Call>>,
    spans: Vec<[i64; 2]>,
    ties: BTreeSet<Tie>,
    budget: Budget,
    report: &'a Report,
}

impl<'a> Finder<'a> {
    pub(super) fn find(
        trips: &'a [FeedTrip],
        links: &[Link],
        report: &'a Report,
    ) -> Result<BTreeSet<Tie>, ImportError> {
        let span =
            |it: &FeedTrip| [it.dates.first(), it.dates.last()].map(|it| it.map_or(0, |it| it.0));
        let mut finder = Finder {
            trips,
            numbers: trips.iter().map(|trip| numbers::read(trip.numbers())).collect(),
            calls: trips.iter().map(|it| it.visits.iter().map(|it| it.call).collect()).collect(),
            spans: trips.iter().map(span).collect(),
            ties: BTreeSet::new(),
            budget: Budget::new(),
            report,
        };
        finder.find_copies()?;
        finder.find_linked(links)?;
        finder.find_in_blocks(links)?;
        Ok(finder.ties)
    }

    /// Of two trips that overlap, one begins or ends at a call of the other, unless they both come
    /// from and go to different places. So only the ends are indexed.
    fn find_copies(&mut self) -> Result<(), ImportError> {
        let mut ends = HashMap::<(Name, StationIndex), Vec<(i64, usize, Call)>>::default();
        for (trip, calls) in self.calls.iter().enumerate() {
            let (first, last) = (calls[0], calls[calls.len() - 1]);
            for (call, seconds) in [(first, first.departure_seconds), (last, last.arrival_seconds)]
            {
                for number in &self.numbers[trip] {
                    let there = ends.entry((number.serial.clone(), call.station)).or_default();
                    let time = i64::from(seconds) % DAY_SECONDS;
                    there
                        .extend([-DAY_SECONDS, 0, DAY_SECONDS].map(|day| (time + day, trip, call)));
                }
            }
        }
        ends.values_mut().for_each(|there| there.sort_by_key(|(time, ..)| *time));

        for trip in 0..self.trips.len() {
            let mut near = BTreeSet::new();
            // A line's trains may follow within minutes, and only exact twins deserve a warning.
            let slack = if self.trips[trip].part.is_line { 0 } else { DRIFT_SECONDS };
            for (number, call) in self.numbers[trip]
                .iter()
                .flat_map(|it| self.calls[trip].iter().map(move |call| (it, call)))
            {
                let Some(there) = ends.get(&(number.serial.clone(), call.station)) else {
                    continue;
                };
                let arrival = i64::from(call.arrival_seconds) % DAY_SECONDS;
                let departure = arrival + i64::from(call.departure_seconds - call.arrival_seconds);
                let from = there.partition_point(|(time, ..)| *time < arrival - slack);
                let to = there.partition_point(|(time, ..)| *time <= departure + slack);
                self.budget.spend(to - from, self.trips[trip].numbers())?;
                let others = there[from..to]
                    .iter()
                    .map(|(_, other, end)| (*other, overlap::days_apart(call, end)));
                // The repeats that `frequencies.txt` makes of one trip are not copies.
                let id = |trip: usize| &self.trips[trip].part.trip_id;
                near.extend(others.filter(|&(other, days)| {
                    id(other) != id(trip) && self.meet(trip, other, days)
                }));
            }
            for (other, days) in near {
                self.budget.spend(
                    self.calls[trip].len() * self.calls[other].len(),
                    self.trips[trip].numbers(),
                )?;
                self.compare(trip, other, days)?;
            }
        }
        Ok(())
    }

    fn compare(&mut self, from: usize, to: usize, days: i64) -> Result<(), ImportError> {
        let (a, b) = (&self.trips[from], &self.trips[to]);
        let Some(overlap) = Overlap::in_time(&self.calls[from], &self.calls[to], days) else {
            return Ok(());
        };
        // Two railways may put the same train in different categories.
        let is_close = |&(i, j): &(usize, usize)| {
            overlap::gap(&self.calls[from][i], &self.calls[to][j], days * DAY_SECONDS)
                <= TOLERANCE_SECONDS
        };
        let is_namesake = self.share_a_number(from, to)
            || (overlap.is_nested() && overlap.shared.iter().all(is_close));
        if !is_namesake || a.part.route.is_bus() != b.part.route.is_bus() {
            return Ok(());
        }
        if !a.part.is_line && !b.part.is_line {
            let (from, to, days) = if from < to { (from, to, days) } else { (to, from, -days) };
            return self.add(Tie { from, to, days, kind: Kind::Copy });
        }
        // The shorter trip's ends are calls of the longer, so it is the longer that finds it.
        if overlap.is_nested() && (a.visits.len(), to) > (b.visits.len(), from) {
            let (one, other, name) = (&a.part.trip_id, &b.part.trip_id, a.numbers());
            let warning = format!(
                "trips {one:?} and {other:?} make the same calls, and each gets a stock of its own, \
                 since {name:?} is a line's name; if they are one train, give them a number or leave one out"
            );
            self.report.warn(Topic::Other, a.line, warning);
        }
        Ok(())
    }

    fn find_linked(&mut self, links: &[Link]) -> Result<(), ImportError> {
        let mut by_id = HashMap::<&Name, Vec<usize>>::default();
        for (position, trip) in self.trips.iter().enumerate() {
            by_id.entry(&trip.part.trip_id).or_default().push(position);
        }
        for link in links.iter().filter(|link| link.stays_aboard) {
            let (Some(firsts), Some(seconds)) = (by_id.get(&link.from), by_id.get(&link.to)) else {
                let missing = if by_id.contains_key(&link.from) { &link.to } else { &link.from };
                let warning = format!(
                    "trip {missing:?} is not in trips.txt or is left out, so nothing is joined to it"
                );
                self.report.warn(Topic::LeftOut, link.line, warning);
                continue;
            };
            self.budget.spend(firsts.len() * seconds.len(), &link.from)?;
            let mut is_joined = false;
            for &from in firsts {
                let next = seconds.iter().filter_map(|&to| self.continuation(from, to)).min();
                if let Some((_, tie)) = next.filter(|(wait, _)| *wait <= LINKED_WAIT_SECONDS) {
                    self.add(tie)?;
                    is_joined = true;
                }
            }
            if !is_joined {
                let Link { from, to, .. } = link;
                let warning = format!(
                    "trips {from:?} and {to:?} are not joined, since the second does not leave from \
                     the end of the first within 12 hours, or only one is a bus"
                );
                self.report.warn(Topic::Other, link.line, warning);
            }
        }
        Ok(())
    }

    fn find_in_blocks(&mut self, links: &[Link]) -> Result<(), ImportError> {
        let alighting = links.iter().filter(|link| !link.stays_aboard);
        let alighting: HashSet<_> = alighting.map(|link| (&link.from, &link.to)).collect();
        let trips = self.trips;
        let in_blocks =
            || trips.iter().enumerate().filter(|(_, it)| !it.block.is_empty() && !it.part.is_line);
        let mut starts = HashMap::<_, Vec<usize>>::default();
        for (position, trip) in in_blocks() {
            starts.entry((&trip.block, trip.visits[0].call.station)).or_default().push(position);
        }
        for (from, trip) in in_blocks() {
            let end = trip.visits[trip.visits.len() - 1].call.station;
            for &to in starts.get(&(&trip.block, end)).into_iter().flatten() {
                self.budget.spend(1, trip.numbers())?;
                if self.share_a_number(from, to)
                    && !alighting.contains(&(&trip.part.trip_id, &trips[to].part.trip_id))
                    && let Some((..=BLOCK_WAIT_SECONDS, tie)) = self.continuation(from, to)
                {
                    self.add(tie)?;
                }
            }
        }
        Ok(())
    }

    /// With the seconds that the train stands between the two.
    fn continuation(&self, from: usize, to: usize) -> Option<(i64, Tie)> {
        let (end, start) = (self.calls[from].last()?, self.calls[to][0]);
        let wait = i64::from(start.departure_seconds) - i64::from(end.arrival_seconds);
        let tie = Tie { from, to, days: -wait.div_euclid(DAY_SECONDS), kind: Kind::Continues };
        let [a, b] = [from, to].map(|trip| self.trips[trip].part.route.is_bus());
        (from != to && end.station == start.station && a == b)
            .then_some((wait.rem_euclid(DAY_SECONDS), tie))
    }

    fn share_a_number(&self, a: usize, b: usize) -> bool {
        self.numbers[a].iter().any(|one| self.numbers[b].iter().any(|other| one.may_be(other)))
    }

    /// Whether `b` ever runs `days` after `a`.
    fn meet(&self, a: usize, b: usize, days: i64) -> bool {
        let ([first, last], [from, to]) = (self.spans[a], self.spans[b]);
        let (a, b) = (&self.trips[a].dates, &self.trips[b].dates);
        first + days <= to
            && from <= last + days
            && if days == 0 { a.overlaps(b) } else { a.shifted(days).overlaps(b) }
    }

    fn add(&mut self, tie: Tie) -> Result<(), ImportError> {
        if self.meet(tie.from, tie.to, tie.days) {
            self.ties.insert(tie);
        }
        match self.ties.len() > limits::CANDIDATES {
            true => Err(too_alike(self.trips[tie.from].numbers())),
            false => Ok(()),
        }
    }
}
