//! What must hold at any time, once the messages have arrived, and once everything has ended.

use std::collections::HashSet;

use super::*;
use crate::{
    BookingState, Coordinator, Participant, Participants, Stage, Stock, Ticket, TicketSet,
};

pub(super) fn has_gathered(booking: &Booking) -> bool {
    booking.state == BookingState::Waitlisted
        && booking.active_tickets().any(|(_, it)| !it.seatings.is_empty())
}

/// Whether an option has ever been a hold or a sale in the caller's eyes.
fn was_served(option: &Booking) -> bool {
    option.held_since.or(option.confirmed).is_some()
}

impl World {
    /// What holds whatever is under way.
    pub(super) fn check_safety(&mut self) {
        self.check_replacements();
        self.check_passengers();
        for (address, booking) in self.bookings() {
            let Some(Coordinator { participants, decision, .. }) = booking.coordinator() else {
                continue;
            };
            let found = self.participants(address);
            let has_begun = !matches!(decision.stage, Stage::Preparing | Stage::Aborted);
            assert!(!has_begun || found.len() == participants.all().count_ones() as usize);
            for (Participant { index, .. }, found) in found {
                let is_early = match participants {
                    Participants::Parts(_) => {
                        decision.stage == Stage::Held && found.confirmed.is_some()
                    }
                    Participants::Options(_) => was_served(&found) && decision.served != index,
                    _ => false,
                };
                assert!(!is_early, "sold without its coordinator: {found:?}");
            }
        }
        for run in &self.runs {
            let again = restored(run).unwrap();
            assert_same(run, &again);
            assert!(run.outbox(at(0), self.now).eq(again.outbox(at(0), self.now)));
            let mut numbers = (0..run.booking_count() as u32).map(BookingNumber);
            assert!(numbers.all(|number| run.answer(number) == again.answer(number)));
            assert_no_waiter_fits(run, self.now);
            let from = self.rng.usize(..3);
            assert_counts_sell(run, ride(from, self.rng.usize(from + 1..4)), "", "", self.now);
        }
    }

    /// Those that have been prepared.
    fn participants(&self, coordinator: Address) -> Vec<(Participant, Booking)> {
        let all = self.booking(coordinator).coordinator().unwrap().each_participant(coordinator);
        all.into_iter()
            .filter_map(|(run, it)| Some((it, self.run(run).participant(&it)?)))
            .collect()
    }

    /// A ticket is given up only for a change that is confirmed, and no two such changes have it.
    fn check_replacements(&self) {
        let mut replaced = HashSet::new();
        for (address, booking) in self.bookings() {
            let of_tickets = booking.tickets.iter().filter_map(|it| it.replaced_by.as_deref());
            assert_eq!(booking.state == BookingState::Replaced, booking.replacement().is_some());
            for successor in of_tickets.copied().chain(booking.replacement()) {
                assert!(self.booking(successor).confirmed.is_some(), "for nothing: {booking:?}");
            }
            let Some((old, tickets)) = booking.replaces() else { continue };
            let old_tickets = self.booking(old).tickets;
            // A change of all tickets leaves out those that an earlier one has taken.
            let is_own = |at: &usize| match old_tickets[*at].replaced_by.as_deref() {
                Some(other) if tickets == TicketSet::ALL => *other == address,
                _ => tickets.has(*at),
            };
            for at in (0..old_tickets.len()).filter(is_own).filter(|_| booking.confirmed.is_some())
            {
                assert!(replaced.insert((old, at)), "replaced twice: {booking:?}");
            }
        }
    }

    /// Nobody has two tickets on one leg, unless one is on its way out.
    fn check_passengers(&self) {
        let mut on_board = HashSet::new();
        for (Address { run, .. }, booking) in self.bookings() {
            if booking.state != BookingState::Confirmed || booking.is_detached() {
                continue;
            }
            let lock = booking.successor().filter(|_| booking.is_locked());
            let leaving = lock.map(|it| it.participant.tickets.or_all()).unwrap_or_default();
            for (at, ticket) in booking.active_tickets().filter(|it| !it.1.passenger.is_empty()) {
                let mut legs = booking.legs.range().filter(|_| !leaving.has(at));
                let is_alone =
                    legs.all(|leg| on_board.insert((run, ticket.passenger.clone(), leg)));
                assert!(is_alone, "on board twice: {booking:?}");
            }
        }
    }

