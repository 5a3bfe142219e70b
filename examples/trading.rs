//! A day at a ticket shop, on the demo railway. `docs/trading.md` explains each step.
//!
//! Start `railstock dev`, and then: `cargo run --example trading -- 127.0.0.1:12306`

mod after_sale;

use std::collections::HashMap;
use std::error::Error;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use railstock_client::api::*;
use railstock_client::{Client, Credentials, Feed};
use tokio::time::timeout;

type Outcome<T> = Result<T, Box<dyn Error>>;

const TIMEOUT: Duration = Duration::from_secs(60);

#[tokio::main]
async fn main() -> Outcome<()> {
    // The client takes any number of routers, and sends each call again until it is decided.
    let client = &Client::connect(std::env::args().skip(1), Credentials::default()).await?;
    let loaded = client.call(GetTimetableRequest::default()).await?;
    let date = loaded.timetable.ok_or("there is no timetable")?.last_date;

    // A real shop stores its order number before it calls, and its cursor after each response.
    let order = format!("order-{:016x}", RandomState::new().hash_one(()));
    let cursor = Feed::new(client, "").next().await?.cursor;

    let [morning, noon] = search(client, &date).await?;
    let ticket = sell(client, for_two(format!("{order}/ticket"), morning)).await?;
    time_out_too_late(client, &ticket).await?;
    let changed = change(client, &ticket, for_two(format!("{order}/change"), noon)).await?;
    let journey = connect(client, format!("{order}/journey"), &date).await?;

    let mut expected =
        vec![(ticket.id, BookingState::Replaced), (changed.id, BookingState::Confirmed)];
    expected.extend(journey.bookings.into_iter().map(|it| (it.id, BookingState::Confirmed)));
    timeout(TIMEOUT, follow(client, cursor, &expected)).await??;
    timeout(TIMEOUT, after_sale::run(client, &order, &date)).await?
}

/// The first two trains that have room.
async fn search(client: &Client, date: &str) -> Outcome<[Offer; 2]> {
    let request = SearchRequest {
        origin: "Amberley".into(),
        destination: "Juniper".into(),
        date: date.into(),
        ..Default::default()
    };
    let found = client.call(request).await?;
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
async fn sell(client: &Client, request: BookRequest) -> Outcome<Booking> {
    let held = client.call(request.clone()).await?.booking.unwrap_or_default();
    assert_eq!((held.state(), held.tickets.len()), (BookingState::Held, 2));
    // A shop that had crashed here would send the request again, and get the same booking.
    let again = client.call(request).await?;
    assert_eq!(again.booking.unwrap_or_default().id, held.id);

    pay(&held.id);
    let confirm = ConfirmRequest { booking_id: held.id, ..Default::default() };
    // HOLD_EXPIRED here would mean: give the money back.
    let sold = client.call(confirm).await?.booking.unwrap_or_default();
    assert_eq!(sold.state(), BookingState::Confirmed);
    println!("Sold {} on {}", sold.id, sold.train);
    Ok(sold)
}

/// Where a real shop charges the card, with the id as the payment's idempotency key.
fn pay(id: &str) {
    println!("Took payment for {id}");
}

/// The shop's payment timer fires after the payment came in. The ticket must stand.
async fn time_out_too_late(client: &Client, ticket: &Booking) -> Outcome<()> {
    let request = CancelRequest {
        booking_id: ticket.id.clone(),
        all: true,
        unless_confirmed: true,
        ..Default::default()
    };
    let outcome = client.call(request).await;
    let refusal = outcome.err().ok_or("a paid ticket was cancelled")?;
    assert_eq!(refusal.reason(), Some("WRONG_STATE"));
    Ok(())
}

/// A change is a sale that names the old booking, which stands until the new one is confirmed.
async fn change(client: &Client, old: &Booking, request: BookRequest) -> Outcome<Booking> {
    let new = sell(client, BookRequest { replaces: old.id.clone(), ..request }).await?;
    let lookup = GetBookingRequest { booking_id: old.id.clone(), ..Default::default() };
    let old = client.call(lookup).await?.booking.unwrap_or_default();
    assert_eq!((old.state(), &old.replaced_by), (BookingState::Replaced, &new.id));
    println!("It replaced {}", old.id);
    Ok(new)
}

/// No train goes from Amberley to Fenmere, so this sells two, both or neither.
async fn connect(client: &Client, request_id: String, date: &str) -> Outcome<Journey> {
    let search = SearchTransfersRequest {
        origin: "Amberley".into(),
        destination: "Fenmere".into(),
        date: date.into(),
        ..Default::default()
    };
    let found = client.call(search).await?;
    let itinerary = found.itineraries.into_iter().find(|it| it.offers.iter().all(has_room));
    let offers = itinerary.ok_or("no connection has room")?.offers;
    let parts = offers.into_iter().map(|offer| book_journey_request::Part {
        ride: offer.ride,
        seat_class: "second".into(),
        count: 2,
        ..Default::default()
    });
    let request = BookJourneyRequest { request_id, parts: parts.collect(), ..Default::default() };
    let held = client.call(request).await?.journey.unwrap_or_default();
    assert_eq!((held.state(), held.bookings.len()), (BookingState::Held, 2));

    pay(&held.id);
    let confirm = ConfirmJourneyRequest { journey_id: held.id, ..Default::default() };
    let sold = client.call(confirm).await?.journey.unwrap_or_default();
    assert_eq!(sold.state(), BookingState::Confirmed);
    println!("Sold {} on {} and {}", sold.id, sold.bookings[0].train, sold.bookings[1].train);
    Ok(sold)
}

/// Builds a ledger from the feed alone, until it agrees with what the shop was told.
async fn follow(
    client: &Client,
    cursor: String,
    expected: &[(String, BookingState)],
) -> Outcome<()> {
    let mut ledger = HashMap::<String, Booking>::new();
    let mut feed = Feed::new(client, cursor);
    while expected.iter().any(|(id, state)| ledger.get(id).map(Booking::state) != Some(*state)) {
        // CURSOR_EXPIRED here would mean: reconcile.
        for booking in feed.next().await?.bookings {
            // A change may come twice, or after a later one.
            if ledger.get(&booking.id).is_none_or(|known| known.version < booking.version) {
                ledger.insert(booking.id.clone(), booking);
            }
        }
    }
    println!("The feed agrees on all {} bookings", expected.len());
    Ok(())
}
