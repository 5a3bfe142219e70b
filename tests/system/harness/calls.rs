//! One attempt at an operation: its gRPC call, and the response in the history's terms.

use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use prost::Message;
use railstock_client::Call;
use railstock_proto::{api, v1};
use tonic::{Code, Request, Status};
use tonic_types::StatusExt;

use super::history::*;
use crate::support::railway::{Day, SHUTTLE_STOPS, SHUTTLES};
use crate::support::{Api, duration, outcome_is_unknown};

pub(super) const LONG_HOLD: Duration = Duration::from_secs(24 * 60 * 60);
/// The same for every attempt, since a retry must have the same fields.
static END_OF_WAITS: LazyLock<SystemTime> = LazyLock::new(|| SystemTime::now() + LONG_HOLD / 2);
/// More than a run's clients can book.
const PAGE_SIZE: u32 = 1_000;

/// A shuttle on a day.
#[derive(Clone, Copy, Debug)]
pub(super) struct RunNumber(pub(super) usize);

impl RunNumber {
    pub(super) fn name(self) -> String {
        let ride = self.ride(&(0..LEGS));
        format!("{}-{}", ride.train, ride.date)
    }

    pub(super) fn ride(self, legs: &Legs) -> v1::Ride {
        let day = Day::from_today(2 + (self.0 / SHUTTLES) as i32);
        let [origin, destination] = [legs.start, legs.end].map(|it| SHUTTLE_STOPS[usize::from(it)]);
        day.ride(&format!("S{}", 1 + self.0 % SHUTTLES), origin, destination)
    }
}

pub(super) struct Attempt<'a> {
    pub(super) router: &'a Api,
    pub(super) run: RunNumber,
    pub(super) timeout: Duration,
    /// Whether the calls that a stream can carry go on one.
    pub(super) uses_stream: bool,
    /// How old a count may be.
    pub(super) staleness: Duration,
    /// The id of the booking that a request made.
    pub(super) booking_id: &'a (dyn Fn(RequestId) -> String + Sync),
}

