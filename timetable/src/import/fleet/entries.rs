//! The entries of one kind, such as `[[assign]]`, each of which applies to some trips on some dates.

use std::collections::BTreeSet;
use std::ops::Index;

use foldhash::HashMap;
use wildmatch::WildMatch;

use super::scope::Scope;
use super::source::{Source, Unread};
use crate::import::ImportError;
use crate::import::report::{Line, Report};
use crate::{Part, limits, numbers};

pub(super) struct Entry<'a, T> {
    pub(super) value: T,
    pub(super) scope: Scope,
    pub(super) line: Line<'a>,
}

pub(super) struct Entries<'a, T> {
    /// In the file's order.
    entries: Vec<Entry<'a, T>>,
    /// Their patterns for trains, in lower case, with their positions. A file may list every train
    /// of a country, so those without a wildcard are looked up rather than tried.
    literal: HashMap<String, Vec<usize>>,
    wild: Vec<(WildMatch, usize)>,
}

impl<T> Default for Entries<'_, T> {
    fn default() -> Self {
        Entries { entries: Vec::new(), literal: HashMap::default(), wild: Vec::new() }
    }
}

impl<'a, T> Entries<'a, T> {
    /// `read` makes the value of an entry from its other keys, and gives its line if it has a
    /// better one than the entry's first. `None` is for one whose problem has been reported.
    pub(super) fn read(
        source: &Source<'a>,
        written: Option<Unread<'a>>,
        report: &Report,
        mut read: impl FnMut(Unread<'a>, &mut Line<'a>) -> Result<Option<T>, ImportError>,
    ) -> Self {
        let mut entries = Entries::default();
        let list = written.and_then(|it| report.ok(source.list(it))).unwrap_or_default();
        for (count, entry) in (1..).zip(list) {
            let mut line = source.line(&entry);
            if report
                .ok(line.limit(count, limits::ENTRIES_OF_A_KIND, "entries of this kind"))
                .is_none()
            {
                break;
            }
            let Some((scope, others)) = report.ok(Scope::take_from(source, entry)) else {
                continue;
            };
            if let (Some(Some(value)), Some(scope)) =
                (report.ok(read(others, &mut line)), report.ok(scope))
            {
                report.ok(entries.add(source, Entry { value, scope, line }));
            }
        }
        entries
    }

    fn add(&mut self, source: &Source, entry: Entry<'a, T>) -> Result<(), ImportError> {
        let patterns = entry.scope.trains.as_deref().map(|it| source.labels(it)).transpose()?;
        let (position, line) = (self.entries.len(), entry.line);
        self.entries.push(entry);
        for pattern in
            patterns.unwrap_or_else(|| vec!["*".into()]).iter().map(|it| it.to_lowercase())
        {
            let count = if pattern.contains(['*', '?']) {
                self.wild.push((WildMatch::new(&pattern), position));
                self.wild.len()
            } else {
                let entries = self.literal.entry(pattern).or_default();
                entries.push(position);
                entries.len()
            };
            line.limit(count, limits::FLEET_ENTRIES, "patterns that could match one train")?;
        }
        Ok(())
    }

    /// Those that match one of `parts`, by a name as it is written or by its id. With their
    /// positions, in order.
    pub(super) fn matching<'p>(
        &self,
        parts: impl IntoIterator<Item = &'p Part>,
    ) -> Vec<(usize, &Entry<'a, T>)> {
        let mut positions = BTreeSet::new();
        for part in parts.into_iter().filter(|_| !self.entries.is_empty()) {
            let names = part.names.iter().flat_map(|printed| numbers::written(printed));
            for name in names.chain([part.trip_id.as_str()]).map(str::to_lowercase) {
                let wild = self.wild.iter().filter(|(pattern, _)| pattern.matches(&name));
                let named =
                    self.literal.get(&name).into_iter().flatten().chain(wild.map(|it| &it.1));
                positions.extend(named.filter(|&&at| self[at].scope.has(&part.route)));
            }
        }
        positions.into_iter().map(|position| (position, &self[position])).collect()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Entry<'a, T>> {
        self.entries.iter()
    }

    /// The lines of those that go by a trip's route.
    pub(super) fn lines_by_route(&self) -> impl Iterator<Item = Line<'a>> {
        self.iter().filter(|entry| entry.scope.needs_routes()).map(|entry| entry.line)
    }

    pub(super) fn lines_except(&self, used: &BTreeSet<usize>) -> impl Iterator<Item = Line<'a>> {
        let entries = self.entries.iter().enumerate();
        entries.filter(|(position, _)| !used.contains(position)).map(|(_, entry)| entry.line)
    }
}

impl<'a, T> Index<usize> for Entries<'a, T> {
    type Output = Entry<'a, T>;

    fn index(&self, position: usize) -> &Entry<'a, T> {
        &self.entries[position]
    }
}
