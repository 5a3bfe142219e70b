//! Finds stations by id, name or city.

use foldhash::HashMap;
use railstock_stock::{Name, Station};
use smallvec::SmallVec;

use crate::text::{self, clip, fold};
use crate::{LookupError, StationEntry};

/// A position in the timetable's stations.
pub(crate) type StationIndex = u32;

type Stations = SmallVec<[StationIndex; 4]>;

/// How alike, from 0 to 1, a name must be to pass for a misspelling.
const LIKENESS: f64 = 0.5;

#[derive(Debug, Default)]
pub(crate) struct Directory {
    /// Ids, and names that only one station has, exactly as the feed spells them.
    exact: HashMap<Name, StationIndex>,
    /// These three are keyed by folded text.
    ids: HashMap<Box<[u8]>, Stations>,
    names: HashMap<Box<[u8]>, Stations>,
    cities: HashMap<Box<[u8]>, Stations>,
    entries: Vec<StationEntry>,
}

impl Directory {
    pub(crate) fn new(entries: &[StationEntry]) -> Directory {
        let mut directory = Directory { entries: entries.to_vec(), ..Directory::default() };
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
            if let Some(city) = &entry.city {
                add(&mut directory.cities, city, index);
            }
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

    /// Whether any station has this id or name.
    pub(crate) fn knows(&self, text: &str) -> bool {
        self.lookup(text).is_some()
    }

    /// Whether a station comes before a city of this name. An id in other letter case does not.
    pub(crate) fn hides_city(&self, text: &str) -> bool {
        self.exact.contains_key(text) || self.names.contains_key(&fold(text)[..])
    }

    /// Stations whose id, name or city is like `query`, best first.
    pub(crate) fn find(&self, query: &str, limit: usize) -> Vec<&StationEntry> {
        let query = clip(query.trim()).to_lowercase();
        let mut ranked: Vec<_> =
            self.entries.iter().filter_map(|entry| Some((rank(entry, &query)?, entry))).collect();
        ranked.sort_by_key(|&(rank, _)| rank);
        ranked.into_iter().take(limit).map(|(_, entry)| entry).collect()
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
            match text::list(self.find(text, 5).iter().map(|entry| label(&entry.station))) {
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

/// `query` is in lower case.
fn rank(entry: &StationEntry, query: &str) -> Option<Rank> {
    let name = entry.station.name.to_lowercase();
    let city = entry.city.as_ref().map(|city| city.to_lowercase());
    let mut ids = entry.members.iter().chain([&entry.station.id]);
    let length = name.chars().count();

    if name == query || ids.any(|id| id.eq_ignore_ascii_case(query)) {
        Some(Rank::Exact)
    } else if city.as_deref() == Some(query) {
        Some(Rank::City)
    } else if name.starts_with(query) {
        Some(Rank::Prefix { length })
    } else if name.contains(query)
        || entry.station.id.to_lowercase().starts_with(query)
        || city.is_some_and(|city| city.contains(query))
    {
        Some(Rank::Part { length })
    } else {
        let edits = strsim::osa_distance(&name, query);
        let longer = length.max(query.chars().count());
        (edits as f64 <= longer as f64 * (1.0 - LIKENESS)).then_some(Rank::Misspelt { edits })
    }
}
