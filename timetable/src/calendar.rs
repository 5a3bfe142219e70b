//! Sets of service dates.
//!
//! Days are laid out by weekday, all Thursdays first, then all Fridays, and a set is a list of
//! ranges in that order. So "weekdays for a century" takes five ranges, and an exception adds one.

use std::ops::{Add, Range};

use jiff::SignedDuration;
use jiff::civil::{Date, date};

use crate::limits;

pub(crate) const DAY_SECONDS: i64 = 24 * 60 * 60;
const EPOCH: Date = date(1970, 1, 1);
/// The room that each weekday gets. It exceeds the weeks in [`limits::YEARS`].
const WEEKS: u32 = 1 << 13;

/// A date as days since 1970-01-01, which is quicker to reckon with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Day(pub(crate) i64);

impl Day {
    pub(crate) const FIRST: Day = Day(0);
    pub(crate) const LAST: Day = Day(47_481);

    /// The day of a clock reading, given in seconds since that clock showed 1970.
    pub(crate) fn containing(seconds: i64) -> Day {
        Day(seconds.div_euclid(DAY_SECONDS))
    }

    pub(crate) fn seconds(self) -> i64 {
        self.0 * DAY_SECONDS
    }

    pub(crate) fn date(self) -> Date {
        EPOCH.saturating_add(SignedDuration::from_secs(self.seconds()))
    }

    fn position(self) -> Option<u32> {
        let day = self.0 as u32;
        (Day::FIRST..=Day::LAST).contains(&self).then_some(day % 7 * WEEKS + day / 7)
    }

    fn at(position: u32) -> Day {
        Day((position % WEEKS * 7 + position / WEEKS).into())
    }
}

impl From<Date> for Day {
    fn from(date: Date) -> Day {
        Day::containing(date.duration_since(EPOCH).as_secs())
    }
}

impl Add<i64> for Day {
    type Output = Day;

    fn add(self, days: i64) -> Day {
        Day(self.0 + days)
    }
}

/// The same weekday in consecutive weeks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Weekly {
    /// Days since 1970-01-01.
    pub first_day: u32,
    pub weeks: u32,
}

/// A set of service dates.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Calendar {
    /// In order, none empty and no two touching, so that equal sets compare equal.
    ranges: Vec<Range<u32>>,
}

impl Calendar {
    /// `None` if a series is empty, or leaves the years that a timetable can hold.
    pub fn from_series(series: impl IntoIterator<Item = Weekly>) -> Option<Calendar> {
        let range = |Weekly { first_day, weeks }| {
            let first = Day(first_day.into());
            let last = first + i64::from(weeks.checked_sub(1)?) * 7;
            Some(first.position()?..last.position()? + 1)
        };
        series.into_iter().map(range).collect::<Option<_>>().map(Calendar::merging)
    }

    pub fn series(&self) -> impl ExactSizeIterator<Item = Weekly> {
        self.ranges.iter().map(|range| Weekly {
            first_day: Day::at(range.start).0 as u32,
            weeks: range.end - range.start,
        })
    }

    /// The dates from `first` to `last` that fall on chosen weekdays, Monday first.
    pub(crate) fn weekly(first: Date, last: Date, weekdays: [bool; 7]) -> Calendar {
        let first = Day::from(first).max(Day::FIRST);
        let last = Day::from(last).min(Day::LAST);
        let ranges = (0..7)
            .map(|days| first + days)
            .filter(|&day| day <= last)
            .filter(|day| weekdays[day.date().weekday().to_monday_zero_offset() as usize])
            .filter_map(|day| {
                let start = day.position()?;
                Some(start..start + ((last.0 - day.0) / 7 + 1) as u32)
            });
        Calendar::merging(ranges.collect())
    }

    pub(crate) fn of_dates(dates: &[Date]) -> Calendar {
        let positions = dates.iter().filter_map(|&date| Day::from(date).position());
        Calendar::merging(positions.map(|position| position..position + 1).collect())
    }

    /// Whether a calendar is able to hold `date`. Constructors leave out the others.
    pub(crate) fn can_hold(date: Date) -> bool {
        limits::YEARS.contains(&date.year())
    }

