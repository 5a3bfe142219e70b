//! What is free on a run. It knows nothing of bookings, so routers can cache it and answer reads.

use std::slice;
use std::sync::Arc;
use std::time::Duration;

use fearless_simd::Level;
use smallvec::{SmallVec, smallvec};

use crate::grid::Grid;
use crate::layout::{ClassId, Layout};
use crate::place_set::{PlaceIndex, PlaceSet};
use crate::{Damage, Legs, Name, Place, Plan, Reason, Refusal, Ride, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SaleState {
    Open,
    NotYetOpen,
    Closed,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Availability {
    pub sale: SaleState,
    /// How many one-person bookings would succeed in each of [`Stock::classes`]. All 0 unless open.
    pub counts: SmallVec<[u32; 8]>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SeatView {
    pub place: Place,
    pub class: Name,
    /// Free for the whole ride, whether or not that is on sale.
    pub free: bool,
    pub features: Vec<Name>,
}

/// A stock without its plan, for sending and comparing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StockImage {
    /// A bitset of free places per leg, in train order, each filled up with zeros to a whole word.
    pub free: Vec<u64>,
    /// The standing places left on each leg. Empty where the train has none.
    pub standing: Vec<u32>,
}

#[derive(Clone, Debug)]
pub struct Stock {
    plan: Arc<Plan>,
    day_start: Time,
    grid: Grid,
    /// As in [`StockImage`].
    standing: Box<[u16]>,
}

impl Stock {
    /// A run with nothing sold.
    pub fn new(plan: Arc<Plan>, day_start: Time) -> Stock {
        // No `Legs` can name a stop beyond the limit.
        let legs = u8::try_from(plan.stops.len().saturating_sub(1)).unwrap_or(u8::MAX);
        let grid = Grid::new(legs, plan.consist.layout().len());
        let standing = match plan.consist.standing() {
            0 => Box::default(),
            room => vec![room; legs.into()].into(),
        };
        Stock { plan, day_start, grid, standing }
    }

    pub fn from_image(
        plan: Arc<Plan>,
        day_start: Time,
        image: StockImage,
    ) -> Result<Stock, Damage> {
        let mut stock = Stock::new(plan, day_start);
        stock.grid = stock.grid.with_image(&image.free).ok_or(Damage::Bitsets)?;
        if image.standing.len() != stock.standing.len() {
            return Err(Damage::StandingCounts);
        }
        for (room, left) in stock.standing.iter_mut().zip(image.standing) {
            let left = u16::try_from(left).ok().filter(|left| left <= room);
            *room = left.ok_or(Damage::StandingCounts)?;
        }
        Ok(stock)
    }

    pub fn image(&self) -> StockImage {
        let standing = self.standing.iter().map(|&left| left.into()).collect();
        StockImage { free: self.grid.image().to_vec(), standing }
    }

    pub fn plan(&self) -> &Arc<Plan> {
        &self.plan
    }

    /// The instant that the plan's times count from.
    pub fn day_start(&self) -> Time {
        self.day_start
    }

    /// As [`Consist::classes`](crate::Consist::classes).
    pub fn classes(&self) -> &[Name] {
        self.layout().classes()
    }

    pub fn availability(&self, ride: Ride, now: Time) -> Result<Availability, Refusal> {
        let sale = self.sale(ride, now)?;
        let mut counts = smallvec![0; self.classes().len()];
        if sale == SaleState::Open {
            let seated = self.layout().class_places();
            self.grid.count(seated, ride.legs, &mut counts);
            if let Some(standing) = counts.get_mut(seated.len()) {
                *standing = self.standing_room(ride.legs).into();
            }
        }
        Ok(Availability { sale, counts })
    }

    /// Every seat and berth, in train order.
    pub fn seat_map(&self, ride: Ride, now: Time) -> Result<Vec<SeatView>, Refusal> {
        self.sale(ride, now)?;
        let layout = self.layout();
        let view = |index| {
            let description = layout.describe(index);
            SeatView {
                place: description.place.clone(),
                class: layout.class_name(description.class).clone(),
                free: self.grid.is_free(index, ride.legs),
                features: description.features.clone(),
            }
        };
        Ok(layout.places().map(view).collect())
    }

    /// Refuses a ride that the run does not offer at all.
    pub(crate) fn sale(&self, ride: Ride, now: Time) -> Result<SaleState, Refusal> {
        let stop = |index| self.plan.stops.get(usize::from(index));
        let departure_seconds = match (stop(ride.legs.from()), stop(ride.legs.to())) {
            (Some(from), Some(to)) if from.boarding && to.alighting => from.departure_seconds,
            _ => return Err(Reason::NoSuchRide.into()),
        };
        let closes = self.day_start + Duration::from_secs(departure_seconds.into())
            - Duration::from_secs(self.plan.close_before_seconds.into());
        Ok(if now >= closes {
            SaleState::Closed
        } else if now < ride.opens {
            SaleState::NotYetOpen
        } else {
            SaleState::Open
        })
    }

    pub(crate) fn set_level(&mut self, level: Level) {
        self.grid.set_level(level);
    }

    pub(crate) fn layout(&self) -> &Layout {
        self.plan.consist.layout()
    }

    /// The places in `among` that may be sold for `legs`.
    pub(crate) fn sellable(&self, among: &PlaceSet, legs: Legs) -> PlaceSet {
        self.grid.free(among, legs)
    }

    /// The sellable place in `among` that leaves the smallest gaps beside `legs`.
    #[inline]
    pub(crate) fn best_fit(&self, among: &PlaceSet, legs: Legs) -> Option<PlaceIndex> {
        self.grid.best_fit(among, legs)
    }

    /// How many can travel in `class` on `legs`, each keeping one place.
    pub(crate) fn room(&self, class: ClassId, legs: Legs) -> usize {
        let Some(places) = self.layout().places_in(class) else {
            return self.standing_room(legs).into();
        };
        let mut count = [0];
        self.grid.count(slice::from_ref(places), legs, &mut count);
        count[0] as usize
    }

    /// Standing places have no identity, so the fullest leg decides.
    fn standing_room(&self, legs: Legs) -> u16 {
        self.standing.get(legs.range()).and_then(|left| left.iter().copied().min()).unwrap_or(0)
    }

    /// Here and below, `None` is a standing place.
    pub(crate) fn is_free(&self, place: Option<PlaceIndex>, legs: Legs) -> bool {
        match place {
            Some(place) => self.grid.is_free(place, legs),
            None => self.standing_room(legs) > 0,
        }
    }

    #[inline]
    pub(crate) fn take(&mut self, place: Option<PlaceIndex>, legs: Legs) {
        debug_assert!(self.is_free(place, legs));
        match place {
            Some(place) => self.grid.take(place, legs),
            None => self.standing[legs.range()].iter_mut().for_each(|left| *left -= 1),
        }
    }

    pub(crate) fn release(&mut self, place: Option<PlaceIndex>, legs: Legs) {
        match place {
            Some(place) => self.grid.release(place, legs),
            None => self.standing[legs.range()].iter_mut().for_each(|left| *left += 1),
        }
    }
}