    /// What holds once no message is left.
    pub(super) fn check_whole(&mut self) {
        for (address, booking) in self.bookings() {
            for participation in booking.part().into_iter().chain(booking.successor()) {
                let coordinator = self.booking(participation.participant.coordinator);
                let decided = coordinator.coordinator().unwrap().decision;
                assert_eq!(participation.heard.stage, decided.stage, "{booking:?}");
            }
            assert!(!booking.is_ready_option(), "never served: {booking:?}");
            let Some(coordinator) = booking.coordinator() else { continue };
            let kind = match coordinator.participants {
                Participants::Parts(_) => "journey",
                Participants::Options(_) => "wait",
                Participants::Replaced { .. } if coordinator.borrows => "change with a loan",
                Participants::Replaced { .. } => "change",
                Participants::Passengers => continue,
            };
            use Stage::{Aborted, Cancelled, Confirmed, Expired, Held};
            for stage in [Held, Confirmed, Cancelled, Expired, Aborted] {
                self.note(format!("{kind} {stage:?}"), stage == coordinator.decision.stage);
            }
            for (participant, found) in self.participants(address) {
                assert!(agree(&booking, participant, &found), "{booking:?} and {found:?}");
            }
        }
    }

    pub(super) fn check_empty(&self) {
        for run in &self.runs {
            let empty = Stock::new(run.stock().plan().clone(), START);
            assert_eq!(run.stock().image(), empty.image());
            assert_eq!((run.next_due(), run.waitlisted()), (None, 0));
            assert!(run.bookings_from(BookingNumber(0)).all(|it| it.unpaid_places() == 0));
        }
    }
}

/// A new request must never get places that a waiter could have had. Several seat changes are shared
/// out by a heuristic, so those who allow them are left out.
fn assert_no_waiter_fits(run: &Run, now: Time) {
    let waits = |it: &Booking| it.state == BookingState::Waitlisted && !it.is_hidden();
    for waiter in run.bookings_from(BookingNumber(0)).filter(waits) {
        let party = crate::waitlist::passengers(&waiter).into_iter();
        let rival = Request {
            passengers: party.map(|it| Passenger { id: "".into(), ..it }).collect(),
            max_seat_changes: waiter.max_seat_changes().min(1),
            ..request("rival", Ride { legs: waiter.legs, opens: START })
        };
        let is_passed =
            waiter.max_seat_changes() <= 1 && run.clone().book(rival, now, true).is_ok();
        assert!(!is_passed, "it could have been served: {waiter:?}");
    }
}

/// Whether a participant is as its coordinator's decision would have it.
fn agree(booking: &Booking, role: Participant, found: &Booking) -> bool {
    let Coordinator { participants, decision, .. } = booking.coordinator().unwrap();
    match (participants, decision.stage) {
        (Participants::Parts(_), Stage::Held) => {
            [found.state, booking.state] == [BookingState::Held; 2]
        }
        (Participants::Parts(_), Stage::Confirmed) => found.confirmed.is_some(),
        (Participants::Parts(_), _) => {
            (found.state.has_ended() || found.is_locked()) && booking.state.has_ended()
        }
        (Participants::Options(_), Stage::Held) => !found.state.is_live(),
        (Participants::Options(_), _) if decision.served == role.index => {
            // It may have been displaced before it heard. A sale counts all the same.
            let is_hold = found.terms.as_ref().is_some_and(|it| it.hold.is_some());
            was_served(found) || (is_hold && found.state.has_ended())
        }
        (Participants::Options(_), _) => found.state.has_ended(),
        (_, Stage::Held) => found.lends_to(role),
        (_, Stage::Confirmed) => {
            let is_taken = |it: &Ticket| it.replaced_by.as_deref() == Some(&role.coordinator);
            found.replacement() == Some(role.coordinator) || found.tickets.iter().any(is_taken)
        }
        _ => !found.lends_to(role),
    }
}
