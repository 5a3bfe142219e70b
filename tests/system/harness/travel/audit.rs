//! The invariants of journeys and changes of ticket, checked on a tour's diary and its ending.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use railstock_proto::v1::BookingState::{Cancelled, Confirmed, Expired, Held, Replaced};
use railstock_proto::v1::{Booking, Journey};

use super::diary::{Call, Entry, Reply};
use super::ending::Ending;
use crate::harness::history::{BRIEF_HOLD, SEATS};
use crate::harness::target::Likeness;
use crate::support::{duration, place};

const REASONS: [&str; 5] =
    ["SOLD_OUT", "NO_THROUGH_SEAT", "PASSENGER_CONFLICT", "WRONG_STATE", "HOLD_EXPIRED"];

/// Returns a line for each breach. Only what was answered before `cut` has to be in the ending.
pub(super) fn audit(
    entries: &[Entry],
    ending: &Ending,
    cut: Duration,
    is_alike: Likeness,
) -> Vec<String> {
    let mut audit = Audit { entries, ending, is_alike, breaches: Vec::new() };
    audit.check_places();
    audit.check_versions();
    for entry in entries {
        audit.check_reply(entry);
    }
    for entry in entries.iter().filter(|entry| entry.answered < cut) {
        audit.check_kept(entry);
    }
    for booking in &ending.bookings {
        audit.check_order(booking);
        audit.check_chain(booking);
    }
    audit.breaches
}

struct Audit<'a> {
    entries: &'a [Entry],
    ending: &'a Ending,
    is_alike: Likeness,
    breaches: Vec<String>,
}

fn is_live(booking: &Booking) -> bool {
    matches!(booking.state(), Held | Confirmed)
}

fn was_confirmed(booking: &Booking) -> bool {
    booking.confirm_time.is_some()
}

fn may_borrow(new: &Booking, old: &Booking) -> bool {
    new.state() == Held && new.replaces == old.id
}

/// Whether its parts have had one fate. Once it is confirmed, each may go its own way.
fn is_whole(journey: &Journey) -> bool {
    let paid = journey.bookings.first().is_some_and(was_confirmed);
    let agrees = |part: &Booking| match (journey.state(), paid) {
        (Confirmed | Cancelled, true) => matches!(part.state(), Confirmed | Cancelled | Replaced),
        (Held | Cancelled | Expired, false) => part.state() == journey.state(),
        _ => false,
    };
    journey.bookings.iter().all(|part| agrees(part) && was_confirmed(part) == paid)
}

impl<'a> Audit<'a> {
    fn require(&mut self, holds: bool, breach: &str, subject: impl std::fmt::Debug) {
        self.breaches.extend((!holds).then(|| format!("{breach}: {subject:?}")));
    }

