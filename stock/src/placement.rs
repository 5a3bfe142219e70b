//! Chooses a party's places, without taking them.
//!
//! Each class is seated on its own: first those who named a place, then those with a wish, then
//! the rest, each as close as can be to those already seated. Best fit decides between places that
//! are equally close. Places that are reserved for the ride go before others, and seat changes come
//! last of all.

mod changes;
mod feasibility;

use smallvec::SmallVec;

use crate::layout::ClassId;
use crate::offer::Offer;
use crate::party::{Group, Member, groups};
use crate::place_set::{PlaceIndex, PlaceSet};
use crate::{Passenger, Reason, Refusal};
pub(crate) use changes::{SeatChange, Stretch, stretches};

/// Gives a first place to each member of `party` who needs one, and returns their changes of seat.
/// Or says why they cannot all travel.
#[inline]
pub(crate) fn seat(
    offer: &Offer,
    passengers: &[Passenger],
    party: &mut [Member],
    max_changes: u8,
) -> Result<Vec<SeatChange>, Refusal> {
    // Most passengers travel alone, and need just one search.
    if let [Member { class, place: place @ None }] = party
        && let Some(places) = offer.layout().places_in(*class)
        && offer.has_quota(&[Group { class: *class, first: 0, size: 1 }]).is_ok()
    {
        let wished = offer.layout().places_wished(&passengers[0].prefer);
        *place = wished
            .and_then(|wished| offer.best_place(&(wished & places)))
            .or_else(|| offer.best_place(places));
        if place.is_some() {
            return Ok(Vec::new());
        }
    }
    check_named_places(offer, party)?;
    let groups = groups(party, |_| true);
    if let Some(sold_out) = groups.iter().find(|group| offer.is_sold_out(group.class, group.size)) {
        return Err(Reason::SoldOut.at(sold_out.first));
    }
    offer.has_quota(&groups)?;
    seat_groups(offer, passengers, party, &groups, max_changes)
}

/// Seats the members who have no place near those who have already taken theirs. Quotas have no
/// say, as they all have tickets.
pub(crate) fn reseat(
    offer: &Offer,
    party: &mut [Member],
    max_changes: u8,
) -> Option<Vec<SeatChange>> {
    if let [Member { class, place: place @ None }] = party
        && let Some(places) = offer.layout().places_in(*class)
    {
        *place = offer.best_place(places);
        if place.is_some() || max_changes == 0 {
            return place.map(|_| Vec::new());
        }
    }
    let groups = groups(party, |member| member.place.is_none());
    seat_groups(offer, &[], party, &groups, max_changes).ok()
}

/// Whether `size` passengers who name no place could travel in `class`.
pub(crate) fn has_room(offer: &Offer, class: ClassId, size: usize, max_changes: u8) -> bool {
    let with_changes = || feasibility::fits_with_changes(offer, class, size, max_changes);
    offer.has_quota(&[Group { class, first: 0, size }]).is_ok()
        && (offer.room(class) >= size || with_changes())
}

fn check_named_places(offer: &Offer, party: &[Member]) -> Result<(), Refusal> {
    for (position, &Member { place, .. }) in party.iter().enumerate() {
        let named_twice = || party[..position].iter().any(|earlier| earlier.place == place);
        if place.is_some_and(|place| !offer.can_sell(place) || named_twice()) {
            return Err(Reason::PlaceTaken.at(position));
        }
    }
    Ok(())
}

fn seat_groups(
    offer: &Offer,
    passengers: &[Passenger],
    party: &mut [Member],
    groups: &[Group],
    max_changes: u8,
) -> Result<Vec<SeatChange>, Refusal> {
    let mut all_changes = Vec::new();
    for group in groups {
        if offer.room(group.class) >= group.size {
            seat_through(offer, passengers, party, group.class);
        } else {
            let changes = changes::seat(offer, passengers, party, group.class, max_changes);
            all_changes.extend(changes.ok_or(Reason::NoThroughSeat.at(group.first))?);
        }
    }
    Ok(all_changes)
}

/// The places that the passenger at `position` would like, if any.
fn wish_of<'a>(
    offer: &Offer<'a>,
    passengers: &[Passenger],
    position: usize,
) -> Option<&'a PlaceSet> {
    offer.layout().places_wished(&passengers.get(position)?.prefer)
}

