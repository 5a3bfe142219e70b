//! A ticket that was paid for stands, or has just one successor, until its caller cancels it.

use std::collections::BTreeSet;

use railstock_proto::api::{Booking, BookingState, Ticket, TicketState};

use super::diary::Diary;
use super::promises::{Verdict, require};
use super::snapshot::{Snapshot, active};

const NOT_LOST: &str = "a ticket stands, or has a successor";
const NOT_DOUBLED: &str = "a replacement takes the place of its passengers' tickets";

/// Each link is checked from both ends, so every chain of changes ends in just one ticket.
pub(super) fn check(snapshot: &Snapshot, diary: &Diary) -> Verdict {
    for booking in snapshot.all() {
        booking.tickets.iter().try_for_each(|it| check_ticket(booking, it, snapshot, diary))?;
        if !booking.replaces.is_empty() && booking.confirm_time.is_some() {
            check_replacement(booking, snapshot, diary)?;
        }
    }
    Ok(())
}

fn successor<'a>(booking: &'a Booking, ticket: &'a Ticket) -> Option<&'a String> {
    let is_active = ticket.state() == TicketState::Active;
    Some(if is_active { &booking.replaced_by } else { &ticket.replaced_by })
        .filter(|it| !it.is_empty())
}

fn check_ticket(old: &Booking, ticket: &Ticket, snapshot: &Snapshot, diary: &Diary) -> Verdict {
    if let Some(id) = successor(old, ticket) {
        let new = snapshot.0.get(id);
        let has_taken_over =
            new.is_some_and(|it| it.replaces == old.id && it.confirm_time.is_some());
        return require(has_taken_over, NOT_LOST, (old, new));
    }
    let stands = ticket.state() == TicketState::Active
        && matches!(old.state(), BookingState::Confirmed | BookingState::Displaced);
    let is_owed = old.confirm_time.is_some() && !diary.may_have_cancelled(old, ticket.number);
    require(stands || !is_owed, NOT_LOST, (ticket.number, old))
}

fn check_replacement(new: &Booking, snapshot: &Snapshot, diary: &Diary) -> Verdict {
    let Some(old) = snapshot.0.get(&new.replaces) else { return require(false, NOT_DOUBLED, new) };
    let given_up = old.tickets.iter().filter(|it| successor(old, it) == Some(&new.id));
    let mut leaving = Vec::from_iter(given_up.map(|it| &it.passenger_id));
    let mut arriving = Vec::from_iter(new.tickets.iter().map(|it| &it.passenger_id));
    leaving.sort();
    arriving.sort();

    // A caller's order is drawn from a snapshot, and the old booking may have changed since. The
    // railway's own has no such excuse.
    let order = diary.changes.get(&new.request_id);
    let may_be_renamed =
        diary.renamed.contains(&new.id) || (order.is_some() && diary.renamed.contains(&old.id));
    let agrees = match order {
        Some(order) if order.replaces_tickets.is_empty() => {
            old.replaced_by == new.id
                && (may_be_renamed || leaving.iter().all(|it| arriving.contains(it)))
        }
        _ if may_be_renamed => leaving.len() == arriving.len(),
        _ => leaving == arriving,
    };
    require(agrees, NOT_DOUBLED, (old, new))?;
    require(new.journey_id == old.journey_id, "a replacement stays in its journey", (old, new))
}

/// After a re-accommodation. It leaves a party alone that has cancelled, or is making its own change.
pub(super) fn check_left_over(
    left: &BTreeSet<String>,
    before: &Snapshot,
    after: &Snapshot,
    diary: &Diary,
) -> Verdict {
    let is_stranded = |it: &Booking| {
        it.state() == BookingState::Displaced
            && it.confirm_time.is_some()
            && active(it).any(|ticket| !diary.may_have_cancelled(it, ticket.number))
            && diary.changes.values().all(|order| order.replaces != it.id)
    };
    let mut stranded = before.all().filter(|it| is_stranded(it) && is_stranded(&after.0[&it.id]));
    let forgotten = stranded.find(|it| !left.contains(&it.id));
    require(forgotten.is_none(), "a displaced party is moved, or is reported", forgotten)
}
