//! Named tokens: what one seller can see of another, and what it can do to it.

use std::fs;

use railstock_client::{Call, Client, Error, Feed};
use railstock_proto::api::*;

use crate::support::railway::Day;
use crate::support::{self, Secrets, Secured, eventually, grown};

async fn cluster() -> Secured {
    let secrets = Secrets::new();
    secrets.add_token("alpha", "trade name=alpha");
    secrets.add_token("alpha-kiosk", "read name=alpha");
    secrets.add_token("beta", "trade name=beta holds=3");
    secrets.add_token("slow", "trade name=slow rate=1");
    secrets.add_token("staff", "staff name=li");
    secrets.add_token("wang", "operate name=wang");
    Secured::with(secrets, 1, &[]).await
}

fn hold(id: &str, days: i32) -> BookRequest {
    BookRequest {
        request_id: id.into(),
        ..grown(support::hold(&Day::from_today(days).ride("G1", "NOR", "SEA")))
    }
}

fn journey(id: &str, days: i32) -> BookJourneyRequest {
    let rides = [days, days + 1].map(|days| Day::from_today(days).ride("G1", "NOR", "SEA"));
    BookJourneyRequest { request_id: id.into(), ..grown(support::journey(&rides.each_ref())) }
}

async fn book(client: &Client, request: BookRequest) -> Booking {
    client.call(request).await.unwrap().booking.unwrap()
}

/// It is tried as a unary call, and on the stream if that carries it.
async fn assert_refused(
    client: &Client,
    request: impl Call<Response: std::fmt::Debug> + Clone,
    reason: &str,
) -> Error {
    let streamed = client.call(request.clone()).await.unwrap_err();
    let unary = client.clone().with_stream(false).call(request).await.unwrap_err();
    assert_eq!([streamed.reason(), unary.reason()], [Some(reason); 2], "{streamed}; {unary}");
    unary
}

async fn listed(client: &Client, request: ListBookingsRequest) -> Vec<String> {
    client.call(request).await.unwrap().bookings.into_iter().map(|it| it.id).collect()
}

#[tokio::test]
async fn a_seller_sees_and_changes_only_its_own() {
    let cluster = cluster().await;
    let [alpha, beta, unnamed, staff] =
        ["alpha", "beta", "trade", "staff"].map(|it| cluster.client(it));
    let mut feeds = [&beta, &staff].map(|client| Feed::new(client, ""));
    for feed in &mut feeds {
        feed.next().await.unwrap();
    }
    let held = book(&alpha, hold("1", 2)).await;
    let sold = book(&alpha, BookRequest { confirm: true, ..hold("2", 2) }).await;
    let trip = alpha.call(journey("3", 4)).await.unwrap().journey.unwrap();
    let (own, unnamed_own) = (book(&beta, hold("1", 2)).await, book(&unnamed, hold("1", 2)).await);
    assert_eq!(
        [&held, &own, &unnamed_own, &trip.bookings[1]].map(|it| &*it.seller),
        ["alpha", "beta", "", "alpha"]
    );
    assert_eq!(
        (book(&alpha, hold("1", 2)).await, book(&beta, hold("1", 2)).await),
        (held.clone(), own.clone())
    );

    let unknown = "UNKNOWN_BOOKING";
    for other in [&held, &sold, &unnamed_own, &trip.bookings[0], &trip.bookings[1]] {
        let booking_id = || other.id.clone();
        assert_refused(&beta, GetBookingRequest { booking_id: booking_id() }, unknown).await;
        assert_refused(&beta, ConfirmRequest { booking_id: booking_id() }, unknown).await;
        let expire_time = held.expire_time;
        assert_refused(&beta, ExtendHoldRequest { booking_id: booking_id(), expire_time }, unknown)
            .await;
        let cancel = CancelRequest { booking_id: booking_id(), all: true, ..Default::default() };
        assert_refused(&beta, cancel, unknown).await;
        for days in [2, 7] {
            let change =
                BookRequest { replaces: booking_id(), confirm: true, ..hold(&other.id, days) };
            assert_refused(&beta, change, unknown).await;
        }
        let seen = staff.call(GetBookingRequest { booking_id: booking_id() }).await.unwrap();
        assert_eq!(seen.booking.as_ref(), Some(other));
    }
    let journey_id = || trip.id.clone();
    assert_refused(&beta, GetJourneyRequest { journey_id: journey_id() }, unknown).await;
    assert_refused(&beta, ConfirmJourneyRequest { journey_id: journey_id() }, unknown).await;
    assert_refused(
        &beta,
        CancelJourneyRequest { journey_id: journey_id(), ..Default::default() },
        unknown,
    )
    .await;
    let confirmed = alpha.call(ConfirmJourneyRequest { journey_id: journey_id() }).await.unwrap();
    assert_eq!(confirmed.journey.unwrap().state(), BookingState::Confirmed);

    let all = ListBookingsRequest { run: held.run.clone(), ..Default::default() };
    let first = ListBookingsRequest { request_id: "1".into(), ..all.clone() };
    let alphas = ListBookingsRequest { seller: "alpha".into(), ..first.clone() };
    assert_eq!(listed(&beta, all.clone()).await, [&*own.id]);
    assert_eq!(listed(&beta, first.clone()).await, [&*own.id]);
    assert_eq!(listed(&unnamed, first).await, [&*unnamed_own.id]);
    assert_eq!(listed(&staff, alphas.clone()).await, [&*held.id]);
    assert_refused(&beta, alphas, "PERMISSION_DENIED").await;
    assert_eq!(listed(&unnamed, all).await.len(), 4);

    let last = book(&beta, hold("last", 2)).await;
    let mut sellers = [Vec::new(), Vec::new()];
    for (feed, sellers) in feeds.iter_mut().zip(&mut sellers) {
        let mut bookings = Vec::<Booking>::new();
        while !bookings.contains(&last) {
            bookings.extend(feed.next().await.unwrap().bookings);
        }
        sellers.extend(bookings.into_iter().map(|it| it.seller));
    }
    assert_eq!(sellers[0], ["beta", "beta"]);
    assert!(sellers[1].contains(&"alpha".into()) && sellers[1].contains(&String::new()));
}

