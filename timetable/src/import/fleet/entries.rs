//! The `[[assign]]` or `[[rule]]` entries, each of which applies to some trains on some dates.

use std::collections::BTreeSet;
use std::ops::Index;

use toml::Spanned;

use super::Route;
use super::selector::Selector;
use super::source::Source;
use crate::import::ImportError;
use crate::import::report::Line;
use crate::{Calendar, limits};

pub(super) struct Entry<'a, T> {
    pub(super) value: T,
    pub(super) dates: Calendar,
    pub(super) line: Line<'a>,
}

/// In the file's order.
pub(super) struct Entries<'a, T> {
    entries: Vec<Entry<'a, T>>,
    selector: Selector,
}

impl<'a, T> Entries<'a, T> {
    pub(super) fn new() -> Self {
        Entries { entries: Vec::new(), selector: Selector::default() }
    }

    pub(super) fn add(
        &mut self,
        source: &Source,
        trains: &[Spanned<String>],
        entry: Entry<'a, T>,
    ) -> Result<(), ImportError> {
        let position = self.entries.len();
        entry.line.limit(position + 1, limits::ENTRIES_OF_A_KIND, "entries of this kind")?;
        self.entries.push(entry);
        self.selector.add(source, trains, position)
    }

    /// With their positions, in order.
    pub(super) fn matching(&self, route: Route) -> Vec<(usize, &Entry<'a, T>)> {
        let positions = self.selector.matching(route).into_iter();
        positions.map(|position| (position, &self[position])).collect()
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
