//! Looking after a passenger: single tickets, one person across trains, waits, and bad days.

mod disruption;
mod reaccommodation;
mod records;
mod tickets;
mod waits;

use std::time::{Duration, SystemTime};

use railstock_client::{Client, Error};
use railstock_proto::api::BookingState::*;
use railstock_proto::api::update_run_request::change::Kind;
use railstock_proto::api::update_run_request::{Change, Delay, Stretch};
use railstock_proto::api::*;

use crate::support::railway::{Day, FLEET, Files};
use crate::support::{self, Api, Desk, Server, eventually, grown};

/// The calls of one day, in today's API. A ride is written as "G1 NOR SEA".
struct Office {
    api: Api,
    day: Day,
    server: (Option<Desk>, Option<Server>),
}

/// The test railway with more keys under `[sale]`.
pub(crate) fn selling_with(keys: &str) -> Files {
    Files::new().replace(FLEET, "[sale]\n", &format!("[sale]\n{keys}\n"))
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: Result<T, Error>, reason: &str, words: &str) {
    let error = outcome.expect_err(reason);
    assert!(error.reason() == Some(reason) && error.to_string().contains(words), "{error}");
}

/// Each ticket's first place, as "2:1A".
fn places(booking: &Booking) -> Vec<String> {
    support::places(&grown(booking.clone()))
}

fn place(label: &str) -> Option<Place> {
    label.split_once(':').map(|(car, seat)| Place { car: car.into(), seat: seat.into() })
}

fn in_an_hour() -> Option<prost_types::Timestamp> {
    Some((SystemTime::now() + Duration::from_secs(3_600)).into())
}

fn delay(origin: &str, minutes: i64) -> Kind {
    let duration = Some(prost_types::Duration { seconds: 60 * minutes, nanos: 0 });
    Kind::Delay(Delay { origin: origin.into(), duration })
}

fn stretch(origin: &str, destination: &str) -> Stretch {
    Stretch { origin: origin.into(), destination: destination.into() }
}

fn cancelled() -> Kind {
    Kind::SetState(RunState::Cancelled.into())
}

/// Passengers by their ids. "_" is an anonymous one.
fn people(ids: &str) -> Vec<Passenger> {
    ids.split(' ').map(|id| Passenger { id: id.replace('_', ""), ..Default::default() }).collect()
}

fn new_id() -> String {
    format!("request-{:x}", rand::random::<u64>())
}

impl Office {
    fn open() -> Office {
        let desk = Desk::open();
        Office { api: Api::clone(&desk), day: desk.day, server: (Some(desk), None) }
    }

    /// With a server of its own.
    fn of(files: &Files) -> Office {
        let server = Server::dev(files);
        let api = Api::new(&server.addr);
        Office { server: (None, Some(server)), ..Office::at(api) }
    }

    fn at(api: Api) -> Office {
        Office { api, day: Day::from_today(2), server: (None, None) }
    }

    fn client(&self) -> &Client {
        &self.api.client
    }

    /// For an office with a server of its own.
    fn command(&self, args: &[&str]) -> support::Outcome {
        let addr = &self.server.1.as_ref().unwrap().addr;
        support::run(&mut support::railstock(&[args, &["--addr", addr]].concat()))
    }

    fn ride(&self, words: &str) -> Ride {
        let [train, origin, destination] = Vec::from_iter(words.split(' '))[..] else {
            panic!("{words}")
        };
        grown(self.day.ride(train, origin, destination))
    }

    fn hold(&self, ride: &str, ids: &str) -> BookRequest {
        let (request_id, ride) = (new_id(), Some(self.ride(ride)));
        BookRequest {
            request_id,
            ride,
            seat_class: "second".into(),
            passengers: people(ids),
            ..Default::default()
        }
    }

    fn sale(&self, ride: &str, ids: &str) -> BookRequest {
        BookRequest { confirm: true, ..self.hold(ride, ids) }
    }

    /// A hold in place of some tickets.
    fn change(&self, old: &Booking, tickets: &[u32], ride: &str, ids: &str) -> BookRequest {
        BookRequest {
            replaces: old.id.clone(),
            replaces_tickets: tickets.into(),
            ..self.hold(ride, ids)
        }
    }

    async fn book(&self, request: BookRequest) -> Result<Booking, Error> {
        Ok(self.client().call(request).await?.booking.unwrap())
    }

    async fn sell(&self, ride: &str, ids: &str) -> Booking {
        self.book(self.sale(ride, ids)).await.unwrap()
    }

