//! The best itineraries so far, with one for each pair of trains.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;

use super::halves::Half;
use crate::TrainId;

#[derive(Clone, Copy)]
pub(super) struct Candidate<'a> {
    pub(super) first: &'a Half<'a>,
    pub(super) second: &'a Half<'a>,
    /// What the change needs.
    pub(super) least_seconds: i64,
}

/// The first run and the second train. Missing that train at one station, to catch the next day's,
/// is no alternative to catching it at another.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Trains {
    first: TrainId,
    first_day: i64,
    second: TrainId,
}

/// Best first. The fields after `trains` choose where to change.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    total_seconds: i64,
    departure: i64,
    trains: Trains,
    crosses_city: bool,
    /// The longest wait is the safest, and does not ride out and back along a line.
    wait_seconds: Reverse<i64>,
    /// Where the first ride ends and starts, then where the second starts. The shorter ride wins.
    stops: (usize, Reverse<usize>, Reverse<usize>),
}

impl Candidate<'_> {
    fn rank(self) -> Rank {
        let Candidate { first, second, .. } = self;
        let (out, onward) = (first.legs.range(), second.legs.range());
        Rank {
            total_seconds: second.arrival - first.departure,
            departure: first.departure,
            trains: Trains {
                first: first.trip.train,
                first_day: first.day.0,
                second: second.trip.train,
            },
            crosses_city: first.destination != second.origin,
            wait_seconds: Reverse(second.departure - first.arrival),
            stops: (out.end, Reverse(out.start), Reverse(onward.start)),
        }
    }
}

pub(super) struct Shortlist<'a> {
    limit: usize,
    best: BTreeMap<Rank, Candidate<'a>>,
    ranks: HashMap<Trains, Rank>,
    /// Nothing longer can get on the list.
    longest_seconds: i64,
}

impl<'a> Shortlist<'a> {
    pub(super) fn new(limit: usize) -> Shortlist<'a> {
        let longest_seconds = i64::MAX;
        Shortlist { limit, best: BTreeMap::new(), ranks: HashMap::default(), longest_seconds }
    }

    pub(super) fn admits(&self, total_seconds: i64) -> bool {
        total_seconds <= self.longest_seconds
    }

    pub(super) fn offer(&mut self, candidate: Candidate<'a>) {
        let rank = candidate.rank();
        if !self.admits(rank.total_seconds)
            || self.ranks.get(&rank.trains).is_some_and(|listed| *listed <= rank)
        {
            return;
        }
        if let Some(beaten) = self.ranks.insert(rank.trains, rank) {
            self.best.remove(&beaten);
        }
        self.best.insert(rank, candidate);
        if self.best.len() > self.limit
            && let Some((last, _)) = self.best.pop_last()
        {
            self.ranks.remove(&last.trains);
        }
        if self.best.len() == self.limit
            && let Some((last, _)) = self.best.last_key_value()
        {
            self.longest_seconds = last.total_seconds;
        }
    }

    pub(super) fn into_best(self) -> impl Iterator<Item = Candidate<'a>> {
        self.best.into_values()
    }
}
