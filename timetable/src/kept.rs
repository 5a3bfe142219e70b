//! Edits of one train that are marked to outlast imports.
//!
//! A mark names runs, and no more. Those that were put are among the timetable's trips, from which
//! each import carries them over. The feed's own versions of the marked runs are
//! [set aside](crate::Contents::set_aside), by which the next import knows them again.

use jiff::civil::Date;
use railstock_stock::{Name, Time};

use crate::calendar::{DAY_SECONDS, Day};
use crate::{Calendar, Timetable, TrainId, Trip, zone};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum EditKind {
    /// With the name of the consist, if the caller gave one.
    Put {
        consist: Option<Name>,
    },
    Removal,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeptEdit {
    pub train: TrainId,
    /// As the caller printed them.
    pub numbers: Name,
    pub kind: EditKind,
    /// The marks of one train share no date.
    pub dates: Calendar,
}

impl KeptEdit {
    /// The first and last of its dates, and how many there are.
    pub fn span(&self) -> Option<(Date, Date, u64)> {
        Some((self.dates.first()?.date(), self.dates.last()?.date(), self.dates.len()))
    }
}

impl Timetable {
    /// By train, apart from those whose dates have all passed.
    pub fn kept_edits(&self, now: Time) -> impl Iterator<Item = &KeptEdit> {
        self.contents.kept.iter().filter(move |it| it.dates.overlaps(&self.to_come(it.train, now)))
    }

    /// The service dates on which a run of `train` may have yet to arrive.
    pub(crate) fn to_come(&self, train: TrainId, now: Time) -> Calendar {
        let trips = self.trips_of(train).chain(self.set_aside(train));
        let ends = trips.filter_map(|trip| self.calls(trip.plan).last());
        let longest = ends.map(|call| i64::from(call.arrival_seconds)).max().unwrap_or(0);
        // One more day allows for a change of the clocks, and for a removed run of unknown length.
        let first = Day::containing(self.home.clock_at(zone::seconds(now)) - longest - DAY_SECONDS);
        Calendar::weekly(first.date(), Date::MAX, [true; 7])
    }

    pub(crate) fn set_aside(&self, train: TrainId) -> impl Iterator<Item = &Trip> {
        let all = &self.contents.set_aside;
        let own = all[all.partition_point(|trip| trip.train < train)..].iter();
        own.take_while(move |trip| trip.train == train)
    }
}
