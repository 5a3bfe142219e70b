//! What speaks for an old and a new departure's being the same train.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use railstock_stock::Name;

use crate::Listing;
use crate::calendar::DAY_SECONDS;
use crate::import::overlap::{self, Overlap};
use crate::numbers::{self, Number};
use crate::rides::Call;

const MINUTE: i64 = 60;
const HOUR: i64 = 60 * MINUTE;
/// How far a train may move that has only its line's name to be known by.
pub(super) const LINE_BOUND_SECONDS: i64 = 20 * MINUTE;
pub(super) const LINE_AND_ID_BOUND_SECONDS: i64 = 2 * HOUR;

/// What a departure is known by.
pub(super) struct Likeness {
    /// Each with whether it is only a line's name.
    pub(super) numbers: Vec<(Number, bool)>,
    pub(super) trip_ids: Vec<Name>,
    /// Rail or bus, if the feed says.
    mode: Option<&'static str>,
    pub(super) calls: Vec<Call>,
}

impl Likeness {
    pub(super) fn new(printed: &Name, listing: &Listing, calls: Vec<Call>) -> Likeness {
        let parts = listing.parts.iter().map(|part| (&part.names[0], &part.trip_id, part.is_line));
        let whole = listing.parts.is_empty().then_some((printed, &listing.id, false));
        let mode = listing.parts.iter().find_map(|part| part.route.mode());
        let mut likeness = Likeness { numbers: Vec::new(), trip_ids: Vec::new(), mode, calls };
        for (name, id, is_line) in parts.chain(whole) {
            likeness.numbers.extend(numbers::read(name).into_iter().map(|it| (it, is_line)));
            likeness.trip_ids.extend((!id.is_empty()).then(|| id.clone()));
        }
        likeness
    }

    pub(super) fn shared_name(&self, other: &Likeness) -> SharedName {
        let pairs = self.numbers.iter().flat_map(|a| other.numbers.iter().map(move |b| (a, b)));
        let shared = pairs.filter(|(a, b)| a.0.may_be(&b.0));
        let names =
            shared.map(|(a, b)| if a.1 || b.1 { SharedName::Line } else { SharedName::Number });
        names.max().unwrap_or(SharedName::None)
    }

    /// With `has_number`, an id that only repeats the number adds nothing to it.
    fn shares_an_id(&self, other: &Likeness, has_number: bool) -> bool {
        let repeats = |id: &Name| {
            let is_own = |it: &Number| self.numbers.iter().any(|(own, _)| own.serial == it.serial);
            has_number && numbers::read(id).iter().any(is_own)
        };
        self.trip_ids.iter().any(|id| other.trip_ids.contains(id) && !repeats(id))
    }

    fn shares_a_number_or_id(&self, other: &Likeness) -> bool {
        self.shared_name(other) == SharedName::Number || self.shares_an_id(other, false)
    }

    fn has_other_mode(&self, other: &Likeness) -> bool {
        self.mode.zip(other.mode).is_some_and(|(a, b)| a != b)
    }

    /// If this is a copy or a part of `whole`, the days by which that one's service date is later.
    pub(super) fn days_to_whole(&self, whole: &Likeness) -> Option<i64> {
        let is_named = self.shares_a_number_or_id(whole);
        let start = self.calls.first().filter(|_| is_named && !self.has_other_mode(whole))?;
        let there = whole.calls.iter().filter(|call| call.station == start.station);
        there.map(|call| overlap::days_apart(start, call)).find(|&days| {
            let overlap = Overlap::in_time(&self.calls, &whole.calls, days);
            overlap.is_some_and(|it| it.shared.len() == self.calls.len())
        })
    }

    /// If the two may be one train over some stretch, the days by which the service date of `other`
    /// is later. Without a number or an id in common, they must keep the very same times there.
    pub(super) fn days_to_shared_stretch(&self, other: &Likeness) -> Option<i64> {
        let is_named = self.shares_a_number_or_id(other);
        let (a, b) = (&self.calls, &other.calls);
        let pairs = a.iter().flat_map(|own| b.iter().map(move |call| (own, call)));
        let meetings = pairs.filter(|(own, call)| own.station == call.station);
        let shifts = BTreeSet::from_iter(meetings.map(|(own, it)| overlap::days_apart(own, it)));
        shifts.into_iter().filter(|_| !self.has_other_mode(other)).find(|&days| {
            let is_exact =
                |&(i, j): &(usize, usize)| overlap::gap(&a[i], &b[j], days * DAY_SECONDS) == 0;
            Overlap::in_time(a, b, days)
                .is_some_and(|it| is_named || it.shared.iter().all(is_exact))
        })
    }

