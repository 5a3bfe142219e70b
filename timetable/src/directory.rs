//! Finds stations by id, name or city.

use std::sync::Arc;

use foldhash::HashMap;
use railstock_stock::{Endpoint, Name, Station};
use smallvec::SmallVec;

use crate::text::{self, clip, fold, fold_to_string};
use crate::{LookupError, StationEntry};

/// A position in the timetable's stations.
pub(crate) type StationIndex = u32;

pub(crate) type Stations = SmallVec<[StationIndex; 4]>;

#[derive(Debug, Default)]
pub(crate) struct Directory {
    /// Ids, and names that only one station has, exactly as the feed spells them.
    exact: HashMap<Name, StationIndex>,
    /// These three are keyed by folded text.
    ids: HashMap<Box<[u8]>, Stations>,
    names: HashMap<Box<[u8]>, Stations>,
    cities: HashMap<Box<[u8]>, Stations>,
    entries: Vec<Entry>,
    /// For each station, the first of its city.
    first_in_city: Vec<StationIndex>,
}

/// A station, with its texts folded for comparing.
#[derive(Debug)]
struct Entry {
    station: Arc<Station>,
    id: String,
    name: String,
    city: Option<String>,
}

impl Entry {
    fn new(entry: &StationEntry) -> Entry {
        Entry {
            station: entry.station.clone(),
            id: fold_to_string(&entry.station.id),
            name: fold_to_string(&entry.station.name),
            city: entry.city.as_deref().map(fold_to_string),
        }
    }
}

impl Directory {
    pub(crate) fn new(entries: &[StationEntry]) -> Directory {
        let mut directory =
            Directory { entries: entries.iter().map(Entry::new).collect(), ..Directory::default() };
        let add = |map: &mut HashMap<Box<[u8]>, Stations>, key: &str, index| {
            let stations = map.entry(fold(key)[..].into()).or_default();
            if stations.last() != Some(&index) {
                stations.push(index);
            }
        };
        for (index, entry) in (0..).zip(entries) {
            for id in entry.members.iter().chain([&entry.station.id]) {
                directory.exact.insert(id.clone(), index);
                add(&mut directory.ids, id, index);
            }
            add(&mut directory.names, &entry.station.name, index);
            let mut first = index;
            if let Some(city) = &entry.city {
                add(&mut directory.cities, city, index);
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
        match self.cities.get(&fold(text)[..]) {
            Some(stations) if !self.hides_city(text) => Ok(stations.clone()),
            _ => self.station(text).map(|index| Stations::from_slice(&[index])),
        }
    }

    pub(crate) fn endpoint(&self, text: &str) -> Result<Endpoint, LookupError> {
        let stations = self.station_or_city(text)?.into_iter();
        let ids = stations.map(|index| self.entries[index as usize].station.id.clone());
        Ok(Endpoint { label: text.trim().into(), stations: ids.collect() })
    }

    pub(crate) fn knows_city(&self, text: &str) -> bool {
        self.cities.contains_key(&fold(text)[..])
    }

    /// Whether any station has this id or name.
    pub(crate) fn knows(&self, text: &str) -> bool {
        self.lookup(text).is_some()
    }

    /// Whether a station comes before a city of this name. An id in other letter case does not.
    pub(crate) fn hides_city(&self, text: &str) -> bool {
        self.exact.contains_key(text) || self.names.contains_key(&fold(text)[..])
    }

    /// Stations whose id, name or city is like `query`, best first.
    pub(crate) fn find(&self, query: &str, limit: usize) -> Vec<StationIndex> {
        let query = fold_to_string(clip(query.trim()));
        let exact = self.ids.get(query.as_bytes());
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
        self.names.get(&folded[..]).or_else(|| self.ids.get(&folded[..]))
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
        LookupError::UnknownStation(if let Some(stations) = self.cities.get(&fold(text)[..]) {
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

/// `query` is folded.
fn rank(Entry { id, name, city, .. }: &Entry, query: &str) -> Option<Rank> {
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
