//! A seller's counts must be the model's, and must be what then sells.

use std::time::Duration;

use futures::future::join_all;
use railstock_client::{Client, Error};
use railstock_proto::api::batch_get_availability_response::result::Outcome;
use railstock_proto::api::*;
use rand::{random, random_bool, random_range};
use tokio::time::{Instant, sleep};
use tonic::Status;

use super::Market;
use super::callers::Caller;
use super::snapshot::{Demand, Snapshot};
use super::trains::{PRODUCTS, Run};
use crate::simulator::agent::calls::breach;
use crate::simulator::agent::legs::{Legs, any_legs};
use crate::simulator::report::note_outcome;
use crate::support::{PATIENCE, duration};

/// It is more than a router takes to update its copies, so most stale counts come from one.
const STALENESS: Duration = Duration::from_millis(120);

impl Market {
    /// The orders race each other through both routers, for the places and for the seller's cap.
    pub(super) async fn sell_what_is_counted(&mut self, run: Run) {
        let (seller, legs, may_be_stale) = (Caller::any_seller(), any_legs(), random());
        let before = self.check_counts(run, seller, &legs, may_be_stale).await;
        if run.has_links() {
            return;
        }
        let (product, confirm) = (PRODUCTS[random_range(0..PRODUCTS.len())], random());
        let left = before.left(&Demand { seller: seller.name, product, legs: legs.clone() });
        let request =
            |_| BookRequest { product: product.into(), confirm, ..self.request(run, &legs) };
        let requests = Vec::from_iter((0..=left).map(request));
        let answers = join_all(requests.iter().map(|it| self.book(seller, it))).await;
        requests.iter().zip(&answers).for_each(|(it, answer)| self.note(run, seller, it, answer));

        let cap = seller.holds.filter(|_| !confirm);
        let room = cap.map_or(left, |cap| left.min(cap - before.unpaid_places(seller.name)));
        if before.is_current() && answers.iter().flatten().count() != room {
            breach(
                "what is counted sells, up to the seller's cap",
                (seller, requests, answers, before),
            );
        }
        self.check_counts(run, Caller::any_seller(), &any_legs(), may_be_stale).await;

        // The run would otherwise be sold out for most steps.
        let cancel = async |booking_id| {
            let request = CancelRequest { booking_id, all: true, ..Default::default() };
            self.routers.call(seller, request).await.ok()?.booking
        };
        let returned = answers.into_iter().flatten().filter(|_| random_bool(0.8));
        let cancelled = join_all(returned.map(|it| cancel(it.id))).await;
        cancelled.into_iter().flatten().for_each(|booking| self.see(booking));
    }

    /// Returns what it has compared them with.
    async fn check_counts(
        &mut self,
        run: Run,
        seller: Caller,
        legs: &Legs,
        may_be_stale: bool,
    ) -> Snapshot {
        let staleness = if may_be_stale { STALENESS } else { Duration::ZERO };
        let deadline = Instant::now() + PATIENCE;
        loop {
            let snapshot = self.look(run).await;
            // No count from before the snapshot is allowed after this.
            sleep(staleness).await;
            let count = async |client: &Client| self.count(client, run, legs, staleness).await;
            let left = self.routers.ask(seller, count).await.unwrap().classes.remove(0);
            let counted = PRODUCTS.map(|it| match it {
                "" => left.available as usize,
                product => left.by_product[product] as usize,
            });
            let expected = PRODUCTS.map(|product| {
                snapshot.left(&Demand { seller: seller.name, product, legs: legs.clone() })
            });
            if !snapshot.is_current() {
                return snapshot;
            }
            if counted == expected {
                note_outcome("COUNT_COMPARED");
                return snapshot;
            }
            if !run.has_links() || Instant::now() > deadline {
                let evidence = (seller, legs, staleness, counted, expected, snapshot);
                breach("a count is exact for its seller and product", evidence);
            }
            sleep(Duration::from_millis(500)).await;
        }
    }

    /// By any of the calls that say.
    async fn count(
        &self,
        client: &Client,
        run: Run,
        legs: &Legs,
        staleness: Duration,
    ) -> Result<Availability, Error> {
        let (ride, max_staleness) = (self.ride(run, legs), duration(staleness));
        let products = Vec::from_iter(PRODUCTS[1..].iter().map(|it| it.to_string()));
        match random_range(0..3) {
            0 => {
                let request =
                    GetAvailabilityRequest { ride, max_staleness, products, ..Default::default() };
                Ok(client.call(request).await?.availability.unwrap())
            }
            1 => {
                let rides = Vec::from_iter(ride);
                let request = BatchGetAvailabilityRequest {
                    rides,
                    max_staleness,
                    products,
                    ..Default::default()
                };
                match client.call(request).await?.results.remove(0).outcome.unwrap() {
                    Outcome::Availability(left) => Ok(left),
                    Outcome::Failure(failure) => Err(failure.into()),
                }
            }
            _ => {
                let (Ride { origin, destination, .. }, date) =
                    (ride.unwrap(), run.date.to_string());
                let request = SearchRequest {
                    origin,
                    destination,
                    date,
                    max_staleness,
                    products,
                    ..Default::default()
                };
                let offers = client.call(request).await?.offers.into_iter();
                let left =
                    offers.filter_map(|it| it.availability).find(|it| it.run == self.id(run));
                Ok(left.ok_or(Status::unavailable("the search has no count for the run"))?)
            }
        }
    }
}