    fn listed(&self, is_wanted: impl Fn(&Booking) -> bool) -> Vec<&'a Booking> {
        self.ending.bookings.iter().filter(|booking| is_wanted(booking)).collect()
    }

    fn order(&self, request_id: &str) -> Option<&'a Call> {
        let mut calls = self.entries.iter().map(|entry| &entry.call);
        calls.find(|call| call.request_id() == Some(request_id))
    }

    fn was_sent(&self, calls: [Call; 2]) -> bool {
        self.entries.iter().any(|entry| calls.contains(&entry.call))
    }

    /// Nothing is taken but by a booking that callers can see.
    fn check_places(&mut self) {
        let Ending { unsettled, counts, .. } = self.ending;
        self.require(unsettled.is_empty(), "a decision never arrived", unsettled);
        let mut sold = HashMap::new();
        for booking in self.listed(is_live) {
            for seating in booking.tickets.iter().flat_map(|ticket| &ticket.seatings) {
                for leg in seating.origin_stop_index..seating.destination_stop_index {
                    let cell = (booking.run.as_ref(), place(&seating.place), leg as u8);
                    let is_own = sold.insert(cell, booking).is_none_or(|other| {
                        may_borrow(booking, other) || may_borrow(other, booking)
                    });
                    self.require(is_own, "a seat is sold twice", &booking.id);
                }
            }
        }
        for (run, legs, left) in counts {
            let taken = sold.keys().filter(|(on, _, leg)| *on == Some(run) && legs.contains(leg));
            let taken: HashSet<_> = taken.map(|(_, seat, _)| seat).collect();
            let recount = u32::from(SEATS).saturating_sub(taken.len() as u32);
            self.require(*left == recount, "a recount differs", (run, legs, left, recount));
        }
    }

    fn check_versions(&mut self) {
        let mut sightings = HashMap::<_, Vec<_>>::new();
        for entry in self.entries {
            for booking in entry.bookings() {
                sightings.entry(&booking.id).or_default().push((entry, booking));
            }
        }
        for sightings in sightings.values() {
            for (one, first) in sightings {
                for (other, second) in sightings {
                    let went_back = one.answered < other.sent && second.version < first.version;
                    self.require(!went_back, "a version went back", (&first.id, other.answered));
                    let agree = first.version != second.version || (self.is_alike)(first, second);
                    self.require(agree, "one version has two forms", (first, second));
                }
            }
        }
    }

    fn check_reply(&mut self, entry: &Entry) {
        match &entry.reply {
            Reply::Journey(journey) => self.check_journey(journey),
            Reply::Refused(reason) => {
                self.require(REASONS.contains(&reason.as_str()), "a refusal has no cause", entry);
            }
            Reply::Booking(_) | Reply::Unknown => {}
        }
        let Some(id) = entry.call.request_id() else { return };
        let outcome = |entry: &Entry| match &entry.reply {
            Reply::Unknown => None,
            Reply::Refused(reason) => Some(vec![reason.clone()]),
            // Its parts may have been replaced between the two answers.
            Reply::Journey(journey) => Some(vec![journey.id.clone()]),
            Reply::Booking(_) => {
                Some(entry.bookings().iter().map(|booking| booking.id.clone()).collect())
            }
        };
        let copies = self.entries.iter().filter(|it| it.call.request_id() == Some(id));
        let outcomes: HashSet<_> = copies.filter_map(outcome).collect();
        self.require(outcomes.len() <= 1, "a request has two outcomes", (id, &outcomes));
        if matches!(entry.reply, Reply::Refused(_)) {
            let is_absent = self.listed(|it| it.request_id == id).is_empty();
            self.require(is_absent, "a refused request has a booking", id);
        }
    }

    fn check_journey(&mut self, journey: &Journey) {
        let mut seen = self.entries.iter().flat_map(Entry::bookings).chain(&self.ending.bookings);
        let part = seen.find(|it| it.journey_id == journey.id && it.replaces.is_empty());
        let order = part.and_then(|part| self.order(&part.request_id));
        let has_all = matches!(order, Some(Call::BookJourney(it)) if it.parts.len() == journey.bookings.len());
        self.require(has_all && is_whole(journey), "a journey is not whole", journey);
    }

    /// What a client was told still stands, or has been changed since.
    fn check_kept(&mut self, entry: &Entry) {
        for told in entry.bookings() {
            let stands = |kept: &Booking| {
                let is_paid = was_confirmed(kept) || !was_confirmed(told);
                let is_later =
                    kept.version > told.version && (is_live(told) || kept.state == told.state);
                (self.is_alike)(kept, told) || (kept.id == told.id && is_later && is_paid)
            };
            self.require(!self.listed(stands).is_empty(), "a write is lost", told);
        }
    }

    /// A booking is one of just those that its order asked for, in a state that a client asked for.
    fn check_order(&mut self, booking: &Booking) {
        let (id, journey_id) = (booking.id.clone(), booking.journey_id.clone());
        let (parts, is_sale, hold) = match self.order(&booking.request_id) {
            Some(Call::BookJourney(it)) => (it.parts.len(), it.confirm, it.hold_duration),
            Some(Call::Book(it)) => (1, it.confirm, it.hold_duration),
            _ => return self.require(false, "nobody ordered a booking", id),
        };
        let made = self.listed(|it| it.request_id == booking.request_id).len();
        self.require(made == parts, "an order has too few bookings, or too many", (&id, made));

        let is_brief = hold == duration(BRIEF_HOLD);
        let confirms = [Call::Confirm(id.clone()), Call::ConfirmJourney(journey_id.clone())];
        let cancels = [Call::Cancel(id.clone()), Call::CancelJourney(journey_id.clone())];
        let may_be_paid = !was_confirmed(booking) || is_sale || self.was_sent(confirms);
        let may_be_so = match booking.state() {
            Held => !is_sale && !is_brief,
            Expired => is_brief,
            Cancelled => self.was_sent(cancels),
            state => matches!(state, Confirmed | Replaced),
        };
        self.require(may_be_paid && may_be_so, "nobody asked for a booking's state", booking);

        let has_joined = !journey_id.is_empty() && was_confirmed(booking);
        if (parts > 1 || has_joined) && booking.state() != Replaced {
            let journey = self.ending.journeys.iter().find(|it| it.bookings.contains(booking));
            self.require(journey.is_some(), "a part is not as its journey shows it", &id);
            let Some(journey) = journey else { return };
            self.check_journey(journey);
            // A refund waits for a change of ticket that came just before it.
            let is_locked =
                !self.listed(|new| new.replaces == id && new.state() == Held).is_empty();
            let is_left =
                journey.state() == Cancelled && is_live(booking) && !is_locked && parts > 1;
            self.require(!is_left, "a part outlives its journey", &id);
        }
    }

    /// A booking gives way to just one other, and just when that is confirmed. So each chain of
    /// changes has one ticket, at its end, unless a client has cancelled that.
    fn check_chain(&mut self, old: &Booking) {
        let heirs =
            self.listed(|new| new.replaces == old.id && (is_live(new) || was_confirmed(new)));
        let is_sound = match heirs[..] {
            [] => old.state() != Replaced && old.replaced_by.is_empty(),
            [new] if was_confirmed(new) => old.state() == Replaced && old.replaced_by == new.id,
            [_] => old.state() == Confirmed,
            _ => false,
        };
        self.require(is_sound, "a chain of changes has two tickets, or none", (old, heirs));
    }
}
