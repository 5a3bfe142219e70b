//! How long a change of train takes: by `transfers.txt` where that says, else by the usual times.

use std::ops::Range;
use std::time::Duration;

use foldhash::HashMap;
use railstock_stock::Name;

use super::halves::Half;
use crate::Timetable;
use crate::calendar::DAY_SECONDS;
use crate::directory::StationIndex;

/// The least time between two trains at one station, unless the feed or the caller gives one.
const USUAL_SECONDS: i64 = 15 * 60;
/// Added to that between two stations of a city.
const CROSSING_SECONDS: i64 = 60 * 60;
/// How long a passenger waits once ready to board: enough for any daily train to come once.
const WAIT_SECONDS: i64 = DAY_SECONDS;

/// The strictest comes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    /// In the usual time, even between two stations.
    Possible,
    Takes {
        seconds: u32,
    },
    Forbidden,
}

/// Where a passenger gets off or on. An empty name matches any.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TransferEnd {
    /// A position in the timetable's stations.
    pub station: u32,
    pub platform: Name,
    pub route: Name,
    pub trip: Name,
}

/// A row of `transfers.txt`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TransferRule {
    pub from: TransferEnd,
    pub to: TransferEnd,
    pub change: Change,
}

impl TransferEnd {
    /// `leg` is the one by which `half` reaches or leaves `stop`.
    fn matches(&self, half: &Half, stop: usize, leg: usize) -> bool {
        let is = |own: &Name, other: &Name| own.is_empty() || own == other;
        let listing = &half.trip.listing;
        (self.platform.is_empty() || listing.platforms.get(stop) == Some(&self.platform))
            && (listing.parts_on(leg))
                .any(|part| is(&self.trip, &part.trip_id) && is(&self.route, &part.route.id))
    }

    /// In GTFS a trip outranks any routes, and a route any platforms.
    fn specificity(&self) -> u8 {
        let of_route = if self.route.is_empty() { 0 } else { 3 };
        u8::from(!self.platform.is_empty()) + if self.trip.is_empty() { of_route } else { 9 }
    }
}

/// The positions of the rules, by the station, platform and trip that they are from.
#[derive(Debug, Default)]
pub(crate) struct RuleIndex(HashMap<(StationIndex, Name, Name), Vec<usize>>);

impl RuleIndex {
    pub(crate) fn new(rules: &[TransferRule]) -> RuleIndex {
        let mut index = RuleIndex::default();
        for (position, TransferRule { from, .. }) in rules.iter().enumerate() {
            let key = (from.station, from.platform.clone(), from.trip.clone());
            index.0.entry(key).or_default().push(position);
        }
        index
    }

    fn from(&self, first: &Half) -> Vec<usize> {
        let (mut found, any) = (Vec::new(), Name::default());
        let (listing, stop) = (&first.trip.listing, first.legs.range().end);
        for platform in listing.platforms.get(stop).into_iter().chain([&any]) {
            for trip in listing.parts_on(stop - 1).map(|part| &part.trip_id).chain([&any]) {
                let key = (first.destination, platform.clone(), trip.clone());
                found.extend(self.0.get(&key).into_iter().flatten());
            }
        }
        found
    }
}

/// The changes that are open to a passenger at the end of one ride.
pub(super) struct Changes<'a> {
    timetable: &'a Timetable,
    first: &'a Half<'a>,
    /// The caller's least time, in seconds.
    asked: Option<i64>,
    pub(super) rules: Vec<&'a TransferRule>,
}

impl<'a> Changes<'a> {
    pub(super) fn new(timetable: &'a Timetable, first: &'a Half, asked: Option<Duration>) -> Self {
        let seconds = |it: Duration| it.as_nanos().div_ceil(1_000_000_000).min(u32::MAX.into());
        let (all, stop) = (&timetable.contents.transfer_rules, first.legs.range().end);
        let positions =
            if all.is_empty() { Vec::new() } else { timetable.transfer_rules.from(first) };
        let rules = positions.into_iter().map(|position| &all[position]);
        let rules = rules.filter(|rule| rule.from.matches(first, stop, stop - 1)).collect();
        Changes { timetable, first, asked: asked.map(|it| seconds(it) as i64), rules }
    }

    /// The city where the ride ends, and those that a walk may lead to. One may come twice.
    pub(super) fn cities(&self) -> impl Iterator<Item = StationIndex> {
        let walks = self.rules.iter().map(|rule| rule.to.station);
        let others = walks.filter(|&station| station != self.first.destination);
        others.chain([self.first.destination]).map(|it| self.timetable.directory.city_of(it))
    }

    /// When a train that the passenger can change to might leave.
    pub(super) fn window(&self) -> Range<i64> {
        let (mut least, mut most) = (self.usual(), self.usual() + CROSSING_SECONDS);
        for seconds in self.rules.iter().filter_map(|rule| self.seconds(rule.change)) {
            (least, most) = (least.min(seconds), most.max(seconds));
        }
        self.first.arrival + least..self.first.arrival + most + WAIT_SECONDS
    }

    /// The least time for the change to `second`, if the passenger can make it.
    pub(super) fn to(&self, second: &Half) -> Option<i64> {
        let stop = second.legs.range().start;
        let rule = (self.rules.iter())
            .filter(|rule| rule.to.station == second.origin && rule.to.matches(second, stop, stop))
            .max_by_key(|rule| (rule.from.specificity() + rule.to.specificity(), rule.change));
        let city = |station| self.timetable.directory.city_of(station);
        let needs = match rule {
            Some(rule) => self.seconds(rule.change)?,
            None if second.origin == self.first.destination => self.usual(),
            None if city(second.origin) == city(self.first.destination) => {
                self.usual() + CROSSING_SECONDS
            }
            None => return None,
        };
        let ready = self.first.arrival + needs;
        (ready..ready + WAIT_SECONDS).contains(&second.departure).then_some(needs)
    }

    fn usual(&self) -> i64 {
        self.asked.unwrap_or(USUAL_SECONDS)
    }

    fn seconds(&self, change: Change) -> Option<i64> {
        match change {
            Change::Possible => Some(self.usual()),
            Change::Takes { seconds } => Some(self.asked.unwrap_or(0).max(seconds.into())),
            Change::Forbidden => None,
        }
    }
}
