//! The marks of [kept edits](crate::kept), while a new timetable is being made.

use std::collections::BTreeMap;

use railstock_stock::Time;

use super::report;
use crate::{Calendar, KeptEdit, Timetable, TrainId, limits};

#[derive(Default)]
pub(super) struct Marks(BTreeMap<TrainId, Vec<KeptEdit>>);

impl Marks {
    pub(super) fn in_force(timetable: &Timetable, now: Time) -> Marks {
        let mut marks = Marks::default();
        timetable.kept_edits(now).for_each(|edit| marks.add(edit.clone()));
        marks
    }

    /// By train.
    pub(super) fn edits(&self) -> impl Iterator<Item = &KeptEdit> {
        self.0.values().flatten()
    }

    pub(super) fn of(&self, train: TrainId) -> impl Iterator<Item = &KeptEdit> {
        self.0.get(&train).into_iter().flatten()
    }

    pub(super) fn dates(&self, train: TrainId) -> Calendar {
        self.of(train).fold(Calendar::default(), |all, edit| all.union(&edit.dates))
    }

    /// It takes its dates from the train's other marks.
    pub(super) fn add(&mut self, edit: KeptEdit) {
        self.lift(edit.train, &edit.dates);
        let own = self.0.entry(edit.train).or_default();
        match own.binary_search_by_key(&(&edit.numbers, &edit.kind), |it| (&it.numbers, &it.kind)) {
            Ok(like) => own[like].dates.add(&edit.dates),
            Err(position) => own.insert(position, edit),
        }
    }

    /// Returns how many of `dates` had a mark.
    pub(super) fn lift(&mut self, train: TrainId, dates: &Calendar) -> u64 {
        let lifted = self.dates(train).intersection(dates).len();
        if let Some(own) = self.0.get_mut(&train) {
            own.iter_mut().for_each(|edit| edit.dates = edit.dates.without(dates));
            own.retain(|edit| !edit.dates.is_empty());
        }
        lifted
    }

    /// Fails at the limit.
    pub(super) fn finish(&self) -> Result<Vec<KeptEdit>, String> {
        report::limit(self.edits().count(), limits::KEPT_EDITS, "kept edits")?;
        Ok(self.edits().cloned().collect())
    }
}
