//! A request's passengers, checked against the train and put in its terms.

use smallvec::SmallVec;

use crate::layout::{ClassId, Layout};
use crate::place_set::PlaceIndex;
use crate::{Passenger, Reason, Refusal, limits};

#[derive(Clone, Copy)]
pub(crate) struct Member {
    pub(crate) class: ClassId,
    /// The place asked for, until placement gives one to everybody who does not stand.
    pub(crate) place: Option<PlaceIndex>,
}

/// In the order of the request.
pub(crate) type Party = SmallVec<[Member; 8]>;

/// Refuses what this train could never sell, however empty.
#[inline]
pub(crate) fn resolve(layout: &Layout, passengers: &[Passenger]) -> Result<Party, Refusal> {
    if !(1..=limits::PASSENGERS).contains(&passengers.len()) {
        return Err(Reason::PartySize.into());
    }
    let mut party = Party::new();
    for (position, passenger) in passengers.iter().enumerate() {
        party.push(member(layout, passenger).map_err(|reason| reason.at(position))?);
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
