//! Puts back bookings as a reader of the feed saw them, on a run that has come from an older copy.
//!
//! Nothing is decided again: a booking gets the very places that it was sold, or is a conflict. The
//! new run is [restored](Run::restore) from its bookings, so it is as sound as any that is loaded.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Run;
use super::restore::fault_in;
use crate::{
    Address, Booking, BookingNumber, BookingState, Coordinator, Damage, Decision, Links, Page,
    Participants, Participation, Stage, Ticket, limits,
};

/// The feed has no fingerprints, so any request with such a booking's id counts as its retry.
pub(super) const ANY_FINGERPRINT: u64 = u64::MAX;

/// A booking that cannot move keeps its old places, which can make a conflict of another.
const ROUNDS: usize = 8;

type Bookings = BTreeMap<BookingNumber, Booking>;

#[derive(Debug, Default)]
pub struct Replayed {
    /// `None` if nothing was taken.
    pub run: Option<Run>,
    pub taken: usize,
    pub conflicts: BTreeMap<BookingNumber, Damage>,
}

impl Run {
    /// While a replay is still to come, a change must not make a booking look newer than the feed's.
    pub fn keep_versions(&mut self, keeps: bool) {
        self.ledger.keeps_versions = keeps;
    }

    /// Makes a copy of the run, with those of `seen` that are newer than its own.
    pub fn replay(&self, mut seen: Vec<Booking>) -> Replayed {
        seen.sort_by_key(|it| (it.number, it.version));
        let (mut newer, mut conflicts) = (Bookings::new(), BTreeMap::new());
        for booking in seen {
            let number = booking.number;
            match self.supersede(booking) {
                Ok(Some(booking)) if newer.get(&number).is_some_and(|it| it.tag != booking.tag) => {
                    conflicts.insert(number, malformed(number, "is two different bookings"));
                }
                Ok(Some(mut booking)) => {
                    self.borrow_again(&mut booking, &mut newer);
                    newer.insert(number, booking);
                }
                Ok(None) => {}
                Err(fault) => drop(conflicts.insert(number, malformed(number, fault))),
            }
        }
        let mut yielded = Bookings::new();
        for _ in 0..ROUNDS {
            newer.retain(|number, _| !conflicts.contains_key(number));
            if newer.is_empty() {
                return Replayed { conflicts, ..Replayed::default() };
            }
            let found;
            (found, yielded) = self.try_out(&newer);
            if found.is_empty() {
                break;
            }
            conflicts.extend(found);
        }
        yielded.extend(newer.clone());
        match self.with_pages(self.pages_with(&yielded, Booking::clone)) {
            Ok(mut run) => {
                newer.values().for_each(|booking| run.ledger.note_change(booking, true));
                Replayed { run: Some(run), taken: newer.len(), conflicts }
            }
            Err(damage) => {
                conflicts.extend(newer.into_keys().map(|number| (number, damage.clone())));
                Replayed { conflicts, ..Replayed::default() }
            }
        }
    }

    /// The booking to store, with what the feed leaves out. `None` if the run's own is as new.
    fn supersede(&self, seen: Booking) -> Result<Option<Booking>, &'static str> {
        let number = seen.number.0 as usize;
        let booking = match self.booking(seen.number).filter(|own| !is_placeholder(own)) {
            Some(own) if own.tag != seen.tag => return Err("is another booking on this run"),
            // A survivor's uncommitted entry may have made the same version in another way.
            Some(own) if own.version == seen.version && own.updated == seen.updated => None,
            Some(own) if own.version > seen.version => None,
            Some(own) => Some(merged(own, seen)),
            None if number >= limits::BOOKINGS.min(self.ledger.len() + limits::REPLAY_GAP) => {
                return Err("is too far beyond the run's last booking");
            }
            None => Some(unknown(seen)),
        };
        let fault = |it: &Booking| {
            let is_part = it.part().is_some_and(|it| !it.participant.is_option);
            match it.state {
                state if !state.has_ended() && it.former_stops.is_some() => {
                    Some("has a ride that the run no longer has")
                }
                BookingState::Waitlisted if is_part => {
                    Some("waits, though it is a part of a journey")
                }
                _ => fault_in(it, self.stock.plan()),
            }
        };
        booking.as_ref().and_then(fault).map_or(Ok(booking), Err)
    }

    /// An unpaid change of ticket may share places with the booking that it replaces on this run, whose
    /// lock the feed does not show.
    fn borrow_again(&self, change: &mut Booking, newer: &mut Bookings) {
        let Some((Address { number, tag, .. }, _)) = change.predecessor().and(change.replaces())
        else {
            return;
        };
        let old = newer.get(&number).cloned().or_else(|| self.booking(number));
        // Any other lock is that of an earlier change, which has ended.
        let old = old.filter(|it| it.tag == tag && it.state == BookingState::Confirmed);
        let old = old.filter(|it| it.number < change.number && it.is_shown_to(&change.seller));
        if let Some(mut old) = old.filter(|_| change.state == BookingState::Held)
            && let Some(coordinator) = change.links.as_mut().and_then(|it| it.coordinator.as_mut())
        {
            coordinator.borrows = true;
            let heard = coordinator.decision;
            let lock = change.lender().map(|participant| Participation { participant, heard });
            old.links.get_or_insert_default().successor = lock;
            newer.insert(number, old);
        }
    }

    /// Returns the conflicts, and what becomes of the bookings that must make way. All give up their
    /// places before any takes its new ones, since some may have swapped.
    fn try_out(&self, newer: &Bookings) -> (BTreeMap<BookingNumber, Damage>, Bookings) {
        let others =
            self.bookings_from(BookingNumber(0)).filter(|it| !newer.contains_key(&it.number));
        let tentative = Bookings::from_iter(others.filter(is_tentative).map(|it| (it.number, it)));
        let absent = Bookings::from_iter(newer.clone().into_iter().chain(tentative.clone()));
        let Ok(mut run) = self.with_pages(self.pages_with(&absent, placeholder_for)) else {
            return Default::default();
        };
        let mut seat = |booking: &Booking| {
            if booking.answers_its_request() {
                if run.ledger.by_request(booking.key()).is_some() {
                    return Err(Damage::DuplicateRequest(booking.request_id.clone()));
                }
                run.ledger.put_request(booking);
            }
            // Only a restore can tell which places a change shares with the ticket that it replaces.
            let shares = booking.state == BookingState::Held && booking.lender().is_some();
            if booking.state.has_ended() || (shares && !booking.is_hidden()) {
                return Ok(());
            }
            let before = run.stock.clone();
            run.reinstate(booking).inspect_err(|_| {
                run.stock = before;
                run.travellers.leave(booking);
            })
        };
        let conflicts =
            newer.iter().filter_map(|(number, it)| Some((*number, seat(it).err()?))).collect();
        let yielding = tentative.into_iter().filter(|(_, it)| seat(it).is_err());
        (conflicts, yielding.map(|(number, it)| (number, yielded(it))).collect())
    }

    /// The run's pages, with `stored` of each booking, and placeholders for the numbers between.
    fn pages_with(&self, newer: &Bookings, stored: fn(&Booking) -> Booking) -> Vec<Arc<Page>> {
        let mut end = self.ledger.next_number().0;
        self.ledger.pages_with(newer.values().flat_map(|booking| {
            let gap = end..booking.number.0;
            end = end.max(booking.number.0 + 1);
            let fill =
                |number| Booking { number: BookingNumber(number), ..placeholder_for(booking) };
            gap.map(fill).chain([stored(booking)])
        }))
    }
}

