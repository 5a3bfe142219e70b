//! How the feed lists a run. One real train may be several GTFS trips: copies of each other, or
//! stretches that follow on.

use std::ops::Range;
use std::sync::Arc;

use railstock_stock::Name;

use crate::text::fold;
use crate::{TrainId, numbers};

/// A row of `routes.txt`. What the feed does not say is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Route {
    pub id: Name,
    pub short_name: Name,
    pub long_name: Name,
    pub route_type: Option<u32>,
    pub agency_id: Name,
    pub agency_name: Name,
}

impl Route {
    /// "rail" or "bus", by GTFS's basic and extended route types.
    pub(crate) fn mode(&self) -> Option<&'static str> {
        match self.route_type? {
            2 | 100..200 => Some("rail"),
            3 | 200..300 | 700..800 => Some("bus"),
            _ => None,
        }
    }

    pub(crate) fn is_bus(&self) -> bool {
        self.mode() == Some("bus")
    }
}

/// Where a train splits or joins, the runs of its branches share the trip of the common stretch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sharing {
    Own,
    /// It is shared, and its names mean this run where they could mean either.
    First,
    Later,
}

/// A GTFS trip, as a part of a run.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Part {
    pub trip_id: Name,
    /// Its printed numbers, and then any other name that it answers to. There is at least one.
    pub names: Vec<Name>,
    /// Whether its "number" is only a line's name, which other trains have too.
    pub is_line: bool,
    pub route: Arc<Route>,
    /// The run's legs that it covers.
    pub legs: Range<usize>,
    pub sharing: Sharing,
}

/// The run that now sells a train, as seen from one that was sold as the same train before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MergedInto {
    pub train: TrainId,
    /// Its service date is this much later.
    pub days: i32,
    /// The version of the timetable before the one that merged them.
    pub after: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Listing {
    /// The `trip_id` that stands for the whole.
    pub id: Name,
    /// It is empty only for a merged run, which no name or search leads to.
    pub parts: Vec<Part>,
    /// For each stop its `stop_id`, where `transfers.txt` names that platform. It may be empty.
    pub platforms: Vec<Name>,
    /// Several, where the train has branches.
    pub merged_into: Vec<MergedInto>,
}

impl Listing {
    /// A run that is one trip, of which no more is known than this.
    pub fn single(id: Name, numbers: &Name, stops: usize) -> Listing {
        let part = Part {
            trip_id: id.clone(),
            names: vec![numbers.clone()],
            is_line: false,
            route: Arc::default(),
            legs: 0..stops.saturating_sub(1),
            sharing: Sharing::Own,
        };
        Listing { id, parts: vec![part], ..Listing::default() }
    }

    pub(crate) fn is_merged(&self) -> bool {
        !self.merged_into.is_empty()
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &Name> {
        self.parts.iter().flat_map(|part| &part.names)
    }

    /// The parts that make this run differ from the other branches of its train.
    pub(crate) fn own_parts(&self) -> impl Iterator<Item = &Part> {
        let has_own = self.parts.iter().any(|part| part.sharing == Sharing::Own);
        self.parts.iter().filter(move |part| part.sharing == Sharing::Own || !has_own)
    }

    pub(crate) fn parts_on(&self, leg: usize) -> impl Iterator<Item = &Part> {
        self.parts.iter().filter(move |part| part.legs.contains(&leg))
    }

    /// Whether an earlier branch of its train runs over all of `legs` too.
    pub(crate) fn is_later(&self, mut legs: Range<usize>) -> bool {
        legs.all(|leg| self.parts_on(leg).any(|part| part.sharing == Sharing::Later))
    }

    /// Whether the feed has one trip over all of `legs` that it calls just that.
    pub(crate) fn is_written(&self, name: &str, legs: Range<usize>) -> bool {
        let folded = fold(name);
        self.parts_on(legs.start).any(|part| {
            let mut written = part.names.iter().flat_map(|printed| numbers::written(printed));
            part.sharing != Sharing::Later
                && legs.end <= part.legs.end
                && (part.trip_id == name || written.any(|it| fold(it) == folded))
        })
    }
}
