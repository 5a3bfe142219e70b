//! What must hold after a step.

use std::time::Duration;

use super::Trial;
use super::random::{PRODUCTS, SELLERS};
use crate::tests::*;
use crate::{Audience, Booking, BookingNumber, BookingState, Disruption, Name, SaleState, Stock};

impl Trial {
    /// The model serves every waiter that fits, oldest first, so this holds the run to that too.
    pub(super) fn check_states(&self) {
        let run = self.run();
        assert_eq!(run.booking_count(), self.model.bookings.len());
        for (booking, expected) in run.bookings_from(BookingNumber(0)).zip(&self.model.bookings) {
            assert_eq!(booking.state, expected.state, "{booking:?}");
            assert!(
                expected.deadline().is_none_or(|it| booking.expires == Some(it)),
                "{booking:?}"
            );
            for (ticket, wanted) in booking.tickets.iter().zip(&expected.tickets) {
                assert_eq!(ticket.cancelled, wanted.cancelled);
                if expected.is_open() && !expected.is_detached && !ticket.cancelled {
                    assert_eq!(booking.legs.range(), expected.legs);
                    assert_eq!(ticket.seatings[..], wanted.seatings, "{booking:?}");
                }
            }
        }
        let waiters = self.model.bookings.iter().filter(|it| it.state == BookingState::Waitlisted);
        assert_eq!(run.waitlisted(), waiters.count());
        assert_eq!(run.history().refused_passengers, self.model.refused_passengers);
        // A rule's release may serve a waiter before any deadline.
        match (run.waitlisted(), self.model.next_deadline()) {
            (0, deadline) => assert_eq!(next_timer(run), deadline),
            (_, deadline) => assert!(next_timer(run).is_some_and(|due| Some(due) <= deadline)),
        }
    }

    pub(super) fn check_bookings(&mut self, before: &Run) {
        self.check_states();
        let (run, mut changed) = (self.run(), Vec::new());
        for booking in run.bookings_from(BookingNumber(0)) {
            let old = before.booking(booking.number);
            if old.as_ref() != Some(&booking) {
                // In one step a waiter can be served, reseated and displaced.
                let growth = booking.version - old.as_ref().map_or(0, |old| old.version);
                // A ride that has ended is rewritten without a new version.
                let has_arrived = has_arrived(run, &booking, self.now);
                // Nor do callers see that a displaced ticket has been declined.
                let is_declined = old.as_ref().is_some_and(|it| it.links != booking.links);
                assert!(
                    growth == 1 || is_declined || self.is_operated && (growth > 1 || has_arrived),
                    "{old:?} to {booking:?}"
                );
                changed.push(booking.number);
            }
        }
        let refusals_changed = stored_refusals(run) != stored_refusals(before);
        for (_, run) in &mut self.runs {
            assert_eq!(run.drain_changed().map(|it| it.number).collect::<Vec<_>>(), changed);
            assert_eq!(run.drain_changed_refusal_pages().count() > 0, refusals_changed);
        }
    }

    /// A copy of the stock from before the step needs only the words that are said to have changed.
    pub(super) fn check_that_a_copy_can_follow(&mut self, before: &Run) {
        let (words, mut copy) = (self.runs[0].1.take_changed_words(), before.stock().clone());
        let stock = self.run().stock();
        if Arc::ptr_eq(copy.plan(), stock.plan()) {
            words
                .into_iter()
                .for_each(|words| copy.overwrite(words, stock.excerpt(words)).unwrap());
            assert_eq!(copy.image(), stock.image());
            let route = Legs::between(0, stock.plan().stops.len() - 1).unwrap();
            let counts = |it: &Stock| {
                it.availability(Ride { legs: route, opens: self.now }, Default::default(), self.now)
            };
            assert_eq!(counts(&copy), counts(stock));
        }
    }

    /// A change of plan must leave all that callers see of an ended ride. Returns how many live
    /// ones it had to rewrite for that.
    pub(super) fn check_ended_rides(&self, before: &Run, after: &Run) -> usize {
        let shown = |run: &Run, booking: &Booking| {
            let ends = [booking.legs.from(), booking.legs.to()];
            let planned = || ends.map(|it| run.stock().plan().stops[usize::from(it)].clone());
            let stops = booking.former_stops.as_deref().cloned().unwrap_or_else(planned);
            let calls = stops.map(|it| {
                let Disruption { delay_seconds, is_skipped, .. } = it.disruption;
                (it.station, it.arrival_seconds, it.departure_seconds, delay_seconds, is_skipped)
            });
            let seatings = booking.active_tickets().flat_map(|(_, ticket)| &ticket.seatings);
            let places: Vec<_> = seatings.map(|it| it.place.clone()).collect();
            (booking.state, booking.version, booking.updated, calls, places)
        };
        let mut rewritten = 0;
        for (old, new) in
            before.bookings_from(BookingNumber(0)).zip(after.bookings_from(BookingNumber(0)))
        {
            // Those who have lost a place on a train that turns out to be late are moved after all.
            let is_delayed = old.state.is_live() && !has_arrived(after, &new, self.now);
            if has_arrived(before, &old, self.now) && !is_delayed {
                assert_eq!(shown(before, &old), shown(after, &new));
                rewritten += usize::from(old.state.is_live() && old != new);
            }
        }
        rewritten
    }

