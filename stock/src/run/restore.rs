//! Rebuilds a run from its bookings, trusting none of them. That makes it the audit as well: a
//! sound run restores to the stock that it has.

use std::sync::Arc;

use foldhash::HashMap;

use super::Run;
use crate::footprint::Footprint;
use crate::ledger::Ledger;
use crate::{
    Booking, BookingNumber, BookingState, Damage, History, Page, Plan, RefusalMemory, STANDING,
    Seating, StoredRefusals, Ticket, TicketSet, Time, limits,
};

impl Run {
    /// The run that had these [`Run::pages`], [`Run::refusals`] and [`Run::history`].
    /// Nothing in it counts as changed.
    pub fn restore(
        plan: Arc<Plan>,
        day_start: Time,
        pages: Vec<Arc<Page>>,
        refusals: StoredRefusals,
        history: History,
    ) -> Result<Run, Damage> {
        let mut run = Run::new(plan, day_start);
        let mut locked = HashMap::default();
        run.ledger = Ledger::restore(pages, |booking| {
            if let Some(fault) = fault_in(booking, run.stock.plan()) {
                return Err(Damage::Malformed { booking: booking.number, fault });
            }
            if booking.links.is_some() {
                run.index_outbox(booking);
            }
            if booking.state.has_ended() {
                return Ok(());
            }
            if booking.is_locked() {
                locked.insert(booking.number, booking.clone());
            }
            let Some(role) = booking.lender() else { return run.reinstate(booking) };
            let lender = booking
                .predecessor()
                .and_then(|(it, _)| locked.get(&it))
                .filter(|it| it.lends_to(role));
            let lent = lender.map(|it| Footprint::of(&run.stock, it, role.tickets.or_all()));
            run.reinstate_borrower(booking, lent.unwrap_or_default())
        })?;
        run.refusals = RefusalMemory::restore(refusals, &run.ledger)?;
        if !history.refused.fits(&run.stock) {
            return Err(Damage::Demand);
        }
        run.history = history;
        run.rebuild_waitlist();
        run.foresee_next_lapse();
        Ok(run)
    }

    /// The whole run that has these pages, and all else as this one has it.
    pub fn with_pages(&self, pages: Vec<Arc<Page>>) -> Result<Run, Damage> {
        let (plan, day_start) = (self.stock.plan().clone(), self.stock.day_start());
        let (refusals, history) = (self.refusals.stored(), self.history.clone());
        let run = Run::restore(plan, day_start, pages, refusals, history)?;
        Ok(Run { version: self.version, ..run })
    }

    fn reinstate_borrower(&mut self, booking: &Booking, lent: Footprint) -> Result<(), Damage> {
        lent.release(&mut self.stock);
        self.reinstate(booking)?;
        lent.without(&Footprint::of(&self.stock, booking, TicketSet::ALL)).take(&mut self.stock);
        Ok(())
    }

    pub(super) fn reinstate(&mut self, booking: &Booking) -> Result<(), Damage> {
        self.deadlines.extend(booking.deadline().map(|deadline| (deadline, booking.number)));
        if booking.is_detached() {
            return Ok(());
        }
        self.travellers.board(booking, booking.legs).map_err(|passenger| {
            Damage::PassengerTwice { booking: booking.number, passenger: passenger.clone() }
        })?;
        for (_, ticket) in booking.active_tickets().filter(|(_, it)| !it.seatings.is_empty()) {
            for seating in &ticket.seatings {
                if self.stock.has_seating(booking, ticket, seating) {
                    self.retake(booking.number, ticket, seating)?;
                }
            }
            self.stock.charge_ticket(booking, ticket, 1);
        }
        Ok(())
    }

    fn retake(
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
pub(super) fn fault_in(booking: &Booking, plan: &Plan) -> Option<&'static str> {
    let waits = booking.state == BookingState::Waitlisted;
    let has_deadline = waits || matches!(booking.state, BookingState::Held | BookingState::Expired);
    let all_cancelled = booking.tickets.iter().all(|ticket| ticket.cancelled);
    let covers_ride = |ticket: &Ticket| {
        let next = |stop, it: &Seating| (it.legs.from() == stop).then_some(it.legs.to());
        ticket.seatings.iter().try_fold(booking.legs.from(), next) == Some(booking.legs.to())
    };
    let is_sound = |ticket: &Ticket| match ticket.seatings.is_empty() {
        true => ticket.cancelled || !booking.state.is_live(),
        false => (!waits || plan.policy.protects_waiters) && covers_ride(ticket),
    };
    let terms_fit = booking.terms.as_ref().map_or(!waits, |terms| {
        terms.passengers.len() == booking.tickets.len()
            && terms.max_seat_changes <= limits::SEAT_CHANGES
    });
    // A change to the run records the stops of a ride that has arrived, and leaves it live.
    let has_arrived = booking.former_stops.is_some();
    if !booking.is_detached() && usize::from(booking.legs.to()) >= plan.stops.len() {
        Some("rides beyond the last stop")
    } else if !(1..=limits::PASSENGERS).contains(&booking.tickets.len()) {
        Some("has no tickets, or too many")
    } else if !booking.tickets.iter().all(is_sound) {
        Some("has a ticket whose seatings do not add up to its ride")
    } else if booking.expires.is_some() != has_deadline {
        Some("has an expiry time that does not match its state")
    } else if !booking.state.has_ended() && all_cancelled {
        Some("is live, though all its tickets are cancelled")
    } else if !terms_fit {
        Some("lacks the terms of its wait, or has terms that do not fit it")
    } else if booking.detached && !has_arrived {
        Some("is detached, but has no record of its stops")
    } else if waits && has_arrived {
        Some("waits, though the run no longer has its stops")
    } else if !booking.state.has_ended() && !has_arrived && plan.amendments.state.is_cancelled() {
        Some("is live, though the run is cancelled")
    } else {
        None
    }
}
