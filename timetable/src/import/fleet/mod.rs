//! The fleet file: what trains are made of, how they are sold, and which stations make a city.

mod consists;
mod selector;
mod syntax;

use std::sync::Arc;

use jiff::civil::Date;
use railstock_stock::Consist;
use toml::Spanned;

use self::consists::Consists;
use self::selector::Selector;
use self::syntax::{Assign, Named, Source};
use super::ImportError;
use super::departures::TripRow;
use super::report::{Line, Warnings};
use crate::directory::Directory;
use crate::{Calendar, StationEntry, limits};

const DEFAULT_PRESALE_DAYS: u16 = 60;

pub(super) struct Fleet<'a> {
    pub(super) presale_days: u16,
    pub(super) close_before_seconds: u32,
    source: Source<'a>,
    cities: Named<Vec<Spanned<String>>>,
    assignments: Vec<Assignment<'a>>,
    selector: Selector,
}

/// An `[[assign]]` entry.
struct Assignment<'a> {
    consist: Arc<Consist>,
    dates: Calendar,
    line: Line<'a>,
}

impl<'a> Fleet<'a> {
    pub(super) fn read(name: &'a str, data: &'a [u8]) -> Result<Fleet<'a>, ImportError> {
        let source = Source::new(name, data)?;
        let file = source.parse()?;
        if let Some(rule) = file.rule.first() {
            return Err(source.error(rule, "sale rules are not supported; remove each [[rule]]"));
        }
        if let Some(days) = &file.sale.presale_days {
            source.line(days).limit(
                (*days.get_ref()).into(),
                limits::PRESALE_DAYS.into(),
                "presale_days",
            )?;
        }

        let consists = consists::build(&source, &file)?;
        let mut assignments = Vec::new();
        let mut selector = Selector::default();
        for (position, written) in file.assign.iter().enumerate() {
            let assignment = Assignment::new(&source, written, &consists)?;
            assignment.line.limit(position + 1, limits::ASSIGNMENTS, "[[assign]] entries")?;
            selector.add(&source, &written.trains, position)?;
            assignments.push(assignment);
        }
        Ok(Fleet {
            presale_days: file.sale.presale_days.map_or(DEFAULT_PRESALE_DAYS, Spanned::into_inner),
            close_before_seconds: u32::from(file.sale.close_minutes_before) * 60,
            source,
            cities: file.cities,
            assignments,
            selector,
        })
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

    pub(super) fn assigner(&self) -> Assigner<'_> {
        Assigner { fleet: self, used: vec![false; self.assignments.len()] }
    }
}

impl<'a> Assignment<'a> {
    fn new(
        source: &Source<'a>,
        written: &Assign,
        consists: &Consists,
    ) -> Result<Assignment<'a>, ImportError> {
        let (name, line) = (source.name(&written.consist)?, source.line(&written.consist));
        let unknown = || line.error(format!("there is no consist {name:?} under [consists]"));
        let consist = consists.get(&name).ok_or_else(unknown)?.clone();
        let first = written.from_date.as_ref().map_or(Ok(Date::MIN), |date| source.date(date))?;
        let last = written.to_date.as_ref().map_or(Ok(Date::MAX), |date| source.date(date))?;
        match &written.to_date {
            Some(date) if last < first => Err(source.error(date, "to_date is before from_date")),
            _ => Ok(Assignment { consist, dates: Calendar::weekly(first, last, [true; 7]), line }),
        }
    }
}

/// Gives trips their consists, and notes which entries did so.
pub(super) struct Assigner<'a> {
    fleet: &'a Fleet<'a>,
    used: Vec<bool>,
}

impl<'a> Assigner<'a> {
    /// Divides `dates` among the entries that match `trip`. The first that covers a date has it.
    pub(super) fn consists(
        &mut self,
        trip: &TripRow,
        mut dates: Calendar,
    ) -> Result<Vec<(&'a Arc<Consist>, Calendar)>, ImportError> {
        let mut parts: Vec<(&Arc<Consist>, Calendar)> = Vec::new();
        for position in self.fleet.selector.matching(trip) {
            let assignment = &self.fleet.assignments[position];
            let covered = dates.intersection(&assignment.dates);
            if covered.is_empty() {
                continue;
            }
            self.used[position] = true;
            dates = dates.without(&covered);
            match parts.iter_mut().find(|(consist, _)| Arc::ptr_eq(consist, &assignment.consist)) {
                Some((_, earlier)) => *earlier = earlier.union(&covered),
                None => parts.push((&assignment.consist, covered)),
            }
        }
        let Some(day) = dates.first() else { return Ok(parts) };
        Err(trip.line.error(format!(
            "no [[assign]] in {} gives train {:?} a consist on {}; trains = [\"*\"] matches every train",
            self.fleet.source.name,
            trip.numbers,
            day.date()
        )))
    }

    pub(super) fn finish(self, warnings: &mut Warnings) {
        for (assignment, _) in
            self.fleet.assignments.iter().zip(self.used).filter(|(_, used)| !used)
        {
            warnings.add(assignment.line, "this [[assign]] applies to no run");
        }
    }
}