impl Attempt<'_> {
    /// An answer for each operation, or `None` where its outcome is unknown. Several operations
    /// are orders, and go as a batch.
    pub(super) async fn send(&self, operations: &[Operation]) -> Vec<Option<Answer>> {
        let answers = match operations {
            [operation] => self.call(operation).await.map(|answer| vec![Some(answer)]),
            orders => self.batch_book(orders).await,
        };
        answers
            .unwrap_or_else(|status| vec![reason(&status).map(Answer::Refused); operations.len()])
    }

    async fn call(&self, operation: &Operation) -> Result<Answer, Status> {
        let booking = match *operation {
            Operation::Book(ref order) => {
                self.ask::<api::BookRequest, v1::BookResponse>(self.order(order)).await?.booking
            }
            Operation::Confirm(request) => {
                let request = v1::ConfirmRequest { booking_id: (self.booking_id)(request) };
                self.ask::<api::ConfirmRequest, v1::ConfirmResponse>(request).await?.booking
            }
            Operation::Cancel { request, ticket, unless_confirmed } => {
                let request = v1::CancelRequest {
                    booking_id: (self.booking_id)(request),
                    ticket_numbers: ticket.map(|index| index as u32 + 1).into_iter().collect(),
                    all: ticket.is_none(),
                    unless_confirmed,
                };
                self.ask::<api::CancelRequest, v1::CancelResponse>(request).await?.booking
            }
            Operation::Get(request) => {
                let request = v1::GetBookingRequest { booking_id: (self.booking_id)(request) };
                self.ask::<api::GetBookingRequest, v1::GetBookingResponse>(request).await?.booking
            }
            Operation::Count(ref legs) => {
                let classes = self.availability(legs).await?.classes;
                return Ok(Answer::Count(classes[0].available as usize));
            }
            Operation::List => return self.list().await,
            Operation::Update(ref update) => return self.update(update).await,
            Operation::Inspect => return self.inspect().await,
        };
        Ok(Answer::Booking(booking.unwrap().into()))
    }

    async fn batch_book(&self, orders: &[Operation]) -> Result<Vec<Option<Answer>>, Status> {
        use v1::batch_book_response::result::Outcome;
        let requests = orders.iter().map(|operation| match operation {
            Operation::Book(order) => self.order(order),
            other => panic!("{other:?} cannot be in a batch"),
        });
        let request = self.timed(v1::BatchBookRequest { requests: requests.collect() });
        let results = self.router.inventory().batch_book(request).await?.into_inner().results;
        assert_eq!(results.len(), orders.len());
        let answers = results.into_iter().map(|result| match result.outcome.unwrap() {
            Outcome::Booking(booking) => Some(Answer::Booking(booking.into())),
            Outcome::Failure(failure) => {
                let status = Status::new(failure.code.into(), "");
                (!must_retry(&status)).then_some(Answer::Refused(failure.reason))
            }
        });
        Ok(answers.collect())
    }

    async fn availability(&self, legs: &Legs) -> Result<v1::Availability, Status> {
        let (ride, max_staleness) = (Some(self.run.ride(legs)), duration(self.staleness));
        let request = v1::GetAvailabilityRequest { ride, max_staleness };
        let response =
            self.ask::<api::GetAvailabilityRequest, v1::GetAvailabilityResponse>(request);
        Ok(response.await?.availability.unwrap())
    }

    async fn run_id(&self) -> Result<Option<v1::RunId>, Status> {
        Ok(self.availability(&(0..LEGS)).await?.run)
    }

    async fn list(&self) -> Result<Answer, Status> {
        let run = self.run_id().await?;
        let request = v1::ListBookingsRequest { run, page_size: PAGE_SIZE, ..Default::default() };
        let page = self.router.inventory().list_bookings(self.timed(request)).await?.into_inner();
        Ok(Answer::List(page.bookings.into_iter().map(Booking::from).collect()))
    }

    async fn update(&self, update: &Update) -> Result<Answer, Status> {
        let request = self.timed(v1::UpdateRunRequest {
            request_id: update.request.to_string(),
            run: self.run_id().await?,
            changes: update.changes.iter().cloned().map(Into::into).collect(),
            allow_displacement: update.allow_displacement,
            ..Default::default()
        });
        Ok(Answer::Moved(self.router.operations().update_run(request).await?.into_inner().into()))
    }

    async fn inspect(&self) -> Result<Answer, Status> {
        let request = self.timed(v1::GetRunRequest { run: self.run_id().await? });
        let response = self.router.operations().get_run(request).await?;
        Ok(Answer::Overview(response.into_inner().run.unwrap().into()))
    }

    fn order(&self, order: &Order) -> v1::BookRequest {
        v1::BookRequest {
            request_id: order.request.to_string(),
            ride: Some(self.run.ride(&order.legs)),
            seat_class: "second".into(),
            count: order.party as u32,
            confirm: order.terms == Terms::Sale,
            hold_duration: match order.terms {
                Terms::Sale => None,
                Terms::Hold => duration(LONG_HOLD),
                Terms::BriefHold => duration(BRIEF_HOLD),
            },
            max_seat_changes: order.seat_changes as u32,
            wait_until: order.waits.then(|| (*END_OF_WAITS).into()),
            ..Default::default()
        }
    }

    async fn ask<C: Call, R: Message + Default>(&self, request: impl Message) -> Result<R, Status> {
        let client = self.router.client.clone().with_timeout(Some(self.timeout));
        let response = client.with_stream(self.uses_stream).call_as::<C, R>(&request).await;
        response.map_err(|error| {
            let (code, message) = (error.code(), &error.failure().message);
            let details = tonic_types::Status {
                details: error.failure().details.clone(),
                ..Default::default()
            };
            Status::with_details(code, message, details.encode_to_vec().into())
        })
    }

    fn timed<T>(&self, message: T) -> Request<T> {
        timed(message, self.timeout)
    }
}

pub(super) fn timed<T>(message: T, timeout: Duration) -> Request<T> {
    let mut request = Request::new(message);
    request.set_timeout(timeout);
    request
}

/// Any failure that a caller is not told to retry is an answer, for the model to judge.
pub(super) fn reason(status: &Status) -> Option<String> {
    let reason = || status.get_details_error_info().map_or(status.to_string(), |info| info.reason);
    (!must_retry(status)).then(reason)
}

fn must_retry(status: &Status) -> bool {
    // tonic reports its own timeouts as CANCELLED.
    outcome_is_unknown(status) || matches!(status.code(), Code::Cancelled | Code::ResourceExhausted)
}
