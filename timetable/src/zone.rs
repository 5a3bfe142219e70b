//! Conversions between instants and what a zone's clocks show, both in seconds since 1970.

use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};
use railstock_stock::{Name, Time};

use crate::calendar::{DAY_SECONDS, Day};

#[derive(Clone, Debug)]
pub(crate) struct Zone {
    rules: TimeZone,
    /// From this instant on the offset never changes, which spares most of the world a search.
    settled_since: i64,
    settled_offset: Offset,
}

impl Zone {
    pub(crate) const UTC: Zone =
        Zone { rules: TimeZone::UTC, settled_since: i64::MIN, settled_offset: Offset::UTC };

    pub(crate) fn named(name: &str) -> Option<Zone> {
        let rules = rules(name)?;
        let far = timestamp((Day::LAST + 1).seconds());
        let settled_since = match rules.following(far).next() {
            Some(_) => i64::MAX,
            None => rules.preceding(far).next().map_or(i64::MIN, |at| at.timestamp().as_second()),
        };
        Some(Zone { settled_since, settled_offset: rules.to_offset(far), rules })
    }

    /// `name` as the time-zone database spells it.
    pub(crate) fn proper_name(name: &str) -> Option<Name> {
        rules(name)?.iana_name().map(Name::from)
    }

    pub(crate) fn name(&self) -> &str {
        self.rules.iana_name().unwrap_or("UTC")
    }

    pub(crate) fn offset_at(&self, instant: i64) -> Offset {
        if instant >= self.settled_since {
            self.settled_offset
        } else {
            self.rules.to_offset(timestamp(instant))
        }
    }

    /// What the clocks show at `instant`.
    pub(crate) fn clock_at(&self, instant: i64) -> i64 {
        instant + i64::from(self.offset_at(instant).seconds())
    }

    /// The first instant of `day`.
    pub(crate) fn midnight(&self, day: Day) -> i64 {
        self.instant_showing(day.seconds())
    }

    /// Noon less 12 hours, from which GTFS counts. It is not midnight when the clocks change.
    pub(crate) fn day_start(&self, day: Day) -> i64 {
        self.instant_showing(day.seconds() + DAY_SECONDS / 2) - DAY_SECONDS / 2
    }

    fn instant_showing(&self, clock: i64) -> i64 {
        let settled = clock - i64::from(self.settled_offset.seconds());
        if settled - DAY_SECONDS >= self.settled_since {
            return settled;
        }
        let shown = Offset::UTC.to_datetime(timestamp(clock));
        self.rules.to_timestamp(shown).map_or(settled, Timestamp::as_second)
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
