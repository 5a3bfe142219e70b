//! Chooses a party's places, without taking them.
//!
//! Each class is seated on its own, in one compartment if it fits: first those who named a place,
//! then those who require a feature, then those with a wish, then the rest, each as close as can be
//! to those already seated. Best fit decides between places that are equally close. Places that are
//! reserved for the ride go before others, and seat changes come last of all.

mod changes;
mod feasibility;
mod features;
mod mixed;
mod usher;

use crate::booking::any_requires;
use crate::layout::ClassId;
use crate::offer::Offer;
use crate::party::{Group, Member, buyer_groups, groups};
use crate::place_set::PlaceSet;
use crate::{Passenger, Reason, Refusal};
pub(crate) use changes::{SeatChange, Stretch, stretches};
use usher::Usher;

/// Gives a first place to each member of `party` who needs one, and returns their changes of seat.
/// Or says why they cannot all travel.
#[inline]
pub(crate) fn seat(
    offer: &Offer,
    passengers: &[Passenger],
    party: &mut [Member],
    max_changes: u8,
) -> Result<Vec<SeatChange>, Refusal> {
    let (offer, buyer) = (&offer.to(party[0].buyer), party[0].buyer);
    // Most passengers travel alone, and need just one search.
    if let [Member { class, place: place @ None, .. }] = party
        && passengers[0].needs.is_none()
        && let Some(places) = offer.layout().places_in(*class)
        && offer.has_quota(&[Group { class: *class, buyer, first: 0, size: 1 }]).is_ok()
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
    if !party.iter().all(|member| offer.has_places_of(member.buyer)) {
        let changes = mixed::seat(offer, passengers, party, max_changes)?;
        return offer.has_quota(&buyer_groups(party)).map(|()| changes);
    }
    let groups = groups(party, |_| true);
    check_room(offer, &groups)?;
    offer.has_quota(&buyer_groups(party))?;
    seat_groups(offer, passengers, party, &groups, max_changes)
}

fn check_room(offer: &Offer, groups: &[Group]) -> Result<(), Refusal> {
    let sold_out = groups.iter().find(|group| offer.is_sold_out(group.class, group.size));
    sold_out.map_or(Ok(()), |group| Err(Reason::SoldOut.at(group.first)))
}

/// Seats the members who have no place near those who have already taken theirs. Quotas have no
/// say, as they all have tickets. `passengers` is empty unless some require a feature.
pub(crate) fn reseat(
    offer: &Offer,
    passengers: &[Passenger],
    party: &mut [Member],
    max_changes: u8,
) -> Option<Vec<SeatChange>> {
    if let [Member { class, place: place @ None, .. }] = party
        && passengers.is_empty()
        && let Some(places) = offer.layout().places_in(*class)
    {
        *place = offer.best_place(places);
        if place.is_some() || max_changes == 0 {
            return place.map(|_| Vec::new());
        }
    }
    let groups = groups(party, |member| member.place.is_none());
    seat_groups(offer, passengers, party, &groups, max_changes).ok()
}

/// Whether a group of one buyer, who name no place, could travel.
pub(crate) fn has_room(offer: &Offer, group: Group, max_changes: u8) -> bool {
    let (offer, Group { class, size, .. }) = (&offer.to(group.buyer), group);
    let with_changes = || feasibility::fits_with_changes(offer, class, size, max_changes);
    offer.has_quota(&[group]).is_ok() && (offer.room(class) >= size || with_changes())
}

fn check_named_places(offer: &Offer, party: &[Member]) -> Result<(), Refusal> {
    for (position, &Member { place, buyer, .. }) in party.iter().enumerate() {
        let named_twice = || party[..position].iter().any(|earlier| earlier.place == place);
        if place.is_some_and(|place| !offer.to(buyer).can_sell(place) || named_twice()) {
            return Err(Reason::PlaceTaken.at(position));
        }
    }
    Ok(())
}

/// Keeping a party together may cost somebody a required feature. Then those who require one get
/// their places first, wherever these are.
fn seat_groups(
    offer: &Offer,
    passengers: &[Passenger],
    party: &mut [Member],
    groups: &[Group],
    max_changes: u8,
) -> Result<Vec<SeatChange>, Refusal> {
    if any_requires(passengers) {
        let matched = features::matched(offer, passengers, party)?;
        match seat_together(offer, passengers, party, groups, max_changes) {
            Ok(changes) if features::are_met(offer, passengers, party, &changes) => {
                return Ok(changes);
            }
            _ => party.copy_from_slice(&matched),
        }
    }
    seat_together(offer, passengers, party, groups, max_changes)
}

fn seat_together(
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
    let mut usher = Usher::new(offer, places);
    let (mut wishes, mut requiring) = (Vec::new(), Vec::new());
    let mut waiting = 0;
    for (position, member) in party.iter().enumerate().filter(|(_, it)| it.class == class) {
        let (passenger, wished) = (passengers.get(position), wish_of(offer, passengers, position));
        if let Some(place) = member.place {
            usher.give(place);
            continue;
        }
        waiting += 1;
        usher.stay_near(passenger.and_then(|it| offer.layout().find(it.near()?)));
        match passenger.and_then(|it| features::suitable(offer, it, class)) {
            Some(suitable) => {
                let liked = wished.map(|it| it & &suitable).filter(|it| !it.is_empty());
                requiring.push((suitable, liked, position));
            }
            None => wishes.extend(wished.zip(Some(position))),
        }
    }

    // The rarest first, so that a wish for any window does not take the last A.
    wishes.sort_by_cached_key(|&(wished, _)| (wished & &usher.free).len());
    requiring.sort_by_cached_key(|(suitable, ..)| suitable.len());
    let required = Vec::from_iter(requiring.iter().map(|(suitable, _, at)| (suitable, *at)));
    let liked =
        requiring.iter().map(|(suitable, liked, at)| (liked.as_ref().unwrap_or(suitable), *at));
    // A second try, at any suitable place, follows the first.
    let again = required.iter().zip(&requiring).filter(|(_, it)| it.1.is_some()).map(|(it, _)| *it);
    let wanted = Vec::from_iter(liked.clone().chain(wishes.iter().copied()));
    wishes.splice(..0, liked.chain(again));
    usher.keep_to_a_compartment(waiting, &wanted, &required);
    for (turn, &(wished, position)) in wishes.iter().enumerate() {
        if party[position].place.is_some() {
            continue;
        }
        let reserved = offer.reserved(&(wished & &usher.free));
        let wished = reserved.as_ref().unwrap_or(wished);
        let place = match usher.seated {
            Some(_) => usher.grant_nearby(wished),
            None => usher.grant_first(wished, &wanted[turn.min(wanted.len())..], waiting),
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
