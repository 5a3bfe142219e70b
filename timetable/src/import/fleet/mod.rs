//! The fleet file: what trains are made of, how they are sold, and which stations make a city.

mod cars;
mod consists;
mod counted;
mod entries;
mod first_release;
pub(super) mod mentions;
mod openings;
mod planner;
mod rulebook;
mod rules;
mod scope;
mod source;

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::sync::Arc;

use railstock_stock::{Consist, Name, Policy};
use serde::Deserialize;
use toml::Spanned;
use toml::de::DeTable;

use self::consists::Declared;
use self::entries::Entries;
use self::openings::OpeningTimes;
pub(super) use self::planner::{Planner, Subject};
use self::rulebook::Rulebook;
use self::rules::RuleReader;
use self::source::{Source, Unread};
use super::ImportError;
use super::report::{Line, Report, Topic};
use crate::directory::Directory;
use crate::{Calendar, Listing, Part, RollingStock, StationEntry, limits, text};

const DEFAULT_PRESALE_DAYS: u16 = 60;
const KEYS: [&str; 9] =
    ["feed", "sale", "cities", "cars", "consists", "assign", "leave_out", "opening", "rule"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FeedKeys {
    train_number: Option<Spanned<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Sale {
    presale_days: Option<Spanned<u16>>,
    close_minutes_before: u16,
    waitlist: Waitlist,
    passenger_conflicts: PassengerConflicts,
    holds_per_passenger: Option<NonZeroU16>,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
enum Waitlist {
    #[default]
    FirstFit,
    Protect,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
enum PassengerConflicts {
    #[default]
    SameRun,
    AllRuns,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Assign {
    consist: Spanned<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LeaveOut {}

/// As much of the file as is sound.
#[derive(Default)]
pub(super) struct Fleet<'a> {
    pub(super) presale_days: u16,
    pub(super) close_before_seconds: u32,
    pub(super) policy: Policy,
    /// The column of the feed that has the train numbers, if it is not the usual one.
    pub(super) number_column: Option<(Name, Line<'a>)>,
    pub(super) rolling_stock: RollingStock,
    source: Source<'a>,
    cities: Declared<(Line<'a>, Vec<Spanned<String>>)>,
    assignments: Entries<'a, Arc<Consist>>,
    left_out: Entries<'a, LeaveOut>,
    /// These two are as written, since the stations that they name are not yet known.
    rules: Option<Unread<'a>>,
    openings: Option<Unread<'a>>,
    /// Without all its entries, it is no news that a train has no consist.
    is_whole: bool,
}

impl<'a> Fleet<'a> {
    /// It must be the first to use `report`.
    pub(super) fn read(name: &'a str, data: &'a [u8], report: &Report) -> Fleet<'a> {
        let source = report.ok(Source::new(name, data)).unwrap_or_default();
        let mut file = source.parse(report).unwrap_or_default();
        for key in file.keys().filter(|key| !KEYS.contains(&&**key.get_ref())) {
            let (unknown, known) = (text::clip(key.get_ref()), KEYS.join("`, `"));
            report.problem(
                source.error(key, format!("unknown field `{unknown}`, expected one of `{known}`")),
            );
        }
        let (rules, openings) = (file.remove("rule"), file.remove("opening"));
        let mut fleet = Fleet { source, rules, openings, ..Fleet::default() };
        report.ok(fleet.read_sale(file.remove("sale")));
        report.ok(file.remove("feed").map_or(Ok(()), |it| fleet.read_feed_keys(it)));
        fleet.read_rolling_stock(&mut file, report);
        let source = &fleet.source;
        fleet.cities =
            named(source, file.remove("cities"), "cities", report, |(_, line), written| {
                let stations: Vec<_> = source.read(written)?;
                line.limit(stations.len(), limits::CITY_STATIONS, "stations in a city")?;
                Ok(Some((line, stations)))
            });
        fleet.left_out = Entries::read(source, file.remove("leave_out"), report, |it, _| {
            source.read(it).map(Some)
        });
        Fleet { is_whole: !report.has_problems(), ..fleet }
    }

    fn read_sale(&mut self, written: Option<Unread>) -> Result<(), ImportError> {
        let sale: Sale = written.map_or(Ok(Sale::default()), |it| self.source.read(it))?;
        self.close_before_seconds = u32::from(sale.close_minutes_before) * 60;
        self.policy = Policy {
            protects_waiters: sale.waitlist == Waitlist::Protect,
            checks_all_runs: sale.passenger_conflicts == PassengerConflicts::AllRuns,
            holds_per_passenger: sale.holds_per_passenger.map_or(0, |most| most.get().into()),
        };
        let days = sale.presale_days.map(|days| presale_days(&self.source, days));
        self.presale_days = days.transpose()?.unwrap_or(DEFAULT_PRESALE_DAYS);
        Ok(())
    }

    fn read_feed_keys(&mut self, written: Unread) -> Result<(), ImportError> {
        if let FeedKeys { train_number: Some(column) } = self.source.read(written)? {
            self.number_column = Some((self.source.name(&column)?, self.source.line(&column)));
        }
        Ok(())
    }

    fn read_rolling_stock(&mut self, file: &mut DeTable<'a>, report: &Report) {
        let source = &self.source;
        let car_types =
            named(source, file.remove("cars"), "car types", report, |(kind, _), written| {
                cars::read(source, kind, written).map(Some)
            });
        let mut distinct = Vec::<Arc<Consist>>::new();
        let consists =
            named(source, file.remove("consists"), "consists", report, |name, written| {
                let consist = consists::read(source, name, written, &car_types)?;
                distinct.extend(consist.clone());
                Ok(distinct.iter().find(|&equal| Some(equal) == consist.as_ref()).cloned())
            });
        self.assignments = Entries::read(source, file.remove("assign"), report, |written, line| {
            let Assign { consist } = source.read(written)?;
            let name = source.name(&consist)?;
            *line = source.line(&consist);
            let unknown = || line.error(format!("there is no consist {name:?} under [consists]"));
            consists.get(&name).cloned().ok_or_else(unknown)
        });
        self.rolling_stock =
            RollingStock { car_types: sound(car_types), consists: sound(consists) };
    }

    pub(super) fn text(&self) -> &'a str {
        self.source.text
    }

    /// For a train that was put with the consist of this name. The error goes on from its number.
    pub(super) fn consist(&self, name: &str) -> Result<Arc<Consist>, String> {
        let missing =
            || format!("was put with the consist {name:?}, which {} lacks", self.source.name);
        self.rolling_stock.consists.get(name).cloned().ok_or_else(missing)
    }

    /// Those of `dates` on which the `[[assign]]` entries give a train `consist`.
    pub(super) fn dates_with(
        &self,
        listing: &Listing,
        consist: &Consist,
        dates: &Calendar,
    ) -> Calendar {
        let (mut with, mut rest) = (Calendar::default(), dates.clone());
        for (_, entry) in self.assignments.matching(listing.own_parts()) {
            if *entry.value == *consist {
                with.add(&rest.intersection(&entry.scope.dates));
            }
            rest = rest.without(&entry.scope.dates);
        }
        with
    }

    /// Reports the changes since `old` that would make other trips of the feed.
    pub(super) fn check_reads_feed_like(&self, old: &Fleet, report: &Report) {
        let whole = Line::whole(self.source.name);
        let changed = |line: Option<Line>, what: &str| {
            let cause = format!("a change to {what} needs the feed; import that too");
            report.problem(line.unwrap_or(whole).error(cause));
        };
        let [column, old_column] = [self, old].map(|it| it.number_column.as_ref().map(|it| &it.0));
        if self.is_whole && column != old_column {
            changed(self.number_column.as_ref().map(|it| it.1), "[feed]");
        }
        let mut before = old.left_out.iter();
        let mut own = self.left_out.iter();
        let other = own.find(|entry| before.next().is_none_or(|it| it.scope != entry.scope));
        if self.is_whole && (other.is_some() || before.next().is_some()) {
            changed(other.map(|entry| entry.line), "[[leave_out]]");
        }
    }

    /// A station that the feed lacks is only a warning, so that one fleet file outlasts many feeds.
    pub(super) fn place_in_cities(&self, stations: &mut [StationEntry], report: &Report) {
        let directory = Directory::of_feed(stations);
        let mut place = |city: &Name, member| {
            let (text, line) = (self.source.name(member)?, self.source.line(member));
            if !directory.knows(&text) {
                report.warn(Topic::Other, line, format!("the feed has no station {text:?}"));
                return Ok(());
            }
            let station = directory.station(&text).map_err(|fault| line.error(fault))?;
            match stations[station as usize].city.get_or_insert_with(|| city.clone()) {
                placed if placed == city => Ok(()),
                placed => {
                    Err(line.error(format!("station {text:?} is in the city {placed:?} too")))
                }
            }
        };
        for (city, (line, members)) in
            self.cities.iter().filter_map(|(name, it)| Some((name, it.as_ref()?)))
        {
            if directory.hides_city(city) {
                let warning = format!("a search for {city:?} will find the station, not the city");
                report.warn(Topic::Other, line, warning);
            }
            members.iter().for_each(|member| report.ok(place(city, member)).unwrap_or_default());
        }
    }

    /// Takes from each trip the dates on which it is left out. Returns what came with those that
    /// have none left.
    pub(super) fn leave_out<'t, T>(
        &self,
        trips: impl Iterator<Item = (&'t Part, &'t mut Calendar, T)>,
        report: &Report,
    ) -> Vec<T> {
        let (mut gone, mut by_entry) = (Vec::new(), BTreeMap::<usize, Vec<&Name>>::new());
        for (part, dates, with) in trips.filter(|(_, dates, _)| !dates.is_empty()) {
            for (position, entry) in self.left_out.matching([part]) {
                if dates.overlaps(&entry.scope.dates) {
                    *dates = dates.without(&entry.scope.dates);
                    by_entry.entry(position).or_default().push(&part.trip_id);
                }
            }
            gone.extend(dates.is_empty().then_some(with));
        }
        for line in self.left_out.lines_except(&by_entry.keys().copied().collect()) {
            report.warn(Topic::Other, line, "this [[leave_out]] applies to no trip");
        }
        for (position, ids) in by_entry {
            let ids = text::list(ids.iter().map(|id| format!("{id:?}")));
            report.warn(
                Topic::LeftOut,
                self.left_out[position].line,
                format!("this leaves out {ids}"),
            );
        }
        gone
    }

    /// `directory` must know the cities.
    pub(super) fn planner(&self, directory: &Directory, report: &Report) -> Planner<'_> {
        let (source, mut mentions) = (&self.source, 0);
        let reader = RuleReader { source, directory };
        let rules = Entries::read(source, self.rules.clone(), report, |written, line| {
            let written: rules::Rule = source.read(written)?;
            *line = source.line(&written.name);
            let asked = reader.rule(&written)?;
            mentions += mentions::count(&asked.rule);
            line.limit(mentions, limits::RULE_MENTIONS, "names in rules").map(|()| Some(asked))
        });
        let openings =
            OpeningTimes::read(&reader, self.openings.clone(), self.presale_days, report);
        Planner::new(self, Rulebook::new(rules), openings)
    }
}

fn presale_days(source: &Source, written: Spanned<u16>) -> Result<u16, ImportError> {
    let (days, most) = (*written.get_ref(), limits::PRESALE_DAYS.into());
    source.line(&written).limit(days.into(), most, "presale_days").map(|()| days)
}

/// Reads each value of a table whose keys are names.
fn named<'a, T>(
    source: &Source<'a>,
    table: Option<Unread<'a>>,
    what: &str,
    report: &Report,
    mut read: impl FnMut((&Name, Line<'a>), Unread<'a>) -> Result<Option<T>, ImportError>,
) -> Declared<T> {
    let mut all = Declared::new();
    for (key, value) in table.and_then(|it| report.ok(source.table(it))).unwrap_or_default() {
        let line = source.line(&key);
        if report.ok(line.limit(all.len() + 1, limits::FLEET_ENTRIES, what)).is_none() {
            break;
        }
        if let Some(name) = report.ok(source.name(&key)) {
            let value = report.ok(read((&name, line), value)).flatten();
            all.insert(name, value);
        }
    }
    all
}

fn sound<T>(declared: Declared<T>) -> BTreeMap<Name, T> {
    declared.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}