    fn merging(mut ranges: Vec<Range<u32>>) -> Calendar {
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|next, kept| {
            let touching = next.start <= kept.end;
            if touching {
                kept.end = kept.end.max(next.end);
            }
            touching
        });
        ranges.shrink_to_fit();
        Calendar { ranges }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.ranges.is_empty()
    }

    pub(crate) fn len(&self) -> u64 {
        self.ranges.iter().map(|range| range.len() as u64).sum()
    }

    pub(crate) fn contains(&self, day: Day) -> bool {
        day.position().is_some_and(|position| self.meeting(position..position + 1).next().is_some())
    }

    pub(crate) fn first(&self) -> Option<Day> {
        self.ranges.iter().map(|range| Day::at(range.start)).min()
    }

    pub(crate) fn last(&self) -> Option<Day> {
        self.ranges.iter().map(|range| Day::at(range.end - 1)).max()
    }

    /// In order.
    pub(crate) fn dates(&self) -> impl Iterator<Item = Date> {
        let span = self.first().zip(self.last());
        let days = span.into_iter().flat_map(|(first, last)| first.0..=last.0).map(Day);
        days.filter(|&day| self.contains(day)).map(Day::date)
    }

    pub(crate) fn overlaps(&self, other: &Calendar) -> bool {
        self.ranges.iter().any(|range| other.meeting(range.clone()).next().is_some())
    }

    pub(crate) fn union(&self, other: &Calendar) -> Calendar {
        Calendar::merging([&self.ranges[..], &other.ranges[..]].concat())
    }

    pub(crate) fn add(&mut self, more: &Calendar) {
        *self = self.union(more);
    }

    pub(crate) fn intersection(&self, other: &Calendar) -> Calendar {
        let ranges = self.ranges.iter().flat_map(|range| other.meeting(range.clone()));
        Calendar { ranges: ranges.collect() }
    }

    pub(crate) fn without(&self, other: &Calendar) -> Calendar {
        let mut ranges = Vec::new();
        for range in &self.ranges {
            let mut start = range.start;
            for hole in other.meeting(range.clone()) {
                ranges.push(start..hole.start);
                start = hole.end;
            }
            ranges.push(start..range.end);
        }
        ranges.retain(|range| !range.is_empty());
        Calendar { ranges }
    }

    /// Each date, so many days later.
    pub(crate) fn shifted(&self, days: i64) -> Calendar {
        let ranges = self.ranges.iter().filter_map(|range| {
            let positions = range.clone().map(|position| (Day::at(position) + days).position());
            let mut held = positions.flatten();
            let first = held.next()?;
            Some(first..held.next_back().unwrap_or(first) + 1)
        });
        Calendar::merging(ranges.collect())
    }

    /// `parts` share no date, and each lists the items that apply on its dates. This divides them
    /// further, so that `item` is listed on these dates.
    pub(crate) fn divide(&self, parts: &mut Vec<(Vec<usize>, Calendar)>, item: usize) {
        let mut with_item = Vec::new();
        for (items, dates) in parts.iter_mut().filter(|(_, dates)| dates.overlaps(self)) {
            with_item.push(([&items[..], &[item]].concat(), dates.intersection(self)));
            *dates = dates.without(self);
        }
        parts.retain(|(_, dates)| !dates.is_empty());
        parts.extend(with_item);
    }

    /// The parts of this set that lie in `window`.
    fn meeting(&self, window: Range<u32>) -> impl Iterator<Item = Range<u32>> {
        let first = self.ranges.partition_point(|range| range.end <= window.start);
        self.ranges[first..]
            .iter()
            .take_while(move |range| range.start < window.end)
            .map(move |range| range.start.max(window.start)..range.end.min(window.end))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn a_calendar_without_end_is_small() {
        let always = Calendar::weekly(Date::MIN, Date::MAX, [true; 7]);
        assert_eq!(always.series().len(), 7);
        assert_eq!(always.first().unwrap().date(), date(*limits::YEARS.start(), 1, 1));
        assert_eq!(always.last().unwrap().date(), date(*limits::YEARS.end(), 12, 31));
        assert_eq!(Calendar::from_series(always.series()), Some(always));
        assert_eq!(Calendar::from_series([Weekly { first_day: 9, weeks: u32::MAX }]), None);
    }

    #[test]
    fn set_operations_agree_with_plain_sets() {
        let every = |step: usize| -> BTreeSet<Date> {
            (20_000..20_100).step_by(step).map(|day| Day(day).date()).collect()
        };
        let calendar = |dates: &BTreeSet<Date>| Calendar::of_dates(&Vec::from_iter(dates.clone()));
        for (a, b) in [(1, 2), (2, 3), (7, 1), (14, 7), (5, 5)] {
            let (a, b) = (every(a), &every(b) - &every(11));
            assert_eq!(calendar(&a).union(&calendar(&b)), calendar(&(&a | &b)));
            assert_eq!(calendar(&a).intersection(&calendar(&b)), calendar(&(&a & &b)));
            assert_eq!(calendar(&a).without(&calendar(&b)), calendar(&(&a - &b)));
            assert_eq!(calendar(&a).overlaps(&calendar(&b)), !a.is_disjoint(&b));
            let next_days = b.iter().map(|date| date.tomorrow().unwrap()).collect();
            assert_eq!(calendar(&b).shifted(1), calendar(&next_days));
            assert!(calendar(&b).dates().eq(b));
        }
    }
}
