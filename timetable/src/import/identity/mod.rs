//! Gives departures their train ids, so that a run stays the same run from import to import.
//!
//! Identity is settled date by date, as a feed may divide its trips' dates in any way:
//!
//! 1. A run of the previous timetable goes to the departure on its date for which there is most
//!    `evidence`. Of runs that are equally good, one with bookings chooses first, and one that
//!    an operator has stopped last.
//! 2. A retired run does the same with what is left, if they share a name.
//! 3. Other dates go to such a train that has never run on any of them.
//! 4. What is left is a new train.
//!
//! A run that nothing claims is retired, and takes part in the next import. But if it has bookings,
//! and is a copy or a part of a run that goes on, it is [merged](crate::merged) into that.

mod evidence;
mod index;
mod previous;
mod retired;

use std::collections::BTreeMap;

use foldhash::HashMap;

use self::evidence::{Evidence, Likeness, SharedName};
use self::index::Index;
pub(super) use self::previous::{Old, Previous};
pub(super) use self::retired::{Outline, RetiredRuns};
use super::ImportError;
use super::assemble::{Assembly, Draft};
use super::report::{Budget, too_alike};
use crate::calendar::Day;
use crate::directory::Directory;
use crate::{Calendar, MergedInto, TrainId, limits};

/// A departure of the new timetable.
struct New<'a> {
    draft: &'a Draft,
    likeness: Likeness,
    unassigned: Calendar,
    assigned: BTreeMap<TrainId, Calendar>,
}

impl New<'_> {
    fn give(&mut self, train: TrainId, dates: &Calendar) {
        self.unassigned = self.unassigned.without(dates);
        self.assigned.entry(train).or_default().add(dates);
    }
}

/// Positions of an old and a new departure that could be one train.
struct Pair {
    old: usize,
    new: usize,
    evidence: Evidence,
}

/// The order in which equally good runs choose. An operator may have stopped a copy for being one.
#[derive(Clone, Copy)]
enum Turn {
    Booked,
    Unbooked,
    Stopped,
}

pub(super) struct Matcher<'a> {
    old: Vec<Old<'a>>,
    new: Vec<New<'a>>,
    /// Every date on which each train has ever had a run.
    used: HashMap<TrainId, Calendar>,
    /// The lowest id that has never been used.
    pub(super) next: TrainId,
    budget: Budget,
}

impl<'a> Matcher<'a> {
    /// `directory` has the drafts' stations.
    pub(super) fn new(drafts: &'a [Draft], directory: &Directory, previous: Previous<'a>) -> Self {
        let new = drafts.iter().map(|draft| New {
            draft,
            likeness: Likeness::new(
                &draft.plan.train,
                &draft.listing,
                directory.calls(&draft.plan),
            ),
            unassigned: draft.dates.clone(),
            assigned: BTreeMap::new(),
        });
        let (old, mut used) = (previous.runs(), HashMap::<_, Calendar>::default());
        old.iter().for_each(|old| used.entry(old.train).or_default().add(&old.unclaimed));
        let next = previous.timetable.contents.next_train;
        Matcher { old, new: new.collect(), used, next, budget: Budget::new() }
    }

    /// Step 1. The first round settles nearly all, and leaves few to compare by name.
    pub(super) fn claim_current_runs(&mut self) -> Result<(), ImportError> {
        let is_selling = |old: &Old| old.trip.is_some() && !old.is_merged();
        self.claim(is_selling, false, Evidence::is_firm)?;
        self.claim(is_selling, true, |_| true)?;
        // A merged run does not take the train from the run that it was merged into.
        self.claim(|old| old.is_merged(), false, Evidence::is_firm)
    }

    /// The other steps. Returns the dates of each draft, by train.
    pub(super) fn assign_the_rest(
        &mut self,
    ) -> Result<Vec<BTreeMap<TrainId, Calendar>>, ImportError> {
        let is_named = |evidence: Evidence| evidence.name > SharedName::None;
        self.claim(|old| old.trip.is_none(), true, is_named)?;

        let used = std::mem::take(&mut self.used);
        let is_free = |old: &Old, new: &New| !used[&old.train].overlaps(&new.unassigned);
        let pairs = self.pairs(|_| true, true, is_free, is_named)?;
        self.used = used;
        pairs.iter().for_each(|pair| self.give_rest(pair.new, self.old[pair.old].train));

        self.start_new_trains()?;
        Ok(self.new.iter().map(|new| new.assigned.clone()).collect())
    }

    fn claim(
        &mut self,
        takes_part: impl Fn(&Old) -> bool,
        by_name: bool,
        is_enough: impl Fn(Evidence) -> bool,
    ) -> Result<(), ImportError> {
        let takes_part = |old: &Old| takes_part(old) && !old.unclaimed.is_empty();
        let meet = |old: &Old, new: &New| old.unclaimed.overlaps(&new.unassigned);
        let pairs = self.pairs(takes_part, by_name, meet, is_enough)?;
        for equals in pairs.chunk_by(|a, b| a.evidence.rank() == b.evidence.rank()) {
            for turn in [Turn::Booked, Turn::Unbooked, Turn::Stopped] {
                equals.iter().for_each(|pair| self.give_shared_dates(pair, turn));
            }
        }
        Ok(())
    }

    fn give_shared_dates(&mut self, pair: &Pair, turn: Turn) {
        let (old, new) = (&mut self.old[pair.old], &mut self.new[pair.new]);
        let shared = old.unclaimed.intersection(&new.unassigned);
        let mut dates = match turn {
            Turn::Booked => shared.intersection(&old.booked).without(&old.stopped),
            Turn::Unbooked => shared.without(&old.booked).without(&old.stopped),
            Turn::Stopped => shared.intersection(&old.stopped),
        };
        if dates.overlaps(&old.booked) && would_lose_its_cars(old, new, pair.evidence) {
            dates = dates.without(&old.booked);
        }
        if !dates.is_empty() {
            old.unclaimed = old.unclaimed.without(&dates);
            new.give(old.train, &dates);
        }
    }