    /// Of every ride on a small operated train, and otherwise of one.
    pub(super) fn check_counts(&mut self) {
        let (mut rides, stops) = (vec![self.some_ride()], self.model.plan.stops.len());
        if self.is_operated {
            self.check_plan();
            if self.model.seats.len() < 50 {
                rides.extend((0..stops).flat_map(|to| (0..to).map(move |from| ride(from, to))));
            }
        }
        for ride in rides {
            let legs = ride.legs.range();
            let (seller, products) = (self.pick(&SELLERS), PRODUCTS.map(Name::from));
            let mut expected = Vec::new();
            for product in PRODUCTS {
                let count = |class: &Name| self.model.count(class, &legs, (seller, product)) as u32;
                expected.extend(self.run().stock().classes().iter().map(count));
            }
            let audience = Audience { seller, products: &products[1..] };
            for (path, run) in &self.runs {
                let real = run.stock().availability(ride, audience, self.now).unwrap();
                assert_eq!(real.sale, self.model.sale(&legs));
                assert_eq!(real.counts[..], expected, "{legs:?} on {}", path.name);
            }
        }
    }

    fn check_plan(&self) {
        let (stock, expected) = (self.run().stock(), &self.model.plan);
        let plan = stock.plan();
        assert_eq!((&plan.stops, &plan.consist), (&expected.stops, &expected.consist));
        assert_eq!(plan.amendments.state, expected.amendments.state);
        assert_eq!(plan.rules.len(), expected.rules.len());
        assert!(expected.rules.iter().all(|rule| plan.rules.contains(rule)));
        let used: Vec<_> = plan
            .rules
            .iter()
            .map(|it| self.model.quota_used(it, &(0..plan.stops.len() - 1)) as u32)
            .collect();
        assert_eq!(stock.quota_used(), used);
        let load: Vec<_> = (0..plan.stops.len() - 1).map(|leg| self.model.load(leg)).collect();
        assert_eq!(stock.load(), load);
        let demand = self.run().demand(BookingNumber(0), usize::MAX).0;
        assert!(
            demand.values().map(|it| u64::from(it.refused)).sum::<u64>()
                <= self.model.refused_passengers
        );
        for (leg, load) in load
            .iter()
            .enumerate()
            .filter(|_| self.now < stock.departure(Legs::FIRST) - Duration::from_secs(200))
        {
            let on_leg = demand.iter().filter(|(cell, _)| cell.legs.range().contains(&leg));
            assert_eq!(on_leg.map(|(_, it)| it.sold).sum::<u32>(), load.taken.iter().sum::<u32>());
        }
    }

    /// The rebuilt replica plays on beside the others, so any difference in it shows later too.
    pub(super) fn rebuild_a_replica(&mut self) {
        let (replica, ride) = (self.rng.usize(..self.runs.len()), self.some_ride());
        let mut rebuilt = restored(self.run()).unwrap();
        self.runs.iter().for_each(|(_, run)| assert_same(run, &rebuilt));
        if self.rng.bool() {
            let (plan, image) = (rebuilt.stock().plan().clone(), rebuilt.stock().image());
            rebuilt.stock = Stock::from_image(plan, START, image).unwrap();
        } else if self.rng.bool() {
            rebuilt.stock = rebuilt.idle().stock().into_owned();
        }
        let who = (self.pick(&SELLERS), self.pick(&PRODUCTS));
        let (map, legs) =
            (rebuilt.stock().seat_map(ride, who.0, who.1, self.now).unwrap(), ride.legs.range());
        let may_sell = matches!(self.model.sale(&legs), SaleState::Open | SaleState::NotYetOpen);
        let expected = (0..self.model.seats.len())
            .map(|it| may_sell && self.model.is_sellable(it, &legs, &legs, who));
        assert!(map.iter().map(|seat| seat.free).eq(expected));
        rebuilt.take_changed_words();
        self.runs[replica].1 = rebuilt;
    }

    pub(super) fn check_that_the_count_is_what_sells(&mut self) {
        let ride = self.some_ride();
        let (seller, product) = (self.pick(&SELLERS), self.pick(&PRODUCTS));
        assert_counts_sell(self.run(), ride, seller, product, self.now);
    }
}

fn has_arrived(run: &Run, booking: &Booking, now: Time) -> bool {
    booking.former_stops.is_some() || run.stock().expected_arrival(booking.legs) <= now
}
