//! What must hold of a run whenever it is looked at.

use railstock_proto::api::rule::Kind;
use railstock_proto::api::{
    Booking, GetDemandRequest, GetDemandResponse, ListBookingsRequest, ListRunChangesRequest,
};

use super::Market;
use super::callers::{Caller, SELLERS, STAFF};
use super::snapshot::Snapshot;
use super::trains::Run;
use crate::simulator::agent::calls::breach;
use crate::simulator::agent::checks::time;
use crate::simulator::agent::legs::LEGS;

impl Market {
    pub(in crate::simulator::agent) async fn audit_all(&mut self) {
        self.retire_runs();
        for run in Vec::from_iter(self.runs.keys().copied()) {
            self.audit(run).await;
        }
        self.read_feeds().await;
    }

    pub(super) async fn audit(&mut self, run: Run) {
        let snapshot = self.look(run).await;
        let mut request =
            ListRunChangesRequest { run: self.id(run), page_size: 8, ..Default::default() };
        let mut listed = Vec::new();
        loop {
            let page = self.routers.call(STAFF, request.clone()).await.unwrap();
            listed.extend(page.changes);
            request.page_token = page.next_page_token;
            if request.page_token.is_empty() {
                break;
            }
        }
        let history = &mut self.record(run).history;
        if let Err(promise) = history.check(&listed, &snapshot.run) {
            breach(promise, (listed, &history.acknowledged, snapshot.run));
        }
        history.listed = listed;
    }

    pub(super) async fn look(&mut self, run: Run) -> Snapshot {
        let demand =
            self.routers.call(STAFF, GetDemandRequest { run: self.id(run) }).await.unwrap();
        let bookings = self.routers.call(STAFF, self.listing(run)).await.unwrap().bookings;
        let snapshot =
            Snapshot { run: demand.run.clone().unwrap(), bookings, now: time(demand.now) };

        let made = self.bookings.values().filter(|it| it.run == self.id(run));
        if made.count() != snapshot.bookings.len() {
            breach("a run has just the bookings that were acknowledged", snapshot);
        }
        snapshot.bookings.iter().for_each(|booking| self.see(booking.clone()));
        for Caller { name, holds, .. } in SELLERS {
            if holds.is_some_and(|cap| snapshot.unpaid_places(name) > cap) {
                breach("a seller holds no more than its cap", (name, &snapshot));
            }
        }
        if snapshot.has_a_seat_sold_twice() {
            breach("no seat is sold twice", &snapshot);
        }
        if !run.has_links() && snapshot.is_current() {
            self.check_figures(run, &snapshot, &demand);
        }
        snapshot
    }

    pub(super) fn listing(&self, run: Run) -> ListBookingsRequest {
        ListBookingsRequest { run: self.id(run), page_size: 1_000, ..Default::default() }
    }

    /// For a booking that it has made, as a router has just shown it.
    pub(super) fn see(&mut self, new: Booking) {
        let old = self.bookings.insert(new.id.clone(), new.clone());
        if old.as_ref().is_none_or(|old| old.seller != new.seller || old.version > new.version) {
            breach("a booking keeps its seller, and loses no write", (old, new));
        }
    }

    fn check_figures(&self, run: Run, snapshot: &Snapshot, demand: &GetDemandResponse) {
        for kind in snapshot.run.rules.iter().flat_map(|rule| &rule.kind) {
            if matches!(kind, Kind::Quota(it) if it.used as usize != snapshot.used(it, &(0..LEGS)))
            {
                breach("a quota's use equals a recount", (kind, snapshot));
            }
        }
        let mut counted = Vec::from_iter(demand.pairs.iter().flat_map(|pair| {
            let ride = (pair.origin_stop_index as usize, pair.destination_stop_index as usize);
            vec![ride; pair.sold.iter().sum::<u32>() as usize]
        }));
        let mut sold = Vec::from_iter(snapshot.sold().map(|(it, _)| (it.legs.start, it.legs.end)));
        counted.sort_unstable();
        sold.sort_unstable();
        let refused = self.runs[&run].refused_passengers;
        if (counted, snapshot.run.refused_passengers) != (sold, refused) {
            breach("demand counts each sale and refusal once", (&demand.pairs, refused, snapshot));
        }
    }
}
