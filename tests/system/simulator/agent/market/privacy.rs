//! To a seller, another's booking must be as if it did not exist.

use std::time::SystemTime;

use futures::FutureExt;
use futures::future::{LocalBoxFuture, join_all};
use railstock_client::Call;
use railstock_proto::api::*;
use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{random, rng};

use super::Market;
use super::callers::{Caller, SELLERS};
use super::sales::is_shortage;
use super::snapshot::Snapshot;
use super::trains::Run;
use crate::simulator::agent::HOUR;
use crate::simulator::agent::calls::breach;
use crate::simulator::agent::legs::legs_of;

const PROMISE: &str = "a seller finds only its own bookings";
const UNKNOWN: &str = "UNKNOWN_BOOKING";

impl Market {
    pub(super) async fn pry(&mut self, run: Run) {
        let before = self.look(run).await;
        let Some(target) = before.bookings.choose(&mut rng()) else { return };
        let rival = SELLERS.into_iter().filter(|it| it.name != target.seller).choose(&mut rng());
        let rival = rival.unwrap();
        self.check_lists(run, rival, target, &before).await;
        join_all(self.calls_on(run, rival, target)).await;
        self.try_to_replace(run, rival, target).await;

        let after = self.look(run).await;
        // A place that is freed out of sight may go to a waiter at any time.
        let may_change = run.has_links() && target.state() == BookingState::Waitlisted;
        if before.is_current() && !may_change && !after.bookings.contains(target) {
            breach("a seller changes only its own bookings", (rival, target, after));
        }
    }

    /// The rival may have a booking of its own with the target's request id.
    async fn check_lists(&self, run: Run, rival: Caller, target: &Booking, all: &Snapshot) {
        for request_id in ["", &target.request_id] {
            let request =
                ListBookingsRequest { request_id: request_id.into(), ..self.listing(run) };
            let listed = self.routers.call(rival, request).await.unwrap().bookings;
            let own = all.bookings.iter().filter(|it| it.seller == rival.name);
            let own = own.filter(|it| request_id.is_empty() || it.request_id == request_id);
            if !listed.iter().map(|it| &it.id).eq(own.map(|it| &it.id)) {
                breach(PROMISE, (rival, request_id, listed, all));
            }
        }
    }

    fn calls_on(&self, run: Run, rival: Caller, target: &Booking) -> Vec<LocalBoxFuture<'_, ()>> {
        let (id, journey) = (|| target.id.clone(), || target.journey_id.clone());
        let expire_time = Some((SystemTime::now() + HOUR).into());
        let cancel = CancelRequest { booking_id: id(), all: true, ..Default::default() };
        let list = ListBookingsRequest { seller: target.seller.clone(), ..self.listing(run) };
        let mut calls = vec![
            self.refused(rival, GetBookingRequest { booking_id: id() }, UNKNOWN),
            self.refused(rival, ConfirmRequest { booking_id: id() }, UNKNOWN),
            self.refused(rival, ExtendHoldRequest { booking_id: id(), expire_time }, UNKNOWN),
            self.refused(rival, cancel, UNKNOWN),
            self.refused(rival, list, "PERMISSION_DENIED"),
        ];
        if !target.journey_id.is_empty() {
            let cancel = CancelJourneyRequest { journey_id: journey(), ..Default::default() };
            calls.extend([
                self.refused(rival, GetJourneyRequest { journey_id: journey() }, UNKNOWN),
                self.refused(rival, ConfirmJourneyRequest { journey_id: journey() }, UNKNOWN),
                self.refused(rival, cancel, UNKNOWN),
            ]);
        }
        calls
    }

    fn refused<C>(&self, rival: Caller, request: C, reason: &'static str) -> LocalBoxFuture<'_, ()>
    where
        C: Call<Response: std::fmt::Debug> + Clone + std::fmt::Debug + 'static,
    {
        let call = async move {
            let answer = self.routers.call(rival, request.clone()).await;
            if answer.as_ref().err().is_none_or(|it| it != reason) {
                breach(PROMISE, (rival, request, answer));
            }
        };
        call.boxed_local()
    }

    /// On the target's own run, which may have no room, or on a train that has.
    async fn try_to_replace(&mut self, run: Run, rival: Caller, target: &Booking) {
        let replaces = target.id.clone();
        let mut request =
            BookRequest { replaces, confirm: true, ..self.request(run, &legs_of(target)) };
        let is_elsewhere = random();
        if is_elsewhere {
            let [train, origin, destination] = ["G1", "NOR", "SEA"].map(String::from);
            let date = run.date.to_string();
            request.ride = Some(Ride { train, date, origin, destination, ..Ride::default() });
        }
        let answer = self.book(rival, &request).await;
        if answer != Err(UNKNOWN.into()) && (is_elsewhere || !is_shortage(&answer)) {
            breach(PROMISE, (rival, request, answer));
        }
        self.note(run, rival, &request, &answer);
    }
}
