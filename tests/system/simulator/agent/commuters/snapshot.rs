//! Every booking on the day's runs, as of one moment.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::SystemTime;

use futures::future::join_all;
use railstock_proto::api::{Booking, BookingState, ListBookingsRequest, Ticket, TicketState};

use super::{Commuters, promises};
use crate::simulator::agent::checks::time;

/// By their ids.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Snapshot(pub(super) BTreeMap<String, Booking>);

impl Snapshot {
    pub(super) fn all(&self) -> impl Iterator<Item = &Booking> {
        self.0.values()
    }
}

impl FromIterator<Booking> for Snapshot {
    fn from_iter<I: IntoIterator<Item = Booking>>(bookings: I) -> Snapshot {
        Snapshot(bookings.into_iter().map(|it| (it.id.clone(), it)).collect())
    }
}

/// It has places.
pub(super) fn is_live(booking: &Booking) -> bool {
    matches!(booking.state(), BookingState::Held | BookingState::Confirmed)
}

/// It has places, or waits for them.
pub(super) fn is_open(booking: &Booking) -> bool {
    is_live(booking) || booking.state() == BookingState::Waitlisted
}

/// Whether `new` will replace tickets of `old` once it is confirmed.
pub(super) fn is_pending_change(new: &Booking, old: &Booking) -> bool {
    new.replaces == old.id && is_open(new) && new.confirm_time.is_none()
}

pub(super) fn active(booking: &Booking) -> impl Iterator<Item = &Ticket> {
    booking.tickets.iter().filter(|it| it.state() == TicketState::Active)
}

/// The id of what its order made: a wait, a journey, or just this booking.
pub(super) fn transaction(booking: &Booking) -> &str {
    let journey = Some(&booking.journey_id).filter(|_| booking.replaces.is_empty());
    journey.into_iter().chain([&booking.wait_id]).find(|it| !it.is_empty()).unwrap_or(&booking.id)
}

pub(super) fn planned(booking: &Booking) -> Range<SystemTime> {
    let [start, end] =
        [&booking.origin, &booking.destination].map(|it| time(it.as_ref().unwrap().time));
    start..end
}

impl Commuters {
    /// Takes a new snapshot, and checks it.
    pub(super) async fn look(&mut self) {
        self.look_around(async |_| ()).await;
    }

    /// The same, with what `read` found while no booking changed. Runs cannot be listed at one moment,
    /// but two listings that agree show what they all had in between.
    pub(super) async fn look_around<T>(&mut self, read: impl AsyncFn(&Commuters) -> T) -> T {
        let mut earlier = self.list().await;
        loop {
            let (found, snapshot) = (read(self).await, self.list().await);
            if snapshot == earlier {
                let verdict = promises::check(&snapshot, &self.diary.borrow(), self.policy);
                verdict.unwrap_or_else(|it| it.raise());
                snapshot.all().for_each(|it| self.see(it));
                self.snapshot = snapshot;
                return found;
            }
            earlier = snapshot;
        }
    }

    async fn list(&self) -> Snapshot {
        let pages = self.trains.runs.iter().cloned().map(|run| {
            self.call(ListBookingsRequest {
                run: Some(run),
                page_size: 1_000,
                ..Default::default()
            })
        });
        join_all(pages).await.into_iter().flat_map(|page| page.unwrap().bookings).collect()
    }
}
