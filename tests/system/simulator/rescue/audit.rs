//! What must be true after a rescue.

use std::collections::{BTreeMap, BTreeSet};

use railstock_proto::api::resume_shard_response::Unsettled;
use railstock_proto::v1::{Booking, BookingState, RunId, TicketState};

use super::buyers::{Buyers, released, routes};
use crate::simulator::agent::calls::{ask, breach};
use crate::support::place;

async fn all_bookings(buyers: &Buyers) -> BTreeMap<String, Booking> {
    let mut all = BTreeMap::new();
    for route in routes() {
        let listed =
            ask(&buyers.routers, async |api| api.try_bookings(&route).await).await.unwrap();
        all.extend(listed.into_iter().map(|booking| (booking.id.clone(), booking)));
    }
    all
}

fn is_live(booking: &Booking) -> bool {
    matches!(booking.state(), BookingState::Held | BookingState::Confirmed)
}

/// Other shards have all that callers were told, and every shard has all that the feed has shown.
pub(super) async fn nothing_is_lost(buyers: &Buyers, was_lost: impl Fn(&RunId) -> bool) {
    let now = all_bookings(buyers).await;
    let check = |promise, then: &Booking| match now.get(&then.id) {
        Some(it) if it.version > then.version => {}
        Some(it)
            if (it.version, it.state, &it.tickets) == (then.version, then.state, &then.tickets) => {
        }
        found => breach(promise, (then, found)),
    };
    for told in buyers.told.borrow().values().filter(|it| !was_lost(it.run.as_ref().unwrap())) {
        check("other shards keep their sales", told);
    }
    buyers
        .seen
        .borrow()
        .values()
        .for_each(|it| check("a sale that the feed has is kept", &released(it)));
}

/// A journey that was not listed has both of its parts, and they agree.
pub(super) async fn journeys_are_whole(buyers: &Buyers, listed: &[Unsettled]) {
    let bookings = all_bookings(buyers).await;
    let live = bookings.values().filter(|it| is_live(it) && it.replaces.is_empty());
    let ids = BTreeSet::from_iter(live.map(|it| &it.journey_id).filter(|id| !id.is_empty()));
    for id in ids.into_iter().filter(|id| listed.iter().all(|it| it.journey_id != **id)) {
        let journey = ask(&buyers.routers, async |api| api.journey(id).await).await;
        let parts = Vec::from_iter(
            bookings.values().filter(|it| it.journey_id == *id && it.replaces.is_empty()),
        );
        let is_held = |it: &Booking| it.state() == BookingState::Held;
        let is_whole = journey.as_ref().is_ok_and(|it| it.bookings.len() >= 2) && parts.len() == 2;
        if !is_whole || is_held(parts[0]) != is_held(parts[1]) {
            breach("a journey is settled or listed", (journey, parts));
        }
    }
}

/// It counts the tickets that the feed has as sold, even if the cluster has forgotten them.
pub(super) async fn no_place_is_sold_twice(buyers: &Buyers) {
    let mut bookings = all_bookings(buyers).await;
    for seen in buyers.seen.borrow().values() {
        bookings.entry(seen.id.clone()).or_insert_with(|| released(seen));
    }
    let mut taken = BTreeMap::new();
    for booking in bookings.values().filter(|it| is_live(it)) {
        let RunId { train_id, service_date } = booking.run.as_ref().unwrap();
        let tickets = booking.tickets.iter().filter(|it| it.state() == TicketState::Active);
        for seating in tickets.flat_map(|ticket| &ticket.seatings) {
            for leg in seating.origin_stop_index..seating.destination_stop_index {
                let key = (train_id, service_date, place(&seating.place), leg);
                // An unpaid change may share its places with the booking that it replaces.
                let is_change = |a: &Booking, b: &Booking| a.replaces == b.id;
                if let Some(other) = taken.insert(key, booking)
                    && !is_change(booking, other)
                    && !is_change(other, booking)
                {
                    breach("no place that the feed has as sold is sold again", (booking, other));
                }
            }
        }
    }
}
