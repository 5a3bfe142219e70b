//! Gives departures their train ids, so that a run stays the same run from import to import.
//!
//! Identity is settled date by date, as a feed may split or join its trips in any way:
//!
//! 1. A run that any earlier timetable had goes to the nearest departure on its date that shares
//!    a number with it. Departures that go the same way choose first.
//! 2. Other dates go to the nearest such train that has never run on any of them.
//! 3. What is left is a new train.
//!
//! Runs that nothing claims are kept as retired, and take part in the next import.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;
use railstock_stock::{Name, Stop};

use super::ImportError;
use crate::text::{self, fold};
use crate::{Calendar, Contents, Retired, TrainId, limits};

/// Pairs are tried in rounds, out to these gaps in seconds. Most are settled in the first, so a
/// number that leaves a thousand times a day does not make a million pairs.
const REACHES: [u32; 6] = [0, 60, 300, 1_800, 10_800, u32::MAX];

/// What a departure is known by.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Likeness {
    pub(super) numbers: Name,
    pub(super) departure_seconds: u32,
    pub(super) origin: Name,
    pub(super) destination: Name,
}

impl Likeness {
    pub(super) fn new(numbers: &Name, stops: &[Stop]) -> Likeness {
        Likeness {
            numbers: numbers.clone(),
            departure_seconds: stops[0].departure_seconds,
            origin: stops[0].station.id.clone(),
            destination: stops[stops.len() - 1].station.id.clone(),
        }
    }

    /// 2 if it shares neither end with `other`, and so is not going the same way.
    fn other_ends(&self, other: &Likeness) -> u8 {
        u8::from(self.origin != other.origin) + u8::from(self.destination != other.destination)
    }
}

impl From<&Retired> for Likeness {
    fn from(retired: &Retired) -> Likeness {
        let Retired { numbers, departure_seconds, origin, destination, .. } = retired.clone();
        Likeness { numbers, departure_seconds, origin, destination }
    }
}

/// Runs that a timetable no longer has.
#[derive(Default)]
pub(super) struct RetiredRuns(BTreeMap<(TrainId, Likeness), Calendar>);

impl RetiredRuns {
    pub(super) fn add(&mut self, train: TrainId, likeness: Likeness, dates: &Calendar) {
        if !dates.is_empty() {
            self.0.entry((train, likeness)).or_default().add(dates);
        }
    }

    /// As many as are remembered, those that ran last first.
    pub(super) fn latest(self) -> impl Iterator<Item = (TrainId, Likeness, Calendar)> {
        let mut all = Vec::from_iter(self.0);
        all.sort_by_cached_key(|(_, dates)| Reverse(dates.last()));
        all.truncate(limits::RETIRED);
        all.into_iter().map(|((train, likeness), dates)| (train, likeness, dates))
    }
}

/// The outcome.
pub(super) struct Trains {
    /// For each departure, its dates by train.
    pub(super) assigned: Vec<BTreeMap<TrainId, Calendar>>,
    pub(super) retired: RetiredRuns,
    pub(super) next: TrainId,
}

/// Runs that an earlier timetable had.
struct Old<'a> {
    train: TrainId,
    likeness: Likeness,
    /// `None` if they were already retired.
    trip_id: Option<&'a Name>,
    unclaimed: Calendar,
}

/// A departure of the new timetable.
pub(super) struct New<'a> {
    likeness: Likeness,
    trip_id: &'a Name,
    unassigned: Calendar,
    assigned: BTreeMap<TrainId, Calendar>,
}

impl<'a> New<'a> {
    pub(super) fn departure(
        trip_id: &'a Name,
        numbers: &Name,
        stops: &[Stop],
        dates: Calendar,
    ) -> New<'a> {
        let likeness = Likeness::new(numbers, stops);
        New { likeness, trip_id, unassigned: dates, assigned: BTreeMap::new() }
    }

    fn give(&mut self, train: TrainId, dates: &Calendar) {
        self.unassigned = self.unassigned.without(dates);
        self.assigned.entry(train).or_default().add(dates);
    }
}

