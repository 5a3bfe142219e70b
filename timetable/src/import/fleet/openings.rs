//! The fleet file's `[[opening]]` entries, which say when sales open at some stations or on some
//! trains.

use std::collections::BTreeSet;

use foldhash::HashMap;
use railstock_stock::{Name, Stop};
use serde::Deserialize;
use toml::{Spanned, Value};

use super::entries::Entries;
use super::planner::Subject;
use super::rules::RuleReader;
use super::source::Unread;
use crate::calendar::DAY_SECONDS;
use crate::import::ImportError;
use crate::import::report::{Line, Report, Topic};
use crate::text::{self, clip};
use crate::{Calendar, Opening, Openings, limits};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    stations: Option<Vec<Spanned<Value>>>,
    time: Option<Spanned<Value>>,
    presale_days: Option<Spanned<u16>>,
}

pub(super) struct Listed {
    opening: Opening,
    /// Their ids. `None` is every station.
    stations: Option<Vec<Name>>,
    /// The names that the feed lacks.
    unknown: Vec<Name>,
}

pub(super) struct OpeningTimes<'a> {
    pub(super) entries: Entries<'a, Listed>,
    usual: Opening,
    /// For a station's id, the positions of the entries that name it, in order.
    by_station: HashMap<Name, Vec<usize>>,
    used: BTreeSet<usize>,
}

impl<'a> OpeningTimes<'a> {
    pub(super) fn read(
        reader: &RuleReader<'a, '_>,
        written: Option<Unread<'a>>,
        presale_days: u16,
        report: &Report,
    ) -> OpeningTimes<'a> {
        let mut mentions = 0;
        let entries = Entries::read(reader.source, written, report, |written, line| {
            let listed = read(reader, reader.source.read(written)?, *line, presale_days)?;
            mentions += listed.stations.as_ref().map_or(0, Vec::len);
            line.limit(mentions, limits::OPENING_STATIONS, "stations in openings")?;
            Ok(Some(listed))
        });
        let mut by_station = HashMap::<_, Vec<_>>::default();
        for (position, entry) in entries.iter().enumerate() {
            for id in entry.value.stations.iter().flatten() {
                by_station.entry(id.clone()).or_default().push(position);
            }
        }
        let usual = Opening::new(presale_days, 0);
        OpeningTimes { entries, usual, by_station, used: BTreeSet::new() }
    }

    /// Divides `dates` by when their sales open. The first entry that matches a stop has it.
    pub(super) fn divide(
        &mut self,
        subject: Subject,
        dates: Calendar,
    ) -> Vec<(Openings, Calendar)> {
        let matching = self.entries.matching(&subject.listing.parts);
        if matching.is_empty() {
            return vec![(Openings::default(), dates)];
        }
        let naming =
            |stop: &Stop| self.by_station.get(&stop.station.id).map_or(&[][..], Vec::as_slice);
        let namings = Vec::from_iter(subject.stops.iter().map(naming));
        let is_at = |position: usize, naming: &[usize]| {
            self.entries[position].value.stations.is_none()
                || naming.binary_search(&position).is_ok()
        };
        let mut parts = vec![(Vec::new(), dates)];
        for (position, entry) in matching {
            if namings.iter().any(|naming| is_at(position, naming)) {
                entry.scope.dates.divide(&mut parts, position);
            }
        }

        let mut divided = Vec::new();
        for (positions, dates) in parts {
            let first = |naming: &&[usize]| positions.iter().copied().find(|&it| is_at(it, naming));
            let firsts = Vec::from_iter(namings.iter().map(first));
            self.used.extend(firsts.iter().flatten());
            let opening = |first: &Option<usize>| {
                first.map_or(self.usual, |position| self.entries[position].value.opening)
            };
            let is_usual = firsts.iter().all(|first| opening(first) == self.usual);
            divided.push((firsts.iter().filter(|_| !is_usual).map(opening).collect(), dates));
        }
        divided
    }

    pub(super) fn warn_of_entries(&self, report: &Report) {
        for entry in self.entries.iter() {
            for name in &entry.value.unknown {
                let warning = format!("the feed has no station or city {name:?}");
                report.warn(Topic::Other, entry.line, warning);
            }
        }
        for line in self.entries.lines_except(&self.used) {
            let warning = "this [[opening]] applies to no stop, or earlier ones have them all";
            report.warn(Topic::Other, line, warning);
        }
    }
}

fn read(
    reader: &RuleReader,
    Written { stations, time, presale_days }: Written,
    line: Line,
    usual_days: u16,
) -> Result<Listed, ImportError> {
    let source = reader.source;
    if time.is_none() && presale_days.is_none() {
        return Err(line.error("an [[opening]] needs a time, or presale_days"));
    }
    let seconds = time.as_ref().map_or(Ok(0), |time| {
        let text = source.text_of(time);
        let bad =
            || source.error(time, format!("{:?} is not a time of day like \"08:30\"", clip(text)));
        text::seconds(text).filter(|&seconds| i64::from(seconds) < DAY_SECONDS).ok_or_else(bad)
    })?;
    let days = presale_days.map_or(Ok(usual_days), |days| super::presale_days(source, days))?;

    let (mut ids, mut unknown) = (BTreeSet::new(), Vec::new());
    for written in stations.iter().flatten() {
        let endpoint = reader.endpoint(&Spanned::new(written.span(), source.label(written)?))?;
        unknown.extend(endpoint.stations.is_empty().then_some(endpoint.label));
        ids.extend(endpoint.stations);
    }
    let stations = stations.map(|_| ids.into_iter().collect());
    Ok(Listed { opening: Opening::new(days, seconds), stations, unknown })
}
