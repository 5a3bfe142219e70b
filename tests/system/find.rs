//! FindBookings: by passenger id or reference, wherever the bookings are and however they got there.

use std::time::Duration;

use railstock_client::{Client, Error};
use railstock_proto::api::inventory_service_client::InventoryServiceClient;
use railstock_proto::api::update_tickets_request::Update;
use railstock_proto::api::{self, FindBookingsRequest};
use railstock_proto::v1::{BookJourneyRequest, BookRequest, Passenger, Ride};

use crate::support::railway::Day;
use crate::support::*;

fn of_passenger(id: &str) -> FindBookingsRequest {
    FindBookingsRequest { passenger_id: id.into(), ..Default::default() }
}

fn with_reference(reference: &str) -> FindBookingsRequest {
    FindBookingsRequest { reference: reference.into(), ..Default::default() }
}

/// The ids on each page.
async fn pages(
    client: &Client,
    mut request: FindBookingsRequest,
) -> Result<Vec<Vec<String>>, Error> {
    let mut pages = Vec::new();
    loop {
        let page = client.call(request.clone()).await?;
        pages.push(page.bookings.into_iter().map(|it| it.id).collect());
        if page.next_page_token.is_empty() {
            return Ok(pages);
        }
        request.page_token = page.next_page_token;
    }
}

async fn found(client: &Client, request: FindBookingsRequest) -> Vec<String> {
    pages(client, request).await.unwrap().concat()
}

fn named(ride: &Ride, passenger: &str, reference: &str) -> BookRequest {
    let passengers = vec![Passenger { id: passenger.into(), ..Default::default() }];
    BookRequest { passengers, reference: reference.into(), ..sale(ride) }
}

async fn book_all(api: &Api, requests: Vec<BookRequest>) -> Vec<String> {
    api.batch_book(requests).await.unwrap().into_iter().map(|it| it.unwrap().id).collect()
}

/// Sells ann a ticket on enough runs that every shard has some. The latest comes first.
async fn book_ann(api: &Api) -> Vec<String> {
    let rides = (2..42).rev().map(|day| Day::from_today(day).ride("G1", "NOR", "SEA"));
    book_all(api, rides.map(|ride| named(&ride, "ann", "")).collect()).await
}

/// Has the shard write checkpoints and trim its log, and so evict the runs that are not in use.
#[tokio::test]
async fn bookings_are_found_in_every_state_by_the_whole_key() {
    let desk = Desk::open();
    let (single, next) = (desk.ride("G3", "EAS", "SEA"), desk.day.next().ride("G1", "NOR", "SEA"));
    let cancelled = desk.book(named(&single, "find-ann", "find-1")).await.unwrap().id;
    desk.cancel(&cancelled).await.unwrap();
    let other = desk.book(named(&single, "find-anna", "find-ann")).await.unwrap().id;
    let wait_until = waiter(&single).wait_until;
    let waiting = BookRequest { wait_until, ..named(&single, "find-ann", "") };
    let waiting = desk.book(waiting).await.unwrap().id;
    let ids = ["find-bo", "find-ann"].map(|id| Passenger { id: id.into(), ..Default::default() });
    let held = desk.book(party(&next, &ids)).await.unwrap().id;

    let bookings = desk.client.call(of_passenger("find-ann")).await.unwrap().bookings;
    assert_eq!(Vec::from_iter(bookings.iter().map(|it| &it.id)), [&held, &cancelled, &waiting]);
    for booking in bookings {
        let request = api::GetBookingRequest { booking_id: booking.id.clone() };
        assert_eq!(desk.client.call(request).await.unwrap().booking, Some(booking));
    }
    assert_eq!(found(&desk.client, with_reference("find-1")).await, [cancelled]);
    assert_eq!(found(&desk.client, with_reference("find-ann")).await, [other]);
    for missing in ["find-an", "FIND-ANN", "find-1"] {
        assert_eq!(pages(&desk.client, of_passenger(missing)).await.unwrap(), [[""; 0]]);
    }
}

#[tokio::test]
async fn each_part_of_a_journey_is_found_and_nothing_of_one_that_was_refused() {
    let desk = Desk::open();
    let rides = [desk.ride("G1", "NOR", "RIV"), desk.day.next().ride("G3", "RIV", "SEA")];
    let trip =
        || BookJourneyRequest { reference: "find-trip".into(), ..journey(&rides.each_ref()) };
    let parts = desk.book_journey(trip()).await.unwrap().bookings;
    assert_refused(desk.book_journey(trip()).await, "SOLD_OUT");
    assert_eq!(
        found(&desk.client, with_reference("find-trip")).await,
        [&*parts[1].id, &parts[0].id]
    );
}

