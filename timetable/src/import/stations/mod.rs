//! Groups stops into stations.
//!
//! A station is a parent station with all that is in it. Stops of one name without a parent are
//! one station where they lie within a walk of each other, or of a parent station of that name.

mod identity;
mod locations;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use railstock_stock::{Name, Station};

use self::locations::{Kind, Location, Locations, Point};
use super::report::Report;
use super::{Feed, ImportError};
use crate::directory::StationIndex;
use crate::text::fold_to_string;
use crate::{StationEntry, Timetable, limits};

const WALK_METRES: f64 = 500.0;

pub(super) struct Stations {
    /// By id.
    pub(super) entries: Vec<StationEntry>,
    /// By every `stop_id`.
    pub(super) sites: HashMap<Name, Site>,
    /// For each station of the previous timetable, the one that it is now or is a part of.
    pub(super) successors: Vec<Option<StationIndex>>,
}

/// A stop, as a trip calls at it.
pub(super) struct Site {
    pub(super) index: StationIndex,
    /// The station's, if the feed says.
    pub(super) point: Option<Point>,
    /// The stop's id, unless it stands for the whole station.
    pub(super) platform: Name,
}

/// The stops of one station.
struct Group<'a> {
    /// The parent station, else the stop with the lowest id.
    head: &'a Location,
    /// With the head.
    all: Vec<&'a Location>,
}

impl Stations {
    /// `zone` is the agencies'.
    pub(super) fn read(
        feed: &Feed,
        zone: &Name,
        previous: &Timetable,
        report: &Report,
    ) -> Result<Stations, ImportError> {
        let locations = locations::read(feed, report)?;
        let groups = groups(&locations, report)?;
        let (ids, successors) = identity::assign(&groups, previous.stations(), &locations, report);
        let mut sorted = Vec::from_iter(ids.iter().zip(&groups));
        sorted.sort_by_key(|(id, _)| *id);

        let position = |group: usize| sorted.partition_point(|(id, _)| **id < ids[group]) as u32;
        let successors = successors.into_iter().map(|group| group.map(position)).collect();
        let mut stations = Stations { entries: Vec::new(), sites: HashMap::default(), successors };
        sorted.iter().for_each(|(id, group)| stations.add(id, group, zone));
        Ok(stations)
    }

    fn add(&mut self, id: &Name, Group { head, all }: &Group, zone: &Name) {
        let zone = head.zone.as_ref().unwrap_or(zone).clone();
        let station = Arc::new(Station { id: id.clone(), name: head.name.clone(), zone });
        let index = self.entries.len() as StationIndex;
        let (mut members, mut aliases) = (BTreeSet::new(), BTreeSet::new());
        for stop in all {
            let is_whole = stop.kind == Kind::Station || all.len() == 1;
            let platform = if is_whole { Name::default() } else { stop.id.clone() };
            let site = Site { index, point: head.point, platform };
            self.sites.insert(stop.id.clone(), site);
            members.extend((stop.id != *id).then(|| stop.id.clone()));
            aliases.insert(&stop.code);
            // A platform's own name may be only "Platform 1".
            aliases.extend(stop.translations.iter().filter(|_| stop.name == head.name));
        }
        let aliases = aliases.into_iter().filter(|it| !it.is_empty() && **it != head.name);
        self.entries.push(StationEntry {
            station,
            city: None,
            members: members.into_iter().collect(),
            aliases: aliases.take(limits::ALIASES).cloned().collect(),
            position: head.position,
        });
    }
}

/// GTFS nests two deep at most: a boarding area, on a platform, in a station.
fn outermost<'a>(
    start: &'a Location,
    locations: &'a Locations,
) -> Result<&'a Location, ImportError> {
    let mut location = start;
    for _ in 0..=2 {
        let Some(parent) = &location.parent else { return Ok(location) };
        let unknown = || location.line.error(format!("parent_station {parent:?} is not a stop_id"));
        location = locations.get(parent).ok_or_else(unknown)?;
    }
    Err(start.line.error("parent_station leads round in a circle, or more than two levels up"))
}

fn groups<'a>(locations: &'a Locations, report: &Report) -> Result<Vec<Group<'a>>, ImportError> {
    let mut inside = BTreeMap::<&Name, Vec<&Location>>::new();
    for location in locations.values() {
        let outer = report.ok(outermost(location, locations)).unwrap_or(location);
        inside.entry(&outer.id).or_default().push(location);
    }
    // For each name, the parent stations and the other stops.
    let mut namesakes = BTreeMap::<String, [Vec<&Location>; 2]>::new();
    for outer in inside.keys().map(|id| &locations[*id]).filter(|it| it.kind != Kind::Other) {
        if outer.name.is_empty() {
            report.problem(outer.line.error("stop_name is empty"));
        }
        let [parents, stops] = namesakes.entry(fold_to_string(&outer.name)).or_default();
        if outer.kind == Kind::Station {
            parents.push(outer)
        } else {
            stops.push(outer)
        }
        outer.line.limit(stops.len(), limits::NAMESAKES, "stops of one name")?;
    }

    let mut groups = Vec::new();
    for [parents, mut stops] in namesakes.into_values() {
        stops.reverse();
        let mut heads = parents.into_iter();
        while let Some(head) = heads.next().or_else(|| stops.pop()) {
            let outers = within_a_walk(head, &mut stops).into_iter();
            let all = outers.flat_map(|outer| &inside[&outer.id]).copied().collect();
            groups.push(Group { head, all });
        }
    }
    Ok(groups)
}

/// `first`, and those of `others` that a chain of short walks leads to, which it takes out.
fn within_a_walk<'a>(first: &'a Location, others: &mut Vec<&'a Location>) -> Vec<&'a Location> {
    let mut group = vec![first];
    let mut next = 0;
    while let Some(here) = group.get(next).and_then(|stop| stop.point) {
        let near =
            |stop: &mut &Location| stop.point.is_some_and(|it| here.metres_to(it) <= WALK_METRES);
        group.extend(others.extract_if(.., near));
        next += 1;
    }
    group
}
