//! A day at a ticket shop, on the demo railway. `docs/trading.md` explains each step.
//!
//! Start `railstock dev`, and then: `cargo run --example trading -- 127.0.0.1:12306`

use std::collections::HashMap;
use std::error::Error;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use railstock_proto::api::inventory_service_client::InventoryServiceClient;
use railstock_proto::api::timetable_service_client::TimetableServiceClient;
use railstock_proto::api::*;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Response, Status};
use tonic_types::StatusExt;

type Client = InventoryServiceClient<Channel>;
type Outcome<T> = Result<T, Box<dyn Error>>;

#[tokio::main]
async fn main() -> Outcome<()> {
    let address = std::env::args().nth(1).ok_or("give a router's address, as HOST:PORT")?;
    let channel = Endpoint::from_shared(format!("http://{address}"))?
        .connect_timeout(Duration::from_secs(5))
        .timeout(Duration::from_secs(15))
        .connect_lazy();
    let mut timetables = TimetableServiceClient::new(channel.clone());
    let loaded =
        retry(async || timetables.get_timetable(GetTimetableRequest::default()).await).await?;
    let date = loaded.timetable.ok_or("there is no timetable")?.last_date;
    let client = &mut Client::new(channel);

    // A real shop stores its order number before it calls, and its cursor after each response.
    let order = format!("order-{:016x}", random());
    let mut feed =
        retry(async || client.watch_bookings(WatchBookingsRequest::default()).await).await?;
    let cursor = feed.message().await?.ok_or("the feed ended")?.cursor;
    drop(feed);

    let [morning, noon] = search(client, &date).await?;
    let ticket = sell(client, for_two(format!("{order}/ticket"), morning)).await?;
    time_out_too_late(client, &ticket).await?;
    let changed = change(client, &ticket, for_two(format!("{order}/change"), noon)).await?;
    let journey = connect(client, format!("{order}/journey"), &date).await?;

    let mut expected =
        vec![(ticket.id, BookingState::Replaced), (changed.id, BookingState::Confirmed)];
    expected.extend(journey.bookings.into_iter().map(|it| (it.id, BookingState::Confirmed)));
    tokio::time::timeout(Duration::from_secs(60), follow(client, cursor, &expected)).await?
}

/// Sends the same request until it is decided. If this gives up, the outcome is still unknown.
async fn retry<T>(mut call: impl AsyncFnMut() -> Result<Response<T>, Status>) -> Result<T, Status> {
    for attempt in 0..7 {
        match call().await {
            Err(status) if is_transient(&status) => {
                let asked = status.get_details_retry_info().and_then(|info| info.retry_delay);
                let backoff = Duration::from_millis(random() % (200 << attempt));
                tokio::time::sleep(asked.unwrap_or_default() + backoff).await;
            }
            decided => return decided.map(Response::into_inner),
        }
    }
    call().await.map(Response::into_inner)
}

fn is_transient(status: &Status) -> bool {
    use Code::{Cancelled, DeadlineExceeded, ResourceExhausted, Unavailable};
    // tonic reports its own timeout as CANCELLED, and a broken connection under various codes.
    matches!(status.code(), Unavailable | DeadlineExceeded | Cancelled | ResourceExhausted)
        || status.source().is_some()
}

/// The first two trains that have room.
async fn search(client: &mut Client, date: &str) -> Outcome<[Offer; 2]> {
    let request = SearchRequest {
        origin: "Amberley".into(),
        destination: "Juniper".into(),
        date: date.into(),
        ..Default::default()
    };
    let found = retry(async || client.search(request.clone()).await).await?;
    println!("{} trains go from Amberley to Juniper on {date}", found.offers.len());
    let offers: Vec<_> = found.offers.into_iter().filter(has_room).take(2).collect();
    Ok(offers.try_into().map_err(|_| "fewer than two trains have room")?)
}

fn has_room(offer: &Offer) -> bool {
    let mut classes = offer.availability.iter().flat_map(|it| &it.classes);
    classes.any(|class| class.seat_class == "second" && class.available >= 2)
}

fn for_two(request_id: String, offer: Offer) -> BookRequest {
    let seat_class = "second".into();
    BookRequest { request_id, ride: offer.ride, seat_class, count: 2, ..Default::default() }
}

