//! Requests that are malformed or too large are refused by name, and change nothing.

use std::time::Duration;

use railstock_proto::v1::*;

use crate::support::*;

type Spoil<T> = fn(&mut T);
type SetText = fn(&mut BookRequest, String);

const NEGATIVE: prost_types::Duration = prost_types::Duration { seconds: -1, nanos: 0 };

#[tokio::test]
async fn a_malformed_ride_names_its_field() {
    let desk = Desk::open();
    let cases: [(&str, Spoil<Ride>); 9] = [
        ("train", |ride| ride.train.clear()),
        ("origin", |ride| ride.origin.clear()),
        ("destination", |ride| ride.destination.clear()),
        ("date", |ride| ride.date.clear()),
        ("date", |ride| ride.date = "2030-02-30".into()),
        ("date", |ride| ride.date = "明天".into()),
        ("departure", |ride| ride.departure = "25:61".into()),
        ("departure", |ride| ride.departure = "八点整".into()),
        ("run", |ride| ride.run = Some(RunId::default())),
    ];
    for (field, spoil) in cases {
        let mut ride = desk.ride("G1", "NOR", "SEA");
        spoil(&mut ride);
        assert_invalid(desk.availability(&ride).await, field);
        assert_invalid(desk.seat_map(&ride).await, field);
        assert_invalid(desk.book(hold(&ride)).await, field);
    }
}

#[tokio::test]
async fn a_malformed_booking_names_its_field() {
    let desk = Desk::open();
    let ride = desk.ride("G1", "NOR", "SEA");
    let cases: [(&str, Spoil<BookRequest>); 6] = [
        ("request_id", |request| request.request_id.clear()),
        ("ride", |request| request.ride = None),
        ("seat_class", |request| request.seat_class.clear()),
        ("count", |request| (request.count, request.passengers) = (2, vec![seat("2:1A")])),
        ("hold_duration", |request| request.hold_duration = Some(NEGATIVE)),
        ("passengers[0]", |request| request.passengers = vec![seat("1:1A")]),
    ];
    for (field, spoil) in cases {
        let mut request = hold(&ride);
        spoil(&mut request);
        assert_invalid(desk.book(request).await, field);
    }
    assert_eq!(desk.bookings(&ride).await, []);
}

#[tokio::test]
async fn other_malformed_requests_name_their_fields() {
    let desk = Desk::open();
    let ride = desk.ride("G1", "NOR", "SEA");
    let held = desk.book(hold(&ride)).await.unwrap();

    assert_invalid(desk.confirm("").await, "booking_id");
    assert_invalid(desk.extend(&held.id, None).await, "expire_time");
    let never = prost_types::Timestamp { seconds: i64::MAX, nanos: i32::MAX };
    assert_invalid(desk.extend(&held.id, Some(never)).await, "expire_time");

    assert_refused(desk.cancel_tickets(&held.id, &[]).await, "INVALID_FIELD");
    assert_invalid(desk.cancel_tickets(&held.id, &[0]).await, "ticket_numbers");
    let both = CancelRequest {
        booking_id: held.id.clone(),
        ticket_numbers: vec![1],
        all: true,
        unless_confirmed: false,
    };
    assert_refused(desk.cancel_as(both).await, "INVALID_FIELD");

    assert_invalid(desk.list(ListBookingsRequest::default()).await, "run");
    let (run, page_token) = (held.run.clone(), "第二页".to_owned());
    let request = ListBookingsRequest { run, page_token, ..Default::default() };
    assert_invalid(desk.list(request).await, "page_token");

    assert_invalid(desk.search("", "SEA", desk.day).await, "origin");
    let request = GetAvailabilityRequest { ride: Some(ride), max_staleness: Some(NEGATIVE) };
    assert_invalid(desk.inventory().get_availability(request).await, "max_staleness");

    assert_eq!(desk.booking(&held.id).await.unwrap(), held);
}

