//! A client of one router, and builders of requests, so that a test's steps fit on a line each.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use railstock_client::{Client, Credentials};
use railstock_proto::v1::inventory_service_client::InventoryServiceClient;
use railstock_proto::v1::timetable_service_client::TimetableServiceClient;
use railstock_proto::v1::*;
use tonic::Status;
use tonic::transport::{Channel, Endpoint};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

use super::railway::{Day, FLEET, Files};
use super::{PATIENCE, eventually};

#[derive(Clone)]
pub(crate) struct Api {
    pub(crate) channel: Channel,
    /// It uses the stream, and makes one attempt at each call.
    pub(crate) client: Client,
}

impl Api {
    pub(crate) fn new(addr: &str) -> Api {
        let endpoint = Endpoint::from_shared(format!("http://{addr}")).unwrap();
        Api::over(endpoint.timeout(PATIENCE).connect_lazy())
    }

    pub(crate) fn over(channel: Channel) -> Api {
        let client = Client::over([channel.clone()], Credentials::default()).unwrap();
        Api { channel, client: client.with_retries(0) }
    }

    pub(crate) fn inventory(&self) -> InventoryServiceClient<Channel> {
        InventoryServiceClient::new(self.channel.clone())
    }

    pub(crate) fn timetable(&self) -> TimetableServiceClient<Channel> {
        TimetableServiceClient::new(self.channel.clone())
    }

    pub(crate) async fn health(&self) -> Result<ServingStatus, Status> {
        let mut client = HealthClient::new(self.channel.clone());
        Ok(client.check(HealthCheckRequest::default()).await?.get_ref().status())
    }

    /// Waits until the router says that it can sell.
    pub(crate) async fn serving(&self) {
        eventually("the router is serving", async || {
            self.health().await.ok().filter(|status| *status == ServingStatus::Serving)
        })
        .await;
    }

    /// Waits until the router has heard of an import.
    pub(crate) async fn has_timetable(&self) {
        eventually("the router has a timetable", async || {
            self.summary().await.ok().filter(|summary| summary.version > 0)
        })
        .await;
    }

    /// Returns the last response.
    pub(crate) async fn import(&self, files: &Files) -> Result<ImportTimetableResponse, Status> {
        self.import_as(files, ImportTimetableRequest::default()).await
    }

    /// `options` is sent as the first piece.
    pub(crate) async fn import_as(
        &self,
        files: &Files,
        options: ImportTimetableRequest,
    ) -> Result<ImportTimetableResponse, Status> {
        // Small pieces, so that the router has to join them up.
        let pieces = files.0.iter().flat_map(|(&name, text)| {
            text.as_bytes().chunks(100).map(move |data| ImportTimetableRequest {
                file_name: name.into(),
                fleet: name == FLEET,
                data: data.into(),
                ..Default::default()
            })
        });
        let pieces = futures::stream::iter([options].into_iter().chain(pieces).collect::<Vec<_>>());
        let mut responses = self.timetable().import_timetable(pieces).await?.into_inner();
        let mut last = None;
        while let Some(response) = responses.message().await? {
            last = Some(response);
        }
        Ok(last.expect("an import ends with a summary"))
    }

    pub(crate) async fn summary(&self) -> Result<TimetableSummary, Status> {
        let response = self.timetable().get_timetable(GetTimetableRequest {}).await?;
        Ok(response.into_inner().timetable.unwrap_or_default())
    }

    pub(crate) async fn search(
        &self,
        from: &str,
        to: &str,
        day: Day,
    ) -> Result<Vec<Offer>, Status> {
        let request = SearchRequest {
            origin: from.into(),
            destination: to.into(),
            date: day.to_string(),
            max_staleness: None,
        };
        Ok(self.inventory().search(request).await?.into_inner().offers)
    }

    pub(crate) async fn availability(&self, ride: &Ride) -> Result<Availability, Status> {
        let request = GetAvailabilityRequest { ride: Some(ride.clone()), max_staleness: None };
        Ok(self.inventory().get_availability(request).await?.into_inner().availability.unwrap())
    }

    /// The exact count of second-class seats.
    pub(crate) async fn left(&self, ride: &Ride) -> u32 {
        self.left_in(ride, "second").await
    }

    /// The count of the first class, which may be this old. `None` if it is not known in a second.
    pub(crate) async fn left_within(&self, ride: &Ride, staleness: Duration) -> Option<u32> {
        let (ride, max_staleness) = (Some(ride.clone()), duration(staleness));
        let mut request = tonic::Request::new(GetAvailabilityRequest { ride, max_staleness });
        request.set_timeout(Duration::from_secs(1));
        let response = self.inventory().get_availability(request).await.ok()?;
        Some(response.into_inner().availability?.classes[0].available)
    }

    /// Waits until the router's copy of the run has that count.
    pub(crate) async fn has_copy_with(&self, ride: &Ride, left: u32) {
        let has = async || self.left_within(ride, 10 * PATIENCE).await.filter(|it| *it == left);
        eventually(&format!("the copy has {left} left"), has).await;
    }

    pub(crate) async fn left_in(&self, ride: &Ride, class: &str) -> u32 {
        let classes = self.availability(ride).await.unwrap().classes;
        classes.iter().find(|it| it.seat_class == class).expect(class).available
    }

