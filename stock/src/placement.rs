//! Chooses a party's places, without taking them.
//!
//! Each class is seated on its own: first those who named a place, then those with a wish, then
//! the rest, each as close as can be to those already seated. Best fit decides between places that
//! are equally close.

use smallvec::SmallVec;

use crate::layout::{ClassId, Spread};
use crate::party::Member;
use crate::place_set::{PlaceIndex, PlaceSet};
use crate::{Legs, Passenger, Reason, Refusal, Stock};

/// Gives a place to each member of `party` who needs one, or says why they cannot all travel.
#[inline]
pub(crate) fn seat(
    stock: &Stock,
    legs: Legs,
    passengers: &[Passenger],
    party: &mut [Member],
) -> Result<(), Refusal> {
    // Most passengers travel alone, and need just one search.
    if let [Member { class, place: place @ None }] = party
        && let Some(places) = stock.layout().places_in(*class)
    {
        let wished = stock.layout().places_wished(&passengers[0].prefer);
        *place = wished
            .and_then(|wished| stock.best_fit(&(wished & places), legs))
            .or_else(|| stock.best_fit(places, legs));
        if place.is_some() {
            return Ok(());
        }
    }
    check_named_places(stock, legs, party)?;
    let groups = groups(party);
    check_room(stock, legs, &groups)?;
    for group in groups {
        seat_group(stock, legs, passengers, party, group.class);
    }
    Ok(())
}

/// The members of a party in one class.
struct Group {
    class: ClassId,
    /// The position of the first, who is named in a refusal.
    first: usize,
    size: usize,
}

fn groups(party: &[Member]) -> SmallVec<[Group; 2]> {
    let mut groups = SmallVec::<[Group; 2]>::new();
    for (position, member) in party.iter().enumerate() {
        match groups.iter_mut().find(|group| group.class == member.class) {
            Some(group) => group.size += 1,
            None => groups.push(Group { class: member.class, first: position, size: 1 }),
        }
    }
    groups
}

fn check_named_places(stock: &Stock, legs: Legs, party: &[Member]) -> Result<(), Refusal> {
    for (position, &Member { place, .. }) in party.iter().enumerate() {
        let named_twice = || party[..position].iter().any(|earlier| earlier.place == place);
        if place.is_some() && (!stock.is_free(place, legs) || named_twice()) {
            return Err(Reason::PlaceTaken.at(position));
        }
    }
    Ok(())
}

fn check_room(stock: &Stock, legs: Legs, groups: &[Group]) -> Result<(), Refusal> {
    let fits = |group: &Group, legs| stock.room(group.class, legs) >= group.size;
    let Some(short) = groups.iter().find(|group| !fits(group, legs)) else {
        return Ok(());
    };
    Err(match groups.iter().find(|group| !legs.each().all(|leg| fits(group, leg))) {
        Some(sold_out) => Reason::SoldOut.at(sold_out.first),
        None => Reason::NoThroughSeat.at(short.first),
    })
}

/// Seats the members in `class`, which has room for them.
fn seat_group(
    stock: &Stock,
    legs: Legs,
    passengers: &[Passenger],
    party: &mut [Member],
    class: ClassId,
) {
    let layout = stock.layout();
    let Some(places) = layout.places_in(class) else { return };
    let mut usher = Usher { stock, legs, free: stock.sellable(places, legs), seated: None };
    let mut wishes = Vec::new();
    let mut waiting = 0;
    for (position, member) in party.iter().enumerate().filter(|(_, it)| it.class == class) {
        if let Some(place) = member.place {
            usher.give(place);
        } else {
            waiting += 1;
            wishes.extend(layout.places_wished(&passengers[position].prefer).zip(Some(position)));
        }
    }

    // The rarest first, so that a wish for any window does not take the last A.
    wishes.sort_by_cached_key(|&(wished, _)| (wished & &usher.free).len());
    for (turn, &(wished, position)) in wishes.iter().enumerate() {
        let place = match usher.seated {
            Some(_) => usher.grant_nearby(wished),
            None => usher.grant_first(wished, &wishes[turn..], waiting),
        };
        if let Some(place) = place {
            party[position].place = Some(usher.give(place));
            waiting -= 1;
        }
    }

    if waiting > 0 {
        let rest = party.iter_mut().filter(|it| it.class == class && it.place.is_none());
        for (member, place) in rest.zip(usher.closest(&usher.free.to_vec(), waiting, |_| true)) {
            member.place = Some(place);
        }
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
    stock: &'a Stock,
    legs: Legs,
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

    /// The first to sit decides where the group is, so look for a row that suits all `size` of them,
    /// or at least for room nearby.
    fn grant_first(&self, wished: &PlaceSet, wishes: &[Wish], size: usize) -> Option<PlaceIndex> {
        let free = self.free.to_vec();
        let rows = free.chunk_by(|&one, &next| self.stock.layout().share_a_row(one, next));
        let suitable = rows.filter(|row| row.len() >= size && grants_all(row, wishes));
        let suitable: Vec<_> = suitable.flatten().copied().collect();
        let among = if suitable.is_empty() { &free } else { &suitable };
        let is_wished = |place: &PlaceIndex| wished.contains(*place);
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
        let layout = self.stock.layout();
        let mut closest = Vec::with_capacity(among.len());
        let mut least = (Spread::MAX, Spread::MAX);
        for window in among.windows(size).filter(|window| will_do(window)) {
            let (first, last) = (window[0], window[size - 1]);
            let own = layout.spread(first, last);
            let whole =
                self.seated.map(|(front, back)| layout.spread(front.min(first), back.max(last)));
            let spread = (whole.unwrap_or(own), own);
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
            let mut places = PlaceSet::empty(self.stock.layout().len());
            places.extend(windows.iter().copied().flatten().copied());
            agreed.iter().for_each(|&place| places.remove(place));
            let Some(best) = self.stock.best_fit(&places, self.legs) else { break };
            windows.retain(|window| (window[0]..=window[size - 1]).contains(&best));
            agreed.push(best);
        }
        windows.first().copied().unwrap_or_default()
    }
}
