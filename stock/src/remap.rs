//! Finds an old route's stops on a new one. The nth call at a station stays the nth call there.

use crate::{Legs, Place, Plan, Seating, Stop};

pub(crate) struct StopMap {
    /// For each old stop, its position on the new route.
    positions: Vec<Option<usize>>,
    /// How many stops, from the first on, keep their numbers.
    unmoved: usize,
}

impl StopMap {
    pub(crate) fn new(old: &Plan, new: &Plan) -> StopMap {
        let position = |(index, stop): (usize, &Stop)| {
            let is_there = |other: &Stop| other.station.id == stop.station.id;
            let visit = old.stops[..index].iter().filter(|it| is_there(it)).count();
            (0..new.stops.len()).filter(|&at| is_there(&new.stops[at])).nth(visit)
        };
        let positions: Vec<_> = old.stops.iter().enumerate().map(position).collect();
        let unmoved = positions.iter().zip(0..).take_while(|&(&new, old)| new == Some(old)).count();
        StopMap { positions, unmoved }
    }

    pub(crate) fn position(&self, old: usize) -> Option<usize> {
        self.positions[old]
    }

    /// Whether every stop up to the end of `legs` keeps its number.
    pub(crate) fn keeps_numbers(&self, legs: Legs) -> bool {
        usize::from(legs.to()) < self.unmoved
    }

    /// The same ride, if the new route has both its ends, in that order.
    pub(crate) fn ride(&self, old: Legs) -> Option<Legs> {
        Legs::between(self.position(old.from().into())?, self.position(old.to().into())?)
    }

    /// A ticket's seatings on its new `ride`. A change of seat at a stop that has gone is put off
    /// to the next stop.
    pub(crate) fn seatings<'a>(
        &self,
        old: &'a [Seating],
        ride: Legs,
    ) -> impl Iterator<Item = (Option<&'a Place>, Legs)> {
        let (mut from, end) = (ride.range().start, ride.range().end);
        old.iter().filter_map(move |seating| {
            let next = self.positions[usize::from(seating.legs.to())..].iter().flatten().next();
            let legs = Legs::between(from, next.map_or(end, |&stop| stop.min(end)))?;
            from = legs.range().end;
            Some((seating.place.as_ref(), legs))
        })
    }
}