/// An old and a new departure that could be one train. The best sorts first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    gap_seconds: u32,
    other_ends: u8,
    renumbered: bool,
    retired: bool,
    other_trip_id: bool,
    old: u32,
    new: u32,
}

struct Matcher<'a> {
    old: Vec<Old<'a>>,
    new: Vec<New<'a>>,
    /// Every date on which each train has ever had a run.
    used: HashMap<TrainId, Calendar>,
    comparisons: usize,
}

pub(super) fn assign(departures: Vec<New>, previous: &Contents) -> Result<Trains, ImportError> {
    let mut matcher = Matcher::new(departures, previous);
    matcher.claim_old_runs()?;
    let retired = matcher.retire_unclaimed();
    matcher.extend_old_trains()?;
    let next = matcher.start_new_trains(previous.next_train)?;
    Ok(Trains {
        assigned: matcher.new.into_iter().map(|new| new.assigned).collect(),
        retired,
        next,
    })
}

impl<'a> Matcher<'a> {
    fn new(new: Vec<New<'a>>, previous: &'a Contents) -> Matcher<'a> {
        let current = previous.trips.iter().map(|trip| Old {
            train: trip.train,
            likeness: Likeness::new(&previous.plan_of(trip).train, &previous.plan_of(trip).stops),
            trip_id: Some(&trip.id),
            unclaimed: previous.dates_of(trip).clone(),
        });
        let retired = previous.retired.iter().map(|retired| Old {
            train: retired.train,
            likeness: retired.into(),
            trip_id: None,
            unclaimed: previous.calendars[retired.calendar as usize].clone(),
        });
        let old: Vec<_> = current.chain(retired).collect();
        let mut used = HashMap::<_, Calendar>::default();
        for old in &old {
            used.entry(old.train).or_default().add(&old.unclaimed);
        }
        Matcher { old, new, used, comparisons: 0 }
    }

    fn claim_old_runs(&mut self) -> Result<(), ImportError> {
        for (other_ends, reach) in
            [1, 2].into_iter().flat_map(|ends| REACHES.map(|reach| (ends, reach)))
        {
            let could_be = |old: &Old, new: &New| {
                old.unclaimed.overlaps(&new.unassigned)
                    && old.likeness.other_ends(&new.likeness) <= other_ends
            };
            for pair in self.candidates(reach, |old| !old.unclaimed.is_empty(), could_be)? {
                let (old, new) =
                    (&mut self.old[pair.old as usize], &mut self.new[pair.new as usize]);
                let dates = old.unclaimed.intersection(&new.unassigned);
                if !dates.is_empty() {
                    old.unclaimed = old.unclaimed.without(&dates);
                    new.give(old.train, &dates);
                }
            }
        }
        Ok(())
    }

    fn retire_unclaimed(&self) -> RetiredRuns {
        let mut retired = RetiredRuns::default();
        for old in &self.old {
            retired.add(old.train, old.likeness.clone(), &old.unclaimed);
        }
        retired
    }

    fn extend_old_trains(&mut self) -> Result<(), ImportError> {
        // Dates no longer tell old departures apart, and some feeds have a trip for each date.
        self.old.dedup_by(|a, b| a.train == b.train && a.likeness == b.likeness);
        for reach in REACHES {
            let same_way = |old: &Old, new: &New| old.likeness.other_ends(&new.likeness) < 2;
            let used = std::mem::take(&mut self.used);
            let is_free = |old: &Old, new: &New| !used[&old.train].overlaps(&new.unassigned);
            let pairs = self.candidates(
                reach,
                |_| true,
                |old, new| same_way(old, new) && is_free(old, new),
            )?;
            self.used = used;
            for pair in pairs {
                self.give_rest(pair.new as usize, self.old[pair.old as usize].train);
            }
        }
        Ok(())
    }

    /// Departures that look alike and share no date, as on weekdays and Sundays, are one train.
    fn start_new_trains(&mut self, mut next: TrainId) -> Result<TrainId, ImportError> {
        let mut started = HashMap::<Likeness, TrainId>::default();
        for new in 0..self.new.len() {
            if let Some(&train) = started.get(&self.new[new].likeness) {
                self.give_rest(new, train);
            }
            if !self.new[new].unassigned.is_empty() {
                self.give_rest(new, next);
                started.insert(self.new[new].likeness.clone(), next);
                let exhausted =
                    || ImportError::in_file("trips.txt", "every train id has been used");
                next = TrainId(next.0.checked_add(1).ok_or_else(exhausted)?);
            }
        }
        Ok(next)
    }

    /// Gives `train` the dates that a departure has left, unless it has ever run on one of them.
    fn give_rest(&mut self, new: usize, train: TrainId) {
        let (new, used) = (&mut self.new[new], self.used.entry(train).or_default());
        if !new.unassigned.is_empty() && !new.unassigned.overlaps(used) {
            used.add(&new.unassigned);
            new.give(train, &new.unassigned.clone());
        }
    }

    /// The pairs that share a number and leave within `reach` of each other, best first.
    fn candidates(
        &mut self,
        reach: u32,
        takes_part: impl Fn(&Old) -> bool,
        could_be: impl Fn(&Old, &New) -> bool,
    ) -> Result<Vec<Candidate>, ImportError> {
        let mut pairs = Vec::new();
        if self.new.iter().all(|new| new.unassigned.is_empty()) {
            return Ok(pairs);
        }
        let by_number = by_number((0..).zip(&self.old).filter(|(_, old)| takes_part(old)));
        for (position, new) in (0..).zip(&self.new).filter(|(_, new)| !new.unassigned.is_empty()) {
            let time = new.likeness.departure_seconds;
            for olds in
                text::numbers(&new.likeness.numbers).filter_map(|it| by_number.get(&fold(it)[..]))
            {
                let from =
                    olds.partition_point(|&(seconds, _)| seconds < time.saturating_sub(reach));
                let to =
                    olds.partition_point(|&(seconds, _)| seconds <= time.saturating_add(reach));
                self.comparisons += to - from;
                let near = olds[from..to].iter().map(|&(_, old)| (old, &self.old[old as usize]));
                pairs.extend(near.filter(|(_, old)| could_be(old, new)).map(
                    |(old_position, old)| Candidate {
                        gap_seconds: old.likeness.departure_seconds.abs_diff(time),
                        other_ends: old.likeness.other_ends(&new.likeness),
                        renumbered: old.likeness.numbers != new.likeness.numbers,
                        retired: old.trip_id.is_none(),
                        other_trip_id: old.trip_id != Some(new.trip_id),
                        old: old_position,
                        new: position,
                    },
                ));
            }
            if self.comparisons > limits::COMPARISONS || pairs.len() > limits::CANDIDATES {
                return Err(too_alike(&new.likeness.numbers));
            }
        }
        pairs.sort_unstable();
        Ok(pairs)
    }
}

/// For each folded number, the times and positions of its departures, in order.
fn by_number<'a>(
    olds: impl Iterator<Item = (u32, &'a Old<'a>)>,
) -> HashMap<Vec<u8>, Vec<(u32, u32)>> {
    let mut by_number = HashMap::<_, Vec<_>>::default();
    for (position, Old { likeness, .. }) in olds {
        for number in text::numbers(&likeness.numbers) {
            by_number
                .entry(fold(number).to_vec())
                .or_default()
                .push((likeness.departure_seconds, position));
        }
    }
    by_number.values_mut().for_each(|departures| departures.sort_unstable());
    by_number
}

fn too_alike(numbers: &str) -> ImportError {
    let cause = format!(
        "too many trips share a number, such as {numbers:?}, to tell which of them are the trains \
         already on sale; give each its own trip_short_name"
    );
    ImportError::in_file("trips.txt", cause)
}
