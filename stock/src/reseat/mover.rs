//! A live booking on its way to a new plan: the places that it has there, and the search for the
//! rest.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::booking::any_requires;
use crate::layout::{ClassId, Layout};
use crate::offer::Offer;
use crate::party::{Member, Party};
use crate::placement::{self, Stretch};
use crate::remap::StopMap;
use crate::rulebook::Buyer;
use crate::{Booking, BookingNumber, Legs, Passenger, Stock, Time};

#[derive(Clone)]
pub(crate) struct Mover {
    pub(crate) number: BookingNumber,
    pub(crate) ride: Legs,
    pub(super) max_changes: u8,
    riders: SmallVec<[Rider; 1]>,
    /// What each rider asked for, if any of them requires a feature.
    asked: Option<Arc<[Passenger]>>,
}

/// A ticket that is not cancelled.
#[derive(Clone)]
struct Rider {
    class: ClassId,
    buyer: Buyer,
    /// In order along the ride, perhaps with gaps.
    stretches: SmallVec<[Stretch; 1]>,
}

impl Rider {
    fn covers(&self, ride: Legs) -> bool {
        self.stretches.iter().map(|it| it.legs.range().len()).sum::<usize>() == ride.range().len()
    }

    fn gaps(&self, ride: Legs) -> impl Iterator<Item = Legs> {
        let starts = [ride.from()].into_iter().chain(self.stretches.iter().map(|it| it.legs.to()));
        let ends = self.stretches.iter().map(|it| it.legs.from()).chain([ride.to()]);
        starts.zip(ends).filter_map(|(from, to)| Legs::between(from.into(), to.into()))
    }

    /// Joins stretches in one place, as those make no change of seat.
    fn add(&mut self, stretch: Stretch) {
        self.stretches.push(stretch);
        self.stretches.sort_by_key(|it| it.legs.from());
        self.stretches.dedup_by(|next, last| {
            let joins = last.place == next.place && last.legs.to() == next.legs.from();
            let both = Legs::between(last.legs.from().into(), next.legs.to().into());
            both.filter(|_| joins).map(|both| last.legs = both).is_some()
        });
    }
}

impl Mover {
    /// It claims each place whose label, class and required features survive. `None` if one of its
    /// classes has gone.
    pub(crate) fn new(
        stock: &Stock,
        stops: &StopMap,
        booking: &Booking,
        ride: Legs,
    ) -> Option<Mover> {
        let layout = stock.layout();
        let mut riders = SmallVec::new();
        let terms = booking.terms.as_ref().filter(|terms| any_requires(&terms.passengers));
        let asked = terms
            .map(|it| booking.active_tickets().map(|(at, _)| it.passengers[at].clone()).collect());
        for (position, ticket) in booking.active_tickets() {
            let class = layout.class(&ticket.class)?;
            let required = terms.map_or(&[][..], |terms| terms.passengers[position].required());
            let suits = |&place: &_| match required {
                [] => layout.describe(place).class == class,
                _ => layout.places_with(class, required).is_some_and(|it| it.contains(place)),
            };
            let find = |place| layout.find(place).filter(suits);
            let survivor = |(place, legs)| match place {
                Some(place) => Some(Stretch { place: Some(find(place)?), legs }),
                None => Some(Stretch { place: None, legs }),
            };
            let stretches = stops.seatings(&ticket.seatings, ride).filter_map(survivor).collect();
            let buyer = stock.buyer(&booking.seller, &ticket.product);
            riders.push(Rider { class, buyer, stretches });
        }
        Some(Mover {
            number: booking.number,
            ride,
            max_changes: booking.max_seat_changes(),
            riders,
            asked,
        })
    }

    pub(super) fn requires_features(&self) -> bool {
        self.asked.is_some()
    }

    /// Each ticket's places.
    pub(crate) fn tickets(&self) -> impl Iterator<Item = &[Stretch]> {
        self.riders.iter().map(|rider| rider.stretches.as_slice())
    }

    pub(super) fn size(&self) -> usize {
        self.riders.len()
    }

    pub(crate) fn is_seated(&self) -> bool {
        self.riders.iter().all(|rider| rider.covers(self.ride))
    }

    /// Whether `booking` already has its stop numbers and the labels of its places.
    pub(crate) fn sits_as_booked(&self, booking: &Booking, layout: &Layout) -> bool {
        booking.active_tickets().zip(self.tickets()).all(|((_, ticket), stretches)| {
            let booked = ticket.seatings.iter().map(|it| (it.place.as_ref(), it.legs));
            let label = |place| &layout.describe(place).place;
            booked.eq(stretches.iter().map(|it| (it.place.map(label), it.legs)))
        })
    }

    pub(crate) fn charge_quotas(&self, stock: &mut Stock) {
        self.riders.iter().for_each(|it| stock.charge_quotas(it.class, it.buyer, self.ride, 1));
    }

