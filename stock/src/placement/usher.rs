//! Finds places for one group that are as close together as can be.

use smallvec::SmallVec;

use crate::offer::Offer;
use crate::place_set::{PlaceIndex, PlaceSet};

/// The places that a passenger would like, and the passenger's position in the party.
pub(super) type Wish<'a> = (&'a PlaceSet, usize);

fn grants_all(row: &[PlaceIndex], wishes: &[Wish]) -> bool {
    let mut left = SmallVec::<[PlaceIndex; 8]>::from_slice(row);
    wishes.iter().all(|(wished, _)| {
        left.iter().position(|&place| wished.contains(place)).map(|at| left.remove(at)).is_some()
    })
}

/// Shows one group to its places.
pub(super) struct Usher<'a> {
    offer: &'a Offer<'a>,
    /// The places in the class that are still to be had.
    pub(super) free: PlaceSet,
    /// The first and last of the places given so far.
    pub(super) seated: Option<(PlaceIndex, PlaceIndex)>,
}

impl<'a> Usher<'a> {
    pub(super) fn new(offer: &'a Offer<'a>, class: &PlaceSet) -> Usher<'a> {
        Usher { offer, free: offer.sellable(class), seated: None }
    }

    /// Seats the group as if one of it had that place, unless one already has a place.
    pub(super) fn stay_near(&mut self, place: Option<PlaceIndex>) {
        self.seated = self.seated.or(place.zip(place));
    }

    /// Offers only one compartment from now on, if one holds the `size` who wait. It is that of the
    /// group's other places. Without any, it is the fullest of those that suit best, which keeps the
    /// empty ones for larger parties.
    pub(super) fn keep_to_a_compartment(
        &mut self,
        size: usize,
        wishes: &[Wish],
        required: &[Wish],
    ) {
        let layout = self.offer.layout();
        if !layout.has_compartments() || (size < 2 && self.seated.is_none()) {
            return;
        }
        let (free, reserved) = (self.free.to_vec(), self.offer.reserved(&self.free));
        let fitting =
            free.chunk_by(|&one, &next| layout.share_a_compartment(one, next)).filter(|room| {
                let beside = self.seated.map_or(room[0], |(front, _)| front);
                room.len() >= size
                    && layout.share_a_compartment(room[0], beside)
                    && grants_all(room, required)
            });
        let best = fitting.min_by_key(|room| {
            let is_reserved = reserved.as_ref().is_some_and(|it| it.contains(room[0]));
            (!grants_all(room, wishes), !is_reserved, room.len())
        });
        if let Some(room) = best {
            self.free = PlaceSet::empty(layout.len());
            self.free.extend(room.iter().copied());
        }
    }

    pub(super) fn give(&mut self, place: PlaceIndex) -> PlaceIndex {
        self.free.remove(place);
        let (front, back) = self.seated.unwrap_or((place, place));
        self.seated = Some((front.min(place), back.max(place)));
        place
    }

    pub(super) fn grant_nearby(&self, wished: &PlaceSet) -> Option<PlaceIndex> {
        self.closest(&(wished & &self.free).to_vec(), 1, |_| true).pop()
    }

    /// The first to sit decides where the group is, so look for a row that suits all `size` of
    /// them, or at least for room nearby.
    pub(super) fn grant_first(
        &self,
        wished: &PlaceSet,
        wishes: &[Wish],
        size: usize,
    ) -> Option<PlaceIndex> {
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
    pub(super) fn closest(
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
