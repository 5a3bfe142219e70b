//! Checks that a passenger's bookings can be found, whatever has renamed, moved or restored them.

use railstock_proto::api::{Booking, FindBookingsRequest};

use super::Commuters;
use super::snapshot::Snapshot;
use crate::simulator::agent::calls::breach;
use crate::simulator::report::note_outcome;

impl Commuters {
    pub(super) async fn audit_passenger(&mut self) {
        let found = self.look_around(async |own| own.find_todays().await).await;
        let is_theirs = |it: &&Booking| it.tickets.iter().any(|it| it.passenger_id == self.focus);
        let listed = Snapshot::from_iter(self.snapshot.all().filter(is_theirs).cloned());
        if found.len() != listed.0.len() || Snapshot::from_iter(found.clone()) != listed {
            breach("each of a passenger's bookings is found once", (self.focus, found, listed));
        }
        if !found.is_empty() {
            note_outcome("PASSENGER_FOUND");
        }
    }

    /// Those of earlier days come after them.
    async fn find_todays(&self) -> Vec<Booking> {
        let passenger_id = self.focus.into();
        let mut request = FindBookingsRequest { passenger_id, page_size: 5, ..Default::default() };
        let is_todays =
            |it: &Booking| self.trains.runs.iter().any(|run| it.run.as_ref() == Some(run));
        let mut found = Vec::new();
        loop {
            let page = self.call(request.clone()).await.unwrap();
            let is_last = page.next_page_token.is_empty() || !page.bookings.iter().all(is_todays);
            found.extend(page.bookings.into_iter().filter(is_todays));
            if is_last {
                return found;
            }
            request.page_token = page.next_page_token;
        }
    }
}
