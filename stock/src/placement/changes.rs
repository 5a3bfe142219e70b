//! Seats passengers on a ride that no one place covers.
//!
//! It goes along the ride, and gives whoever needs a place the one that stays free furthest. That
//! makes the fewest changes in all, and uses up the through places first.

use std::cmp::Reverse;
use std::iter;

use super::wish_of;
use crate::layout::{ClassId, Layout};
use crate::offer::Offer;
use crate::party::Member;
use crate::place_set::{PlaceIndex, PlaceSet};
use crate::{Legs, Passenger, Seating, StopIndex};

/// The member of a party at `position` moves to `place` at a stop.
pub(crate) struct SeatChange {
    pub(super) position: usize,
    at: StopIndex,
    place: PlaceIndex,
}

/// A [`Seating`] in the train's own terms.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Stretch {
    /// `None` is a standing place.
    pub(crate) place: Option<PlaceIndex>,
    pub(crate) legs: Legs,
}

impl Stretch {
    #[inline]
    pub(crate) fn seating(self, layout: &Layout) -> Seating {
        let place = self.place.map(|place| layout.describe(place).place.clone());
        Seating { place, legs: self.legs }
    }
}

/// Where the member at `position` of a seated party sits, in order along `legs`.
pub(crate) fn stretches(
    legs: Legs,
    party: &[Member],
    position: usize,
    changes: &[SeatChange],
) -> impl Iterator<Item = Stretch> {
    let mut changes = changes.iter().filter(move |change| change.position == position);
    let mut next = Some((legs.from(), party[position].place));
    iter::from_fn(move || {
        let (from, place) = next?;
        next = changes.next().map(|change| (change.at, Some(change.place)));
        let to = next.map_or(legs.to(), |(at, _)| at);
        Some(Stretch { place, legs: Legs::between(from.into(), to.into())? })
    })
}

/// How far one member has been seated.
struct Progress {
    position: usize,
    until: StopIndex,
    place: Option<PlaceIndex>,
    changes: u8,
}

/// Gives a first place to each member in `class` who has none, and returns their changes, unless
/// somebody would need too many.
pub(super) fn seat(
    offer: &Offer,
    passengers: &[Passenger],
    party: &mut [Member],
    class: ClassId,
    max_changes: u8,
) -> Option<Vec<SeatChange>> {
    let places = offer.layout().places_in(class).filter(|_| max_changes > 0)?;
    let ride = offer.legs();
    let start = |(position, &Member { place, .. }): (usize, &Member)| {
        let until = if place.is_some() { ride.to() } else { ride.from() };
        Progress { position, until, place, changes: 0 }
    };
    let mut group: Vec<_> =
        party.iter().enumerate().filter(|(_, it)| it.class == class).map(start).collect();
    let mut changes = Vec::new();
    let mut last_given = group.iter().find_map(|it| it.place);
    loop {
        let mut unoccupied = places.clone();
        group.iter().filter_map(|it| it.place).for_each(|place| unoccupied.remove(place));
        // At one stop, those who have changed most get the places that go furthest.
        let member = group.iter_mut().min_by_key(|it| (it.until, Reverse(it.changes)))?;
        let Some(rest) = Legs::between(member.until.into(), ride.to().into()) else {
            return Some(changes);
        };
        member.changes += u8::from(member.place.is_some());
        let (stretch, candidates) = free_furthest(offer, unoccupied, rest)?;
        if stretch != rest && member.changes == max_changes {
            return None;
        }
        let wished = wish_of(offer, passengers, member.position);
        let place = choose(&offer.on(stretch), candidates, wished, member.place.or(last_given))?;
        match member.place.replace(place) {
            None => party[member.position].place = Some(place),
            Some(_) => {
                changes.push(SeatChange { position: member.position, at: member.until, place })
            }
        }
        member.until = stretch.to();
        last_given = Some(place);
    }
}

/// The longest start of `legs` for which some of `among` may be sold, and those places.
fn free_furthest(offer: &Offer, mut among: PlaceSet, legs: Legs) -> Option<(Legs, PlaceSet)> {
    // A binary search, in which each probe looks only at legs beyond those known to be free.
    let (mut until, mut at_most) = (legs.range().start, legs.range().end);
    while let Some(probe) = Legs::between(until, (until + at_most).div_ceil(2)) {
        let still_free = offer.on(probe).sellable(&among);
        if still_free.is_empty() {
            at_most = probe.range().end - 1;
        } else {
            (among, until) = (still_free, probe.range().end);
        }
    }
    Some((Legs::between(legs.range().start, until)?, among))
}

/// A wished place if there is one, then a reserved one, then the shortest walk from `near`.
fn choose(
    offer: &Offer,
    candidates: PlaceSet,
    wished: Option<&PlaceSet>,
    near: Option<PlaceIndex>,
) -> Option<PlaceIndex> {
    let wished = wished.map(|wished| wished & &candidates).filter(|places| !places.is_empty());
    let candidates = wished.unwrap_or(candidates);
    let candidates = offer.reserved(&candidates).unwrap_or(candidates);
    let Some(near) = near else { return offer.best_fit(&candidates) };
    let walk = |&place: &PlaceIndex| offer.layout().spread(near.min(place), near.max(place));
    candidates.to_vec().into_iter().min_by_key(walk)
}