    /// Sells what is left of second class, one seat at a time.
    async fn fill(&self, ride: &str) -> Vec<Booking> {
        let mut sold = Vec::new();
        for _ in 0..self.left(ride).await {
            sold.push(self.sell(ride, "_").await);
        }
        assert_refused(self.book(self.sale(ride, "_")).await, "SOLD_OUT", "");
        sold
    }

    async fn now(&self, booking: &Booking) -> Booking {
        let request = GetBookingRequest { booking_id: booking.id.clone() };
        self.client().call(request).await.unwrap().booking.unwrap()
    }

    async fn confirm(&self, booking: &Booking) -> Booking {
        self.api.confirm(&booking.id).await.unwrap();
        self.now(booking).await
    }

    async fn cancel(&self, booking: &Booking) {
        self.api.cancel(&booking.id).await.unwrap();
    }

    async fn left(&self, ride: &str) -> u32 {
        self.api.left(&grown(self.ride(ride))).await
    }

    async fn run_id(&self, ride: &str) -> RunId {
        grown(self.api.run_id(&grown(self.ride(ride))).await)
    }

    /// It allows displacement.
    async fn update(
        &self,
        ride: &str,
        changes: impl IntoIterator<Item = Kind>,
    ) -> Result<UpdateRunResponse, Error> {
        let changes = changes.into_iter().map(|kind| Change { kind: Some(kind) }).collect();
        let (request_id, run) = (new_id(), Some(self.run_id(ride).await));
        let request = UpdateRunRequest {
            request_id,
            run,
            changes,
            allow_displacement: true,
            ..Default::default()
        };
        self.client().call(request).await
    }

    /// Each update is a ticket's number, and a new id or a place.
    async fn update_tickets(
        &self,
        booking: &Booking,
        updates: &[(u32, &str)],
    ) -> Result<Booking, Error> {
        let update = |&(ticket_number, text): &(u32, &str)| update_tickets_request::Update {
            ticket_number,
            passenger_id: place(text).is_none().then(|| text.into()),
            place: place(text),
        };
        let (booking_id, updates) = (booking.id.clone(), updates.iter().map(update).collect());
        let request = UpdateTicketsRequest { booking_id, updates, expected_version: None };
        Ok(self.client().call(request).await?.booking.unwrap())
    }

    async fn sell_journey(&self, rides: &[&str], ids: &str) -> Result<Journey, Error> {
        let part = |ride: &&str| book_journey_request::Part {
            ride: Some(self.ride(ride)),
            seat_class: "second".into(),
            passengers: people(ids),
            ..Default::default()
        };
        let (request_id, parts) = (new_id(), rides.iter().map(part).collect());
        let request = BookJourneyRequest { request_id, parts, confirm: true, ..Default::default() };
        Ok(self.client().call(request).await?.journey.unwrap())
    }

    async fn journey(&self, journey: &Journey) -> Journey {
        let request = GetJourneyRequest { journey_id: journey.id.clone() };
        self.client().call(request).await.unwrap().journey.unwrap()
    }

    fn wait_for(&self, rides: &[&str], ids: &str) -> JoinWaitlistRequest {
        let option =
            |ride: &&str| WaitOption { ride: Some(self.ride(ride)), seat_class: "second".into() };
        JoinWaitlistRequest {
            request_id: new_id(),
            options: rides.iter().map(option).collect(),
            passengers: people(ids),
            wait_until: in_an_hour(),
            confirm: true,
            ..Default::default()
        }
    }

    async fn join(&self, request: JoinWaitlistRequest) -> Result<Wait, Error> {
        Ok(self.client().call(request).await?.wait.unwrap())
    }

    async fn wait(&self, wait: &Wait) -> Wait {
        self.client().call(GetWaitRequest { wait_id: wait.id.clone() }).await.unwrap().wait.unwrap()
    }

    async fn feed(&self) -> Feed {
        let mut feed = railstock_client::Feed::new(self.client(), "");
        feed.next().await.unwrap();
        Feed(feed)
    }
}

struct Feed(railstock_client::Feed);

impl Feed {
    /// Skips to the first event that passes a test.
    async fn find(&mut self, test: impl Fn(&Booking) -> bool) -> Booking {
        let reading = async {
            loop {
                if let Some(found) = self.0.next().await.unwrap().bookings.into_iter().find(&test) {
                    return found;
                }
            }
        };
        tokio::time::timeout(support::PATIENCE, reading).await.unwrap()
    }
}
