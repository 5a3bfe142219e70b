//! Streams, and the client that shares them, when a shard, a router or the caller stops.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use railstock_client::{Client, Credentials, Feed};
use railstock_proto::api::exchange_request::Call;
use railstock_proto::api::{BookRequest, ExchangeRequest, GetAvailabilityRequest};
use tokio::time::timeout;

use super::*;
use crate::support::railway::Files;

fn count(ride: &Ride) -> Call {
    let ride = Some(grown(ride.clone()));
    Call::GetAvailability(GetAvailabilityRequest {
        ride,
        max_staleness: None,
        ..Default::default()
    })
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_that_wait_for_a_dead_shard_hold_up_no_other_on_their_stream() {
    let mut bed = Testbed::selling(&[("a", 1), ("b", 1)]).await;
    let (api, inspector, mut on_shard) = (bed.apis().remove(0), bed.inspector().await, Vec::new());
    for ride in rides() {
        on_shard.push((inspector.shard_of(&api.run_id(&ride).await) == "a", ride));
    }
    let [dead, live] = [false, true].map(|up| &on_shard.iter().find(|it| it.0 == up).unwrap().1);
    bed.kill(&bed.replicas("b"));

    // These are more than a stream's window, and would wait for half a minute.
    let mut stream = Exchange::open(&api, None).await.unwrap();
    let waiting = |tag, wait| ExchangeRequest {
        tag,
        call: Some(Call::Book(grown(sale(dead)))),
        timeout: duration(wait),
    };
    for _ in 0..2_500 {
        stream.requests.send(waiting(0, PATIENCE)).await.unwrap();
    }
    stream.call(Call::Book(grown(sale(live)))).await.unwrap();
    stream.requests.send(waiting(1, BRIEF)).await.unwrap();
    let (tag, outcome) = stream.next().await.unwrap();
    assert_eq!(tag, 1);
    assert_failure(&outcome, "UNAVAILABLE");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_caller_that_does_not_read_is_made_to_wait_and_loses_nothing() {
    let server = Server::dev(&Files::new());
    let narrow = tonic::transport::Endpoint::from_shared(format!("http://{}", server.addr));
    let narrow = narrow.unwrap().initial_stream_window_size(1_024).connect().await.unwrap();
    let (mut stream, ride) = (Exchange::open(&Api::over(narrow), None).await.unwrap(), &rides()[0]);
    // Long requests fill the buffers on the way sooner.
    let padded = Ride { departure: "x".repeat(500), ..ride.clone() };
    let mut sent = 0;
    while timeout(BRIEF, stream.send(sent, count(&padded))).await.is_ok() {
        sent += 1;
        assert!(sent < 50_000, "the router goes on reading");
    }
    Api::new(&server.addr).book(sale(ride)).await.unwrap();

    let mut tags = BTreeSet::new();
    while tags.len() < sent as usize {
        assert!(tags.insert(stream.next().await.unwrap().0));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_router_that_stops_says_so_to_its_streams() {
    let mut server = Server::dev(&Files::new());
    let mut stream = Exchange::open(&Api::new(&server.addr), None).await.unwrap();
    server.signal(Signal::TERM);
    assert!(assert_refused(stream.next().await, "UNAVAILABLE").message().contains("stopping"));
    assert!(server.wait().success());
}

#[tokio::test(flavor = "multi_thread")]
async fn the_client_sells_once_and_follows_the_feed_while_each_router_dies() {
    let mut bed = Testbed::selling(&[("a", 1)]).await;
    let (routers, ride) = (bed.routers(), Day::from_today(2).ride("G11", "VI1", "VI2"));
    let addresses = routers.iter().map(|router| bed.address(*router));
    let client = Client::connect(addresses, Credentials::default()).await.unwrap();
    let mut feed = Feed::new(&client, "");
    feed.next().await.unwrap();

    let mut sold = BTreeSet::new();
    for router in routers {
        // With the node paused, the calls are under way when their router dies.
        bed.pause(bed.nodes()[0]);
        let calls = (0..100).map(|_| {
            let (client, order) = (client.clone(), grown::<BookRequest>(sale(&ride)));
            tokio::spawn(async move { client.call(order).await.unwrap().booking.unwrap().id })
        });
        let calls = Vec::from_iter(calls);
        tokio::time::sleep(GREETING_PERIOD).await;
        bed.kill(&[router]);
        bed.resume(bed.nodes()[0]);
        sold.extend(try_join_all(calls).await.unwrap());
        bed.start(router);
        for api in bed.apis() {
            api.serving().await;
        }
    }
    assert_eq!((sold.len(), audit(&bed.apis()[0], &ride).await.len()), (200, 200));
    while !sold.is_empty() {
        let bookings = timeout(PATIENCE, feed.next()).await.unwrap().unwrap().bookings;
        sold.retain(|id| bookings.iter().all(|booking| booking.id != *id));
    }
}
