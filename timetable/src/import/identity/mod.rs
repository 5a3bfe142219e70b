//! Gives departures their train ids, so that a run stays the same run from import to import.
//!
//! Identity is settled date by date, as a feed may divide its trips' dates in any way:
//!
//! 1. A run of the previous timetable goes to the departure on its date for which there is most
//!    `evidence`. Of runs that are equally good, one with bookings chooses first, and one that
//!    an operator has stopped last.
//! 2. A `marked` run that is left takes the departure that its train has on other dates. Failing
//!    that, one that was put takes a departure of its number.
//! 3. A retired run claims from what is left as in step 1, if they share a name.
//! 4. Other dates go to such a train that has never run on any of them.
//! 5. A marked removal that is left takes a departure of its number.
//! 6. What is left is a new train.
//!
//! The import fails if that leaves `conflicts` with kept edits.
//!
//! A run that nothing claims is retired, and takes part in the next import. But if it has bookings,
//! and is a copy or a part of a run that goes on, it is [merged](crate::merged) into that.

mod conflicts;
mod evidence;
mod index;
mod marked;
mod previous;
mod retired;
mod versions;

use std::collections::BTreeMap;

use foldhash::HashMap;

use self::evidence::{Evidence, Likeness, SharedName};
use self::index::Index;
use self::marked::Marked;
pub(super) use self::previous::{Old, Previous};
pub(super) use self::retired::{Outline, RetiredRuns};
use super::ImportError;
use super::assemble::{Assembly, Draft};
use super::marks::Marks;
use super::report::{Budget, too_alike};
use crate::calendar::Day;
use crate::directory::Directory;
use crate::{Calendar, EditKind, MergedInto, TrainId, limits};

/// A departure of the new timetable.
struct New<'a> {
    draft: &'a Draft,
    likeness: Likeness,
    unassigned: Calendar,
    /// The dates that no earlier run has claimed, whether current or retired.
    added: Calendar,
    assigned: BTreeMap<TrainId, Calendar>,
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
    marks: &'a Marks,
    marked: HashMap<TrainId, Marked>,
    /// The lowest id that has never been used.
    pub(super) next: TrainId,
    budget: Budget,
}

impl<'a> Matcher<'a> {
    /// `directory` has the drafts' stations.
    pub(super) fn new(
        drafts: &'a [Draft],
        directory: &Directory,
        previous: Previous<'a>,
        marks: &'a Marks,
    ) -> Self {
        let new = drafts.iter().map(|draft| New {
            draft,
            likeness: Likeness::new(
                &draft.plan.train,
                &draft.listing,
                directory.calls(&draft.plan),
            ),
            unassigned: draft.dates.clone(),
            added: Calendar::default(),
            assigned: BTreeMap::new(),
        });
        let (old, mut used) = (previous.runs(), HashMap::<_, Calendar>::default());
        for Old { train, unclaimed, is_aside, .. } in &old {
            let dates = used.entry(*train).or_default();
            if !is_aside {
                dates.add(unclaimed);
            }
        }
        let next = previous.timetable.contents.next_train;
        let marked = marked::by_train(marks, &old);
        Matcher { old, new: new.collect(), used, marks, marked, next, budget: Budget::new() }
    }

    fn give(&mut self, new: usize, train: TrainId, dates: &Calendar) {
        if dates.is_empty() {
            return;
        }
        let new = &mut self.new[new];
        new.unassigned = new.unassigned.without(dates);
        new.assigned.entry(train).or_default().add(dates);
        if let Some(marked) = self.marked.get_mut(&train) {
            marked.claimed.add(dates);
        }
    }

    /// `trains` has for each draft the train that it was carried over from, if any.
    pub(super) fn claim_own_runs(&mut self, trains: &[Option<TrainId>]) {
        let mut carried = HashMap::<_, Calendar>::default();
        for (new, train) in trains.iter().enumerate().filter_map(|(at, it)| Some((at, (*it)?))) {
            let dates = &self.new[new].draft.dates;
            self.give(new, train, dates);
            carried.entry(train).or_default().add(dates);
        }
        for old in &mut self.old {
            if let Some(dates) = carried.get(&old.train) {
                old.unclaimed = old.unclaimed.without(dates);
            }
        }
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
        self.claim_by_other_dates();
        self.claim_by_number(|kind| *kind != EditKind::Removal);
        self.claim(|old| old.trip.is_none(), true, is_named)?;
        self.new.iter_mut().for_each(|new| new.added = new.unassigned.clone());

        let used = std::mem::take(&mut self.used);
        let is_free = |old: &Old, new: &New| !used[&old.train].overlaps(&new.unassigned);
        let pairs = self.pairs(|_| true, true, is_free, is_named)?;
        self.used = used;
        pairs.iter().for_each(|pair| self.give_rest(pair.new, self.old[pair.old].train));

        self.claim_by_number(|kind| *kind == EditKind::Removal);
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
        let (old, new) = (&mut self.old[pair.old], &self.new[pair.new]);
        let mut shared = old.unclaimed.intersection(&new.unassigned);
        if let Some(marked) = self.marked.get(&old.train) {
            shared = shared.without(&marked.barred(old, new));
        }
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
            let train = old.train;
            self.give(pair.new, train, &dates);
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
        let (rest, used) = (self.new[new].unassigned.clone(), self.used.entry(train).or_default());
        let is_claimed = self.marked.get(&train).is_some_and(|it| it.claimed.overlaps(&rest));
        if !rest.overlaps(used) && !is_claimed {
            used.add(&rest);
            self.give(new, train, &rest);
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
        let Matcher { old: mut olds, new: news, marked, .. } = self;
        // A marked run stays as it is, whatever has become of the feed's.
        for old in olds.iter_mut().filter(|old| !old.is_merged()) {
            if let Some(marked) = marked.get(&old.train) {
                old.unclaimed = match old.is_aside {
                    true => Calendar::default(),
                    false => old.unclaimed.without(&marked.all).without(&marked.claimed),
                };
            }
        }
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
