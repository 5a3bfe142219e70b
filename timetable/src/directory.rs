//! Finds stations by id, name, code or city.

use std::sync::Arc;

use foldhash::HashMap;
use railstock_stock::{Endpoint, Name, Plan, Station, Stop};
use smallvec::SmallVec;

use crate::rides::Call;
use crate::text::{self, clip, fold, plain};
use crate::{LookupError, StationEntry};

/// A position in the timetable's stations.
pub(crate) type StationIndex = u32;

pub(crate) type Stations = SmallVec<[StationIndex; 4]>;

#[derive(Debug, Default)]
pub(crate) struct Directory {
    /// Ids, and names that only one station has, exactly as the feed spells them.
    exact: HashMap<Name, StationIndex>,
    /// These four are keyed by folded text.
    aliases: HashMap<Box<[u8]>, Stations>,
    ids: HashMap<Box<[u8]>, Stations>,
    names: HashMap<Box<[u8]>, Stations>,
    cities: HashMap<Box<[u8]>, Stations>,
    /// These two are keyed by plain text, and tried last. The first has names and aliases.
    plain_names: HashMap<Box<[u8]>, Stations>,
    plain_cities: HashMap<Box<[u8]>, Stations>,
    entries: Vec<Entry>,
    /// For each station, the first of its city.
    first_in_city: Vec<StationIndex>,
}

/// A station, with its texts made plain for comparing.
#[derive(Debug)]
struct Entry {
    station: Arc<Station>,
    id: String,
    /// Its own comes first.
    names: Vec<String>,
    city: Option<String>,
}

impl Entry {
    fn new(entry: &StationEntry) -> Entry {
        let names = [&entry.station.name].into_iter().chain(&entry.aliases);
        Entry {
            station: entry.station.clone(),
            id: plain(&entry.station.id),
            names: names.map(|name| plain(name)).collect(),
            city: entry.city.as_deref().map(plain),
        }
    }
}

impl Directory {
    /// A station keeps its id from feed to feed, even if a later one gives it to another's stop.
    /// Callers then still mean the station.
    pub(crate) fn new(entries: &[StationEntry]) -> Directory {
        let mut directory = Directory::of_feed(entries);
        directory.exact.extend(entries.iter().map(|entry| entry.station.id.clone()).zip(0..));
        directory
    }

    /// For the fleet file, which means such an id as the feed does.
    pub(crate) fn of_feed(entries: &[StationEntry]) -> Directory {
        let mut directory =
            Directory { entries: entries.iter().map(Entry::new).collect(), ..Directory::default() };
        let add = |map: &mut HashMap<Box<[u8]>, Stations>, key: &str, index| {
            let stations = map.entry(fold(key)[..].into()).or_default();
            if stations.last() != Some(&index) {
                stations.push(index);
            }
        };
        for (index, entry) in (0..).zip(entries) {
            directory.exact.entry(entry.station.id.clone()).or_insert(index);
            directory.exact.extend(entry.members.iter().map(|id| (id.clone(), index)));
            for id in entry.members.iter().chain([&entry.station.id]) {
                add(&mut directory.ids, id, index);
            }
            add(&mut directory.names, &entry.station.name, index);
            entry.aliases.iter().for_each(|alias| add(&mut directory.aliases, alias, index));
            for name in &directory.entries[index as usize].names {
                add(&mut directory.plain_names, name, index);
            }
            let mut first = index;
            if let Some(city) = &entry.city {
                add(&mut directory.cities, city, index);
                add(&mut directory.plain_cities, &plain(city), index);
                first = directory.cities[&fold(city)[..]][0];
            }
            directory.first_in_city.push(first);
        }
        for stations in directory.names.values() {
            if let [only] = stations[..] {
                directory.exact.entry(entries[only as usize].station.name.clone()).or_insert(only);
            }
        }
        directory
    }

    /// The station that has this id, or a stop with it.
    pub(crate) fn with_id(&self, id: &str) -> Option<StationIndex> {
        self.exact.get(id).copied()
    }

    /// A plan's stops, which must be at these stations.
    pub(crate) fn calls(&self, plan: &Plan) -> Vec<Call> {
        let station = |stop: &Stop| self.with_id(&stop.station.id).unwrap_or(StationIndex::MAX);
        plan.stops.iter().map(|stop| Call::new(stop, station(stop))).collect()
    }

    pub(crate) fn city_count(&self) -> usize {
        self.cities.len()
    }

    /// A number that the stations of one city share. A station in no city has its own.
    pub(crate) fn city_of(&self, station: StationIndex) -> StationIndex {
        self.first_in_city[station as usize]
    }

    /// The one station that has this id, else this name.
    pub(crate) fn station(&self, text: &str) -> Result<StationIndex, LookupError> {
        if let Some(&index) = self.exact.get(text) {
            return Ok(index);
        }
        match self.lookup(text).map(Stations::as_slice) {
            Some(&[only]) => Ok(only),
            Some(several) => Err(self.ambiguous(text, several)),
            None => Err(self.unknown(text)),
        }
    }

