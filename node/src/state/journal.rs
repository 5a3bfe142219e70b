//! Which stocks the last log entries changed, for routers that keep copies of them.
//!
//! Every replica keeps this by log index, so a router carries on after a failover. It is in memory
//! only, and no outcome shows it.

use std::collections::{BTreeMap, VecDeque};

use railstock_stock::Words;
use railstock_timetable::RunKey;

/// A few seconds of the fastest sales.
const CHANGES: usize = 1 << 18;

struct Change {
    index: u64,
    run: RunKey,
    words: Option<Words>,
}

#[derive(Default)]
pub(super) struct Journal {
    /// It has every change by the entries after this one.
    start: u64,
    /// The entry that is being applied, or else the last.
    index: u64,
    changes: VecDeque<Change>,
}

impl Journal {
    pub(super) fn begin_entry(&mut self, index: u64) {
        self.index = index;
    }

    /// Forgets all changes up to and including the present entry's.
    pub(super) fn forget(&mut self) {
        self.changes.clear();
        self.start = self.index;
    }

    /// With no `words`, the run was opened, replaced or removed.
    pub(super) fn note(&mut self, run: RunKey, words: Option<Words>) {
        if self.changes.len() == CHANGES
            && let Some(oldest) = self.changes.pop_front()
        {
            self.start = oldest.index;
        }
        self.changes.push_back(Change { index: self.index, run, words });
    }

    /// Each run that has changed after that entry, once. Returns `None` if some are forgotten.
    pub(super) fn after(&self, index: u64) -> Option<BTreeMap<RunKey, Option<Words>>> {
        (index >= self.start).then(|| {
            let mut runs = BTreeMap::new();
            for change in self.changes.iter().rev().take_while(|change| change.index > index) {
                let words = runs.entry(change.run).or_insert(change.words);
                *words = words.zip(change.words).map(|(known, more)| Words(known.0 | more.0));
            }
            runs
        })
    }
}

#[cfg(test)]
mod tests {
    use railstock_timetable::TrainId;

    use super::*;

    fn run(train: u32) -> RunKey {
        RunKey { train: TrainId(train), date: Default::default() }
    }

    #[test]
    fn a_runs_changes_are_merged_and_a_replacement_outweighs_them() {
        let mut journal = Journal::default();
        let changes = [(1, Some(1)), (2, Some(1)), (1, Some(4)), (2, None), (2, Some(2))];
        for (index, (train, words)) in (1..).zip(changes) {
            journal.begin_entry(index);
            journal.note(run(train), words.map(Words));
        }
        let after = |index| Vec::from_iter(journal.after(index).unwrap());
        assert_eq!(after(0), [(run(1), Some(Words(5))), (run(2), None)]);
        assert_eq!(after(1), [(run(1), Some(Words(4))), (run(2), None)]);
        assert_eq!(after(4), [(run(2), Some(Words(2)))]);
        assert_eq!(after(5), []);
    }

    #[test]
    fn an_entry_that_is_partly_forgotten_leaves_a_gap() {
        let mut journal = Journal::default();
        journal.begin_entry(7);
        (0..CHANGES).for_each(|_| journal.note(run(1), None));
        assert!(journal.after(6).is_some());
        journal.begin_entry(8);
        journal.note(run(2), None);
        assert_eq!((journal.after(6), journal.after(7).unwrap().len()), (None, 1));
        journal.forget();
        assert_eq!((journal.after(7), journal.after(8).unwrap().len()), (None, 0));
    }
}
