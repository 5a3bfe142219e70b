//! Finds the entries of the fleet file whose `trains` match a trip.

use foldhash::HashMap;
use toml::Spanned;
use wildmatch::WildMatch;

use super::Route;
use super::source::Source;
use crate::import::ImportError;
use crate::{limits, text};

/// Patterns in lower case, with the positions of their entries.
#[derive(Default)]
pub(super) struct Selector {
    /// A file may list every train of a country, so these are looked up rather than tried.
    literal: HashMap<String, Vec<usize>>,
    wild: Vec<(WildMatch, usize)>,
}

impl Selector {
    pub(super) fn add(
        &mut self,
        source: &Source,
        patterns: &[Spanned<String>],
        entry: usize,
    ) -> Result<(), ImportError> {
        for written in patterns {
            let pattern = source.name(written)?.to_lowercase();
            let count = if pattern.contains(['*', '?']) {
                self.wild.push((WildMatch::new(&pattern), entry));
                self.wild.len()
            } else {
                let entries = self.literal.entry(pattern).or_default();
                entries.push(entry);
                entries.len()
            };
            source.line(written).limit(
                count,
                limits::FLEET_ENTRIES,
                "patterns that could match one train",
            )?;
        }
        Ok(())
    }

    /// The entries that match one of the trip's numbers or its id, in order.
    pub(super) fn matching(&self, route: Route) -> Vec<usize> {
        let mut entries = Vec::new();
        for name in
            text::spellings(route.numbers).chain([route.trip_id.as_str()]).map(str::to_lowercase)
        {
            entries.extend(self.literal.get(&name).into_iter().flatten());
            let wild = self.wild.iter().filter(|(pattern, _)| pattern.matches(&name));
            entries.extend(wild.map(|(_, entry)| entry));
        }
        entries.sort_unstable();
        entries.dedup();
        entries
    }
}
