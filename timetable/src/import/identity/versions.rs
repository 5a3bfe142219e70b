//! What is known of a marked run, and how it is compared with the trains around it.

use super::evidence::{Evidence, Likeness, SharedName};
use super::{New, Old, Previous};
use crate::import::edit::shares_a_number;
use crate::import::overlap::Overlap;
use crate::{Calendar, TrainId};

/// One way in which the previous timetable knew a marked run.
pub(super) struct Version<'a> {
    pub(super) old: Old<'a>,
    /// The marked dates that it stands for.
    pub(super) dates: Calendar,
}

/// The run as it was put, and as the feed had it. On dates that the feed did not reach, the train's
/// other runs stand in for that.
pub(super) fn versions<'a>(
    previous: Previous<'a>,
    train: TrainId,
    marked: &Calendar,
) -> Vec<Version<'a>> {
    let timetable = previous.timetable;
    let aside = timetable.set_aside(train).map(|it| Old { is_aside: true, ..previous.current(it) });
    let own = timetable.trips_of(train).map(|trip| previous.current(trip));
    let olds = Vec::from_iter(own.filter(|old| !old.is_merged()).chain(aside));
    let listed = olds.iter().filter(|old| old.is_aside);
    let unlisted = listed.fold(marked.clone(), |rest, old| rest.without(&old.unclaimed));
    let is_put = |old: &Old| !old.is_aside && old.unclaimed.without(marked).is_empty();
    let dates = Vec::from_iter(olds.iter().map(|old| {
        let own = old.unclaimed.intersection(marked);
        if is_put(old) {
            return own;
        }
        // A relief train may have been given the id of the train that it relieves.
        let reliefs =
            olds.iter().filter(|it| is_put(it) && it.relieves(&old.likeness, &old.outline.numbers));
        own.union(&reliefs.fold(unlisted.clone(), |rest, it| rest.without(&it.unclaimed)))
    }));
    let all = olds.into_iter().zip(dates).map(|(old, dates)| Version { old, dates });
    all.filter(|it| !it.dates.is_empty()).collect()
}

/// If they may be one train over some stretch, the days by which the service date of `new` is later.
/// A relief train is not the train that it relieves.
pub(super) fn days_to_same_train(old: &Old, new: &New) -> Option<i64> {
    let is_retimed = || {
        has_number_near(&old.likeness, &new.likeness)
            && shares_a_number(&old.outline.numbers, &new.draft.plan.train).is_some()
    };
    old.likeness.days_to_shared_stretch(&new.likeness).or_else(|| is_retimed().then_some(0))
}

/// Whether they go the same way at about one time, if the service date of `b` is `days` later.
pub(super) fn is_beside(a: &Likeness, b: &Likeness, days: i64) -> bool {
    Overlap::in_time(&a.calls, &b.calls, days).is_some() || (days == 0 && has_number_near(a, b))
}

fn has_number_near(a: &Likeness, b: &Likeness) -> bool {
    Evidence::between(a, b).is_some_and(|it| it.name == SharedName::Number)
}
