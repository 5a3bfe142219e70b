//! What is free on a run. It knows nothing of bookings, so routers can cache it and answer reads.

mod image;
mod packed;
mod priority;

use std::sync::Arc;
use std::time::Duration;
use std::{iter, slice};

use fearless_simd::Level;
use smallvec::{SmallVec, smallvec};

pub use self::image::StockImage;
pub(crate) use self::packed::PackedStock;
use crate::grid::Grid;
use crate::layout::{ClassId, Layout};
use crate::offer::Offer;
use crate::party::Member;
use crate::place_set::{PlaceIndex, Words};
use crate::rulebook::{Buyer, Rulebook};
use crate::{
    Booking, Legs, Name, Passenger, Place, Plan, Reason, Refusal, Ride, RunState, Seating, Spot,
    Ticket, Time, party, prefetch,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SaleState {
    Open,
    NotYetOpen,
    Closed,
    TrainCancelled,
    Suspended,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Availability {
    pub sale: SaleState,
    /// How many one-person bookings would succeed in each of [`Stock::classes`]: with no product, and
    /// then with each that was asked for. All 0 unless open.
    pub counts: SmallVec<[u32; 8]>,
}

/// Who counts are for. The default is a buyer that no rule names.
#[derive(Clone, Copy, Debug, Default)]
pub struct Audience<'a> {
    pub seller: &'a str,
    pub products: &'a [Name],
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SeatView {
    pub place: Place,
    pub class: Name,
    /// Free for the whole ride, and neither blocked nor reserved for others. No place is free
    /// while the sale is closed, suspended or cancelled.
    pub free: bool,
    pub features: Vec<Name>,
    pub spot: Spot,
}

/// One leg's places, in the order of [`Stock::classes`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LegLoad {
    /// In the cars that are coupled there, whatever the rules say.
    pub capacity: Vec<u32>,
    /// Held or confirmed.
    pub taken: Vec<u32>,
}

#[derive(Clone, Debug)]
pub struct Stock {
    plan: Arc<Plan>,
    day_start: Time,
    /// A car that is not coupled on a leg has no free places there.
    grid: Grid,
    /// As in [`StockImage`].
    standing: Box<[u16]>,
    /// `None` where the plan has no rules.
    rules: Option<Box<Rulebook>>,
    /// See [`Run::take_changed_words`](crate::Run::take_changed_words).
    changed: Option<Words>,
}

impl Stock {
    /// A run with nothing sold.
    pub fn new(plan: Arc<Plan>, day_start: Time) -> Stock {
        let grid = empty_grid(&plan);
        let standing = match plan.consist.standing() {
            0 => Box::default(),
            room => vec![room; grid.legs().into()].into(),
        };
        let rules = (!plan.rules.is_empty()).then(|| Box::new(Rulebook::new(&plan)));
        Stock { plan, day_start, grid, standing, rules, changed: None }
    }

    pub fn plan(&self) -> &Arc<Plan> {
        &self.plan
    }

    /// Whether any of its rules lapses before departure.
    pub fn has_timed_rules(&self) -> bool {
        !self.releases().is_empty()
    }

    /// The instant that the plan's times count from.
    pub fn day_start(&self) -> Time {
        self.day_start
    }

    /// As [`Consist::classes`](crate::Consist::classes).
    pub fn classes(&self) -> &[Name] {
        self.layout().classes()
    }

    /// [Prefetches](prefetch) what these rides read. Their legs need not be on the route.
    pub fn prefetch<'a>(rides: impl Iterator<Item = (&'a Stock, Legs)> + Clone) {
        prefetch(
            rides.clone().map(|(stock, _)| {
                (stock.grid.legs(), stock.plan.stops.len(), stock.classes().len())
            }),
        );
        for (stock, legs) in rides {
            let stop = |index| stock.plan.stops.get(usize::from(index)).map(|it| it.boarding);
            prefetch([stop(legs.from()), stop(legs.to())]);
            prefetch(stock.grid.lines(legs));
        }
    }

    pub fn availability(
        &self,
        ride: Ride,
        Audience { seller, products }: Audience,
        now: Time,
    ) -> Result<Availability, Refusal> {
        let (sale, classes) = (self.sale(ride, now)?, self.classes().len());
        let mut counts = smallvec![0; classes * (1 + products.len())];
        if sale == SaleState::Open {
            let (offer, (plain, rest)) = (self.offer(ride.legs, now), counts.split_at_mut(classes));
            offer.to(self.buyer(seller, "")).count(plain);
            for (product, counts) in products.iter().zip(rest.chunks_mut(classes.max(1))) {
                offer.to(self.buyer(seller, product)).count(counts);
            }
        }
        Ok(Availability { sale, counts })
    }

    /// Every seat and berth, in train order.
    pub fn seat_map(
        &self,
        ride: Ride,
        seller: &str,
        product: &str,
        now: Time,
    ) -> Result<Vec<SeatView>, Refusal> {
        let may_sell = matches!(self.sale(ride, now)?, SaleState::Open | SaleState::NotYetOpen);
        let layout = self.layout();
        let offer = self.offer(ride.legs, now).to(self.buyer(seller, product));
        let view = |index| {
            let description = layout.describe(index);
            SeatView {
                place: description.place.clone(),
                class: layout.class_name(description.class).clone(),
                free: may_sell && offer.can_sell(index),
                features: description.features.clone(),
                spot: description.spot,
            }
        };
        Ok(layout.places().map(view).collect())
    }

    /// The position in the plan of a rule that stands in the way of a refused party: a quota that
    /// lacks room for it, or what withholds the free place that it names.
    pub fn rule_against(
        &self,
        seller: &str,
        passengers: &[Passenger],
        ride: Legs,
        refusal: Refusal,
        now: Time,
    ) -> Option<usize> {
        let rules = self
            .rules
            .as_ref()
            .filter(|_| matches!(refusal.reason, Reason::QuotaReached | Reason::PlaceTaken))?;
        // A refusal that is replayed may be of a ride that the plan no longer has.
        let rules = self.serves(ride).then(|| rules.in_force(ride, self.departure(ride), now))?;
        let party = party::resolve(self, seller, passengers).ok()?;
        if refusal.reason == Reason::QuotaReached {
            let mut found = None;
            let groups = party::buyer_groups(&party);
            rules.for_each_full_quota(&groups, |rule, _| found = found.or(Some(rule)));
            return found;
        }
        let member = party.get(usize::from(refusal.subject))?;
        let place = member.place.filter(|&place| self.grid.is_free(place, ride))?;
        rules.to(member.buyer).withholder(place)
    }

    /// Whether every quota that lacks room for `party` is for named buyers, and so leaves it to others.
    pub(crate) fn has_quota_for_others(&self, party: &[Member], ride: Legs, now: Time) -> bool {
        let mut has_quota = true;
        if let Some(rules) = &self.rules {
            let rules = rules.in_force(ride, self.departure(ride), now);
            rules.for_each_full_quota(&party::buyer_groups(party), |rule, _| {
                has_quota &= self.plan.rules[rule].buyers.are_named();
            });
        }
        has_quota
    }

    /// For each leg in turn.
    pub fn load(&self) -> Vec<LegLoad> {
        let empty = empty_grid(&self.plan);
        let load = |leg| {
            let capacity = self.free_in(&empty, leg, self.plan.consist.standing());
            let free = self.free_in(&self.grid, leg, self.standing_room(leg));
            let taken = capacity.iter().zip(free).map(|(all, free)| all - free);
            LegLoad { capacity: capacity.to_vec(), taken: taken.collect() }
        };
        self.grid.each_leg().map(load).collect()
    }

    /// How many places a class has free on `legs`, whatever the rules say.
    pub(crate) fn free_in_class(&self, class: ClassId, legs: Legs) -> u16 {
        let Some(places) = self.layout().places_in(class) else { return self.standing_room(legs) };
        let mut free = [0];
        self.grid.count(slice::from_ref(places), legs, iter::empty(), &mut free);
        free[0] as u16
    }

    fn free_in(&self, grid: &Grid, legs: Legs, standing: u16) -> SmallVec<[u32; 8]> {
        let mut free = smallvec![standing.into(); self.classes().len()];
        grid.count(self.layout().class_places(), legs, iter::empty(), &mut free);
        free
    }

    /// For each of the plan's rules, the live tickets that count against it, on the leg that has most
    /// if it counts by leg. It is 0 unless the rule is a quota.
    pub fn quota_used(&self) -> Vec<u32> {
        let route = self.plan.legs_between(None, None).unwrap_or_default();
        self.rules.as_ref().map_or_else(Vec::new, |rules| rules.used(route))
    }

    fn quota_counters(&self) -> &[u32] {
        self.rules.as_ref().map_or(&[], |rules| rules.counters())
    }

    /// How many counters its quotas have for single legs. The work of a sale grows with that.
    pub fn leg_counters(&self) -> usize {
        self.quota_counters().len() - self.plan.rules.len()
    }

    /// Refuses a ride that the run does not offer at all.
    #[inline]
    pub fn sale(&self, ride: Ride, now: Time) -> Result<SaleState, Refusal> {
        if !self.serves(ride.legs) {
            return Err(Reason::NoSuchRide.into());
        }
        Ok(match self.plan.amendments.state {
            _ if self.plan.cancels(ride.legs) => SaleState::TrainCancelled,
            _ if now >= self.closes(ride.legs) => SaleState::Closed,
            RunState::Suspended => SaleState::Suspended,
            _ if now < ride.opens => SaleState::NotYetOpen,
            _ => SaleState::Open,
        })
    }

    /// How many places it has, times its legs. The work of a search grows with that.
    pub fn place_legs(&self) -> usize {
        self.layout().len() * usize::from(self.grid().legs())
    }

    /// Whether passengers may board and alight at the ends of `legs`.
    #[inline]
    pub(crate) fn serves(&self, legs: Legs) -> bool {
        let stop = |index| self.plan.stops.get(usize::from(index));
        stop(legs.from()).is_some_and(|it| it.boarding)
            && stop(legs.to()).is_some_and(|it| it.alighting)
    }

    /// The planned one, by which rules go. Here and below, the legs must be on the route.
    #[inline]
    pub(crate) fn departure(&self, ride: Legs) -> Time {
        let seconds = self.plan.stops[usize::from(ride.from())].departure_seconds;
        self.day_start + Duration::from_secs(seconds.into())
    }

    #[inline]
    pub fn expected_departure(&self, ride: Legs) -> Time {
        let seconds = self.plan.stops[usize::from(ride.from())].expected_departure_seconds();
        self.day_start + Duration::from_secs(seconds.into())
    }

    pub fn expected_arrival(&self, ride: Legs) -> Time {
        let seconds = self.plan.stops[usize::from(ride.to())].expected_arrival_seconds();
        self.day_start + Duration::from_secs(seconds.into())
    }

    #[inline]
    pub(crate) fn closes(&self, ride: Legs) -> Time {
        self.expected_departure(ride) - Duration::from_secs(self.plan.close_before_seconds.into())
    }

    /// Whether the train has that place, in that class, on all of `legs`. `None` is standing room.
    pub(crate) fn has_place(&self, class: &Name, place: Option<&Place>, legs: Legs) -> bool {
        let (layout, plan) = (self.layout(), self.plan());
        let Some(place) = place else { return layout.class(class).is_some() };
        let is_coupled = |car| plan.coupling(car).is_some_and(|it| it.contains(legs));
        layout.find(place).map(|it| layout.describe(it)).is_some_and(|found| {
            let mut cars = plan.consist.cars().iter().filter(|car| car.label == found.place.car);
            layout.class(class) == Some(found.class) && cars.all(is_coupled)
        })
    }

    /// Whether a live booking's seating takes a place here. An ended ride's may have left the train.
    pub(crate) fn has_seating(
        &self,
        booking: &Booking,
        ticket: &Ticket,
        seating: &Seating,
    ) -> bool {
        booking.former_stops.is_none()
            || self.has_place(&ticket.class, seating.place.as_ref(), seating.legs)
    }

    #[inline]
    pub(crate) fn buyer(&self, seller: &str, product: &str) -> Buyer {
        self.rules.as_ref().map_or_else(Buyer::default, |rules| rules.buyer(seller, product))
    }

    /// What may be sold to `ride` at `now`, to a buyer that no rule names.
    #[inline]
    pub(crate) fn offer(&self, ride: Legs, now: Time) -> Offer<'_> {
        let rules = self.rules.as_ref().map(|it| it.in_force(ride, self.departure(ride), now));
        Offer::new(self, ride, rules)
    }

    /// How long before a ride departs its rules lapse: each time once, longest first.
    pub(crate) fn releases(&self) -> &[Duration] {
        self.rules.as_ref().map_or(&[], |rules| rules.releases())
    }

    /// How long before a ride departs its waiters may have to be tried, as [`Stock::releases`].
    pub(crate) fn waitlist_times(&self) -> &[Duration] {
        match &self.rules {
            Some(rules) if self.plan.policy.protects_waiters => rules.times(),
            _ => self.releases(),
        }
    }

    /// Whether some rule starts at a set time, so that waiting may leave less to choose from.
    pub(crate) fn has_starting_rules(&self) -> bool {
        self.rules.as_ref().is_some_and(|rules| rules.has_starts())
    }

    /// Whether waiters must be tried at each lapse of a rule, since a search cannot foresee which
    /// will serve them.
    pub(crate) fn tries_each_lapse(&self) -> bool {
        self.has_starting_rules() || self.plan.policy.protects_waiters
    }

    /// Nothing sold, on another plan, but still on this one's vector path.
    pub(crate) fn emptied(&self, plan: Arc<Plan>, day_start: Time) -> Stock {
        let mut stock = Stock::new(plan, day_start);
        stock.set_level(self.grid.level());
        stock
    }

    pub(crate) fn set_level(&mut self, level: Level) {
        self.grid.set_level(level);
    }

    pub(crate) fn layout(&self) -> &Layout {
        self.plan.consist.layout()
    }

    pub(crate) fn grid(&self) -> &Grid {
        &self.grid
    }

    /// Standing places have no identity, so the fullest leg decides.
    pub(crate) fn standing_room(&self, legs: Legs) -> u16 {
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
        assert!(self.is_free(place, legs), "a place would be sold twice");
        self.note_change(place);
        match place {
            Some(place) => self.grid.take(place, legs),
            None => self.standing[legs.range()].iter_mut().for_each(|left| *left -= 1),
        }
    }

    pub(crate) fn release(&mut self, place: Option<PlaceIndex>, legs: Legs) {
        self.note_change(place);
        match place {
            Some(place) => self.grid.release(place, legs),
            None => self.standing[legs.range()].iter_mut().for_each(|left| *left += 1),
        }
    }

    /// Counts a ticket against its quotas, or with `tickets` of -1 gives it back.
    #[inline]
    pub(crate) fn charge_quotas(&mut self, class: ClassId, buyer: Buyer, ride: Legs, tickets: i32) {
        if let Some(rules) = &mut self.rules {
            rules.charge(class, buyer, ride, tickets);
            self.note_change(None);
        }
    }

    /// The same for a ticket that a booking has already.
    pub(crate) fn charge_ticket(&mut self, booking: &Booking, ticket: &Ticket, tickets: i32) {
        if let Some(class) = self.layout().class(&ticket.class) {
            let buyer = self.buyer(&booking.seller, &ticket.product);
            self.charge_quotas(class, buyer, booking.legs, tickets);
        }
    }

    #[inline]
    fn note_change(&mut self, place: Option<PlaceIndex>) {
        self.changed.get_or_insert_default().0 |= place.map(Words::of).unwrap_or_default().0;
    }
}

pub(crate) fn empty_grid(plan: &Plan) -> Grid {
    let layout = plan.consist.layout();
    // No `Legs` can name a stop beyond the limit.
    let legs = u8::try_from(plan.stops.len().saturating_sub(1)).unwrap_or(u8::MAX);
    let mut grid = Grid::new(legs, layout.len());
    for car in
        plan.consist.cars().iter().filter(|it| it.origin.is_some() || it.destination.is_some())
    {
        let coupled = plan.coupling(car);
        for leg in grid.each_leg().filter(|&leg| !coupled.is_some_and(|it| it.overlaps(leg))) {
            layout.car(&car.label).into_iter().flatten().for_each(|place| grid.take(place, leg));
        }
    }
    grid
}