    pub(crate) async fn seat_map(
        &self,
        ride: &Ride,
    ) -> Result<Vec<get_seat_map_response::Seat>, Status> {
        let request = GetSeatMapRequest { ride: Some(ride.clone()) };
        Ok(self.inventory().get_seat_map(request).await?.into_inner().seats)
    }

    pub(crate) async fn book(&self, request: BookRequest) -> Result<Booking, Status> {
        Ok(self.inventory().book(request).await?.into_inner().booking.unwrap())
    }

    pub(crate) async fn batch_book(
        &self,
        requests: Vec<BookRequest>,
    ) -> Result<Vec<Result<Booking, Failure>>, Status> {
        use batch_book_response::result::Outcome;
        let results = self.inventory().batch_book(BatchBookRequest { requests }).await?;
        let outcomes =
            results.into_inner().results.into_iter().map(|it| match it.outcome.unwrap() {
                Outcome::Booking(booking) => Ok(booking),
                Outcome::Failure(failure) => Err(failure),
            });
        Ok(outcomes.collect())
    }

    pub(crate) async fn confirm(&self, id: &str) -> Result<Booking, Status> {
        let request = ConfirmRequest { booking_id: id.into() };
        Ok(self.inventory().confirm(request).await?.into_inner().booking.unwrap())
    }

    pub(crate) async fn extend(
        &self,
        id: &str,
        expire_time: Option<prost_types::Timestamp>,
    ) -> Result<Booking, Status> {
        let request = ExtendHoldRequest { booking_id: id.into(), expire_time };
        Ok(self.inventory().extend_hold(request).await?.into_inner().booking.unwrap())
    }

    pub(crate) async fn cancel(&self, id: &str) -> Result<Booking, Status> {
        self.cancel_as(CancelRequest { booking_id: id.into(), all: true, ..Default::default() })
            .await
    }

    pub(crate) async fn cancel_tickets(
        &self,
        id: &str,
        numbers: &[u32],
    ) -> Result<Booking, Status> {
        let (booking_id, ticket_numbers) = (id.into(), numbers.into());
        self.cancel_as(CancelRequest { booking_id, ticket_numbers, ..Default::default() }).await
    }

    pub(crate) async fn cancel_as(&self, request: CancelRequest) -> Result<Booking, Status> {
        Ok(self.inventory().cancel(request).await?.into_inner().booking.unwrap())
    }

    pub(crate) async fn booking(&self, id: &str) -> Result<Booking, Status> {
        let request = GetBookingRequest { booking_id: id.into() };
        Ok(self.inventory().get_booking(request).await?.into_inner().booking.unwrap())
    }

    pub(crate) async fn list(
        &self,
        request: ListBookingsRequest,
    ) -> Result<ListBookingsResponse, Status> {
        Ok(self.inventory().list_bookings(request).await?.into_inner())
    }

    /// Every booking on the run of `ride`, oldest first.
    pub(crate) async fn bookings(&self, ride: &Ride) -> Vec<Booking> {
        self.try_bookings(ride).await.unwrap()
    }

    pub(crate) async fn try_bookings(&self, ride: &Ride) -> Result<Vec<Booking>, Status> {
        let run = self.availability(ride).await?.run;
        let mut request = ListBookingsRequest { run, ..Default::default() };
        let mut bookings = Vec::new();
        loop {
            let page = self.list(request.clone()).await?;
            bookings.extend(page.bookings);
            if page.next_page_token.is_empty() {
                return Ok(bookings);
            }
            request.page_token = page.next_page_token;
        }
    }
}

/// A hold on one second-class seat, under a new request id.
pub(crate) fn hold(ride: &Ride) -> BookRequest {
    static NEXT_ID: AtomicU64 = AtomicU64::new(1);
    BookRequest {
        request_id: format!("request-{}", NEXT_ID.fetch_add(1, Ordering::Relaxed)),
        ride: Some(ride.clone()),
        seat_class: "second".into(),
        ..BookRequest::default()
    }
}

/// The same, sold at once.
pub(crate) fn sale(ride: &Ride) -> BookRequest {
    BookRequest { confirm: true, ..hold(ride) }
}

pub(crate) fn party(ride: &Ride, passengers: &[Passenger]) -> BookRequest {
    BookRequest { passengers: passengers.into(), ..hold(ride) }
}

/// A passenger who wants exactly the place that `label` names, as "2:1A".
pub(crate) fn seat(label: &str) -> Passenger {
    let (car, seat) = label.split_once(':').unwrap();
    Passenger { place: Some(Place { car: car.into(), seat: seat.into() }), ..Passenger::default() }
}

/// "2:1A", or "standing".
pub(crate) fn place(place: &Option<Place>) -> String {
    place.as_ref().map_or("standing".into(), |place| format!("{}:{}", place.car, place.seat))
}

/// The place of each ticket.
pub(crate) fn places(booking: &Booking) -> Vec<String> {
    booking.tickets.iter().flat_map(|ticket| &ticket.seatings).map(|it| place(&it.place)).collect()
}

pub(crate) fn duration(duration: Duration) -> Option<prost_types::Duration> {
    Some(duration.try_into().unwrap())
}
