//! The small value types that the rest of the stock is written in.

use std::ops::{Add, Range, Sub};
use std::time::Duration;

/// Text that is usually short, and cheap to clone.
pub type Name = smol_str::SmolStr;

/// An instant, in milliseconds since the Unix epoch. The stock has no clock: callers pass it in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(pub i64);

fn millis(duration: Duration) -> i64 {
    i64::try_from(duration.as_millis()).unwrap_or(i64::MAX)
}

impl Add<Duration> for Time {
    type Output = Time;

    fn add(self, duration: Duration) -> Time {
        Time(self.0.saturating_add(millis(duration)))
    }
}

impl Sub<Duration> for Time {
    type Output = Time;

    fn sub(self, duration: Duration) -> Time {
        Time(self.0.saturating_sub(millis(duration)))
    }
}

/// A stop's position in its run, from 0. Stations can repeat, so stops are addressed this way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StopIndex(pub u8);

impl From<StopIndex> for usize {
    fn from(stop: StopIndex) -> usize {
        stop.0.into()
    }
}

/// The legs between two stops: at least one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Legs {
    from: StopIndex,
    to: StopIndex,
}

impl Default for Legs {
    fn default() -> Legs {
        Legs::FIRST
    }
}

impl Legs {
    /// Every route has it.
    pub(crate) const FIRST: Legs = Legs { from: StopIndex(0), to: StopIndex(1) };

    /// The legs from one stop to a later one.
    pub fn between(from: usize, to: usize) -> Option<Legs> {
        let (from, to) = (u8::try_from(from).ok()?, u8::try_from(to).ok()?);
        (from < to).then_some(Legs { from: StopIndex(from), to: StopIndex(to) })
    }

    pub fn from(self) -> StopIndex {
        self.from
    }

    pub fn to(self) -> StopIndex {
        self.to
    }

    /// Leg `n` runs from stop `n` to stop `n + 1`.
    #[inline]
    pub fn range(self) -> Range<usize> {
        self.from.into()..self.to.into()
    }

    /// Each leg on its own.
    pub(crate) fn each(self) -> impl Iterator<Item = Legs> {
        (self.from.0..self.to.0).map(|leg| Legs { from: StopIndex(leg), to: StopIndex(leg + 1) })
    }

    /// `None` for a single leg.
    pub(crate) fn halves(self) -> Option<[Legs; 2]> {
        let middle = StopIndex(self.from.0.midpoint(self.to.0));
        (middle > self.from).then_some([Legs { to: middle, ..self }, Legs { from: middle, ..self }])
    }

    pub(crate) fn contains(self, other: Legs) -> bool {
        self.from <= other.from && other.to <= self.to
    }

    pub fn overlaps(self, other: Legs) -> bool {
        self.from < other.to && other.from < self.to
    }
}

/// A booking's position in its run, from 0. Never reused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BookingNumber(pub u32);
