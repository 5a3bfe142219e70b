//! Finds the kept edits that a new feed cannot be reconciled with.
//!
//! A mark sets aside one departure a day. If the feed cuts its train in another way, a stretch would
//! be sold twice or not at all, and only the operator knows what the edit should then mean.

use std::collections::BTreeMap;

use foldhash::HashMap;
use railstock_stock::Name;

use super::evidence::Likeness;
use super::index::Index;
use super::versions::{Version, days_to_same_train, is_beside, versions};
use super::{Matcher, New, Old, Previous};
use crate::import::ImportError;
use crate::import::kept::SOURCE;
use crate::import::report::{Budget, Report};
use crate::text::clock;
use crate::{Calendar, TrainId};

struct Search<'a> {
    matcher: &'a Matcher<'a>,
    previous: Previous<'a>,
    versions: Vec<Version<'a>>,
    /// The departures that each marked train has taken.
    taken: HashMap<TrainId, Vec<(&'a New<'a>, &'a Calendar)>>,
    budget: Budget,
    /// The first that is found for each edit, by its train and numbers.
    conflicts: BTreeMap<(TrainId, &'a Name), String>,
}

impl Matcher<'_> {
    /// It is for when every departure has its train. It fails at a limit.
    pub(in crate::import) fn report_conflicts(
        &self,
        previous: Previous,
        report: &Report,
    ) -> Result<(), ImportError> {
        if self.marked.is_empty() {
            return Ok(());
        }
        let mut search = Search::new(self, previous);
        search.find_sold_twice()?;
        search.find_swallowed()?;
        search.find_lost()?;
        search.conflicts.into_values().for_each(|conflict| report.problem(SOURCE.error(conflict)));
        Ok(())
    }
}

