//! Conversions between instants and what a zone's clocks show, both in seconds since 1970.

use std::ops::Range;

use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};
use railstock_stock::{Name, Time};

use crate::calendar::{DAY_SECONDS, Day};

/// The instants for which a zone's changes are listed: every service day, with room around them.
const LISTED: Range<i64> = -400 * DAY_SECONDS..(Day::LAST.0 + 400) * DAY_SECONDS;

#[derive(Clone, Debug)]
pub(crate) struct Zone {
    rules: TimeZone,
    /// From when each offset applies. The rules would work it out afresh for every recent year.
    changes: Vec<(i64, Offset)>,
}

impl Default for Zone {
    fn default() -> Zone {
        Zone::UTC
    }
}

impl Zone {
    pub(crate) const UTC: Zone = Zone { rules: TimeZone::UTC, changes: Vec::new() };

    pub(crate) fn named(name: &str) -> Option<Zone> {
        let rules = rules(name)?;
        let start = timestamp(LISTED.start);
        let later = rules.following(start).map(|at| (at.timestamp().as_second(), at.offset()));
        let mut changes = vec![(LISTED.start, rules.to_offset(start))];
        changes.extend(later.take_while(|(instant, _)| LISTED.contains(instant)));
        Some(Zone { rules, changes })
    }

    /// `name` as the time-zone database spells it.
    pub(crate) fn proper_name(name: &str) -> Option<Name> {
        rules(name)?.iana_name().map(Name::from)
    }

    pub(crate) fn name(&self) -> &str {
        self.rules.iana_name().unwrap_or("UTC")
    }

    pub(crate) fn offset_at(&self, instant: i64) -> Offset {
        self.steady_offset(instant, 0).unwrap_or_else(|| self.rules.to_offset(timestamp(instant)))
    }

    /// What the clocks show at `instant`.
    pub(crate) fn clock_at(&self, instant: i64) -> i64 {
        instant + i64::from(self.offset_at(instant).seconds())
    }

    /// The first instant of `day`.
    pub(crate) fn midnight(&self, day: Day) -> i64 {
        self.instant_showing(day.seconds())
    }

    /// When the clocks first show `clock`, or jump past it.
    pub(crate) fn first_reaching(&self, clock: i64) -> i64 {
        if let Some(offset) = self.steady_offset(clock, DAY_SECONDS) {
            return clock - i64::from(offset.seconds());
        }
        let instant = self.instant_showing(clock);
        let is_skipped = self.clock_at(instant) != clock;
        let jump = self.rules.preceding(timestamp(instant + 1)).next().filter(|_| is_skipped);
        jump.map_or(instant, |jump| jump.timestamp().as_second())
    }

    /// Noon less 12 hours, from which GTFS counts. It is not midnight when the clocks change.
    pub(crate) fn day_start(&self, day: Day) -> i64 {
        self.instant_showing(day.seconds() + DAY_SECONDS / 2) - DAY_SECONDS / 2
    }

    fn instant_showing(&self, clock: i64) -> i64 {
        match self.steady_offset(clock, DAY_SECONDS) {
            Some(offset) => clock - i64::from(offset.seconds()),
            None => {
                let shown = Offset::UTC.to_datetime(timestamp(clock));
                self.rules.to_timestamp(shown).map_or(clock, Timestamp::as_second)
            }
        }
    }

    /// The offset at `instant`, if the list shows that it holds for `margin` seconds either side.
    fn steady_offset(&self, instant: i64, margin: i64) -> Option<Offset> {
        let (from, to) = (instant - margin, instant + margin);
        let &(since, offset) = match self.changes.last()? {
            last if last.0 <= to => last,
            _ => self.changes[..self.changes.partition_point(|&(since, _)| since <= to)].last()?,
        };
        (since <= from && to < LISTED.end).then_some(offset)
    }
}

fn rules(name: &str) -> Option<TimeZone> {
    TimeZone::get(name).ok().filter(|rules| !rules.is_unknown())
}

/// Saturates at the ends of what can be represented.
pub(crate) fn timestamp(seconds: i64) -> Timestamp {
    Timestamp::from_second(seconds).unwrap_or(if seconds < 0 {
        Timestamp::MIN
    } else {
        Timestamp::MAX
    })
}

pub(crate) fn time(seconds: i64) -> Time {
    Time(seconds.saturating_mul(1_000))
}

pub(crate) fn seconds(time: Time) -> i64 {
    time.0.div_euclid(1_000)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Santiago skips midnight, Lord Howe moves by half an hour, and Apia left out a day.
    #[test]
    fn the_list_of_changes_agrees_with_the_rules() {
        for name in ["America/Santiago", "Australia/Lord_Howe", "Pacific/Apia", "Asia/Shanghai"] {
            let zone = Zone::named(name).unwrap();
            for day in [-500..-300, 15_000..15_800, 47_800..48_200].into_iter().flatten().map(Day) {
                let start = day.date().to_zoned_datetime(zone.rules.clone()).unwrap();
                assert_eq!(zone.midnight(day), start.timestamp().as_second());
                assert_eq!(zone.first_reaching(day.seconds()), zone.midnight(day));
                assert_eq!(zone.offset_at(zone.midnight(day)), start.offset());
            }
        }
    }
}
