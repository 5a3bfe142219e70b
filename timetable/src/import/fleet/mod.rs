//! The fleet file: what trains are made of, how they are sold, and which stations make a city.

mod consists;
mod entries;
pub(super) mod mentions;
mod planner;
mod rules;
mod selector;
mod source;
mod syntax;

use std::sync::Arc;

use railstock_stock::Consist;
use toml::Spanned;

use self::entries::{Entries, Entry};
pub(super) use self::planner::{Planner, Route};
use self::rules::RuleReader;
use self::source::Source;
use self::syntax::{File, Named};
use super::ImportError;
use super::report::Warnings;
use crate::directory::Directory;
use crate::{RollingStock, StationEntry, limits};

const DEFAULT_PRESALE_DAYS: u16 = 60;

pub(super) struct Fleet<'a> {
    pub(super) presale_days: u16,
    pub(super) close_before_seconds: u32,
    pub(super) rolling_stock: RollingStock,
    source: Source<'a>,
    cities: Named<Vec<Spanned<String>>>,
    assignments: Entries<'a, Arc<Consist>>,
    /// As written, since the stations that they name are not yet known.
    rules: Vec<rules::Rule>,
}

impl<'a> Fleet<'a> {
    pub(super) fn read(name: &'a str, data: &'a [u8]) -> Result<Fleet<'a>, ImportError> {
        let source = Source::new(name, data)?;
        let file: File = source.parse()?;
        if let Some(days) = &file.sale.presale_days {
            source.line(days).limit(
                (*days.get_ref()).into(),
                limits::PRESALE_DAYS.into(),
                "presale_days",
            )?;
        }

        let rolling_stock = consists::build(&source, &file)?;
        let mut assignments = Entries::new();
        for written in &file.assign {
            let (name, line) = (source.name(&written.consist)?, source.line(&written.consist));
            let unknown = || line.error(format!("there is no consist {name:?} under [consists]"));
            let value = rolling_stock.consists.get(&name).ok_or_else(unknown)?.clone();
            let dates = source.dates(written.from_date.as_ref(), written.to_date.as_ref())?;
            assignments.add(&source, &written.trains, Entry { value, dates, line })?;
        }
        Ok(Fleet {
            presale_days: file.sale.presale_days.map_or(DEFAULT_PRESALE_DAYS, Spanned::into_inner),
            close_before_seconds: u32::from(file.sale.close_minutes_before) * 60,
            rolling_stock,
            source,
            cities: file.cities,
            assignments,
            rules: file.rule,
        })
    }

    pub(super) fn text(&self) -> &'a str {
        self.source.text
    }

    /// A station that the feed lacks is only a warning, so that one fleet file outlasts many feeds.
    pub(super) fn place_in_cities(
        &self,
        stations: &mut [StationEntry],
        warnings: &mut Warnings,
    ) -> Result<(), ImportError> {
        let directory = Directory::new(stations);
        for (count, (written, members)) in (1..).zip(&self.cities) {
            let (city, line) = (self.source.name(written)?, self.source.line(written));
            line.limit(count, limits::FLEET_ENTRIES, "cities")?;
            line.limit(members.len(), limits::CITY_STATIONS, "stations in a city")?;
            if directory.hides_city(&city) {
                warnings.add(
                    line,
                    format!("a search for {city:?} will find the station, not the city"),
                );
            }
            for member in members {
                let (text, line) = (self.source.name(member)?, self.source.line(member));
                if !directory.knows(&text) {
                    warnings.add(line, format!("the feed has no station {text:?}"));
                    continue;
                }
                let station = directory.station(&text).map_err(|fault| line.error(fault))?;
                let placed = stations[station as usize].city.get_or_insert_with(|| city.clone());
                if *placed != city {
                    return Err(
                        line.error(format!("station {text:?} is in the city {placed:?} too"))
                    );
                }
            }
        }
        Ok(())
    }

    /// `directory` must know the cities.
    pub(super) fn planner(&self, directory: &Directory) -> Result<Planner<'_>, ImportError> {
        let source = &self.source;
        let reader = RuleReader { source, directory };
        let (mut rules, mut mentions) = (Entries::new(), 0);
        for written in &self.rules {
            let (value, line) = (reader.rule(written)?, source.line(&written.name));
            mentions += mentions::count(&value);
            line.limit(mentions, limits::RULE_MENTIONS, "names in rules")?;
            let dates = source.dates(written.from_date.as_ref(), written.to_date.as_ref())?;
            rules.add(source, &written.trains, Entry { value, dates, line })?;
        }
        Ok(Planner::new(self, rules))
    }
}
