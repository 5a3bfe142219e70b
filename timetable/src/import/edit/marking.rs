//! What an edit does to the marks that make runs outlast imports.

use std::collections::BTreeSet;

use railstock_stock::Time;

use super::{Edit, EditError, EditOptions, Runs, TrainDates};
use crate::import::Imported;
use crate::import::report::Topic;
use crate::{EditKind, KeptEdit, Timetable};

impl Timetable {
    /// This timetable with no marks on `runs`, which stay as they are until the next import.
    pub fn without_marks(&self, runs: &TrainDates, now: Time) -> Result<Imported, EditError> {
        let mut edit = Edit::of(self, now);
        let naming = |it: &KeptEdit| runs.naming(it.train, &it.numbers);
        let best = edit.marks.edits().filter_map(naming).max();
        let named = edit.marks.edits().filter(|it| best.is_some() && naming(it) == best);
        let mut trains = BTreeSet::from_iter(named.map(|it| it.train));
        if trains.is_empty() {
            self.check_known(runs)?;
            trains = self.named(runs);
        }
        if trains.into_iter().map(|it| edit.marks.lift(it, &runs.dates)).sum::<u64>() == 0 {
            edit.report.warn(Topic::Other, &runs.numbers, "it has no mark on any of those dates");
        }
        self.succeeded_by(edit)
    }
}

impl Edit<'_> {
    /// Marks the runs that it changes, or else lifts their marks, as the last edit of a run stands.
    pub(super) fn mark(&mut self, asked: &TrainDates, kind: EditKind, options: EditOptions) {
        let lifted: u64 = match options.keep {
            true => return self.keep(asked, &self.changed.clone(), kind, options.now),
            false => self.changed.iter().map(|(&train, dates)| self.marks.lift(train, dates)).sum(),
        };
        if lifted > 0 {
            let warning = format!(
                "this edit is not kept, so the next import undoes it, and the kept edit that it replaces on {lifted} dates"
            );
            self.report.warn(Topic::Other, &asked.numbers, warning);
        }
    }

    pub(super) fn keep(&mut self, asked: &TrainDates, runs: &Runs, kind: EditKind, now: Time) {
        for (&train, dates) in runs {
            // A mark that is extended again and again would otherwise never lose a date.
            let to_come = self.timetable.to_come(train, now);
            let past = self.marks.dates(train).without(&to_come);
            self.marks.lift(train, &past);
            let (numbers, dates) = (asked.numbers.clone(), dates.intersection(&to_come));
            if !dates.is_empty() {
                self.marks.add(KeptEdit { train, numbers, kind: kind.clone(), dates });
            }
        }
    }
}
