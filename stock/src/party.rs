//! A request's passengers, checked against the train and put in its terms.

use smallvec::SmallVec;

use crate::layout::{ClassId, Layout};
use crate::place_set::{PlaceIndex, PlaceSet};
use crate::rulebook::Buyer;
use crate::{Passenger, Reason, Refusal, Stock};

#[derive(Clone, Copy)]
pub(crate) struct Member {
    pub(crate) class: ClassId,
    pub(crate) buyer: Buyer,
    /// The place asked for, until placement gives one to everybody who does not stand.
    pub(crate) place: Option<PlaceIndex>,
}

/// In the order of the request.
pub(crate) type Party = SmallVec<[Member; 8]>;

/// The members of a party in one class, and perhaps of one buyer.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Group {
    pub(crate) class: ClassId,
    /// That of the first.
    pub(crate) buyer: Buyer,
    /// The position of the first, who is named in a refusal.
    pub(crate) first: usize,
    pub(crate) size: usize,
}

type Groups = SmallVec<[Group; 2]>;

/// Groups the members who count by class, as they are seated.
pub(crate) fn groups(party: &[Member], counts: impl Fn(&Member) -> bool) -> Groups {
    grouped(party, counts, |_, _| true)
}

/// Groups all members by class and buyer, as quotas count them.
pub(crate) fn buyer_groups(party: &[Member]) -> Groups {
    grouped(party, |_| true, |one, other| one == other)
}

#[inline]
fn grouped(
    party: &[Member],
    counts: impl Fn(&Member) -> bool,
    go_together: impl Fn(Buyer, Buyer) -> bool,
) -> Groups {
    let mut groups = Groups::new();
    for (first, &Member { class, buyer, .. }) in party.iter().enumerate().filter(|it| counts(it.1))
    {
        match groups.iter_mut().find(|it| it.class == class && go_together(it.buyer, buyer)) {
            Some(group) => group.size += 1,
            None => groups.push(Group { class, buyer, first, size: 1 }),
        }
    }
    groups
}

/// Refuses what these cars could never sell, however empty.
#[inline]
pub(crate) fn resolve(
    stock: &Stock,
    seller: &str,
    passengers: &[Passenger],
) -> Result<Party, Refusal> {
    let (layout, mut party) = (stock.layout(), Party::new());
    for (position, passenger) in passengers.iter().enumerate() {
        let buyer = stock.buyer(seller, &passenger.product);
        let member = member(layout, passenger, buyer).map_err(|reason| reason.at(position))?;
        if passenger.needs.is_some() {
            check_needs(layout, passenger, member).map_err(|reason| reason.at(position))?;
        }
        party.push(member);
    }
    Ok(party)
}

fn member(layout: &Layout, passenger: &Passenger, buyer: Buyer) -> Result<Member, Reason> {
    let class_asked = || layout.class(&passenger.class).ok_or(Reason::UnknownClass);
    let Some(place) = &passenger.place else {
        return Ok(Member { class: class_asked()?, buyer, place: None });
    };
    let place = layout.find(place).ok_or(Reason::UnknownPlace)?;
    let class = layout.describe(place).class;
    if !passenger.class.is_empty() && class_asked()? != class {
        return Err(Reason::PlaceNotInClass);
    }
    Ok(Member { class, buyer, place: Some(place) })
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
