//! The fleet file as the first release knows it. That release reads the stored file again whenever
//! a train is put, and fails on anything else.

#![expect(dead_code, reason = "these types only say what can be read")]

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::Timetable;

impl Timetable {
    pub fn first_release_reads_fleet_file(&self) -> bool {
        toml::from_str::<File>(&self.contents.fleet_file).is_ok()
    }
}

/// A value that both releases write alike.
type Any = Option<IgnoredAny>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    sale: Option<Sale>,
    cities: Any,
    cars: Option<BTreeMap<String, Vec<Section>>>,
    consists: Option<BTreeMap<String, Consist>>,
    assign: Option<Vec<Assign>>,
    rule: Option<Vec<Rule>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Sale {
    presale_days: Any,
    close_minutes_before: Any,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Section {
    class: Any,
    rows: Any,
    letters: Any,
    berths: Any,
    seats: Any,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Consist {
    cars: Any,
    standing: Any,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Assign {
    trains: Vec<String>,
    consist: Any,
    from_date: Any,
    to_date: Any,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    name: Any,
    trains: Vec<String>,
    from_date: Any,
    to_date: Any,
    quota: Option<Quota>,
    reserve: Option<Reserve>,
    block: Option<Block>,
    release_before: Any,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Quota {
    rides: Option<Rides>,
    seat_class: Any,
    max: Any,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Reserve {
    places: Places,
    rides: Option<Rides>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Block {
    places: Places,
    origin: Any,
    destination: Any,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rides {
    origins: Any,
    destinations: Any,
    and_beyond: Any,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Places {
    cars: Any,
    seats: Option<Vec<Place>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Place {
    car: Any,
    seat: String,
}
