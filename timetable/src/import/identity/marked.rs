//! The runs that [kept edits](crate::kept) have marked. They claim the feed's departures as others
//! do, and what they claim is set aside.

use foldhash::HashMap;

use super::{Matcher, New, Old};
use crate::import::edit::shares_a_number;
use crate::import::marks::Marks;
use crate::{Calendar, EditKind, KeptEdit, TrainId, numbers};

/// The marked dates of one train. It has none if they were lifted since the last feed.
pub(super) struct Marked {
    pub(super) all: Calendar,
    /// The dates on which it has a departure. The edit and the feed's old run both look for one.
    pub(super) claimed: Calendar,
}

pub(super) fn by_train(marks: &Marks, olds: &[Old]) -> HashMap<TrainId, Marked> {
    let aside = olds.iter().filter(|old| old.is_aside).map(|old| old.train);
    let marked = |train| (train, Marked { all: marks.dates(train), claimed: Calendar::default() });
    marks.edits().map(|edit| edit.train).chain(aside).map(marked).collect()
}

impl Marked {
    /// The dates on which `old` must not take `new`. What it takes is not sold, so a relief train
    /// never takes the train that it relieves.
    pub(super) fn barred(&self, old: &Old, new: &New) -> Calendar {
        let is_relief = old.relieves(&new.likeness, &new.draft.plan.train);
        if is_relief { self.all.union(&self.claimed) } else { self.claimed.clone() }
    }
}

impl Matcher<'_> {
    /// An edit that was not kept leaves no trace of the feed's version, so what a later mark sets
    /// aside may be unlike it. The train's other dates still tell which departure it was.
    pub(super) fn claim_by_other_dates(&mut self) {
        // What is set aside comes last, by train.
        let first = self.old.partition_point(|old| !old.is_aside);
        for position in 0..self.new.len() {
            for train in Vec::from_iter(self.new[position].assigned.keys().copied()) {
                let Some(Marked { all, claimed }) = self.marked.get(&train) else { continue };
                let (new, aside) = (&self.new[position], &self.old[first..]);
                let own = aside[aside.partition_point(|old| old.train < train)..].iter();
                let own = own
                    .take_while(|old| old.train == train)
                    .filter(|old| !old.relieves(&new.likeness, &new.draft.plan.train));
                let lost = own.fold(Calendar::default(), |lost, old| lost.union(&old.unclaimed));
                let dates = lost.intersection(all).without(claimed).intersection(&new.unassigned);
                self.give(position, train, &dates);
            }
        }
    }

    /// An edit means the train of its number at whatever time that leaves, so a marked run that has
    /// found no departure takes one that nothing else has.
    pub(super) fn claim_by_number(&mut self, takes_part: impl Fn(&EditKind) -> bool) {
        let mut by_serial = HashMap::<_, Vec<&KeptEdit>>::default();
        for edit in self.marks.edits().filter(|edit| takes_part(&edit.kind)) {
            for number in numbers::read(&edit.numbers) {
                by_serial.entry(number.serial).or_default().push(edit);
            }
        }
        for position in 0..self.new.len() {
            let New { draft, likeness, .. } = &self.new[position];
            let own = likeness.numbers.iter().filter(|(_, is_line)| !is_line);
            let like = own.filter_map(|(number, _)| by_serial.get(&number.serial)).flatten();
            let named = like.filter(|it| shares_a_number(&it.numbers, &draft.plan.train).is_some());
            for edit in Vec::from_iter(named.copied()) {
                let vacant = edit.dates.without(&self.marked[&edit.train].claimed);
                let dates = vacant.intersection(&self.new[position].unassigned);
                self.give(position, edit.train, &dates);
            }
        }
    }
}
