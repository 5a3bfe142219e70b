//! Turns a request into a booking or a refusal, once.

use smallvec::SmallVec;

use super::Run;
use crate::party::{self, Member};
use crate::{
    Booking, BookingNumber, BookingState, Reason, Refusal, Request, SaleState, Seating, Ticket,
    Time, limits, placement,
};

impl Run {
    /// Takes places for the whole party or for nobody. A retry gets the first answer again.
    ///
    /// A refusal that another moment might turn into a ticket has to be remembered. If the caller
    /// has no room for that (`may_remember`), or the run has none, it becomes
    /// [`Reason::Overloaded`], which promises nothing.
    pub fn book(
        &mut self,
        request: Request,
        now: Time,
        may_remember: bool,
    ) -> Result<BookingNumber, Refusal> {
        self.advance(now);
        if let Some((fingerprint, outcome)) = self.outcome_of(&request.id) {
            let is_retry = fingerprint == request.fingerprint;
            return if is_retry { outcome } else { Err(Reason::RequestIdReused.into()) };
        }

        // These would be refused again at any time, so they need no remembering.
        let sale = self.stock.sale(request.ride, now)?;
        let mut party = party::resolve(self.stock.layout(), &request.passengers)?;
        if request.hold.is_some_and(|hold| hold > limits::HOLD) {
            return Err(Reason::HoldTooLong.into());
        }
        if self.ledger.len() >= limits::BOOKINGS {
            return Err(Reason::TooManyBookings.into());
        }

        match self.admit(&request, sale, &mut party) {
            Ok(()) => Ok(self.sell(request, &party, now)),
            Err(refusal) if may_remember && self.refusals.len() < limits::REFUSALS => {
                self.refusals.remember(request, refusal, now);
                Err(refusal)
            }
            Err(_) => Err(Reason::Overloaded.into()),
        }
    }

    /// The fingerprint and the answer of the request that had this id.
    fn outcome_of(&self, id: &str) -> Option<(u64, Result<BookingNumber, Refusal>)> {
        match self.ledger.by_request(id) {
            Some(booking) => Some((booking.fingerprint, Ok(booking.number))),
            None => self.refusals.get(id).map(|it| (it.fingerprint, Err(it.refusal))),
        }
    }

    /// Decides whether the party can travel, and where it sits.
    fn admit(
        &self,
        request: &Request,
        sale: SaleState,
        party: &mut [Member],
    ) -> Result<(), Refusal> {
        match sale {
            SaleState::Open => {}
            SaleState::NotYetOpen => return Err(Reason::SaleNotOpen.into()),
            SaleState::Closed => return Err(Reason::SaleClosed.into()),
        }
        self.travellers.check(&request.passengers, request.ride.legs)?;
        placement::seat(&self.stock, request.ride.legs, &request.passengers, party)
    }

    fn sell(&mut self, mut request: Request, party: &[Member], now: Time) -> BookingNumber {
        let legs = request.ride.legs;
        let mut tickets = SmallVec::with_capacity(party.len());
        for (passenger, member) in request.passengers.iter_mut().zip(party) {
            self.stock.take(member.place, legs);
            self.travellers.add(&passenger.id, legs);
            let layout = self.stock.layout();
            let place = member.place.map(|place| layout.describe(place).place.clone());
            tickets.push(Ticket {
                passenger: std::mem::take(&mut passenger.id),
                class: layout.class_name(member.class).clone(),
                seatings: SmallVec::from_buf([Seating { place, legs }]),
                cancelled: false,
            });
        }

        let number = self.ledger.next_number();
        let expires = request.hold.map(|hold| now + hold);
        if let Some(deadline) = expires {
            self.deadlines.insert((deadline, number));
        }
        self.ledger.push(Booking {
            number,
            tag: request.tag,
            request_id: request.id,
            fingerprint: request.fingerprint,
            state: if expires.is_some() { BookingState::Held } else { BookingState::Confirmed },
            version: 1,
            legs,
            tickets,
            reference: request.reference,
            created: now,
            updated: now,
            expires,
            confirmed: expires.is_none().then_some(now),
        });
        number
    }
}