fn malformed(booking: BookingNumber, fault: &'static str) -> Damage {
    Damage::Malformed { booking, fault }
}

/// Keeps a number for a booking that the feed has not shown. It is an abandoned transaction, which
/// callers never see.
fn placeholder_for(booking: &Booking) -> Booking {
    let (participants, decision) = (Participants::Passengers, Decision::orphaned(booking.created));
    let coordinator = Some(Coordinator { participants, decision, ..Coordinator::default() });
    Booking {
        number: booking.number,
        state: BookingState::Cancelled,
        tickets: [Ticket { cancelled: true, ..Ticket::default() }].into(),
        links: Some(Links { coordinator, ..Links::default() }.into()),
        ..Booking::default()
    }
}

/// Whether it has places that it may have given up with no word in the feed.
fn is_tentative(booking: &Booking) -> bool {
    let has_places = booking.tickets.iter().any(|ticket| !ticket.seatings.is_empty());
    booking.links.as_ref().and_then(|links| links.stage()) == Some(Stage::Preparing)
        || (booking.is_waiting() && has_places)
}

fn yielded(mut booking: Booking) -> Booking {
    if booking.is_hidden() {
        return placeholder_for(&booking);
    }
    booking.tickets.iter_mut().for_each(|ticket| ticket.seatings.clear());
    Booking { state: BookingState::Waitlisted, ..booking }
}

fn is_placeholder(booking: &Booking) -> bool {
    booking.request_id.is_empty() && booking.is_hidden()
}

/// A booking that the run has never had.
fn unknown(mut seen: Booking) -> Booking {
    if let Some(links) = &mut seen.links {
        links.coordinator.iter_mut().for_each(|it| it.unacknowledged = it.participants.all());
        // The feed does not say which option of its wait it was, so it could never be served.
        if let Some(option) = links.part.as_mut().filter(|_| seen.state == BookingState::Waitlisted)
        {
            option.heard.stage = Stage::Expired;
            (seen.state, seen.version) = (BookingState::Expired, seen.version.saturating_add(1));
        }
    }
    Booking { fingerprint: ANY_FINGERPRINT, ..seen }
}

/// The run knows a booking's request and its transactions better, and the feed what became of them.
fn merged(own: Booking, mut seen: Booking) -> Booking {
    let (mut links, shown) = (*own.links.unwrap_or_default(), *seen.links.unwrap_or_default());
    let later = |own: Decision, seen: Decision| match !own.stage.releases() {
        true if own.stage != seen.stage => Decision { step: seen.step.max(own.step + 1), ..seen },
        _ => own,
    };
    links.coordinator = links.coordinator.zip(shown.coordinator).map(|(own, seen)| {
        let decision = later(own.decision, seen.decision);
        let unacknowledged = own.participants.all();
        Coordinator { decision, unacknowledged, ..own }
    });
    if let (Some(own), Some(seen)) = (&mut links.part, shown.part) {
        own.heard = later(own.heard, seen.heard);
    }
    links.successor = shown.successor.or(links.successor.filter(|_| !seen.state.has_ended()));
    (links.journey, links.misconnected) = (shown.journey.or(links.journey), shown.misconnected);
    seen.links = Some(Box::new(links)).filter(|links| **links != Links::default());
    Booking {
        fingerprint: own.fingerprint,
        terms: own.terms.or(seen.terms),
        held_since: own.held_since.or(seen.held_since),
        ..seen
    }
}