/// Hold, pay, confirm.
async fn sell(client: &mut Client, request: BookRequest) -> Outcome<Booking> {
    let held = retry(async || client.book(request.clone()).await).await?;
    let held = held.booking.unwrap_or_default();
    assert_eq!((held.state(), held.tickets.len()), (BookingState::Held, 2));
    // A shop that had crashed here would send the request again, and get the same booking.
    let again = retry(async || client.book(request.clone()).await).await?;
    assert_eq!(again.booking.unwrap_or_default().id, held.id);

    pay(&held.id);
    let confirm = ConfirmRequest { booking_id: held.id, ..Default::default() };
    // HOLD_EXPIRED here would mean: give the money back.
    let sold = retry(async || client.confirm(confirm.clone()).await).await?;
    let sold = sold.booking.unwrap_or_default();
    assert_eq!(sold.state(), BookingState::Confirmed);
    println!("Sold {} on {}", sold.id, sold.train);
    Ok(sold)
}

/// Where a real shop charges the card, with the id as the payment's idempotency key.
fn pay(id: &str) {
    println!("Took payment for {id}");
}

/// The shop's payment timer fires after the payment came in. The ticket must stand.
async fn time_out_too_late(client: &mut Client, ticket: &Booking) -> Outcome<()> {
    let request = CancelRequest {
        booking_id: ticket.id.clone(),
        all: true,
        unless_confirmed: true,
        ..Default::default()
    };
    let outcome = retry(async || client.cancel(request.clone()).await).await;
    let refusal = outcome.err().ok_or("a paid ticket was cancelled")?;
    assert_eq!(refusal.get_details_error_info().ok_or(refusal)?.reason, "WRONG_STATE");
    Ok(())
}

/// A change is a sale that names the old booking, which stands until the new one is confirmed.
async fn change(client: &mut Client, old: &Booking, request: BookRequest) -> Outcome<Booking> {
    let new = sell(client, BookRequest { replaces: old.id.clone(), ..request }).await?;
    let lookup = GetBookingRequest { booking_id: old.id.clone(), ..Default::default() };
    let old = retry(async || client.get_booking(lookup.clone()).await).await?;
    let old = old.booking.unwrap_or_default();
    assert_eq!((old.state(), &old.replaced_by), (BookingState::Replaced, &new.id));
    println!("It replaced {}", old.id);
    Ok(new)
}

/// No train goes from Amberley to Fenmere, so this sells two, both or neither.
async fn connect(client: &mut Client, request_id: String, date: &str) -> Outcome<Journey> {
    let search = SearchTransfersRequest {
        origin: "Amberley".into(),
        destination: "Fenmere".into(),
        date: date.into(),
        ..Default::default()
    };
    let found = retry(async || client.search_transfers(search.clone()).await).await?;
    let itinerary = found.itineraries.into_iter().find(|it| it.offers.iter().all(has_room));
    let offers = itinerary.ok_or("no connection has room")?.offers;
    let parts = offers.into_iter().map(|offer| book_journey_request::Part {
        ride: offer.ride,
        seat_class: "second".into(),
        count: 2,
        ..Default::default()
    });
    let request = BookJourneyRequest { request_id, parts: parts.collect(), ..Default::default() };
    let held = retry(async || client.book_journey(request.clone()).await).await?;
    let held = held.journey.unwrap_or_default();
    assert_eq!((held.state(), held.bookings.len()), (BookingState::Held, 2));

    pay(&held.id);
    let confirm = ConfirmJourneyRequest { journey_id: held.id, ..Default::default() };
    let sold = retry(async || client.confirm_journey(confirm.clone()).await).await?;
    let sold = sold.journey.unwrap_or_default();
    assert_eq!(sold.state(), BookingState::Confirmed);
    println!("Sold {} on {} and {}", sold.id, sold.bookings[0].train, sold.bookings[1].train);
    Ok(sold)
}

/// Builds a ledger from the feed alone, until it agrees with what the shop was told.
async fn follow(
    client: &mut Client,
    cursor: String,
    expected: &[(String, BookingState)],
) -> Outcome<()> {
    let mut ledger = HashMap::<String, Booking>::new();
    let mut request = WatchBookingsRequest { cursor, ..Default::default() };
    loop {
        // CURSOR_EXPIRED here would mean: reconcile.
        let mut feed = retry(async || client.watch_bookings(request.clone()).await).await?;
        loop {
            let response = match feed.message().await {
                Ok(Some(response)) => response,
                Err(status) if !is_transient(&status) => return Err(status.into()),
                _ => break,
            };
            for booking in response.bookings {
                // A change may come twice, or after a later one.
                if ledger.get(&booking.id).is_none_or(|known| known.version < booking.version) {
                    ledger.insert(booking.id.clone(), booking);
                }
            }
            request.cursor = response.cursor;
            if expected.iter().all(|(id, state)| ledger.get(id).map(Booking::state) == Some(*state))
            {
                println!("The feed agrees on all {} bookings", expected.len());
                return Ok(());
            }
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

fn random() -> u64 {
    RandomState::new().hash_one(())
}
