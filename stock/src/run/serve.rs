//! Serves the waitlist, and keeps it in step with the bookings. Whatever frees stock ends by
//! serving it, so a new request never finds a place that a waiter could have had.

use super::Run;
use super::book::{begin, take_places};
use crate::booking::any_requires;
use crate::waitlist::{Fit, Protection, Sieve, Turn};
use crate::{Booking, BookingNumber, BookingState, Time};

impl Run {
    /// Gives places to every party that fits, oldest first. Where waiters are protected, one that does
    /// not fit may keep what there is from those behind it.
    pub(super) fn serve_waiters(&mut self, now: Time) {
        self.release_gathered();
        let (mut first, mut sieve) = (BookingNumber(0), Sieve::default());
        let mut protection = self.stock.plan().policy.protects_waiters.then(Protection::default);
        while let Some(waitlist) = &self.waitlist
            && let Some((number, turn)) = waitlist.next_turn(
                &self.stock,
                &self.ledger,
                &mut sieve,
                &mut protection,
                first,
                now,
            )
        {
            match turn {
                Turn::Serve(fit) => {
                    first = number;
                    sieve.note_sale(fit.ride, &fit.party);
                    self.serve(fit, now);
                }
                Turn::Gather => {
                    first = BookingNumber(number.0 + 1);
                    self.gather(number, &mut sieve, now);
                }
            }
        }
        if self.waitlist.is_some() && self.stock.tries_each_lapse() {
            self.history.waiters_tried = now;
        }
        self.foresee_next_lapse();
    }

    fn serve(&mut self, Fit { number, party, changes, .. }: Fit, now: Time) {
        let mut booking = self.ledger.get(number).expect("a waiter has a booking");
        let now = now.max(booking.updated);
        if let Some(deadline) = booking.expires {
            self.deadlines.remove(&(deadline, number));
        }
        for (position, ticket) in booking.tickets.iter_mut().filter(|it| !it.cancelled).enumerate()
        {
            ticket.seatings =
                take_places(&mut self.stock, booking.legs, &party, position, &changes);
        }
        if booking.option().is_some() {
            // Callers see nothing until its wait has chosen it.
            booking.state = BookingState::Held;
            self.ledger.annotate(&booking);
        } else {
            booking.begin_after_wait(now);
            self.deadlines.extend(booking.expires.map(|deadline| (deadline, number)));
            self.ledger.amend(&mut booking, now);
        }
        self.requeue(&booking);
        self.pass_on(booking);
    }

    /// Puts a booking on the waitlist.
    pub(super) fn queue(&mut self, booking: &Booking) {
        if self.stock.tries_each_lapse() {
            self.history.waiters_tried = self.history.waiters_tried.max(booking.updated);
        }
        let waitlist = self.waitlist.get_or_insert_default();
        waitlist.insert(&self.stock, booking);
        waitlist.foresee_for(&self.stock, &self.ledger, self.history.waiters_tried, booking.number);
    }

    /// Follows a change to a booking that may have been waiting.
    pub(super) fn requeue(&mut self, booking: &Booking) {
        let Some(waitlist) = &mut self.waitlist else { return };
        waitlist.remove(booking.number);
        if is_queued(booking) {
            waitlist.insert(&self.stock, booking);
        } else if waitlist.len() == 0 {
            self.waitlist = None;
        }
    }

    /// Every waiter has a deadline, so those are the bookings to look at.
    pub(super) fn rebuild_waitlist(&mut self) {
        self.waitlist = None;
        let bookings = self.deadlines.iter().filter_map(|&(_, number)| self.ledger.get(number));
        for booking in bookings.filter(is_queued) {
            self.waitlist.get_or_insert_default().insert(&self.stock, &booking);
        }
    }

    /// When the lapse of a rule will next let a waiter in.
    #[inline]
    pub(super) fn next_lapse(&self) -> Option<Time> {
        self.waitlist.as_ref()?.next_lapse()
    }

    pub(super) fn foresee_next_lapse(&mut self) {
        if let Some(waitlist) = &mut self.waitlist {
            waitlist.foresee(&self.stock, &self.ledger, self.history.waiters_tried);
        }
    }

    #[inline]
    pub(super) fn review_next_lapse(&mut self) {
        if let Some(waitlist) = &mut self.waitlist {
            waitlist.review(&self.stock, &self.ledger, self.history.waiters_tried);
        }
    }
}

impl Booking {
    /// Holds or confirms a waiter that has its places.
    pub(super) fn begin_after_wait(&mut self, now: Time) {
        let hold = self.terms.as_ref().and_then(|terms| terms.hold);
        begin(self, hold, now);
        self.held_since = hold.map(|_| now);
        self.drop_needless_terms();
    }

    /// For a booking that has its places, and is in no transaction.
    pub(super) fn drop_needless_terms(&mut self) {
        self.terms.take_if(|terms| terms.max_seat_changes == 0 && !any_requires(&terms.passengers));
    }
}

fn is_queued(booking: &Booking) -> bool {
    booking.state == BookingState::Waitlisted && !booking.is_hidden()
}
