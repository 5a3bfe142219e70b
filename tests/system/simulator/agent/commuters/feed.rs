//! The feed must end with each booking's last version, and show no wait served twice on the way.

use std::collections::BTreeMap;

use railstock_client::{Client, Feed};
use railstock_proto::api::Booking;

use super::Commuters;
use super::promises::{Verdict, require};
use super::snapshot::Snapshot;
use crate::simulator::agent::calls::ask_clients;
use crate::simulator::agent::feed::{LEAST_QUIET, MOST_QUIET, read};

#[derive(Default)]
pub(super) struct Reader {
    cursor: String,
    /// The highest version of each booking that it has been given, or that came before its cursor.
    pub(super) bookings: BTreeMap<String, Booking>,
}

impl Reader {
    /// It may be ahead of the snapshot.
    pub(super) fn check(&self, snapshot: &Snapshot) -> Verdict {
        snapshot.all().try_for_each(|listed| {
            let given = self.bookings.get(&listed.id);
            let is_current = given.is_some_and(|it| {
                it.version > listed.version || versioned(it) == versioned(listed)
            });
            require(is_current, "the feed ends with each booking's last version", (given, listed))
        })
    }
}

/// Leaves out what changes without a new version.
fn versioned(booking: &Booking) -> Booking {
    let mut it = booking.clone();
    (it.origin, it.destination, it.waitlist_position, it.pending_replacement) = Default::default();
    it.tickets.iter_mut().for_each(|ticket| ticket.declined = false);
    it
}

impl Commuters {
    pub(super) async fn open_feed(&mut self) {
        let first = async |client: &Client| Feed::new(client, "").next().await;
        let cursor = ask_clients(&self.clients(), first).await.unwrap().cursor;
        // Whatever it learns after this has happened since the cursor.
        self.look().await;
        self.reader = Some(Reader { cursor, bookings: self.snapshot.0.clone() });
    }

    pub(super) async fn read_feed(&mut self) {
        let Some(mut reader) = self.reader.take() else { return };
        let mut quiet = LEAST_QUIET;
        loop {
            let read = async |client: &Client| read(client, &reader.cursor, quiet).await;
            let response = ask_clients(&self.clients(), read).await.unwrap();
            reader.cursor = response.cursor;
            let is_of_today = |it: &Booking| self.trains.runs.contains(it.run.as_ref().unwrap());
            for booking in response.bookings.into_iter().filter(is_of_today) {
                self.see(&booking);
                if reader.bookings.get(&booking.id).is_none_or(|it| it.version < booking.version) {
                    reader.bookings.insert(booking.id.clone(), booking);
                }
            }
            match reader.check(&self.snapshot) {
                Ok(()) => break,
                Err(breach) if quiet > MOST_QUIET => breach.raise(),
                Err(_) => quiet *= 2,
            }
        }
        self.reader = Some(reader);
        // The runs must list whatever the feed has shown.
        self.look().await;
    }
}
