//! Every size that a timetable and its import bound. `docs/input-files.md` lists them for users.

/// The GTFS files together, after unzipping.
pub(crate) const FEED_BYTES: usize = 512 << 20;
pub(crate) const FLEET_BYTES: usize = 4 << 20;
/// A line of a GTFS file.
pub(crate) const LINE_BYTES: usize = 64 << 10;
/// An id, a name or a printed number.
pub(crate) const NAME_BYTES: usize = 255;
/// Stops, routes and services, each.
pub(crate) const RECORDS: usize = 200_000;
/// Stops of one name that have no parent station.
pub(crate) const NAMESAKES: usize = 1_000;
/// Rows of `calendar_dates.txt`.
pub(crate) const EXCEPTIONS: usize = 5_000_000;
/// Trips, counting each departure of a frequency and each change of consist or rules.
pub(crate) const TRIPS: usize = 200_000;
/// The stops of all trips, counted likewise.
pub(crate) const CALLS: usize = 5_000_000;
/// The weekly series in the calendars of all trips, counted likewise.
pub(crate) const SERIES: usize = 20_000_000;
/// Printed numbers of one train.
pub(crate) const NUMBERS: usize = 16;
/// The latest time of a trip, from the start of its service day.
pub(crate) const TRIP_SECONDS: u32 = 30 * 24 * 60 * 60;
/// Service dates outside these years are left out.
pub(crate) const YEARS: std::ops::RangeInclusive<i16> = 1970..=2099;
pub(crate) const PRESALE_DAYS: u16 = 3_660;
/// Cities, car types, consists, train patterns with a wildcard, and repeats of one without, each.
pub(crate) const FLEET_ENTRIES: usize = 1_000;
/// `[[assign]]`, `[[leave_out]]`, `[[opening]]` and `[[rule]]` entries, each.
pub(crate) const ENTRIES_OF_A_KIND: usize = 20_000;
/// Origins of a rule, and destinations.
pub(crate) const RULE_ENDPOINTS: usize = 256;
/// The rules of all trips, with the stations, cities, cars and seats that they name.
pub(crate) const RULE_MENTIONS: usize = 10_000_000;
/// The places and names that one import looks at, to choose the places of counted rules.
pub(crate) const CHOICE_STEPS: usize = 250_000_000;
/// The name of a product or a seller. The API takes none that is longer.
pub(crate) const BUYER_BYTES: usize = 128;
/// The stations of all `[[opening]]` entries, counting each of a city's.
pub(crate) const OPENING_STATIONS: usize = 1_000_000;
/// Marks that make edits outlast imports. One covers any dates of one train.
pub(crate) const KEPT_EDITS: usize = 10_000;
pub(crate) const CITY_STATIONS: usize = 200;
/// Sections in a car.
pub(crate) const SECTIONS: usize = 32;
/// Berths in a row.
pub(crate) const BERTHS: usize = 32;
/// Cars in a consist.
pub(crate) const CARS: usize = 100;
/// Features of a section, and the places that each names.
pub(crate) const FEATURES: usize = 16;
pub(crate) const FEATURE_PLACES: usize = 256;
/// Rows of `transfers.txt` and of `translations.txt`, each.
pub(crate) const OPTIONAL_ROWS: usize = 1_000_000;
/// Codes and translations of one station. Further ones are passed over.
pub(crate) const ALIASES: usize = 256;
/// Trips and stops that one import compares, to find copies and again to keep train ids.
pub(crate) const COMPARISONS: usize = 500_000_000;
/// Pairs of trips that could be the same train, held at once.
pub(crate) const CANDIDATES: usize = 10_000_000;
/// Dropped departures whose ids are remembered. Those that last ran longest ago go first.
pub(crate) const RETIRED: usize = 400_000;
/// The stops of all former trips. Those that were changed longest ago go first.
pub(crate) const FORMER_CALLS: usize = 1_000_000;
/// Dates listed for the schedules of one train, together.
pub(crate) const LISTED_DATES: usize = 200_000;
/// Calls and connections that one search for transfers looks at. `docs/api.md` lists this one.
pub(crate) const TRANSFER_STEPS: usize = 2_000_000;
/// Warnings of one kind that are listed. The rest are counted.
pub(crate) const WARNINGS: usize = 100;
/// Errors that are listed, likewise.
pub(crate) const PROBLEMS: usize = 10_000;
