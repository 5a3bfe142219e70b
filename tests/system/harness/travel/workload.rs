//! What a tour's client does next. It favours the latest bookings, so that clients collide on them.

use railstock_proto::v1::book_journey_request::Part;
use railstock_proto::v1::{BookJourneyRequest, BookRequest, Booking, BookingState, Passenger};
use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use super::diary::{Call, Entry};
use crate::harness::calls::{LONG_HOLD, RunNumber};
use crate::harness::history::BRIEF_HOLD;
use crate::harness::workload::any_legs;
use crate::support::duration;

const RECENT_ENTRIES: usize = 12;

/// `request_id` is for an order, if it makes one.
pub(super) fn next(
    random: &mut StdRng,
    runs: &[RunNumber],
    request_id: String,
    past: &[Entry],
) -> Call {
    let recent = &past[past.len().saturating_sub(RECENT_ENTRIES)..];
    let mut pick = |is_wanted: fn(&Booking) -> bool| {
        let shown = recent.iter().flat_map(Entry::bookings).filter(|it| is_wanted(it));
        Vec::from_iter(shown).choose(random).copied()
    };
    let any = pick(|_| true);
    let part = pick(|it| !it.journey_id.is_empty());
    let held = pick(|it| it.state() == BookingState::Held);
    let confirmed = pick(|it| it.state() == BookingState::Confirmed);

    let known = match random.random_range(0..100) {
        0..20 => confirmed.map(|old| Call::Book(change(random, runs, request_id.clone(), old))),
        20..38 => held.map(|it| match it.journey_id.is_empty() {
            true => Call::Confirm(it.id.clone()),
            false => Call::ConfirmJourney(it.journey_id.clone()),
        }),
        38..47 => part.map(|it| Call::CancelJourney(it.journey_id.clone())),
        47..55 => any.map(|it| Call::Cancel(it.id.clone())),
        55..61 => part.map(|it| Call::GetJourney(it.journey_id.clone())),
        61..68 => any.map(|it| Call::Get(it.id.clone())),
        68..75 => past.choose(random).map(|entry| entry.call.clone()),
        _ => None,
    };
    known.unwrap_or_else(|| Call::BookJourney(journey(random, runs, request_id)))
}

fn journey(random: &mut StdRng, runs: &[RunNumber], request_id: String) -> BookJourneyRequest {
    let party = (0..random.random_range(1..=3)).map(|n| passenger(format!("{request_id}-{n}")));
    let passengers: Vec<_> = party.collect();
    let count = random.random_range(2..=runs.len());
    let parts = Vec::from_iter(runs.choose_multiple(random, count)).into_iter().map(|run| Part {
        ride: Some(run.ride(&any_legs(random))),
        passengers: passengers.clone(),
        ..Part::default()
    });
    let parts = parts.collect();
    let (confirm, hold_duration) = terms(random);
    BookJourneyRequest { request_id, parts, confirm, hold_duration, reference: String::new() }
}

/// To any of the runs, the old booking's included.
fn change(
    random: &mut StdRng,
    runs: &[RunNumber],
    request_id: String,
    old: &Booking,
) -> BookRequest {
    let (confirm, hold_duration) = terms(random);
    BookRequest {
        request_id,
        ride: Some(runs.choose(random).unwrap().ride(&any_legs(random))),
        passengers: old.tickets.iter().map(|it| passenger(it.passenger_id.clone())).collect(),
        confirm,
        hold_duration,
        replaces: old.id.clone(),
        ..BookRequest::default()
    }
}

fn passenger(id: String) -> Passenger {
    Passenger { id, seat_class: "second".into(), ..Passenger::default() }
}

fn terms(random: &mut StdRng) -> (bool, Option<prost_types::Duration>) {
    match random.random_range(0..10) {
        0..4 => (true, None),
        4..7 => (false, duration(LONG_HOLD)),
        _ => (false, duration(BRIEF_HOLD)),
    }
}
