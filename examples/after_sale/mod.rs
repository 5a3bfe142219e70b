//! What can follow a sale: one passenger changes train, the railway disrupts the others, and a
//! customer waits for a place.

use std::time::{Duration, SystemTime};

use railstock_client::api::operations_service_client::OperationsServiceClient;
use railstock_client::api::update_run_request::change::Kind;
use railstock_client::api::update_run_request::{Change, Stretch};
use railstock_client::api::*;
use railstock_client::{Client, Feed};

use super::Outcome;

pub(super) async fn run(client: &Client, order: &str, date: &str) -> Outcome<()> {
    let rides = ["X2", "X4"].map(|train| Ride {
        train: train.into(),
        date: date.into(),
        origin: "Juniper".into(),
        destination: "Cloverdale".into(),
        ..Default::default()
    });
    let family = buy(client, for_named(order, "family", &rides[0], &["ann", "bo", "cy"])).await?;
    change_one_ticket(client, &family, for_named(order, "one", &rides[1], &["bo"])).await?;
    disrupt(client, order, family.run.clone()).await?;
    find_replacement(client, &family).await?;
    wait(client, order, rides).await
}

fn for_named(order: &str, step: &str, ride: &Ride, names: &[&str]) -> BookRequest {
    let passenger = |name| Passenger { id: format!("{order}/{name}"), ..Default::default() };
    BookRequest {
        request_id: format!("{order}/{step}"),
        ride: Some(ride.clone()),
        seat_class: "second".into(),
        passengers: names.iter().map(passenger).collect(),
        ..Default::default()
    }
}

/// These customers have already paid.
async fn buy(client: &Client, request: BookRequest) -> Outcome<Booking> {
    Ok(client.call(BookRequest { confirm: true, ..request }).await?.booking.unwrap_or_default())
}

async fn read(client: &Client, id: &str) -> Outcome<Booking> {
    let request = GetBookingRequest { booking_id: id.into(), ..Default::default() };
    Ok(client.call(request).await?.booking.unwrap_or_default())
}

/// Without `replaces_tickets`, the whole family would give up its tickets.
async fn change_one_ticket(client: &Client, family: &Booking, request: BookRequest) -> Outcome<()> {
    let change = BookRequest { replaces: family.id.clone(), replaces_tickets: vec![2], ..request };
    let new = buy(client, change).await?;
    let old = read(client, &family.id).await?;
    assert_eq!((old.state(), &old.tickets[1].replaced_by), (BookingState::Confirmed, &new.id));
    println!("Ticket 2 of {} is now {} on {}", old.id, new.id, new.train);
    Ok(())
}

/// This is the railway's part, which a shop's token may not play.
async fn disrupt(client: &Client, order: &str, run: Option<RunId>) -> Outcome<()> {
    let update = |step, kind| UpdateRunRequest {
        request_id: format!("{order}/{step}"),
        run: run.clone(),
        changes: vec![Change { kind: Some(kind), ..Default::default() }],
        allow_displacement: true,
        ..Default::default()
    };
    client.call(update("skip", Kind::SkipStop("Cloverdale".into()))).await?;
    let request = ReaccommodateRequest {
        request_id: format!("{order}/rebook"),
        runs: Vec::from_iter(run.clone()),
        ..Default::default()
    };
    let mut operations = OperationsServiceClient::new(client.channel());
    let mut responses = operations.reaccommodate(request).await?.into_inner();
    while let Some(response) = responses.message().await? {
        assert!(response.results.iter().all(|it| it.failure.is_none()), "a party is left over");
    }
    client.call(update("reinstate", Kind::Reinstate(Stretch::default()))).await?;
    Ok(())
}

/// A real shop hears of both bookings from the feed, and issues the new tickets.
async fn find_replacement(client: &Client, family: &Booking) -> Outcome<()> {
    let old = read(client, &family.id).await?;
    assert_eq!(old.state(), BookingState::Replaced);
    let new = read(client, &old.replaced_by).await?;
    assert_eq!((new.state(), new.tickets.len()), (BookingState::Confirmed, 2));
    println!("The railway moved the other two from {} to {}", old.train, new.train);
    Ok(())
}

/// Two tours fill first class. A customer waits for either train, and the second tour cancels.
async fn wait(client: &Client, order: &str, rides: [Ride; 2]) -> Outcome<()> {
    let tours = [fill(client, order, &rides[0]).await?, fill(client, order, &rides[1]).await?];
    let mut feed = Feed::new(client, "");
    // The feed starts with its first response, which must come before the wait.
    feed.next().await?;

    let now = client.call(GetTimetableRequest::default()).await?.now.unwrap_or_default();
    let option =
        |ride| WaitOption { ride: Some(ride), seat_class: "first".into(), ..Default::default() };
    let request = JoinWaitlistRequest {
        request_id: format!("{order}/wait"),
        options: rides.map(option).into(),
        wait_until: Some((SystemTime::try_from(now)? + Duration::from_secs(3600)).into()),
        confirm: true,
        ..Default::default()
    };
    let wait = client.call(request).await?.wait.unwrap_or_default();
    assert_eq!(wait.state(), BookingState::Waitlisted);

    cancel(client, &tours[1]).await?;
    let is_served = |it: &Booking| it.wait_id == wait.id && it.state() == BookingState::Confirmed;
    let served = loop {
        if let Some(booking) = feed.next().await?.bookings.into_iter().find(is_served) {
            break booking;
        }
    };
    assert_eq!(served.run, tours[1].run);
    println!("The wait {} was served on {}", wait.id, served.train);
    cancel(client, &tours[0]).await
}

/// Sells all that is left of first class.
async fn fill(client: &Client, order: &str, ride: &Ride) -> Outcome<Booking> {
    let query = GetAvailabilityRequest { ride: Some(ride.clone()), ..Default::default() };
    let classes = client.call(query).await?.availability.unwrap_or_default().classes;
    let first = classes.into_iter().find(|it| it.seat_class == "first").unwrap_or_default();
    let request = for_named(order, "tour", ride, &[]);
    buy(client, BookRequest { seat_class: first.seat_class, count: first.available, ..request })
        .await
}

async fn cancel(client: &Client, booking: &Booking) -> Outcome<()> {
    let request = CancelRequest { booking_id: booking.id.clone(), all: true, ..Default::default() };
    client.call(request).await?;
    Ok(())
}
