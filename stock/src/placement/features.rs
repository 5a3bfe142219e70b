//! Seats the passengers who require features, each in one place for the whole ride.
//!
//! One place may suit several of them, so this is a bipartite matching, found by augmenting paths.

use foldhash::{HashMap, HashSet};

use super::SeatChange;
use crate::layout::ClassId;
use crate::offer::Offer;
use crate::party::{Member, Party};
use crate::place_set::{PlaceIndex, PlaceSet};
use crate::{Passenger, Reason, Refusal};

/// The places on sale that have what the passenger requires. `None` if that is nothing.
pub(super) fn suitable(offer: &Offer, passenger: &Passenger, class: ClassId) -> Option<PlaceSet> {
    let required = Some(passenger.required()).filter(|features| !features.is_empty())?;
    let none = || PlaceSet::empty(offer.layout().len());
    Some(offer.layout().places_with(class, required).map_or_else(none, |it| offer.sellable(&it)))
}

/// The party, with a place for each member who requires a feature.
pub(super) fn matched(
    offer: &Offer,
    passengers: &[Passenger],
    party: &[Member],
) -> Result<Party, Refusal> {
    let mut matching = Matching::default();
    for (position, (passenger, member)) in passengers.iter().zip(party).enumerate() {
        let suitable = suitable(offer, passenger, member.class).filter(|_| member.place.is_none());
        let Some(mut suitable) = suitable else { continue };
        party.iter().filter_map(|other| other.place).for_each(|named| suitable.remove(named));
        // The others cannot take more places than there are of them.
        matching.choices.insert(position, suitable.iter().take(party.len()).collect());
        if !matching.seat(position, &mut HashSet::default()) {
            return Err(Reason::SoldOut.at(position));
        }
    }
    let mut matched = Party::from_slice(party);
    matching.seated.iter().for_each(|(&place, &position)| matched[position].place = Some(place));
    Ok(matched)
}

pub(super) fn are_met(
    offer: &Offer,
    passengers: &[Passenger],
    party: &[Member],
    changes: &[SeatChange],
) -> bool {
    let all = passengers.iter().zip(party).enumerate();
    all.filter(|(_, (it, _))| !it.required().is_empty()).all(|(position, (passenger, member))| {
        let suitable = offer.layout().places_with(member.class, passenger.required());
        suitable.zip(member.place).is_some_and(|(suitable, place)| suitable.contains(place))
            && changes.iter().all(|change| change.position != position)
    })
}

/// Members are known by their positions in the party. No choice depends on a map's order.
#[derive(Default)]
struct Matching {
    choices: HashMap<usize, Vec<PlaceIndex>>,
    seated: HashMap<PlaceIndex, usize>,
}

impl Matching {
    /// Gives the member a place that is free, or else one whose holder can move.
    fn seat(&mut self, member: usize, tried: &mut HashSet<PlaceIndex>) -> bool {
        let choices = self.choices[&member].clone();
        let free = choices.iter().copied().find(|place| !self.seated.contains_key(place));
        let mut is_given_up =
            |place: &PlaceIndex| tried.insert(*place) && self.seat(self.seated[place], tried);
        let place = free.or_else(|| choices.into_iter().find(&mut is_given_up));
        place.map(|place| self.seated.insert(place, member)).is_some()
    }
}
