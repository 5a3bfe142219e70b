//! Seats a party whose members may not all have the same places, because some are reserved for one
//! of their products.
//!
//! Those who may have the same places are seated together, on a copy of the stock. Those with the most
//! go first, to the places that are reserved for them, and the others sit as near to them as they can.
//! If that leaves somebody without a place, those with the fewest go first.

use super::{SeatChange, check_room, seat_groups, stretches};
use crate::offer::Offer;
use crate::party::{Member, Party, groups};
use crate::{Passenger, Refusal};

pub(super) fn seat(
    offer: &Offer,
    passengers: &[Passenger],
    party: &mut [Member],
    max_changes: u8,
) -> Result<Vec<SeatChange>, Refusal> {
    let (turns, asked) = (turns(offer, party), Party::from_slice(party));
    seat_in_turn(offer, passengers, party, turns.iter().rev(), max_changes).or_else(|_| {
        party.copy_from_slice(&asked);
        seat_in_turn(offer, passengers, party, turns.iter(), max_changes)
    })
}

fn seat_in_turn<'a>(
    offer: &Offer,
    passengers: &[Passenger],
    party: &mut [Member],
    turns: impl Iterator<Item = &'a Vec<usize>>,
    max_changes: u8,
) -> Result<Vec<SeatChange>, Refusal> {
    let (ride, mut stock) = (offer.legs(), offer.stock().clone());
    // The places that members have named are kept until it is their turn.
    party.iter().filter_map(|it| it.place).for_each(|place| stock.take(Some(place), ride));
    let (mut all_changes, mut near) = (Vec::new(), party.iter().find_map(|it| it.place));
    for positions in turns {
        let mut members: Party = positions.iter().map(|&it| party[it]).collect();
        members.iter().filter_map(|it| it.place).for_each(|it| stock.release(Some(it), ride));
        let mut asked = Vec::from_iter(positions.iter().map(|&it| passengers[it].clone()));
        if let Some(near) = near.map(|it| offer.layout().describe(it).place.clone()) {
            for passenger in &mut asked {
                passenger.needs.get_or_insert_default().near.get_or_insert_with(|| near.clone());
            }
        }

        let (own, groups) =
            (offer.of_copy(&stock).to(members[0].buyer), groups(&members, |_| true));
        let changes = check_room(&own, &groups)
            .and_then(|()| seat_groups(&own, &asked, &mut members, &groups, max_changes))
            .map_err(|it| it.reason.at(positions[usize::from(it.subject)]))?;

        for (own_position, &position) in positions.iter().enumerate() {
            stretches(ride, &members, own_position, &changes)
                .for_each(|it| stock.take(it.place, it.legs));
            party[position] = members[own_position];
            near = near.or(party[position].place);
        }
        for mut change in changes {
            change.position = positions[change.position];
            all_changes.push(change);
        }
    }
    Ok(all_changes)
}

/// The positions of the members who are seated together, those with the fewest places first.
fn turns(offer: &Offer, party: &[Member]) -> Vec<Vec<usize>> {
    let mut turns = Vec::<Vec<usize>>::new();
    for (position, member) in party.iter().enumerate() {
        let own = offer.to(member.buyer);
        match turns.iter_mut().find(|turn| own.has_places_of(party[turn[0]].buyer)) {
            Some(turn) => turn.push(position),
            None => turns.push(vec![position]),
        }
    }
    let classes = groups(party, |_| true);
    turns.sort_by_cached_key(|turn| {
        let own = offer.to(party[turn[0]].buyer);
        classes.iter().map(|group| own.room(group.class)).sum::<usize>()
    });
    turns
}