    /// The station that has this id or name, else the stations of this city.
    pub(crate) fn station_or_city(&self, text: &str) -> Result<Stations, LookupError> {
        match self.city(text) {
            Some(stations) if !self.hides_city(text) => Ok(stations.clone()),
            _ => self.station(text).map(|index| Stations::from_slice(&[index])),
        }
    }

    /// A name without its accents means a city only if it means no station, and no other city.
    fn city(&self, text: &str) -> Option<&Stations> {
        let is_one_city = |all: &&Stations| all.iter().all(|&it| self.city_of(it) == all[0]);
        self.cities.get(&fold(text)[..]).or_else(|| {
            let unknown = Some(text).filter(|text| !self.knows(text))?;
            self.plain_cities.get(&fold(&plain(unknown))[..]).filter(is_one_city)
        })
    }

    pub(crate) fn endpoint(&self, text: &str) -> Result<Endpoint, LookupError> {
        let stations = self.station_or_city(text)?.into_iter();
        let ids = stations.map(|index| self.entries[index as usize].station.id.clone());
        Ok(Endpoint { label: text.trim().into(), stations: ids.collect() })
    }

    pub(crate) fn knows_city(&self, text: &str) -> bool {
        self.city(text).is_some()
    }

    /// Whether any station has this id, name or alias.
    pub(crate) fn knows(&self, text: &str) -> bool {
        self.lookup(text).is_some()
    }

    /// Whether a station comes before a city of this name. An id in other letter case does not.
    pub(crate) fn hides_city(&self, text: &str) -> bool {
        self.exact.contains_key(text) || self.names.contains_key(&fold(text)[..])
    }

    /// Stations whose id, name or city is like `query`, best first.
    pub(crate) fn find(&self, query: &str, limit: usize) -> Vec<StationIndex> {
        let query = clip(query.trim());
        let (exact, query) = (self.ids.get(&fold(query)[..]), plain(query));
        let mut ranked: Vec<_> = ((0..).zip(&self.entries))
            .filter_map(|(index, entry)| match exact {
                Some(stations) if stations.contains(&index) => Some((Rank::Exact, index)),
                _ => Some((rank(entry, &query)?, index)),
            })
            .collect();
        ranked.sort_unstable();
        ranked.into_iter().take(limit).map(|(_, index)| index).collect()
    }

    fn lookup(&self, text: &str) -> Option<&Stations> {
        let folded = fold(text);
        let mut as_spelt = [&self.names, &self.ids, &self.aliases].into_iter();
        (as_spelt.find_map(|map| map.get(&folded[..])))
            .or_else(|| self.plain_names.get(&fold(&plain(text))[..]))
    }

    fn listed(&self, stations: &[StationIndex]) -> String {
        text::list(stations.iter().map(|&index| label(&self.entries[index as usize].station)))
    }

    #[cold]
    fn ambiguous(&self, text: &str, stations: &[StationIndex]) -> LookupError {
        let (text, stations) = (clip(text), self.listed(stations));
        LookupError::AmbiguousStation(format!(
            "{text:?} names several stations; give the id of one: {stations}"
        ))
    }

    #[cold]
    fn unknown(&self, text: &str) -> LookupError {
        let text = clip(text);
        LookupError::UnknownStation(if let Some(stations) = self.city(text) {
            format!("{text:?} is a city; name one of its stations: {}", self.listed(stations))
        } else if self.entries.is_empty() {
            format!("no station is called {text:?}: no timetable has been imported")
        } else {
            match self.listed(&self.find(text, 5)) {
                near if near.is_empty() => format!("no station is called {text:?}"),
                near => format!("no station is called {text:?}; near matches: {near}"),
            }
        })
    }
}

fn label(station: &Station) -> String {
    format!("{} ({})", station.name, station.id)
}

/// How a station matches a query, best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Exact,
    City,
    Prefix { length: usize },
    Part { length: usize },
    Misspelt { edits: usize },
}

/// `query` is plain.
fn rank(entry: &Entry, query: &str) -> Option<Rank> {
    entry.names.iter().filter_map(|name| rank_by(name, entry, query)).min()
}

fn rank_by(name: &str, Entry { id, city, .. }: &Entry, query: &str) -> Option<Rank> {
    let length = name.chars().count();
    if name == query {
        Some(Rank::Exact)
    } else if city.as_deref() == Some(query) {
        Some(Rank::City)
    } else if name.starts_with(query) {
        Some(Rank::Prefix { length })
    } else if name.contains(query)
        || id.starts_with(query)
        || city.as_ref().is_some_and(|city| city.contains(query))
    {
        Some(Rank::Part { length })
    } else {
        // Half may be wrong. Each letter that the name lacks is an edit, and is cheaper to find.
        let most = length.max(query.chars().count()) / 2;
        let lacking = query.chars().filter(|&letter| !name.contains(letter)).count();
        let edits = (lacking <= most).then(|| strsim::osa_distance(name, query))?;
        (edits <= most).then_some(Rank::Misspelt { edits })
    }
}
