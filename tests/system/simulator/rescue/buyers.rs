//! Callers who buy, change and refund on a few small runs, and one reader of the feed.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::Duration;

use futures::future::select_all;
use prost::Message;
use railstock_client::Feed;
use railstock_proto::api;
use railstock_proto::v1::{BookJourneyRequest, BookRequest, Booking, Journey, Ride};
use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{random_bool, random_range, rng};
use tokio::time::{sleep, timeout};
use tonic::Status;

use crate::simulator::agent::calls::ask;
use crate::simulator::report::note_operation;
use crate::support::railway::Day;
use crate::support::{Api, change_of, hold, journey, sale, waiter};

const CALLERS: usize = 3;
const DAYS: i32 = 6;
const STOPS: [&str; 4] = ["NOR", "RIV", "LAK", "SEA"];
/// A caller soon gives up on a shard that is down, so that the others see sales.
const CALL_TIMEOUT: Duration = Duration::from_millis(1_200);

pub(super) struct Buyers {
    pub(super) routers: Vec<Api>,
    /// The highest version of each booking that a caller has been given in this round.
    pub(super) told: RefCell<BTreeMap<String, Booking>>,
    /// The same from the feed.
    pub(super) seen: RefCell<BTreeMap<String, api::Booking>>,
}

/// The whole route of every run that is sold on. G1 has 20 seats, and G5 has two.
pub(super) fn routes() -> impl Iterator<Item = Ride> {
    (2..2 + DAYS).flat_map(|day| ["G1", "G5"].map(|it| Day::from_today(day).ride(it, "NOR", "SEA")))
}

fn any_ride(day: i32) -> Ride {
    let (train, from) = (if random_bool(0.6) { "G1" } else { "G5" }, random_range(0..3));
    Day::from_today(day).ride(train, STOPS[from], STOPS[random_range(from + 1..4)])
}

impl Buyers {
    pub(super) fn new(routers: &[Api]) -> Buyers {
        Buyers { routers: routers.into(), told: Default::default(), seen: Default::default() }
    }

    /// Forgets the last round, and returns the feed from now.
    pub(super) async fn begin_round(&self) -> Feed {
        drop((self.told.take(), self.seen.take()));
        let mut feed = Feed::new(&self.routers[0].client, "");
        while feed.next().await.is_err() {
            sleep(CALL_TIMEOUT).await;
        }
        feed
    }

    pub(super) fn seen(&self) -> Vec<api::Booking> {
        self.seen.borrow().values().cloned().collect()
    }

    /// The reader stops for good once the feed is no longer `is_read`.
    pub(super) async fn follow(&self, feed: &mut Feed, is_read: &Cell<bool>) -> Infallible {
        loop {
            match feed.next().await {
                Ok(_) if !is_read.get() => std::future::pending().await,
                Ok(response) => {
                    let mut seen = self.seen.borrow_mut();
                    for booking in response.bookings {
                        if seen.get(&booking.id).is_none_or(|it| it.version < booking.version) {
                            seen.insert(booking.id.clone(), booking);
                        }
                    }
                }
                Err(_) => sleep(Duration::from_millis(100)).await,
            }
        }
    }

    pub(super) async fn shop(&self) -> Infallible {
        let caller = async || {
            loop {
                if let Ok(Ok(bookings)) = timeout(CALL_TIMEOUT, self.call()).await {
                    note_operation("OK");
                    let mut told = self.told.borrow_mut();
                    for booking in bookings {
                        if told.get(&booking.id).is_none_or(|it| it.version < booking.version) {
                            told.insert(booking.id.clone(), booking);
                        }
                    }
                }
                sleep(Duration::from_millis(random_range(10..150))).await;
            }
        };
        select_all((0..CALLERS).map(|_| Box::pin(caller()))).await.0
    }

    async fn call(&self) -> Result<Vec<Booking>, Status> {
        let (api, day) = (self.routers.choose(&mut rng()).unwrap(), random_range(2..1 + DAYS));
        let (ride, confirm) = (any_ride(day), random_bool(0.5));
        let old = self.told.borrow().values().choose(&mut rng()).cloned().unwrap_or_default();
        let (one, parts) = (|booking| vec![booking], |journey: Journey| journey.bookings);
        match random_range(0..12) {
            0 | 1 => api
                .book(BookRequest { confirm, count: random_range(1..=3), ..hold(&ride) })
                .await
                .map(one),
            2 => api.book(BookRequest { max_seat_changes: 2, ..waiter(&ride) }).await.map(one),
            3..=5 => {
                let rides = [&ride, &any_ride(day + 1)];
                api.book_journey(BookJourneyRequest { confirm, ..journey(&rides) }).await.map(parts)
            }
            6 | 7 if !old.journey_id.is_empty() => {
                api.confirm_journey(&old.journey_id).await.map(parts)
            }
            6 | 7 => api.confirm(&old.id).await.map(one),
            8 if !old.journey_id.is_empty() => {
                api.cancel_journey(&old.journey_id, false).await.map(parts)
            }
            8 | 9 => api.cancel_tickets(&old.id, &[1]).await.map(one),
            _ => {
                let ride = if random_bool(0.5) {
                    Ride { run: old.run.clone(), train: String::new(), date: String::new(), ..ride }
                } else {
                    ride
                };
                api.book(BookRequest { confirm, ..change_of(&old, &ride) }).await.map(one)
            }
        }
    }

    /// Buys every seat that is still on sale, a leg at a time.
    pub(super) async fn sell_out(&self) {
        for (route, leg) in
            routes().flat_map(|it| STOPS.windows(2).map(move |leg| (it.clone(), leg)))
        {
            let ride = Ride { origin: leg[0].into(), destination: leg[1].into(), ..route };
            let requests = Vec::from_iter((0..20).map(|_| sale(&ride)));
            ask(&self.routers, async |api| api.batch_book(requests.clone()).await).await.unwrap();
        }
    }
}

/// The two modules have the same messages on the wire.
pub(super) fn released(booking: &api::Booking) -> Booking {
    Booking::decode(&*booking.encode_to_vec()).unwrap()
}
