//! Many calls on one stream.

use std::collections::{BTreeMap, BTreeSet};

use futures::TryStreamExt;
use railstock_proto::api::exchange_request::Call;
use railstock_proto::api::exchange_response::Outcome;
use railstock_proto::api::inventory_service_client::InventoryServiceClient;
use railstock_proto::api::*;

use crate::support::railway::{Day, Files};
use crate::support::*;

fn count(ride: &railstock_proto::v1::Ride) -> Call {
    let ride = Some(grown(ride.clone()));
    Call::GetAvailability(GetAvailabilityRequest {
        ride,
        max_staleness: None,
        ..Default::default()
    })
}

#[tokio::test]
async fn each_call_has_the_answer_of_its_unary_twin() {
    let desk = Desk::open();
    let (ride, mut stream) =
        (desk.ride("G5", "NOR", "SEA"), Exchange::open(&desk, None).await.unwrap());
    let unary = desk.client.clone().with_stream(false);

    let order: BookRequest = grown(hold(&ride));
    let Ok(Outcome::Book(held)) = stream.call(Call::Book(order.clone())).await else { panic!() };
    assert_eq!(unary.call(order).await.unwrap(), held);
    let confirm = ConfirmRequest { booking_id: held.booking.unwrap().id };
    let sold = stream.call(Call::Confirm(confirm.clone())).await.unwrap();
    assert_eq!(sold, Outcome::Confirm(unary.call(confirm.clone()).await.unwrap()));

    let (origin, destination, date) =
        (ride.origin.clone(), ride.destination.clone(), ride.date.clone());
    let search =
        SearchRequest { origin, destination, date, max_staleness: None, ..Default::default() };
    let found = stream.call(Call::Search(search.clone())).await.unwrap();
    assert_eq!(found, Outcome::Search(unary.call(search).await.unwrap()));
    let availability = Some(grown(desk.availability(&ride).await.unwrap()));
    let left = Outcome::GetAvailability(GetAvailabilityResponse { availability });
    assert_eq!(stream.call(count(&ride)).await.unwrap(), left);

    let change = BookRequest { replaces: confirm.booking_id.clone(), ..grown(sale(&ride)) };
    let Ok(Outcome::Book(new)) = stream.call(Call::Book(change)).await else { panic!() };
    let new = new.booking.unwrap().id;
    assert_eq!(desk.booking(&confirm.booking_id).await.unwrap().replaced_by, new);
    let cancel = CancelRequest { booking_id: new, all: true, ..Default::default() };
    let refunded = stream.call(Call::Cancel(cancel.clone())).await.unwrap();
    assert_eq!(refunded, Outcome::Cancel(unary.call(cancel).await.unwrap()));

    let crowd = BookRequest { count: 101, ..grown(sale(&ride)) };
    let refusal = stream.call(Call::Book(crowd.clone())).await.unwrap_err();
    assert_eq!(&grown::<Failure>(refusal), unary.call(crowd).await.unwrap_err().failure());
}