#[tokio::test]
async fn a_ticket_is_found_by_the_name_that_it_has_now() {
    let desk = Desk::open();
    let booking_id = desk.book(sale(&desk.ride("G1", "NOR", "SEA"))).await.unwrap().id;
    for name in ["find-old", "find-new"] {
        let update = Update { ticket_number: 1, passenger_id: Some(name.into()), place: None };
        let (booking_id, updates) = (booking_id.clone(), vec![update]);
        let request = api::UpdateTicketsRequest { booking_id, updates, expected_version: None };
        let renamed = desk.client.call(request).await.unwrap().booking.unwrap();
        assert_eq!(found(&desk.client, of_passenger(name)).await, [renamed.id]);
    }
    assert_eq!(found(&desk.client, of_passenger("find-old")).await, [""; 0]);
}

#[tokio::test]
async fn pages_of_any_size_give_each_booking_once() {
    let desk = Desk::open();
    let (small, large) = (desk.day.next().ride("G1", "NOR", "SEA"), desk.ride("G11", "VI1", "VI2"));
    let tour = |ride| BookRequest { reference: "find-tour".into(), ..sale(ride) };
    let mut ids = book_all(&desk, vec![tour(&small), tour(&small), tour(&large)]).await;
    // One read of a run stops short of the next match.
    for _ in 0..3 {
        book_all(&desk, (0..700).map(|_| sale(&large)).collect()).await;
    }
    ids.extend(book_all(&desk, vec![tour(&large), tour(&large), tour(&large)]).await);

    for page_size in 1..=7 {
        let request = FindBookingsRequest { page_size, ..with_reference("find-tour") };
        let expected = Vec::from_iter(ids.chunks(page_size as usize));
        assert_eq!(pages(&desk.client, request).await.unwrap(), expected);
    }
}

#[tokio::test]
async fn a_bad_request_is_told_what_is_wrong() {
    let (desk, ann) = (Desk::open(), of_passenger("ann"));
    let token = |token: &str| FindBookingsRequest { page_token: token.into(), ..ann.clone() };
    for (request, reason, words) in [
        (FindBookingsRequest::default(), "INVALID_FIELD", "passenger_id or reference"),
        (FindBookingsRequest { reference: "1".into(), ..ann.clone() }, "INVALID_FIELD", "not both"),
        (of_passenger(&"x".repeat(129)), "LIMIT_EXCEEDED", "passenger_id"),
        (with_reference(&"x".repeat(257)), "LIMIT_EXCEEDED", "reference"),
        (FindBookingsRequest { page_size: 1_001, ..ann.clone() }, "LIMIT_EXCEEDED", "page_size"),
        (
            FindBookingsRequest { seller: "x".repeat(129), ..ann.clone() },
            "LIMIT_EXCEEDED",
            "seller",
        ),
        (token("7"), "INVALID_FIELD", "page_token"),
        (token("2026-13-01.t1.0"), "INVALID_FIELD", "page_token"),
    ] {
        let error = desk.client.call(request).await.unwrap_err();
        assert_eq!(error.reason(), Some(reason), "{error}");
        assert!(error.to_string().contains(words), "{error}");
    }
}