#[tokio::test]
async fn a_mistyped_booking_id_never_reaches_another_booking() {
    let desk = Desk::open();
    let ride = desk.ride("G1", "NOR", "SEA");
    let outcomes = desk.batch_book((0..20).map(|_| hold(&ride)).collect()).await.unwrap();
    let id = &outcomes[0].as_ref().unwrap().id;

    let mut typos = vec!["票".repeat(9), id[1..].to_owned(), format!("{id}2")];
    for (index, character) in id.char_indices() {
        let other = if character == '2' { '3' } else { '2' };
        typos.push(format!("{}{other}{}", &id[..index], &id[index + 1..]));
    }
    for typo in typos {
        assert_refused(desk.booking(&typo).await, "UNKNOWN_BOOKING");
        assert_refused(desk.confirm(&typo).await, "UNKNOWN_BOOKING");
        assert_refused(desk.cancel(&typo).await, "UNKNOWN_BOOKING");
    }
}

#[tokio::test]
async fn each_limit_can_be_reached_and_not_passed() {
    let desk = Desk::open();
    let ride = desk.ride("G11", "VI1", "VI2");

    let texts: [(usize, SetText); 3] = [
        (128, |request, text| request.request_id = text),
        (256, |request, text| request.reference = text),
        (128, |request, id| request.passengers = vec![Passenger { id, ..Passenger::default() }]),
    ];
    for (limit, set) in texts {
        let mut request = hold(&ride);
        set(&mut request, "x".repeat(limit + 1));
        assert_refused(desk.book(request.clone()).await, "LIMIT_EXCEEDED");
        set(&mut request, "x".repeat(limit));
        desk.book(request).await.unwrap();
    }
    assert_refused(desk.search(&"站".repeat(100_000), "SEA", desk.day).await, "LIMIT_EXCEEDED");

    let party_of = |count| BookRequest { count, ..hold(&ride) };
    assert_eq!(desk.book(party_of(100)).await.unwrap().tickets.len(), 100);
    assert_refused(desk.book(party_of(101)).await, "LIMIT_EXCEEDED");
    assert_refused(desk.book(party_of(u32::MAX)).await, "LIMIT_EXCEEDED");
    let crowd = party(&ride, &vec![Passenger::default(); 101]);
    assert_refused(desk.book(crowd).await, "LIMIT_EXCEEDED");

    let held_for = |seconds| BookRequest {
        hold_duration: duration(Duration::from_secs(seconds)),
        ..hold(&ride)
    };
    desk.book(held_for(86_400)).await.unwrap();
    assert_refused(desk.book(held_for(86_401)).await, "LIMIT_EXCEEDED");

    let batch_of = |size| (0..size).map(|_| hold(&ride)).collect();
    assert!(desk.batch_book(batch_of(1_000)).await.unwrap().iter().all(Result::is_ok));
    assert_refused(desk.batch_book(batch_of(1_001)).await, "LIMIT_EXCEEDED");

    let count = async |size| {
        let request =
            BatchGetAvailabilityRequest { rides: vec![ride.clone(); size], max_staleness: None };
        desk.inventory()
            .batch_get_availability(request)
            .await
            .map(|it| it.into_inner().results.len())
    };
    assert_eq!(count(1_000).await.unwrap(), 1_000);
    assert_refused(count(1_001).await, "LIMIT_EXCEEDED");

    assert_eq!(audit(&desk, &ride).await.len(), 1_005);
}

#[tokio::test]
async fn dates_at_the_ends_of_time_are_refused_calmly() {
    let desk = Desk::open();
    for date in ["0000-01-01", "0001-01-01", "9999-12-31", "-009999-01-01"] {
        let ride = Ride { date: date.into(), ..desk.ride("D7", "RIV", "SEA") };
        let status = desk.book(hold(&ride)).await.unwrap_err();
        assert!(
            matches!(status.code(), tonic::Code::InvalidArgument | tonic::Code::NotFound),
            "{status}"
        );

        let Ride { origin, destination, date, .. } = ride;
        let request = SearchRequest { origin, destination, date, max_staleness: None };
        match desk.inventory().search(request).await {
            Ok(response) => assert_eq!(response.into_inner().offers, []),
            refused => assert_invalid(refused, "date"),
        }
    }
}