#[tokio::test]
async fn every_call_is_answered_once_before_the_stream_ends_and_is_counted() {
    let mut server = Server::dev(&Files::new());
    let ride = |tag: u64| Day::from_today(2 + tag as i32 % 10).ride("G5", "NOR", "SEA");
    let sale = |tag| ExchangeRequest {
        tag,
        timeout: None,
        call: Some(Call::Book(grown(sale(&ride(tag))))),
    };
    let mut requests = Vec::from_iter((0..3_000).map(sale));
    let negative = Some(prost_types::Duration { seconds: -1, nanos: 0 });
    requests.insert(5, ExchangeRequest { tag: 3_000, ..Default::default() });
    requests.insert(9, ExchangeRequest { timeout: negative, ..sale(3_001) });
    let mut client = InventoryServiceClient::new(Api::new(&server.addr).channel);
    let responses = client.exchange(futures::stream::iter(requests)).await.unwrap().into_inner();

    let (mut tags, mut outcomes) = (BTreeSet::new(), BTreeMap::<_, u32>::new());
    for ExchangeResponse { tag, outcome } in responses.try_collect::<Vec<_>>().await.unwrap() {
        let reason = match outcome.unwrap() {
            Outcome::Book(BookResponse { booking: Some(it) }) => {
                assert_eq!(it.run.unwrap().service_date, ride(tag).date);
                String::new()
            }
            Outcome::Failure(failure) => failure.reason,
            other => panic!("{other:?}"),
        };
        assert!(tags.insert(tag));
        *outcomes.entry(reason).or_default() += 1;
    }
    let expected = [("", 20), ("INVALID_FIELD", 2), ("SOLD_OUT", 2_980)];
    assert_eq!(outcomes, expected.map(|(reason, count)| (reason.to_owned(), count)).into());
    let metrics = server.web().metrics();
    let calls = |code| metrics[&format!(r#"railstock_calls_total{{method="Book",code="{code}"}}"#)];
    assert_eq!(["OK", "INVALID_ARGUMENT", "FAILED_PRECONDITION"].map(calls), [20., 1., 2_980.]);
    assert_eq!(metrics[r#"railstock_call_duration_seconds_count{method="Book"}"#], 3_001.);
}

#[tokio::test]
async fn a_request_that_is_too_large_ends_the_stream_and_the_client_sends_it_alone() {
    let desk = Desk::open();
    let (ride, mut stream) =
        (desk.ride("G5", "NOR", "SEA"), Exchange::open(&desk, None).await.unwrap());
    let large = BookRequest { reference: "x".repeat(70_000), ..grown(sale(&ride)) };
    stream.send(1, Call::Book(grown(sale(&ride)))).await;
    stream.send(2, Call::Book(large.clone())).await;
    assert!(matches!(stream.next().await, Ok((1, Ok(_)))));
    assert_refused(stream.next().await, "LIMIT_EXCEEDED");

    let refusal = desk.client.call(large).await.unwrap_err();
    assert!(refusal.to_string().starts_with("LIMIT_EXCEEDED: reference"), "{refusal}");
}

#[tokio::test]
async fn each_call_needs_its_role_and_a_revoked_token_ends_the_stream() {
    let cluster = Secured::selling(1, &[]).await;
    let ride = Day::from_today(2).ride("G5", "NOR", "SEA");
    let open = async |role| Exchange::open(&cluster.api, Some(&cluster.secrets.token(role))).await;
    let (mut reader, mut trader) = (open("read").await.unwrap(), open("trade").await.unwrap());
    let booking_id = || "t1-20300301-0-00000000".to_owned();
    for call in [
        Call::Book(grown(sale(&ride))),
        Call::Confirm(ConfirmRequest { booking_id: booking_id() }),
        Call::Cancel(CancelRequest { booking_id: booking_id(), all: true, ..Default::default() }),
    ] {
        assert_failure(&reader.call(call).await, "PERMISSION_DENIED");
    }
    reader.call(count(&ride)).await.unwrap();
    trader.call(Call::Book(grown(sale(&ride)))).await.unwrap();

    let demoted = format!("read {}\n", cluster.secrets.token("trade"));
    std::fs::write(cluster.secrets.path("tokens"), demoted).unwrap();
    assert_refused(reader.next().await, "UNAUTHENTICATED");
    assert_failure(&trader.call(Call::Book(grown(sale(&ride)))).await, "PERMISSION_DENIED");
}

#[tokio::test]
async fn past_the_limit_of_streams_the_client_makes_unary_calls() {
    let server = Server::dev(&Files::new());
    let api = Api::new(&server.addr);
    let streams = (0..512).map(|_| Exchange::open(&api, None));
    let mut streams = futures::future::try_join_all(streams).await.unwrap();
    assert_refused(Exchange::open(&api, None).await.map(drop), "OVERLOADED");
    let order: BookRequest = grown(sale(&Day::from_today(2).ride("G5", "NOR", "SEA")));
    api.client.call(order).await.unwrap();
    streams.pop();
    eventually("there is room again", async || Exchange::open(&api, None).await.ok()).await;
}