    pub(super) fn has_the_stations_of(&self, other: &Likeness) -> bool {
        other.calls.iter().all(|call| self.calls.iter().any(|own| own.station == call.station))
    }

    /// Whether they go some of the way within minutes of each other, whatever their names.
    pub(super) fn is_in_time_with(&self, other: &Likeness) -> bool {
        !self.has_other_mode(other) && Overlap::in_time(&self.calls, &other.calls, 0).is_some()
    }

    /// Whether they share a name or an id, and two stations in order, at whatever times.
    pub(super) fn resembles(&self, other: &Likeness) -> bool {
        (self.shared_name(other) > SharedName::None || self.shares_an_id(other, false))
            && !self.has_other_mode(other)
            && same_visits(&self.calls, &other.calls).is_some()
    }
}

/// A booking goes from the nth call at a station to the nth, so that is how calls are paired.
fn same_visits(a: &[Call], b: &[Call]) -> Option<Overlap> {
    let same_visit = |i: usize| {
        let visit = a[..i].iter().filter(|call| call.station == a[i].station).count();
        Some((i, (0..b.len()).filter(|&j| b[j].station == a[i].station).nth(visit)?))
    };
    Overlap::new(a, b, (0..a.len()).filter_map(same_visit).collect())
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum SharedName {
    None,
    Line,
    Number,
}

#[derive(Clone, Copy)]
pub(super) struct Evidence {
    pub(super) name: SharedName,
    has_trip_id: bool,
    /// One makes no call that the other does not make at the same time.
    has_calls: bool,
    /// They come from different places, or go on to different ones.
    branches: bool,
    /// At the first station that they share.
    gap_seconds: i64,
    /// How many calls only one of them makes.
    pub(super) unshared: usize,
}

impl Evidence {
    /// `None` unless they go the same way, and are as near in time as what they share demands.
    pub(super) fn between(old: &Likeness, new: &Likeness) -> Option<Evidence> {
        let (a, b) = (&old.calls, &new.calls);
        let overlap = same_visits(a, b)?;
        let mut gaps = overlap.shared.iter().map(|&(i, j)| overlap::gap(&a[i], &b[j], 0));
        let gap_seconds = gaps.next()?;
        let has_calls = overlap.is_nested() && gap_seconds == 0 && gaps.all(|gap| gap == 0);
        let name = old.shared_name(new);
        let has_trip_id = old.shares_an_id(new, name == SharedName::Number);
        let bound = match (name, has_trip_id) {
            _ if old.has_other_mode(new) => return None,
            _ if has_calls => 0,
            (SharedName::Number, true) => 12 * HOUR,
            (SharedName::Number, false) => 6 * HOUR,
            (SharedName::Line, true) => LINE_AND_ID_BOUND_SECONDS,
            (SharedName::Line, false) => LINE_BOUND_SECONDS,
            (SharedName::None, true) if overlap.is_nested() => 10 * MINUTE,
            (SharedName::None, _) => return None,
        };
        let unshared = overlap.unshared();
        (gap_seconds <= bound).then_some(Evidence {
            name,
            has_trip_id,
            has_calls,
            branches: overlap.branches(),
            gap_seconds,
            unshared,
        })
    }

    /// The best comes first. Feeds often number their trips afresh, so an id counts least. Among
    /// a line's trains, it only breaks a tie.
    pub(super) fn rank(self) -> (Reverse<u8>, bool, i64, Reverse<(SharedName, bool)>) {
        let strong = u8::from(self.name == SharedName::Number) + u8::from(self.has_calls);
        let score = 2 * strong + u8::from(self.has_trip_id && self.name != SharedName::Line);
        (Reverse(score), self.branches, self.gap_seconds, Reverse((self.name, self.has_trip_id)))
    }

    /// Whether no departure that has only a name in common could be a better match.
    pub(super) fn is_firm(self) -> bool {
        self.has_calls || (self.name == SharedName::Number && self.has_trip_id)
    }
}
