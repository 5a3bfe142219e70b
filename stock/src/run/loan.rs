//! A change of ticket on the same run, which may have the old tickets' places and quota.
//!
//! Those tickets are *lent* to the new booking as it is seated. The two then share some places, which
//! the stock has taken only once. That needs the old booking to be locked by the very write that makes
//! the new one, and to be replaced by the one that confirms it. Both count against quotas in between.

use super::Run;
use crate::booking::any_requires;
use crate::footprint::Footprint;
use crate::offer::Offer;
use crate::party::Member;
use crate::{
    Address, Booking, BookingNumber, BookingState, Participant, Participants, Participation,
    Passenger, Refusal, Ticket, TicketSet, Time,
};

/// Some tickets of a confirmed booking, whose places and quota are free for the moment.
pub(super) struct Loan {
    lender: Booking,
    tickets: TicketSet,
}

impl Loan {
    /// Gives those who wish for nothing else the places that they have had, where the ride allows.
    pub(super) fn keep_places(
        &self,
        offer: &Offer,
        passengers: &[Passenger],
        party: &mut [Member],
    ) {
        // Somebody who requires a feature may need that very place.
        if any_requires(passengers) {
            return;
        }
        let lent = || self.lender.active_among(self.tickets);
        let is_named = |it: &Ticket| {
            !it.passenger.is_empty() && passengers.iter().any(|own| own.id == it.passenger)
        };
        let mut others = lent().filter(|it| !is_named(it));
        for (position, passenger) in passengers.iter().enumerate() {
            let own = lent().find(|it| !it.passenger.is_empty() && it.passenger == passenger.id);
            let Some(old) = own.or_else(|| others.next()) else { continue };
            let Member { class, buyer, place: named } = party[position];
            if named.is_some() || passenger.needs.is_some() || !passenger.prefer.is_empty() {
                continue;
            }
            let mut places =
                old.seatings.iter().filter_map(|it| offer.layout().find(it.place.as_ref()?));
            party[position].place = places.find(|&place| {
                offer.layout().describe(place).class == class
                    && offer.to(buyer).can_sell(place)
                    && party.iter().all(|other| other.place != Some(place))
            });
        }
    }
}

impl Run {
    /// [`Run::borrow`] or [`Run::take_back`] must follow.
    pub(super) fn lend(&mut self, participants: &Participants, seller: &str) -> Option<Loan> {
        let (lender, tickets) = self.predecessor(participants, seller)?;
        let may_lend = self.version.looks_after_passengers()
            && lender.state == BookingState::Confirmed
            && !lender.is_detached()
            && self.check_replaceable(&lender, tickets).is_ok();
        let loan = may_lend.then(|| Loan { lender, tickets: tickets.or_all() })?;
        Footprint::of(&self.stock, &loan.lender, loan.tickets).release(&mut self.stock);
        self.charge(&loan, -1);
        Some(loan)
    }

    /// Takes those of the lent places that the `borrower` has not.
    pub(super) fn take_back(&mut self, loan: &Loan, borrower: Option<&Booking>) {
        let borrowed = borrower.map(|it| Footprint::of(&self.stock, it, TicketSet::ALL));
        let lent = Footprint::of(&self.stock, &loan.lender, loan.tickets);
        lent.without(&borrowed.unwrap_or_default()).take(&mut self.stock);
        self.charge(loan, 1);
    }

    fn charge(&mut self, Loan { lender, tickets }: &Loan, each: i32) {
        lender.active_among(*tickets).for_each(|it| self.stock.charge_ticket(lender, it, each));
    }

    /// Ends a loan to a new booking that has taken its places.
    pub(super) fn borrow(&mut self, borrower: &mut Booking, loan: Loan, now: Time) {
        self.take_back(&loan, Some(borrower));
        if let Some(coordinator) = borrower.links.as_mut().and_then(|it| it.coordinator.as_mut()) {
            coordinator.borrows = true;
        }
        if let Some(lender) = borrower.lender() {
            self.record_lock(loan.lender, lender, now);
        }
    }

    /// Must follow the confirmation of a coordinator.
    pub(super) fn replace_lender(
        &mut self,
        number: BookingNumber,
        now: Time,
    ) -> Result<(), Refusal> {
        let Some(borrower) = self.ledger.get(number) else { return Ok(()) };
        match borrower.lender().zip(borrower.coordinator()) {
            Some((lender, own)) => self.notify(&lender, own.decision, now).map(drop),
            None => Ok(()),
        }
    }

    /// The places that must stay taken for another booking when this one gives up some tickets.
    pub(super) fn still_shared(&self, booking: &Booking, leaving: TicketSet) -> Option<Footprint> {
        let of = |booking, tickets| Footprint::of(&self.stock, booking, tickets);
        if let Some(&Participation { participant, .. }) = booking.successor() {
            let borrower = self.ledger.get(participant.coordinator.number)?;
            return (borrower.lender() == Some(participant)).then(|| of(&borrower, TicketSet::ALL));
        }
        let role = booking.lender()?;
        let lender = self.participant(&role).filter(|it| it.lends_to(role))?;
        Some(
            of(&lender, role.tickets.or_all())
                .without(&of(booking, TicketSet::ALL.without(leaving))),
        )
    }
}

impl Booking {
    /// The role of the booking from which it has borrowed.
    pub(crate) fn lender(&self) -> Option<Participant> {
        let coordinator = self.coordinator().filter(|it| it.borrows)?;
        let run = coordinator.participants.on_same_run()?.run;
        let own = Address { run, number: self.number, tag: self.tag };
        coordinator.each_participant(own).pop().map(|(_, lender)| lender)
    }

    pub(crate) fn lends_to(&self, role: Participant) -> bool {
        self.is_locked() && self.successor().is_some_and(|it| it.participant == role)
    }
}
