//! Tells a caller what a new timetable changes, within a bounded size.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use railstock_proto::api;
use railstock_proto::api::timetable_changes::{Kind, OpenRun, Train};
use railstock_proto::internal::answer::Rejection;
use railstock_timetable::{ChangeKind, RunKey, TrainChange};

use super::open_runs::{Effect, StaleRun};
use crate::ids;
use crate::limits::ITEMS;

const RUNS_NAMED: usize = 8;
const TRAINS_EXPLAINED: usize = 4;

/// The last effect on each open run.
#[derive(Default)]
pub(super) struct Effects(BTreeMap<RunKey, (StaleRun, Effect)>);

impl Effects {
    pub(super) fn extend(&mut self, runs: Vec<StaleRun>, effects: Vec<Effect>) {
        self.0.extend(runs.into_iter().zip(effects).map(|pair| (pair.0.run, pair)));
    }

    /// Drops the runs that a later timetable's fence kept as they were, and says if there were any.
    pub(super) fn forget_overtaken(&mut self) -> bool {
        self.0.extract_if(.., |_, (_, effect)| effect.as_ref().is_ok_and(|it| it.overtaken)).count()
            > 0
    }

    pub(super) fn rejected(&self) -> impl Iterator<Item = (&StaleRun, &Rejection)> {
        self.0.values().filter_map(|(stale, effect)| Some((stale, effect.as_ref().err()?)))
    }

    fn replanned(&self, why: impl Fn(RunKey) -> String) -> impl Iterator<Item = OpenRun> {
        self.0.values().filter_map(move |(stale, effect)| {
            effect.as_ref().ok().map(|moved| OpenRun {
                run: Some(crate::render::run_id(stale.run)),
                train: stale.train.to_string(),
                withdrawn: stale.wanted.is_none(),
                reseated: moved.reseated,
                displaced: moved.displaced,
                reason: if moved.displaced > 0 { why(stale.run) } else { String::new() },
            })
        })
    }
}

/// `why` says why a run's bookings are displaced.
pub(super) fn changes(
    trains: &[TrainChange],
    effects: &Effects,
    why: impl Fn(RunKey) -> String,
) -> api::TimetableChanges {
    let mut open_runs: Vec<_> = effects.replanned(why).collect();
    open_runs.sort_by_key(|run| Reverse((run.displaced, run.reseated)));
    let affected: BTreeSet<_> = trains.iter().map(|change| change.train).collect();
    let mut changes = api::TimetableChanges {
        trains_affected: affected.len() as u32,
        trains: trains.iter().take(ITEMS).map(train).collect(),
        open_runs_affected: open_runs.len() as u32,
        bookings_reseated: open_runs.iter().map(|run| u64::from(run.reseated)).sum(),
        bookings_displaced: open_runs.iter().map(|run| u64::from(run.displaced)).sum(),
        open_runs,
        ..Default::default()
    };
    changes.open_runs.truncate(ITEMS);
    for change in trains {
        match change.kinds[..] {
            [ChangeKind::Added] => changes.runs_added += change.runs,
            [ChangeKind::Removed] => changes.runs_removed += change.runs,
            _ => changes.runs_altered += change.runs,
        }
    }
    changes
}

fn train(change: &TrainChange) -> Train {
    let kinds = change.kinds.iter().map(|kind| match kind {
        ChangeKind::Added => Kind::Added,
        ChangeKind::Removed => Kind::Removed,
        ChangeKind::Renumbered => Kind::Renumbered,
        ChangeKind::Retimed => Kind::Retimed,
        ChangeKind::Stops => Kind::Stops,
        ChangeKind::Cars => Kind::Cars,
        ChangeKind::Rules => Kind::Rules,
    });
    Train {
        train_id: ids::PublicTrainId(change.train).to_string(),
        train: change.numbers.to_string(),
        kinds: kinds.map(i32::from).collect(),
        runs: change.runs,
        first_date: change.first_date.to_string(),
        last_date: change.last_date.to_string(),
    }
}

pub(super) fn name(stale: &StaleRun) -> String {
    format!("{} on {}", stale.train, stale.run.date)
}

/// The first few, and a count of the rest. Returns `None` if there are none.
pub(super) fn names<'a>(mut runs: impl Iterator<Item = &'a StaleRun>) -> Option<String> {
    let named = runs.by_ref().take(RUNS_NAMED).map(name).collect::<Vec<_>>().join(", ");
    match runs.count() {
        0 => Some(named).filter(|named| !named.is_empty()),
        more => Some(format!("{named} and {more} more")),
    }
}

/// A line for each of the first few trains. The runs come by train.
pub(super) fn reasons<'a>(
    runs: impl Iterator<Item = &'a StaleRun>,
    why: impl Fn(RunKey) -> String,
) -> String {
    let mut last = None;
    let firsts = runs.filter(|stale| last.replace(stale.run.train) != Some(stale.run.train));
    firsts.take(TRAINS_EXPLAINED).map(|it| format!("\n{}: {}", name(it), why(it.run))).collect()
}