/// Seats the members in `class`, which has room for them to keep one place each.
fn seat_through(offer: &Offer, passengers: &[Passenger], party: &mut [Member], class: ClassId) {
    let Some(places) = offer.layout().places_in(class) else { return };
    let mut usher = Usher { offer, free: offer.sellable(places), seated: None };
    let mut wishes = Vec::new();
    let mut waiting = 0;
    for (position, member) in party.iter().enumerate().filter(|(_, it)| it.class == class) {
        if let Some(place) = member.place {
            usher.give(place);
        } else {
            waiting += 1;
            wishes.extend(wish_of(offer, passengers, position).zip(Some(position)));
        }
    }

    // The rarest first, so that a wish for any window does not take the last A.
    wishes.sort_by_cached_key(|&(wished, _)| (wished & &usher.free).len());
    for (turn, &(wished, position)) in wishes.iter().enumerate() {
        let reserved = offer.reserved(&(wished & &usher.free));
        let wished = reserved.as_ref().unwrap_or(wished);
        let place = match usher.seated {
            Some(_) => usher.grant_nearby(wished),
            None => usher.grant_first(wished, &wishes[turn..], waiting),
        };
        if let Some(place) = place {
            party[position].place = Some(usher.give(place));
            waiting -= 1;
        }
    }

    // Once among the reserved places, and again for those whom they could not hold.
    let mut rest = party.iter_mut().filter(|it| it.class == class && it.place.is_none());
    while waiting > 0 {
        let among = offer.reserved(&usher.free).as_ref().unwrap_or(&usher.free).to_vec();
        let size = waiting.min(among.len());
        for (place, member) in usher.closest(&among, size, |_| true).into_iter().zip(&mut rest) {
            member.place = Some(usher.give(place));
        }
        waiting -= size;
    }
}

/// The places that a passenger would like, and the passenger's position in the party.
type Wish<'a> = (&'a PlaceSet, usize);

fn grants_all(row: &[PlaceIndex], wishes: &[Wish]) -> bool {
    let mut left = SmallVec::<[PlaceIndex; 8]>::from_slice(row);
    wishes.iter().all(|(wished, _)| {
        left.iter().position(|&place| wished.contains(place)).map(|at| left.remove(at)).is_some()
    })
}

/// Shows one group to its places.
struct Usher<'a> {
    offer: &'a Offer<'a>,
    /// The places in the class that are still to be had.
    free: PlaceSet,
    /// The first and last of the places given so far.
    seated: Option<(PlaceIndex, PlaceIndex)>,
}

impl Usher<'_> {
    fn give(&mut self, place: PlaceIndex) -> PlaceIndex {
        self.free.remove(place);
        let (front, back) = self.seated.unwrap_or((place, place));
        self.seated = Some((front.min(place), back.max(place)));
        place
    }

    fn grant_nearby(&self, wished: &PlaceSet) -> Option<PlaceIndex> {
        self.closest(&(wished & &self.free).to_vec(), 1, |_| true).pop()
    }

    /// The first to sit decides where the group is, so look for a row that suits all `size` of
    /// them, or at least for room nearby.
    fn grant_first(&self, wished: &PlaceSet, wishes: &[Wish], size: usize) -> Option<PlaceIndex> {
        let free = self.free.to_vec();
        let rows = free.chunk_by(|&one, &next| self.offer.layout().share_a_row(one, next));
        let is_wished = |place: &PlaceIndex| wished.contains(*place);
        let suitable = rows.filter(|row| {
            row.len() >= size && row.iter().any(is_wished) && grants_all(row, wishes)
        });
        let suitable: Vec<_> = suitable.flatten().copied().collect();
        let among = if suitable.is_empty() { &free } else { &suitable };
        self.closest(among, size, |window| window.iter().any(is_wished)).into_iter().find(is_wished)
    }

    /// The `size` places in `among` that keep the group closest; none if no choice `will_do`.
    ///
    /// Places are numbered along rows and on through the train, so it is enough to look at each
    /// *window* of successive ones.
    fn closest(
        &self,
        among: &[PlaceIndex],
        size: usize,
        will_do: impl Fn(&[PlaceIndex]) -> bool,
    ) -> Vec<PlaceIndex> {
        let layout = self.offer.layout();
        let mut closest = Vec::with_capacity(among.len());
        let mut least = u64::MAX;
        for window in among.windows(size).filter(|window| will_do(window)) {
            let (first, last) = (window[0], window[size - 1]);
            let own = layout.spread(first, last);
            let whole =
                self.seated.map(|(front, back)| layout.spread(front.min(first), back.max(last)));
            let spread = whole.unwrap_or(own).then(own);
            if spread < least {
                least = spread;
                closest.clear();
            }
            if spread == least {
                closest.push(window);
            }
        }
        self.best_fitting(closest, size).to_vec()
    }

    /// Keeps the windows that have the best-fitting place, then the next best, until one is left.
    fn best_fitting<'w>(
        &self,
        mut windows: Vec<&'w [PlaceIndex]>,
        size: usize,
    ) -> &'w [PlaceIndex] {
        let mut agreed = SmallVec::<[PlaceIndex; 8]>::new();
        while windows.len() > 1 && agreed.len() < size {
            let mut places = PlaceSet::empty(self.offer.layout().len());
            // Windows overlap, so each adds only its places behind the one before.
            let mut added = None;
            for window in &windows {
                for &place in window.iter().rev().take_while(|&&place| Some(place) > added) {
                    places.insert(place);
                }
                added = Some(window[size - 1]);
            }
            agreed.iter().for_each(|&place| places.remove(place));
            let Some(best) = self.offer.best_fit(&places) else { break };
            windows.retain(|window| (window[0]..=window[size - 1]).contains(&best));
            agreed.push(best);
        }
        windows.first().copied().unwrap_or_default()
    }
}
