//! Finds the old departures that are worth comparing with a new one.

use foldhash::HashMap;
use railstock_stock::Name;

use super::evidence::{LINE_AND_ID_BOUND_SECONDS, LINE_BOUND_SECONDS, Likeness};
use crate::directory::StationIndex;

/// Positions of old departures, each with the time at which it starts, in order.
type Starts<'a> = HashMap<&'a Name, Vec<(i64, usize)>>;

#[derive(Default)]
pub(super) struct Index<'a> {
    by_trip_id: Starts<'a>,
    by_serial: Starts<'a>,
    /// By the station and the time at which they start, and at which they end.
    by_end: HashMap<(StationIndex, u32), Vec<usize>>,
}

impl<'a> Index<'a> {
    pub(super) fn new(olds: impl Iterator<Item = (usize, &'a Likeness)>) -> Index<'a> {
        let mut index = Index::default();
        for (position, Likeness { numbers, trip_ids, calls, .. }) in olds {
            let (first, last) = (calls[0], calls[calls.len() - 1]);
            for end in
                [(first.station, first.departure_seconds), (last.station, last.arrival_seconds)]
            {
                index.by_end.entry(end).or_default().push(position);
            }
            let start = (first.departure_seconds.into(), position);
            trip_ids.iter().for_each(|id| index.by_trip_id.entry(id).or_default().push(start));
            for (number, _) in numbers {
                index.by_serial.entry(&number.serial).or_default().push(start);
            }
        }
        let lists = index.by_trip_id.values_mut().chain(index.by_serial.values_mut());
        lists.for_each(|starts| starts.sort_unstable());
        index
    }

    /// Those that share an id with `new`, or start or end at one of its calls. With `by_name`, also
    /// those that share a name. One may come more than once.
    pub(super) fn like(&self, new: &Likeness, by_name: bool) -> Vec<usize> {
        let ends = new.calls.iter().flat_map(|call| {
            let arrival =
                (call.arrival_seconds != call.departure_seconds).then_some(call.arrival_seconds);
            arrival.into_iter().chain([call.departure_seconds]).map(|time| (call.station, time))
        });
        let mut found =
            Vec::from_iter(ends.filter_map(|end| self.by_end.get(&end)).flatten().copied());

        // A line may start a thousand times a day, which must not make a million pairs.
        let start = i64::from(new.calls[0].departure_seconds);
        let mut add = |starts: &Starts, key: &Name, reach: Option<i64>| {
            let (Some(starts), reach) = (starts.get(key), reach.unwrap_or(u32::MAX.into())) else {
                return;
            };
            let near = starts[starts.partition_point(|it| it.0 < start - reach)..].iter();
            found.extend(near.take_while(|it| it.0 <= start + reach).map(|it| it.1));
        };
        let is_line = new.numbers.iter().all(|(_, is_line)| *is_line);
        for id in &new.trip_ids {
            add(&self.by_trip_id, id, is_line.then_some(LINE_AND_ID_BOUND_SECONDS));
        }
        for (number, is_line) in new.numbers.iter().filter(|_| by_name) {
            add(&self.by_serial, &number.serial, is_line.then_some(LINE_BOUND_SECONDS));
        }
        found
    }
}
