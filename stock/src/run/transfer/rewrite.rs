//! Writes a transfer into the run's bookings. One that does not change is not copied, and its page
//! stays shared with the last checkpoint.

use std::mem;

use super::{Fate, Transfer};
use crate::reseat::Mover;
use crate::{Booking, BookingNumber, BookingState, Legs, Moved, Place, Run, Seating, Stock, Stop};

impl Transfer {
    /// Makes it so, leaving the waitlist to the caller.
    pub(in crate::run) fn complete(mut self, run: &mut Run) -> Moved {
        let mut moved = Moved::default();
        let mut fates = mem::take(&mut self.fates).into_iter().peekable();
        for number in (0..run.ledger.len() as u32).map(BookingNumber) {
            let fate = fates.next_if(|it| it.0 == number).map(|(_, fate)| fate);
            let Some(old) = run.ledger.get(number) else { continue };
            let is_moved = matches!(fate, Some(Fate::Seated(_) | Fate::Displaced));
            if !is_moved && self.has_arrived(&old, &run.stock) {
                if let Some(new) = self.preserved(&old, fate, &run.stock) {
                    run.ledger.annotate(&new);
                }
            } else if !old.is_detached() {
                let new = self.rewritten(&old, fate, &run.stock, &mut moved);
                if new.is_some() || !self.kept_calls.has(old.legs) {
                    self.amend(run, old, new);
                }
            }
        }
        run.history.refused.carry_over(&self.stops, &run.stock, &self.stock);
        run.stock = self.stock;
        run.travellers = self.travellers;
        for number in &moved.displaced {
            if let Some(booking) = run.ledger.get(*number) {
                run.pass_on(booking);
            }
        }

        // Only its coordinator knows whether a hidden part has been sold, so the caller must ask.
        let may_be_sold =
            |it: &Booking| it.part().is_some() && self.version.protects_undecided_parts();
        let is_listed = |number: &_| {
            run.ledger.get(*number).is_some_and(|it| !it.is_hidden() || may_be_sold(&it))
        };
        moved.reseated.retain(is_listed);
        moved.displaced.retain(is_listed);
        moved
    }

    /// Gives a booking a new version, and its `new` record if more than its calls have changed.
    fn amend(&self, run: &mut Run, mut booking: Booking, new: Option<Booking>) {
        if let Some(new) = new {
            if let Some(deadline) = booking.deadline() {
                run.deadlines.remove(&(deadline, booking.number));
            }
            booking = new;
            let deadline = booking.deadline().filter(|_| !booking.state.has_ended());
            run.deadlines.extend(deadline.map(|deadline| (deadline, booking.number)));
        }
        run.ledger.amend(&mut booking, self.now);
    }

    /// The new record of a booking whose ride has not ended, if it differs.
    fn rewritten(
        &self,
        old: &Booking,
        fate: Option<Fate>,
        old_stock: &Stock,
        moved: &mut Moved,
    ) -> Option<Booking> {
        let waits = old.state == BookingState::Waitlisted;
        if fate.is_none()
            && !waits
            && old.former_stops.is_none()
            && self.stops.keeps_numbers(old.legs)
        {
            return None;
        }
        let mut new = Booking { former_stops: None, ..old.clone() };
        match self.stops.ride(old.legs) {
            Some(ride) => self.renumber(&mut new, ride),
            None => {
                new.former_stops = Some(old_stock.plan().ends(old.legs));
                new.legs = Legs::FIRST;
                new.tickets.iter_mut().for_each(|ticket| ticket.seatings.clear());
            }
        }
        match fate {
            Some(Fate::Seated(mover)) => {
                moved.reseated.extend(self.reseat(&mut new, old, &mover).then_some(old.number));
            }
            Some(Fate::Displaced) => {
                (new.state, new.expires) = (BookingState::Displaced, None);
                moved.displaced.push(old.number);
            }
            _ if waits => {
                new.expires = new.expires.min(Some(self.stock.closes(new.legs).max(self.now)));
            }
            _ => {}
        }
        (new != *old).then_some(new)
    }

    /// The record that makes an ended ride read as it did under the old plan, if it differs.
    fn preserved(&self, old: &Booking, fate: Option<Fate>, old_stock: &Stock) -> Option<Booking> {
        let is_cancelled = self.stock.plan().amendments.state.is_cancelled();
        let shift_seconds = (old_stock.day_start().0 - self.stock.day_start().0) / 1_000;
        let keeps_legs = old.is_detached() || fate.is_none() && self.stops.keeps_numbers(old.legs);
        let keeps_stops = match old.former_stops {
            Some(_) => shift_seconds == 0,
            None => {
                fate.is_none()
                    && self.kept_calls.has(old.legs)
                    && !(is_cancelled && old.state.is_live())
            }
        };
        if keeps_legs && keeps_stops {
            return None;
        }

        let mut new = old.clone();
        let is_carried =
            old.state.is_live() && !old.is_detached() && !matches!(fate, Some(Fate::Detached));
        let ride = is_carried.then(|| self.stops.ride(old.legs)).flatten();
        if let Some(ride) = ride {
            self.renumber(&mut new, ride);
        }
        if ride.is_none() || !keeps_stops {
            let stops = new.former_stops.take().unwrap_or_else(|| old_stock.plan().ends(old.legs));
            new.former_stops = Some(shifted(stops, shift_seconds));
            new.detached = ride.is_none();
        }
        (new != *old).then_some(new)
    }

    fn renumber(&self, booking: &mut Booking, ride: Legs) {
        booking.legs = ride;
        let owned = |(place, legs): (Option<&Place>, _)| Seating { place: place.cloned(), legs };
        for ticket in &mut booking.tickets {
            ticket.seatings = self.stops.seatings(&ticket.seatings, ride).map(owned).collect();
        }
    }

    /// Gives `new` the places of `mover`, and says whether anybody has to sit elsewhere.
    fn reseat(&self, new: &mut Booking, old: &Booking, mover: &Mover) -> bool {
        let layout = self.stock.layout();
        let find = |seating: &Seating| seating.place.as_ref().map(|place| layout.find(place));
        let tickets = new.tickets.iter_mut().filter(|ticket| !ticket.cancelled);
        let mut has_moved = false;
        for ((ticket, (_, was)), stretches) in
            tickets.zip(old.active_tickets()).zip(mover.tickets())
        {
            let places = stretches.iter().map(|stretch| stretch.place.map(Some));
            has_moved |= !was.seatings.iter().map(find).eq(places);
            ticket.seatings = stretches.iter().map(|stretch| stretch.seating(layout)).collect();
        }
        has_moved
    }
}

/// Times count from the run's day start, so they must make up for a move of it.
fn shifted(mut stops: Box<[Stop; 2]>, seconds: i64) -> Box<[Stop; 2]> {
    for stop in stops.iter_mut() {
        for time in [&mut stop.arrival_seconds, &mut stop.departure_seconds] {
            *time = (i64::from(*time) + seconds).clamp(0, u32::MAX.into()) as u32;
        }
    }
    stops
}