#[tokio::test]
async fn a_seller_follows_a_change_that_another_caller_made_to_its_booking() {
    let cluster = cluster().await;
    let [alpha, unnamed] = ["alpha", "trade"].map(|it| cluster.client(it));
    let old = book(&alpha, BookRequest { confirm: true, ..hold("old", 2) }).await;
    let new = book(&unnamed, BookRequest { replaces: old.id.clone(), ..hold("new", 3) }).await;
    let cancel = CancelRequest { booking_id: old.id.clone(), all: true, ..Default::default() };
    assert_refused(&alpha, cancel, "WRONG_STATE").await;
    unnamed.call(ConfirmRequest { booking_id: new.id }).await.unwrap();
    let old = alpha.call(GetBookingRequest { booking_id: old.id }).await.unwrap().booking.unwrap();
    assert_eq!(old.state(), BookingState::Replaced);
}

#[tokio::test]
async fn a_seller_keeps_to_its_holds_and_its_rate() {
    let cluster = cluster().await;
    let [alpha, beta, slow] = ["alpha", "beta", "slow"].map(|it| cluster.client(it));
    let held = book(&beta, BookRequest { count: 3, ..hold("1", 3) }).await;
    let refused = assert_refused(&beta, hold("2", 3), "TOO_MANY_HOLDS").await;
    assert!(refused.to_string().contains("its limit is 3"), "{refused}");
    assert_refused(&beta, journey("3", 2), "TOO_MANY_HOLDS").await;
    book(&beta, BookRequest { confirm: true, ..hold("4", 3) }).await;
    book(&beta, BookRequest { count: 3, ..hold("5", 2) }).await;
    beta.call(ConfirmRequest { booking_id: held.id }).await.unwrap();
    book(&beta, hold("6", 3)).await;

    // The batch takes ten minutes of its rate.
    let rides = vec![hold("", 3).ride.unwrap(); 600];
    slow.call(BatchGetAvailabilityRequest { rides, ..Default::default() }).await.unwrap();
    let refused = assert_refused(&slow, hold("1", 3), "OVERLOADED").await;
    assert!(refused.to_string().contains("rate of 1 "), "{refused}");
    book(&alpha, hold("1", 3)).await;
}

#[tokio::test]
async fn counts_are_the_sellers_own_and_history_names_who_made_them_so() {
    let cluster = cluster().await;
    let day = Day::from_today(2).to_string();
    let allot = [
        "run",
        "G1",
        &day,
        "--reserve",
        "agency,count=5,class=second,seller=alpha",
        "--reason",
        "contract 7",
    ];
    assert!(cluster.command("staff", &allot).failure().contains("PERMISSION_DENIED"));
    cluster.command("wang", &allot).success();
    for max_staleness in [None, Some(prost_types::Duration { seconds: 60, nanos: 0 })] {
        for (token, left) in
            [("alpha", 20), ("alpha-kiosk", 20), ("beta", 15), ("staff", 15), ("read", 15)]
        {
            let request = GetAvailabilityRequest {
                ride: hold("", 2).ride,
                max_staleness,
                ..Default::default()
            };
            let classes =
                cluster.client(token).call(request).await.unwrap().availability.unwrap().classes;
            assert_eq!(classes[1].available, left, "{token}");
        }
    }
    let history = cluster.command("staff", &["run", "G1", &day, "--history"]).success();
    let what =
        ", by wang: contract 7\n  put reserve agency: 5 places from 2:4A to 2:4F, for seller alpha";
    assert!(history.contains(what), "{history}");
}

#[tokio::test]
async fn a_feed_ends_when_its_token_becomes_another_sellers() {
    let cluster = cluster().await;
    let mut feed = Feed::new(&cluster.client("alpha"), "");
    feed.next().await.unwrap();
    let tokens = cluster.secrets.read("tokens").replace("name=alpha", "name=gamma");
    fs::write(cluster.secrets.path("tokens"), tokens).unwrap();
    let ended = eventually("the feed ends", async || feed.next().await.err()).await;
    assert_eq!(ended.reason(), Some("UNAUTHENTICATED"));
}