    /// The pairs of an old departure and one that still lacks a train, best first.
    fn pairs(
        &mut self,
        takes_part: impl Fn(&Old) -> bool,
        by_name: bool,
        could_be: impl Fn(&Old, &New) -> bool,
        is_enough: impl Fn(Evidence) -> bool,
    ) -> Result<Vec<Pair>, ImportError> {
        let olds = self.old.iter().enumerate().filter(|(_, old)| takes_part(old));
        let (index, mut pairs) =
            (Index::new(olds.map(|(at, old)| (at, &old.likeness))), Vec::new());
        for (position, new) in
            self.new.iter().enumerate().filter(|(_, it)| !it.unassigned.is_empty())
        {
            let (mut olds, numbers) = (index.like(&new.likeness, by_name), &new.draft.plan.train);
            self.budget.spend(olds.len(), numbers)?;
            olds.retain(|&old| could_be(&self.old[old], new));
            olds.sort_unstable();
            olds.dedup();
            self.budget.spend(olds.len() * new.likeness.calls.len(), numbers)?;
            pairs.extend(olds.into_iter().filter_map(|old| {
                let evidence = Evidence::between(&self.old[old].likeness, &new.likeness)?;
                is_enough(evidence).then_some(Pair { old, new: position, evidence })
            }));
            if pairs.len() > limits::CANDIDATES {
                return Err(too_alike(numbers));
            }
        }
        pairs.sort_by_cached_key(|pair| {
            let (old, new) = (&self.old[pair.old], &self.new[pair.new]);
            (pair.evidence.rank(), pair.evidence.unshared, has_other_cars(old, new), pair.old)
        });
        Ok(pairs)
    }

    /// Departures that look alike and share no date, as on weekdays and Sundays, are one train.
    fn start_new_trains(&mut self) -> Result<(), ImportError> {
        let mut started = HashMap::<Outline, TrainId>::default();
        for new in 0..self.new.len() {
            let outline = Outline::from(&*self.new[new].draft.plan);
            if let Some(&train) = started.get(&outline) {
                self.give_rest(new, train);
            }
            if !self.new[new].unassigned.is_empty() {
                self.give_rest(new, self.next);
                started.insert(outline, self.next);
                let exhausted =
                    || ImportError::in_file("trips.txt", "every train id has been used");
                self.next = TrainId(self.next.0.checked_add(1).ok_or_else(exhausted)?);
            }
        }
        Ok(())
    }

    /// Gives `train` the dates that a departure has left, unless it has ever run on one of them.
    fn give_rest(&mut self, new: usize, train: TrainId) {
        let (new, used) = (&mut self.new[new], self.used.entry(train).or_default());
        if !new.unassigned.is_empty() && !new.unassigned.overlaps(used) {
            used.add(&new.unassigned);
            new.give(train, &new.unassigned.clone());
        }
    }

    /// Adds the unclaimed runs that can be merged to `assembly`, which has all the others, and
    /// returns the rest.
    pub(super) fn merge_or_retire(
        self,
        assembly: &mut Assembly,
        directory: &Directory,
        after: u64,
    ) -> RetiredRuns {
        let Matcher { old: olds, new: news, .. } = self;
        let in_doubt = |old: &Old| old.unclaimed.intersection(&old.booked);
        let booked = olds.iter().enumerate().filter(|(_, old)| !in_doubt(old).is_empty());
        let index = Index::new(booked.map(|(at, old)| (at, &old.likeness)));
        let mut wholes = HashMap::<usize, Vec<(&New, i64)>>::default();
        for new in &news {
            for old in index.like(&new.likeness, true) {
                let days = olds[old].likeness.days_to_whole(&new.likeness);
                wholes.entry(old).or_default().extend(days.map(|days| (new, days)));
            }
        }

        let mut retired = RetiredRuns::default();
        for (position, old) in olds.iter().enumerate() {
            let mut merged = Vec::new();
            for date in in_doubt(old).dates() {
                let found =
                    wholes.get(&position).into_iter().flatten().filter_map(|&(new, days)| {
                        let mut trains = new.assigned.iter();
                        let (&train, _) =
                            trains.find(|(_, it)| it.contains(Day::from(date) + days))?;
                        Some(MergedInto { train, days: days as i32, after })
                    });
                let before = old.trip.iter().flat_map(|(listing, _)| &listing.merged_into);
                if assembly.merge(old, date, before.copied().chain(found), directory) {
                    merged.push(date);
                }
            }
            let dates = old.unclaimed.without(&Calendar::of_dates(&merged));
            retired.add(old.train, old.outline.clone(), &dates);
        }
        retired
    }
}

fn has_other_cars(old: &Old, new: &New) -> bool {
    old.trip.is_some_and(|(_, plan)| plan.consist != new.draft.plan.consist)
}

/// A trip that becomes a part of a longer train with other cars is merged into that, so that its
/// bookings keep their places.
fn would_lose_its_cars(old: &Old, new: &New, evidence: Evidence) -> bool {
    let ends =
        |it: &Likeness| [it.calls.first(), it.calls.last()].map(|it| it.map(|it| it.station));
    new.draft.listing.parts.len() > 1
        && evidence.unshared > 0
        && ends(&old.likeness) != ends(&new.likeness)
        && has_other_cars(old, new)
        && old.likeness.days_to_whole(&new.likeness).is_some()
}
