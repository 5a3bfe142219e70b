//! Rebuilds a run from its bookings, trusting none of them. That makes it the audit as well: a
//! sound run restores to the stock that it has.

use std::sync::Arc;

use super::Run;
use crate::ledger::Ledger;
use crate::refusal_memory::RefusalMemory;
use crate::{
    Booking, BookingNumber, BookingState, Damage, Page, Plan, RememberedRefusal, STANDING, Seating,
    Ticket, Time, limits,
};

impl Run {
    /// The run that had these [`Run::pages`] and [`Run::refusals`]. Nothing in it counts as changed.
    pub fn restore(
        plan: Arc<Plan>,
        day_start: Time,
        pages: Vec<Page>,
        refusals: Vec<RememberedRefusal>,
    ) -> Result<Run, Damage> {
        let ledger = Ledger::restore(pages)?;
        if let Some(both) = refusals.iter().find(|it| ledger.by_request(&it.request_id).is_some()) {
            return Err(Damage::DuplicateRequest(both.request_id.clone()));
        }
        let mut run = Run::new(plan, day_start);
        for booking in ledger.iter_from(BookingNumber(0)) {
            if let Some(fault) = fault_in(booking, run.stock.plan()) {
                return Err(Damage::Malformed { booking: booking.number, fault });
            }
            if booking.state.is_live() {
                run.reinstate(booking)?;
            }
        }
        Ok(Run { ledger, refusals: RefusalMemory::restore(refusals)?, ..run })
    }

    fn reinstate(&mut self, booking: &Booking) -> Result<(), Damage> {
        for ticket in booking.tickets.iter().filter(|ticket| !ticket.cancelled) {
            if self.travellers.is_on_board(&ticket.passenger, booking.legs) {
                let passenger = ticket.passenger.clone();
                return Err(Damage::PassengerTwice { booking: booking.number, passenger });
            }
            self.travellers.add(&ticket.passenger, booking.legs);
            for seating in &ticket.seatings {
                self.reseat(booking.number, ticket, seating)?;
            }
        }
        self.deadlines.extend(booking.expires.map(|deadline| (deadline, booking.number)));
        Ok(())
    }

    fn reseat(
        &mut self,
        booking: BookingNumber,
        ticket: &Ticket,
        seating: &Seating,
    ) -> Result<(), Damage> {
        let layout = self.stock.layout();
        let find = |place| {
            layout.find(place).ok_or_else(|| Damage::UnknownPlace { booking, place: place.clone() })
        };
        let index = seating.place.as_ref().map(find).transpose()?;
        let class = index.map_or(STANDING, |it| layout.class_name(layout.describe(it).class));
        if ticket.class != class {
            return Err(Damage::Malformed { booking, fault: "has a place outside its class" });
        }
        if !self.stock.is_free(index, seating.legs) {
            return Err(match seating.place.clone() {
                Some(place) => Damage::SoldTwice { booking, place },
                None => Damage::StandingOversold { booking },
            });
        }
        self.stock.take(index, seating.legs);
        Ok(())
    }
}

/// What is wrong with a booking on its own, if anything.
fn fault_in(booking: &Booking, plan: &Plan) -> Option<&'static str> {
    let has_deadline = matches!(booking.state, BookingState::Held | BookingState::Expired);
    let all_cancelled = booking.tickets.iter().all(|ticket| ticket.cancelled);
    let covers_ride = |ticket: &Ticket| {
        let next = |stop, it: &Seating| (it.legs.from() == stop).then_some(it.legs.to());
        ticket.seatings.iter().try_fold(booking.legs.from(), next) == Some(booking.legs.to())
    };
    if usize::from(booking.legs.to()) >= plan.stops.len() {
        Some("rides beyond the last stop")
    } else if !(1..=limits::PASSENGERS).contains(&booking.tickets.len()) {
        Some("has no tickets, or too many")
    } else if !booking.tickets.iter().all(covers_ride) {
        Some("has a ticket whose seatings do not add up to its ride")
    } else if booking.expires.is_some() != has_deadline {
        Some("has an expiry time that does not match its state")
    } else if booking.state.is_live() && all_cancelled {
        Some("is live, though all its tickets are cancelled")
    } else {
        None
    }
}
