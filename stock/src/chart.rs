//! A picture of a run: what each place is used for on each leg.

use foldhash::HashSet;

use crate::place_set::PlaceSet;
use crate::stock::empty_grid;
use crate::{Name, Place, Seating, Stock, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    Free,
    Held,
    Sold,
    /// Free, and kept for some rides.
    Reserved,
    Blocked,
    /// Its car is not in the train there.
    Uncoupled,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ChartRow {
    pub place: Place,
    pub class: Name,
    pub legs: Vec<Use>,
}

impl Stock {
    /// Every seat and berth, in train order. A rule lapses as it does for a ride of that one leg.
    pub fn chart(&self, held: &[Seating], now: Time) -> Vec<ChartRow> {
        let (layout, coupled) = (self.layout(), empty_grid(self.plan()));
        let cells = held.iter().filter_map(|it| Some((layout.find(it.place.as_ref()?)?, it.legs)));
        let held: HashSet<_> =
            cells.flat_map(|(place, legs)| legs.each().map(move |leg| (place, leg))).collect();
        let mut all = PlaceSet::empty(layout.len());
        all.extend(layout.places());

        let row = |place| {
            let description = layout.describe(place);
            let class = layout.class_name(description.class).clone();
            ChartRow { place: description.place.clone(), class, legs: Vec::new() }
        };
        let mut rows: Vec<_> = layout.places().map(row).collect();
        for leg in self.grid().each_leg() {
            let offer = self.offer(leg, now);
            let unreserved = offer.without_others_reservations().unwrap_or(offer);
            let kept = offer.reserved(&all);
            for (place, row) in layout.places().zip(&mut rows) {
                row.legs.push(if !coupled.is_free(place, leg) {
                    Use::Uncoupled
                } else if !self.grid().is_free(place, leg) {
                    if held.contains(&(place, leg)) { Use::Held } else { Use::Sold }
                } else if !unreserved.can_sell(place) {
                    Use::Blocked
                } else if !offer.can_sell(place)
                    || kept.as_ref().is_some_and(|it| it.contains(place))
                {
                    Use::Reserved
                } else {
                    Use::Free
                });
            }
        }
        rows
    }
}