impl<'a> Search<'a> {
    fn new(matcher: &'a Matcher<'a>, previous: Previous<'a>) -> Search<'a> {
        let mut taken = HashMap::<_, Vec<_>>::default();
        for new in &matcher.new {
            for (train, dates) in new.assigned.iter().filter(|it| matcher.marked.contains_key(it.0))
            {
                taken.entry(*train).or_default().push((new, dates));
            }
        }
        let marked =
            BTreeMap::from_iter(matcher.marked.iter().map(|(&train, it)| (train, &it.all)));
        let versions = marked.into_iter().flat_map(|(train, all)| versions(previous, train, all));
        let (budget, conflicts) = (Budget::new(), BTreeMap::new());
        Search { matcher, previous, versions: versions.collect(), taken, budget, conflicts }
    }

    /// A departure that would be on sale is the marked train over some stretch.
    fn find_sold_twice(&mut self) -> Result<(), ImportError> {
        let index = Index::new(self.versions.iter().map(|it| &it.old.likeness).enumerate());
        let mut found = Vec::new();
        for new in &self.matcher.new {
            for position in like(&index, new, &mut self.budget)? {
                let Version { old, dates } = &self.versions[position];
                let Some(days) = days_to_same_train(old, new) else { continue };
                for (train, selling) in self.selling(new) {
                    let mut dates = dates.intersection(&selling.shifted(-days));
                    // The feed itself may have two trains there, such as branches.
                    for (aside, both) in self.taken.get(&old.train).into_iter().flatten() {
                        if is_beside(&aside.likeness, &new.likeness, days) {
                            dates = dates.without(both);
                        }
                    }
                    // So may the timetable in which the edit was made.
                    for trip in self.previous.timetable.trips_of(train) {
                        let was = self.previous.current(trip);
                        if !was.is_merged() && is_beside(&old.likeness, &was.likeness, days) {
                            dates = dates.without(&was.unclaimed.shifted(-days));
                        }
                    }
                    found.extend((!dates.is_empty()).then_some((old.train, dates, new)));
                }
            }
        }
        for (train, dates, new) in found {
            let other = named(new);
            self.note(
                train,
                &dates,
                format!("shares a stretch with the feed's {other}, which would be on sale"),
            );
        }
        Ok(())
    }

    /// A run without a mark has become a part of a departure that is set aside.
    fn find_swallowed(&mut self) -> Result<(), ImportError> {
        let matcher = self.matcher;
        let is_left = |old: &Old| {
            old.trip.is_some() && !old.is_aside && !old.is_merged() && !old.unclaimed.is_empty()
        };
        let left = matcher.old.iter().enumerate().filter(|(_, old)| is_left(old));
        let index = Index::new(left.map(|(position, old)| (position, &old.likeness)));
        for new in &matcher.new {
            for (&train, aside) in
                new.assigned.iter().filter(|it| matcher.marked.contains_key(it.0))
            {
                for position in like(&index, new, &mut self.budget)? {
                    let old = &matcher.old[position];
                    let Some(days) = days_to_same_train(old, new) else { continue };
                    let unmarked = old.unclaimed.without(&matcher.marks.dates(old.train));
                    let mut dates = unmarked.shifted(days).intersection(aside);
                    // One that ran beside the marked train was another, which the feed has dropped.
                    for version in self.versions_of(train) {
                        if is_beside(&old.likeness, &version.old.likeness, days) {
                            dates = dates.without(&version.dates);
                        }
                    }
                    let other = &old.outline.numbers;
                    let conflict = format!(
                        "is one train with {other} in the feed, so {other} would be withdrawn"
                    );
                    self.note(train, &dates, conflict);
                }
            }
        }
        Ok(())
    }

    /// The feed no longer has all that was set aside, and has a new departure that may be the rest.
    fn find_lost(&mut self) -> Result<(), ImportError> {
        let mut found = Vec::new();
        for Version { old, dates } in self.versions.iter().filter(|it| it.old.is_aside) {
            let without_taken = |is_enough: &dyn Fn(&Likeness) -> bool| {
                let taken = self.taken.get(&old.train).into_iter().flatten();
                let taken = taken.filter(|(aside, _)| is_enough(&aside.likeness));
                taken.fold(dates.clone(), |rest, (_, taken)| rest.without(taken))
            };
            let cut = without_taken(&|aside| aside.has_the_stations_of(&old.likeness));
            if cut.is_empty() {
                continue;
            }
            let lost = without_taken(&|_| true).intersection(&old.unclaimed);
            self.budget.spend(self.matcher.new.len(), &old.outline.numbers)?;
            for new in self.matcher.new.iter().filter(|new| new.added.overlaps(&cut)) {
                self.budget.spend(new.likeness.calls.len(), &new.draft.plan.train)?;
                let in_doubt = if old.likeness.is_in_time_with(&new.likeness) {
                    cut.intersection(&without_taken(&|aside| is_beside(aside, &new.likeness, 0)))
                } else if old.likeness.resembles(&new.likeness) {
                    lost.clone()
                } else {
                    continue;
                };
                let in_doubt = in_doubt.intersection(&new.added);
                let dates = self.selling(new).map(|(_, dates)| dates.intersection(&in_doubt));
                found.extend(dates.map(|dates| (old.train, dates, new)));
            }
        }
        for (train, dates, new) in found {
            let other = named(new);
            let conflict = format!("is not all in the feed, whose {other} may be the same train");
            self.note(train, &dates, conflict);
        }
        Ok(())
    }

    /// The dates on which a departure would be on sale, by train.
    fn selling(&self, new: &'a New) -> impl Iterator<Item = (TrainId, Calendar)> + use<'a> {
        let marks = self.matcher.marks;
        new.assigned.iter().map(move |(&train, dates)| (train, dates.without(&marks.dates(train))))
    }

    fn versions_of(&self, train: TrainId) -> impl Iterator<Item = &Version<'a>> {
        let own = &self.versions[self.versions.partition_point(|it| it.old.train < train)..];
        own.iter().take_while(move |it| it.old.train == train)
    }

    /// A conflict on dates that have passed does no harm.
    fn note(&mut self, train: TrainId, dates: &Calendar, conflict: String) {
        let dates =
            dates.intersection(&self.previous.timetable.to_come(train, self.previous.options.now));
        for edit in self.matcher.marks.of(train) {
            let (numbers, dates) = (&edit.numbers, edit.dates.intersection(&dates));
            let Some(first) = dates.first().map(|day| day.date()) else { continue };
            let more = match dates.len() {
                1 => String::new(),
                all => format!(", and so on all {all} such dates"),
            };
            self.conflicts.entry((train, numbers)).or_insert(format!(
                "train {numbers} on {first} {conflict}; lift its mark (railstock train {numbers:?} \
                 {first} --lift{more}), import, and edit it again"
            ));
        }
    }
}

/// The positions in `index` that are worth comparing with `new`, each once.
fn like(index: &Index, new: &New, budget: &mut Budget) -> Result<Vec<usize>, ImportError> {
    let mut found = index.like(&new.likeness, true);
    budget.spend(found.len() * new.likeness.calls.len(), &new.draft.plan.train)?;
    found.sort_unstable();
    found.dedup();
    Ok(found)
}

/// "RE at 08:00", since a line's trains share a name.
fn named(new: &New) -> String {
    let plan = &new.draft.plan;
    format!("{} at {}", plan.train, clock(plan.stops[0].departure_seconds))
}
