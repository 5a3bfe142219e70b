//! Reads `agency.txt` and `stops.txt`, and groups stops into stations.
//!
//! A station is a parent station with all that is in it, or else the stops of one name that lie
//! within a walk of each other.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use railstock_stock::{Name, Station};

use super::report::Line;
use super::table::{Field, Table};
use super::{Feed, ImportError};
use crate::text::fold_to_string;
use crate::zone::Zone;
use crate::{StationEntry, Timetable, limits};

const WALK_METRES: f64 = 500.0;
const EARTH_RADIUS_METRES: f64 = 6_371_000.0;

pub(super) struct Stations {
    /// The agencies' time zone.
    pub(super) zone: Name,
    /// By id.
    pub(super) entries: Vec<StationEntry>,
    /// By every `stop_id`.
    pub(super) sites: HashMap<Name, Arc<Site>>,
}

/// A station, and where it is if the feed says.
pub(super) struct Site {
    pub(super) station: Arc<Station>,
    pub(super) point: Option<Point>,
}

/// A position in space, in metres from the centre of the earth.
#[derive(Clone, Copy)]
pub(super) struct Point([f64; 3]);

impl Point {
    fn new(latitude: f64, longitude: f64) -> Point {
        let (north, east) = (latitude.to_radians(), longitude.to_radians());
        let direction = [north.cos() * east.cos(), north.cos() * east.sin(), north.sin()];
        Point(direction.map(|part| part * EARTH_RADIUS_METRES))
    }

    /// In a straight line, which between neighbouring stops is as good as over the ground.
    pub(super) fn metres_to(self, other: Point) -> f64 {
        self.0.iter().zip(other.0).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt()
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Stop,
    Station,
    /// An entrance, a node on a footpath, or a part of a platform.
    Other,
}

/// A row of `stops.txt`.
struct Location {
    id: Name,
    /// Empty where GTFS allows, as on a boarding area.
    name: Name,
    kind: Kind,
    parent: Option<Name>,
    point: Option<Point>,
    zone: Option<Name>,
    line: Line<'static>,
}

type Locations = BTreeMap<Name, Location>;

impl Stations {
    pub(super) fn read(feed: &Feed, previous: &Timetable) -> Result<Stations, ImportError> {
        let zone = read_agency_zone(feed)?;
        let locations = read_locations(feed)?;
        let mut inside = HashMap::<&Name, Vec<&Name>>::default();
        for location in locations.values() {
            inside.entry(&outermost(location, &locations)?.id).or_default().push(&location.id);
        }
        let old_ids: HashSet<_> =
            previous.stations().iter().map(|entry| &entry.station.id).collect();

        let mut stations = Stations { zone, entries: Vec::new(), sites: HashMap::default() };
        for group in groups(&locations)? {
            // A station keeps its id when a platform with a lower one is opened.
            let head = group.iter().min_by_key(|stop| (!old_ids.contains(&stop.id), &stop.id));
            let Some(head) = head else { continue };
            let ids = group.iter().flat_map(|stop| &inside[&stop.id]);
            stations.add(head, ids.copied().cloned().collect());
        }
        stations.entries.sort_by(|a, b| a.station.id.cmp(&b.station.id));
        Ok(stations)
    }

    fn add(&mut self, head: &Location, mut ids: Vec<Name>) {
        let zone = head.zone.as_ref().unwrap_or(&self.zone).clone();
        let station = Arc::new(Station { id: head.id.clone(), name: head.name.clone(), zone });
        let site = Arc::new(Site { station: station.clone(), point: head.point });
        self.sites.extend(ids.iter().map(|id| (id.clone(), site.clone())));
        ids.retain(|id| *id != head.id);
        ids.sort();
        self.entries.push(StationEntry { station, city: None, members: ids });
    }
}

fn read_agency_zone(feed: &Feed) -> Result<Name, ImportError> {
    let mut table = Table::required(feed, "agency.txt")?;
    let [column] = table.columns(["agency_timezone"])?;
    let mut first = None;
    while table.advance()? {
        let zone = zone_name(table.get(column))?;
        if *first.get_or_insert_with(|| zone.clone()) != zone {
            return Err(table
                .get(column)
                .error("is not the first agency's; GTFS has one zone for all"));
        }
    }
    first.ok_or_else(|| ImportError::in_file("agency.txt", "there is no agency"))
}

fn zone_name(field: Field) -> Result<Name, ImportError> {
    Zone::proper_name(field.text)
        .ok_or_else(|| field.error("is not an IANA time zone, like Asia/Shanghai"))
}

fn read_locations(feed: &Feed) -> Result<Locations, ImportError> {
    let mut table = Table::required(feed, "stops.txt")?;
    let [id, name] = table.columns(["stop_id", "stop_name"])?;
    let [kind, parent, latitude, longitude, zone] = table.optional_columns([
        "location_type",
        "parent_station",
        "stop_lat",
        "stop_lon",
        "stop_timezone",
    ])?;
    let mut locations = Locations::new();
    while table.advance()? {
        let latitude = table.get(latitude).optional(Field::degrees)?;
        let longitude = table.get(longitude).optional(Field::degrees)?;
        let location = Location {
            id: table.get(id).name()?,
            name: table.get(name).optional(Field::name)?.unwrap_or_default(),
            kind: match table.get(kind).code_or_zero(4)? {
                0 => Kind::Stop,
                1 => Kind::Station,
                _ => Kind::Other,
            },
            parent: table.get(parent).optional(Field::name)?,
            point: latitude.zip(longitude).map(|(north, east)| Point::new(north, east)),
            zone: table.get(zone).optional(zone_name)?,
            line: table.line(),
        };
        if locations.insert(location.id.clone(), location).is_some() {
            return Err(table.get(id).error("appears twice"));
        }
        table.line().limit(locations.len(), limits::RECORDS, "stops")?;
    }
    Ok(locations)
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

/// For each station, the outermost locations that make it.
fn groups(locations: &Locations) -> Result<Vec<Vec<&Location>>, ImportError> {
    let mut groups = Vec::new();
    let mut namesakes = HashMap::<String, Vec<&Location>>::default();
    for location in locations.values().filter(|it| it.parent.is_none() && it.kind != Kind::Other) {
        if location.name.is_empty() {
            return Err(location.line.error("stop_name is empty"));
        }
        if location.kind == Kind::Station {
            groups.push(vec![location]);
        } else {
            let stops = namesakes.entry(fold_to_string(&location.name)).or_default();
            stops.push(location);
            location.line.limit(stops.len(), limits::NAMESAKES, "stops of one name")?;
        }
    }
    for mut stops in namesakes.into_values() {
        while let Some(first) = stops.pop() {
            groups.push(within_a_walk(first, &mut stops));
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
