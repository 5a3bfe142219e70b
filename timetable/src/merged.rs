//! Runs that were sold apart, and have turned out to be one train.
//!
//! Two runs' bookings cannot be put in one. So one run goes on selling the train, and any other
//! that has bookings is *merged* into it. A merged run keeps its id, cars and bookings, follows
//! the train's times, and sells nothing. The run that sells is *held* by a quota of none, which is
//! safe whatever was sold. Once the merged run is closed, the router swaps that for a block of the
//! places that are taken.

use std::hash::{BuildHasher, Hash};

use railstock_stock::{Name, Plan, Rule};
use xxhash_rust::xxh3::Xxh3DefaultBuilder;

use crate::calendar::Day;
use crate::{MergedInto, RunKey, Timetable};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MergedRun {
    pub run: RunKey,
    pub into: RunKey,
}

impl MergedRun {
    /// The name of the rule that blocks its places on the run that sells.
    pub fn block_name(&self) -> Name {
        format!("{}{}", Rule::SOLD_ON, self.run.train.0).into()
    }

    /// Whether the merged run can sell nothing by this plan.
    pub fn is_closed_by(&self, plan: &Plan) -> bool {
        plan.rules.contains(&closure())
    }

    /// A run remembers the name of a rule that was deleted. So the name follows `occasion`, which
    /// is whatever may spoil the block when it changes.
    pub fn hold(&self, occasion: impl Hash) -> Rule {
        let hash = Xxh3DefaultBuilder::new().hash_one(occasion) as u32;
        Rule::closure(format!("{}{}-{hash:08x}", Rule::MERGING, self.run.train.0))
    }
}

/// The rule that stops a merged run's sale.
pub(crate) fn closure() -> Rule {
    Rule::closure(Rule::MERGED)
}

impl MergedInto {
    pub(crate) fn run(self, merged: RunKey) -> RunKey {
        RunKey { train: self.train, date: (Day::from(merged.date) + self.days.into()).date() }
    }
}

impl Timetable {
    /// One comes once for each branch that it is merged into.
    pub fn merged_runs(&self) -> impl Iterator<Item = MergedRun> {
        let trips = self.contents.trips.iter().filter(|trip| trip.listing.is_merged());
        let runs = trips.flat_map(|trip| {
            self.contents.dates_of(trip).dates().map(|date| RunKey { train: trip.train, date })
        });
        runs.flat_map(|run| self.merged_into(run).map(move |into| MergedRun { run, into }))
    }

    /// Those whose passengers are on the train of `run`.
    pub fn merged_with(&self, run: RunKey) -> impl Iterator<Item = MergedRun> {
        self.merged_runs().filter(move |it| it.into == run)
    }

    /// The runs that sell the train of a merged run. Any other run has none.
    pub fn merged_into(&self, run: RunKey) -> impl Iterator<Item = RunKey> {
        let trip = self.trip_on(run.train, run.date.into());
        trip.into_iter().flat_map(|trip| &trip.listing.merged_into).map(move |it| it.run(run))
    }
}