    pub(super) fn has_places(&self) -> bool {
        self.riders.iter().any(|rider| !rider.stretches.is_empty())
    }

    /// Takes those of its places that are free, and gives up the others.
    pub(crate) fn claim(&mut self, stock: &mut Stock) {
        for rider in &mut self.riders {
            rider.stretches.retain(|&mut Stretch { place, legs }| {
                stock.is_free(place, legs).then(|| stock.take(place, legs)).is_some()
            });
        }
    }

    pub(crate) fn release(&self, stock: &mut Stock) {
        let stretches = self.riders.iter().flat_map(|rider| &rider.stretches);
        stretches.for_each(|stretch| stock.release(stretch.place, stretch.legs));
    }

    /// The class and the legs of each place that it lacks.
    pub(super) fn gaps(&self) -> impl Iterator<Item = (ClassId, Legs)> {
        self.riders.iter().flat_map(|rider| rider.gaps(self.ride).map(|gap| (rider.class, gap)))
    }

    /// This party with places taken for its whole ride. Otherwise the stock is left as it was.
    pub(super) fn seated(&self, stock: &mut Stock, now: Time) -> Option<Mover> {
        self.with_gaps_filled(stock, now).or_else(|| self.seated_afresh(stock, now))
    }

    /// A rider who keeps a place for part of the ride may need fewer changes without it.
    fn seated_afresh(&self, stock: &mut Stock, now: Time) -> Option<Mover> {
        let is_part_seated =
            |rider: &Rider| !rider.stretches.is_empty() && !rider.covers(self.ride);
        if !self.riders.iter().any(is_part_seated) {
            return None;
        }
        let (mut afresh, mut given_up) = (self.clone(), Vec::new());
        for rider in afresh.riders.iter_mut().filter(|rider| is_part_seated(rider)) {
            given_up.extend(rider.stretches.drain(..));
        }
        given_up.iter().for_each(|it| stock.release(it.place, it.legs));
        let seated = afresh.with_gaps_filled(stock, now);
        if seated.is_none() {
            given_up.iter().for_each(|it| stock.take(it.place, it.legs));
        }
        seated
    }

    fn with_gaps_filled(&self, stock: &mut Stock, now: Time) -> Option<Mover> {
        let mut seated = self.clone();
        let mut taken = Vec::new();
        while let Some(gap) = seated.first_gap() {
            let Some(found) = seated.find(&stock.offer(self.ride, now).on(gap)) else {
                taken.iter().for_each(|it: &Stretch| stock.release(it.place, it.legs));
                return None;
            };
            for (rider, stretch) in found {
                stock.take(stretch.place, stretch.legs);
                seated.riders[rider].add(stretch);
                taken.push(stretch);
            }
        }
        Some(seated)
    }

    fn first_gap(&self) -> Option<Legs> {
        self.riders.iter().find_map(|rider| rider.gaps(self.ride).next())
    }

    /// Places for the riders of one buyer who lack one on just the offer's legs, near the others.
    fn find(&self, offer: &Offer) -> Option<Vec<(usize, Stretch)>> {
        let gap = offer.legs();
        let lacks = |rider: &Rider| rider.gaps(self.ride).any(|own| own == gap);
        let buyer = self.riders.iter().find(|it| lacks(it))?.buyer;
        let offer = &offer.to(buyer);
        let is_seated_now = |rider: &Rider| lacks(rider) && offer.has_places_of(rider.buyer);
        let lacking: Vec<_> =
            (0..self.riders.len()).filter(|&it| is_seated_now(&self.riders[it])).collect();
        let spare_changes = |&rider: &usize| {
            let rider = &self.riders[rider];
            let changes = rider.stretches.len() + rider.gaps(self.ride).count() - 1;
            usize::from(self.max_changes).saturating_sub(changes) as u8
        };
        let max_changes = lacking.iter().map(spare_changes).min()?;

        let unseated =
            lacking.iter().map(|&it| Member { class: self.riders[it].class, buyer, place: None });
        let seated = self.riders.iter().filter_map(|rider| {
            let place = rider.stretches.iter().find(|it| it.legs.overlaps(gap))?.place?;
            Some(Member { class: rider.class, buyer, place: Some(place) })
        });
        let party: Party = unseated.chain(seated).collect();
        let asked = self.asked.iter().flat_map(|asked| lacking.iter().map(|&it| asked[it].clone()));
        let asked = Vec::from_iter(asked);
        let attempt = |offer: &Offer| {
            let mut party = party.clone();
            placement::reseat(offer, &asked, &mut party, max_changes)
                .map(|changes| (party, changes))
        };
        // A ticket that is sold counts for more than a reservation for one that may be.
        let (party, changes) =
            attempt(offer).or_else(|| attempt(&offer.without_others_reservations()?))?;
        let places = |(position, &rider): (usize, &usize)| {
            placement::stretches(gap, &party, position, &changes).map(move |it| (rider, it))
        };
        Some(lacking.iter().enumerate().flat_map(places).collect())
    }
}
