//! A shard's time. It follows its leaders' stamps, and goes back only by a `SetClock`.
//!
//! A leader stamps an entry at least every [`Clock::IDLE_TICK`], so a longer step is a *leap*: the
//! shard was down, or a clock is wrong. Holds and sales must follow a leap. Deleting can wait, so it
//! goes by the *witnessed* time, which leaves leaps out and makes up for them slowly.

use std::time::Duration;

use railstock_stock::{Time, Version};

/// A leap is made up for at one part in this many of the time that passes.
const CATCH_UP: i64 = 8;

#[derive(Clone, Copy, Debug, Default)]
pub struct Clock {
    pub(crate) now: Time,
    /// How far the witnessed time is behind.
    pub(crate) leapt_millis: i64,
    /// How often it has been set back. A deadline holds only in the epoch in which it was given.
    pub(crate) epoch: u32,
}

impl Clock {
    pub const IDLE_TICK: Duration = Duration::from_mins(1);
    pub const LEAP: Duration = Duration::from_mins(2);
    /// How far apart two nodes' clocks may be and still agree.
    pub const TOLERANCE: Duration = Duration::from_secs(3);

    pub fn agree(one: Time, other: Time) -> bool {
        (other - Clock::TOLERANCE..=other + Clock::TOLERANCE).contains(&one)
    }

    /// The median. Of two, it is the earlier, since a late time can be made up for and an early one
    /// cannot.
    pub fn usual(clocks: impl IntoIterator<Item = Time>) -> Option<Time> {
        let mut clocks = Vec::from_iter(clocks);
        clocks.sort_unstable();
        clocks.get(clocks.len().saturating_sub(1) / 2).copied()
    }

    pub fn now(self) -> Time {
        self.now
    }

    pub fn witnessed(self) -> Time {
        Time(self.now.0 - self.leapt_millis)
    }

    pub fn epoch(self) -> u32 {
        self.epoch
    }

    pub fn leapt_millis(self) -> i64 {
        self.leapt_millis
    }

    /// Whether time would stand still for long under a leader whose clock shows `wall`.
    pub fn is_ahead_of(self, wall: Time) -> bool {
        self.now > wall + Clock::LEAP
    }

    /// Whether `wall` is back at about the time from which the shard leapt, so the leap was false.
    pub fn is_undone_by(self, wall: Time) -> bool {
        self.is_ahead_of(wall) && (wall.0 - self.witnessed().0).abs() <= self.leapt_millis / 4
    }

    /// The clock after an entry with this stamp.
    pub fn advanced(self, stamp: Time, version: Version) -> Clock {
        let now = self.now.max(stamp);
        let change = match now > self.now + Clock::LEAP {
            true if version.guards_its_clock() => now.0 - self.now.0,
            _ => self.now.0 / CATCH_UP - now.0 / CATCH_UP,
        };
        Clock { now, leapt_millis: (self.leapt_millis + change).max(0), ..self }
    }

    /// Takes in runs from a shard or a backup whose time was `theirs`. Time does not go back for
    /// them, unless theirs was far ahead, and nothing is deleted sooner than it would have been.
    pub(crate) fn take_over(&mut self, theirs: Time, leapt_millis: i64, version: Version) {
        if theirs <= self.now + Clock::LEAP || !version.guards_its_clock() {
            self.now = self.now.max(theirs);
        }
        if version.guards_its_clock() {
            self.leapt_millis = self.leapt_millis.max(self.now.0 - (theirs.0 - leapt_millis));
        }
    }

    /// Only an operator can vouch for the time that came in leaps.
    pub(crate) fn set(&mut self, stamp: Time, is_automatic: bool) {
        let witnessed = self.witnessed();
        if self.is_ahead_of(stamp) {
            (self.now, self.epoch) = (stamp, self.epoch + 1);
        }
        self.leapt_millis = if is_automatic { (self.now.0 - witnessed.0).max(0) } else { 0 };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: Time = Time(1_900_000_000_000);
    const DAY: Duration = Duration::from_hours(24);
    const NEW: Version = Version::NEWEST;

    fn after_a_leap(leap: Duration) -> Clock {
        Clock { now: START, ..Clock::default() }.advanced(START + leap, NEW)
    }

    #[test]
    fn a_leap_is_witnessed_only_as_time_goes_on() {
        let mut clock = after_a_leap(DAY);
        assert_eq!((clock.now(), clock.witnessed()), (START + DAY, START));
        for day in 1..=9 {
            for _ in 0..24 * 60 {
                clock = clock.advanced(clock.now + Clock::IDLE_TICK, NEW);
            }
            assert_eq!(clock.witnessed() == clock.now(), day >= 8);
        }
    }

    #[test]
    fn only_a_clock_that_returns_to_where_it_leapt_from_undoes_the_leap() {
        let clock = after_a_leap(8 * DAY);
        let walls = [START - 3 * DAY, START, START + DAY, START + 7 * DAY, START + 8 * DAY];
        assert_eq!(walls.map(|wall| clock.is_undone_by(wall)), [false, true, true, false, false]);
    }

    #[test]
    fn a_leap_that_is_only_partly_undone_is_still_not_witnessed() {
        let mut clock = after_a_leap(8 * DAY);
        clock.set(START + DAY, true);
        assert_eq!((clock.now(), clock.witnessed()), (START + DAY, START));
    }

    #[test]
    fn arriving_runs_bring_only_a_time_that_is_near() {
        let taking = |theirs| {
            let mut clock = after_a_leap(Duration::ZERO);
            clock.take_over(theirs, 0, NEW);
            (clock.now(), clock.witnessed())
        };
        assert_eq!(taking(START + Clock::LEAP), (START + Clock::LEAP, START + Clock::LEAP));
        assert_eq!(taking(START + DAY), (START, START));
        assert_eq!(taking(START - DAY), (START, START - DAY));
    }
}
