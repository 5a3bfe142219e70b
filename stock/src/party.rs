//! A request's passengers, checked against the train and put in its terms.

use smallvec::SmallVec;

use crate::layout::{ClassId, Layout};
use crate::place_set::{PlaceIndex, PlaceSet};
use crate::{Passenger, Reason, Refusal};

#[derive(Clone, Copy)]
pub(crate) struct Member {
    pub(crate) class: ClassId,
    /// The place asked for, until placement gives one to everybody who does not stand.
    pub(crate) place: Option<PlaceIndex>,
}

/// In the order of the request.
pub(crate) type Party = SmallVec<[Member; 8]>;

/// The members of a party in one class.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Group {
    pub(crate) class: ClassId,
    /// The position of the first, who is named in a refusal.
    pub(crate) first: usize,
    pub(crate) size: usize,
}

/// Groups the members who count.
pub(crate) fn groups(party: &[Member], counts: impl Fn(&Member) -> bool) -> SmallVec<[Group; 2]> {
    let mut groups = SmallVec::<[Group; 2]>::new();
    for (position, member) in party.iter().enumerate().filter(|(_, it)| counts(it)) {
        match groups.iter_mut().find(|group| group.class == member.class) {
            Some(group) => group.size += 1,
            None => groups.push(Group { class: member.class, first: position, size: 1 }),
        }
    }
    groups
}

/// Refuses what these cars could never sell, however empty.
#[inline]
pub(crate) fn resolve(layout: &Layout, passengers: &[Passenger]) -> Result<Party, Refusal> {
    let mut party = Party::new();
    for (position, passenger) in passengers.iter().enumerate() {
        let member = member(layout, passenger).map_err(|reason| reason.at(position))?;
        if passenger.needs.is_some() {
            check_needs(layout, passenger, member).map_err(|reason| reason.at(position))?;
        }
        party.push(member);
    }
    Ok(party)
}

fn member(layout: &Layout, passenger: &Passenger) -> Result<Member, Reason> {
    let class_asked = || layout.class(&passenger.class).ok_or(Reason::UnknownClass);
    let Some(place) = &passenger.place else {
        return Ok(Member { class: class_asked()?, place: None });
    };
    let place = layout.find(place).ok_or(Reason::UnknownPlace)?;
    let class = layout.describe(place).class;
    if !passenger.class.is_empty() && class_asked()? != class {
        return Err(Reason::PlaceNotInClass);
    }
    Ok(Member { class, place: Some(place) })
}

#[cold]
fn check_needs(layout: &Layout, passenger: &Passenger, member: Member) -> Result<(), Reason> {
    if passenger.near().is_some_and(|place| layout.find(place).is_none()) {
        return Err(Reason::UnknownPlace);
    }
    let suitable = || layout.places_with(member.class, passenger.required());
    let suits = |places: PlaceSet| member.place.is_none_or(|named| places.contains(named));
    if passenger.required().is_empty() || suitable().is_some_and(suits) {
        Ok(())
    } else {
        Err(Reason::UnknownFeature)
    }
}
