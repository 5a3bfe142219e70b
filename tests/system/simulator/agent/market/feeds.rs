//! Each seller's feed must have every change to its own bookings, and nothing else.

use std::collections::BTreeMap;
use std::time::SystemTime;

use futures::future::join_all;
use railstock_client::{Client, Feed};
use railstock_proto::api::{Booking, WatchBookingsResponse};

use super::Market;
use super::callers::{Caller, SELLERS};
use crate::simulator::agent::calls::breach;
use crate::simulator::agent::feed::{LEAST_QUIET, MOST_QUIET, read};
use crate::simulator::host::FEED_RETENTION;

pub(super) struct Reader {
    seller: Caller,
    cursor: String,
    opened: SystemTime,
    /// The highest version of each booking that it has been given, or that came before its cursor.
    versions: BTreeMap<String, u64>,
}

impl Market {
    pub(super) async fn open_feeds(&mut self) {
        let opened = SystemTime::now();
        let open = async |seller| {
            let first = async |client: &Client| Feed::new(client, "").next().await;
            self.routers.ask(seller, first).await.unwrap().cursor
        };
        let cursors = join_all(SELLERS.map(open)).await;
        // Whatever it learns after this has happened since the cursors.
        for run in Vec::from_iter(self.runs.keys().copied()) {
            self.look(run).await;
        }
        let versions =
            BTreeMap::from_iter(self.bookings.values().map(|it| (it.id.clone(), it.version)));
        let reader =
            |(seller, cursor)| Reader { seller, cursor, opened, versions: versions.clone() };
        self.readers = SELLERS.into_iter().zip(cursors).map(reader).collect();
    }

    pub(super) async fn read_feeds(&mut self) {
        let mut readers = std::mem::take(&mut self.readers);
        let outcomes = join_all(readers.iter_mut().map(|it| self.catch_up(it))).await;
        let is_old = readers.iter().any(|it| it.opened + FEED_RETENTION < SystemTime::now());
        match outcomes.into_iter().find_map(Result::err) {
            None => self.readers = readers,
            // The next step opens them again.
            Some(reason) if reason == "CURSOR_EXPIRED" && is_old => {}
            Some(reason) => breach("a feed can be resumed", reason),
        }
    }

    async fn catch_up(&self, reader: &mut Reader) -> Result<(), String> {
        let (seller, mut quiet) = (reader.seller, LEAST_QUIET);
        let is_own = |it: &&Booking| it.seller == seller.name;
        loop {
            let read = async |client: &Client| read(client, &reader.cursor, quiet).await;
            let WatchBookingsResponse { bookings, cursor, .. } =
                self.routers.ask(seller, read).await?;
            reader.cursor = cursor;
            for booking in bookings {
                if self.bookings.get(&booking.id).filter(is_own).is_none() {
                    breach("a seller's feed has only its own bookings", (seller, booking));
                }
                let version = reader.versions.entry(booking.id).or_default();
                *version = booking.version.max(*version);
            }
            let is_missing = |it: &&Booking| reader.versions.get(&it.id) < Some(&it.version);
            match self.bookings.values().filter(is_own).find(is_missing) {
                None => return Ok(()),
                Some(it) if quiet > MOST_QUIET => breach("a seller's feed has all of its own", it),
                Some(_) => quiet *= 2,
            }
        }
    }
}
