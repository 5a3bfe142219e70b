//! Finds an old route's stops on a new one. The nth call at a station stays the nth call there.

use smallvec::SmallVec;

use crate::{Legs, Plan, Seating, Stop};

pub(crate) struct StopMap {
    /// For each old stop, its position on the new route.
    positions: Vec<Option<usize>>,
}

impl StopMap {
    pub(crate) fn new(old: &Plan, new: &Plan) -> StopMap {
        let position = |(index, stop): (usize, &Stop)| {
            let is_there = |other: &Stop| other.station.id == stop.station.id;
            let visit = old.stops[..index].iter().filter(|it| is_there(it)).count();
            (0..new.stops.len()).filter(|&at| is_there(&new.stops[at])).nth(visit)
        };
        StopMap { positions: old.stops.iter().enumerate().map(position).collect() }
    }

    /// The same ride, if the new route has both its ends, in that order.
    pub(crate) fn ride(&self, old: Legs) -> Option<Legs> {
        let [from, to] = [old.from(), old.to()].map(|stop| self.positions[usize::from(stop)]);
        Legs::between(from?, to?)
    }

    /// A ticket's seatings on its new `ride`. A change of seat at a stop that has gone is put off
    /// to the next stop.
    pub(crate) fn seatings(&self, old: &[Seating], ride: Legs) -> SmallVec<[Seating; 1]> {
        let (mut from, end) = (ride.range().start, ride.range().end);
        let mut seatings = SmallVec::new();
        for seating in old {
            let next = self.positions[usize::from(seating.legs.to())..].iter().flatten().next();
            let to = next.map_or(end, |&stop| stop.min(end));
            if let Some(legs) = Legs::between(from, to) {
                seatings.push(Seating { place: seating.place.clone(), legs });
                from = to;
            }
        }
        seatings
    }
}
