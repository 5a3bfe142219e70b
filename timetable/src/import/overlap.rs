//! Finds where and when two lists of calls are the same train's. Times count from each list's own
//! service date, so one train may be listed at 24:10 and again at 00:10 of the next day.

use crate::calendar::DAY_SECONDS;
use crate::rides::Call;

/// Two publishers' times for one train differ by up to this at some stop,
pub(super) const TOLERANCE_SECONDS: i64 = 5 * 60;
/// and by up to this at any.
pub(super) const DRIFT_SECONDS: i64 = 60 * 60;

/// How long after one train has left the other comes, if the times of `b` are `shift` later.
pub(super) fn gap(a: &Call, b: &Call, shift: i64) -> i64 {
    let [arrival, departure] =
        [b.arrival_seconds, b.departure_seconds].map(|it| i64::from(it) + shift);
    (arrival - i64::from(a.departure_seconds)).max(i64::from(a.arrival_seconds) - departure).max(0)
}

/// How many days later the service date of `b` must be, for these calls to be nearest in time.
pub(super) fn days_apart(a: &Call, b: &Call) -> i64 {
    let seconds = i64::from(a.departure_seconds) - i64::from(b.departure_seconds);
    (seconds + DAY_SECONDS / 2).div_euclid(DAY_SECONDS)
}

/// The position of the call at the station of `wanted` that is nearest to it in time.
pub(super) fn nearest(calls: &[Call], wanted: &Call, shift: i64) -> Option<usize> {
    let there = (0..calls.len()).filter(|&at| calls[at].station == wanted.station);
    there.min_by_key(|&at| gap(&calls[at], wanted, shift))
}

/// Pairs of positions, in order along both lists. There are at least two.
pub(super) struct Overlap {
    pub(super) shared: Vec<(usize, usize)>,
    lengths: (usize, usize),
}

impl Overlap {
    /// `shared` need not be in order along the second list. Pairs that go back are dropped.
    pub(super) fn new(a: &[Call], b: &[Call], mut shared: Vec<(usize, usize)>) -> Option<Overlap> {
        shared.dedup_by(|next, last| next.1 <= last.1);
        (shared.len() >= 2).then_some(Overlap { shared, lengths: (a.len(), b.len()) })
    }

    /// The calls at which both are at about one time, if the service date of `b` is `days` later.
    pub(super) fn in_time(a: &[Call], b: &[Call], days: i64) -> Option<Overlap> {
        let shift = days * DAY_SECONDS;
        let pairs = (0..a.len()).filter_map(|i| Some((i, nearest(b, &a[i], -shift)?)));
        let gap = |&(i, j): &(usize, usize)| gap(&a[i], &b[j], shift);
        let is_mutual = |&(i, j): &(usize, usize)| nearest(a, &b[j], shift) == Some(i);
        let shared = pairs.filter(|pair| gap(pair) <= DRIFT_SECONDS && is_mutual(pair)).collect();
        Overlap::new(a, b, shared)
            .filter(|it| it.shared.iter().any(|it| gap(it) <= TOLERANCE_SECONDS))
    }

    /// Whether one of them makes no call that the other does not.
    pub(super) fn is_nested(&self) -> bool {
        self.shared.len() == self.lengths.0.min(self.lengths.1)
    }

    /// How many calls only one of them makes.
    pub(super) fn unshared(&self) -> usize {
        self.lengths.0 + self.lengths.1 - 2 * self.shared.len()
    }

    /// Whether they come from different places, or go on to different ones.
    pub(super) fn branches(&self) -> bool {
        let (first, last) = (self.shared[0], self.shared[self.shared.len() - 1]);
        (first.0 > 0 && first.1 > 0) || (last.0 + 1 < self.lengths.0 && last.1 + 1 < self.lengths.1)
    }
}