#[tokio::test]
async fn a_seller_finds_only_its_own_by_the_api_and_in_the_console() {
    let secrets = Secrets::new();
    for (file, line) in
        [("alpha", "trade name=alpha"), ("beta", "trade name=beta"), ("staff", "staff")]
    {
        secrets.add_token(file, line);
    }
    let mut cluster = Secured::with(secrets, 1, &[]).await;
    let mut sold = Vec::new();
    for (token, day) in [("beta", 5), ("beta", 4), ("alpha", 3), ("trade", 2)] {
        let request = named(&Day::from_today(day).ride("G1", "NOR", "SEA"), "ann", "");
        let request: api::BookRequest = grown(request);
        sold.push(cluster.client(token).call(request).await.unwrap().booking.unwrap());
    }
    let ids = Vec::from_iter(sold.iter().map(|it| it.id.clone()));
    let [alpha, staff] = ["alpha", "staff"].map(|it| cluster.client(it));
    let of = |seller: &str| FindBookingsRequest {
        seller: seller.into(),
        page_size: 1,
        ..of_passenger("ann")
    };

    // Not even an empty page shows that another seller has sold to her.
    assert_eq!(pages(&alpha, of("")).await.unwrap(), [&ids[2..3]]);
    assert_eq!(found(&alpha, of("alpha")).await, ids[2..3]);
    assert_eq!(alpha.call(of("beta")).await.unwrap_err().reason(), Some("PERMISSION_DENIED"));
    assert_eq!(found(&staff, of("")).await, ids);
    assert_eq!(found(&staff, of("beta")).await, ids[..2]);

    let (run, place) =
        (sold[0].run.clone().unwrap(), sold[0].tickets[0].seatings[0].place.clone().unwrap());
    let seat = format!(
        "train={}&date={}&car={}&seat={}",
        run.train_id, run.service_date, place.car, place.seat
    );
    for path in [
        "bookings?passenger=ann".into(),
        format!("booking?id={}", ids[0]),
        format!("occupants?{seat}"),
    ] {
        let path = format!("/data/{path}");
        for (token, sees) in [("staff", true), ("beta", true), ("alpha", false)] {
            let (_, body) = cluster.console(Some(token)).get(&path);
            assert_eq!(body.contains(&ids[0]), sees, "{token} on {path}: {body}");
        }
        assert_eq!([None, Some("read")].map(|it| cluster.console(it).status(&path)), [401, 403]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn idle_runs_are_found_after_a_restart_and_once_they_have_arrived() {
    let mut bed = Testbed::selling(&[("a", 1)]).await;
    let (api, nodes) = (bed.apis().remove(0), bed.nodes());
    let ids = book_ann(&api).await;
    bed.outgrow_the_log().await;
    eventually("most runs are idle", async || {
        (bed.conditions().await[0].hot_runs < 20).then_some(())
    })
    .await;
    assert_eq!(found(&api.client, of_passenger("ann")).await, ids);

    bed.kill(&nodes);
    bed.set_env(&nodes, "RAILSTOCK_CLOCK_OFFSET", "96h");
    bed.start_all();
    bed.settle().await;
    assert_eq!(found(&api.client, of_passenger("ann")).await, ids);
}

#[tokio::test(flavor = "multi_thread")]
async fn no_booking_is_missed_while_slots_move_there_and_back() {
    let mut bed = Testbed::selling(&[("a", 1)]).await;
    let api = bed.apis().remove(0);
    let ids = book_ann(&api).await;
    let keep_finding = async || {
        loop {
            let request = FindBookingsRequest { page_size: 15, ..of_passenger("ann") };
            assert_eq!(found(&api.client, request).await, ids);
        }
    };

    bed.add_shard("b", 1);
    tokio::select! { () = bed.settle() => {}, () = keep_finding() => {} }
    assert!(bed.conditions().await.iter().all(|it| it.bookings > 0));
    assert_eq!(found(&api.client, of_passenger("ann")).await, ids);
    bed.drain("b");
    tokio::select! { () = bed.settle() => {}, () = keep_finding() => {} }
    assert_eq!(found(&api.client, of_passenger("ann")).await, ids);
}

#[tokio::test(flavor = "multi_thread")]
async fn restored_bookings_are_found_and_a_silent_shard_is_named() {
    let bed = Testbed::selling(&[("a", 1)]).await;
    let ids = book_ann(&bed.apis()[0]).await;
    let file = bed.folder().join("backup").to_str().unwrap().to_owned();
    bed.command(&["backup", &file]).success();

    let mut bed = Testbed::restored(&[("a", 1), ("b", 1)], &file, "0s").await;
    let api = bed.apis().remove(0);
    assert_eq!(found(&api.client, of_passenger("ann")).await, ids);

    bed.kill(&bed.replicas("b"));
    let mut request = tonic::Request::new(of_passenger("ann"));
    request.set_timeout(Duration::from_secs(3));
    let short = InventoryServiceClient::new(api.channel.clone()).find_bookings(request).await;
    let status = assert_refused(short, "UNAVAILABLE");
    assert!(status.message().contains("shard b did not answer"), "{status}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_replica_that_began_from_a_snapshot_finds_everything_once_it_leads() {
    let mut bed = Testbed::selling(&[("a", 3)]).await;
    let (api, leader) = (bed.apis().remove(0), bed.leader("a").await);
    let [late, other] = bed.all_but(&[&bed.routers()[..], &[leader]].concat())[..] else {
        panic!("a shard of three has two followers")
    };
    bed.kill(&[late]);
    let mut ids = book_ann(&api).await;
    bed.outgrow_the_log().await;
    bed.start(late);
    bed.settle().await;

    // With a longer log than the other's, only the late one can be elected.
    bed.kill(&[other]);
    let last = named(&Day::from_today(50).ride("G1", "NOR", "SEA"), "ann", "");
    ids.insert(0, until_decided(async || api.book(last.clone()).await).await.unwrap().id);
    bed.kill(&[leader]);
    bed.start(other);
    assert_eq!(bed.leader("a").await, late);
    assert!(bed.log(late).contains("installing a snapshot"));
    assert_eq!(found(&api.client, of_passenger("ann")).await, ids);
}

#[cfg(debug_assertions)]
#[tokio::test(flavor = "multi_thread")]
async fn bookings_that_jobs_made_are_found() {
    let mut bed = Testbed::of(&[("a", 1)]);
    bed.set_env(&bed.nodes(), "RAILSTOCK_FAULT", "slow-runs");
    bed.open().await;
    let api = bed.apis().remove(0);
    // A run counts as slow only once it is open.
    let rides = (2..42).map(|day| Day::from_today(day).ride("G1", "NOR", "SEA"));
    book_all(&api, rides.map(|ride| sale(&ride)).collect()).await;
    let ids = book_ann(&api).await;
    assert_eq!(found(&api.client, of_passenger("ann")).await, ids);
}
