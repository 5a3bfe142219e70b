//! What callers' connections may do: grow old, and carry compressed requests.

use std::cell::Cell;

use futures::future::join_all;
use railstock_client::{Client, Credentials, api};
use railstock_proto::api::exchange_request::Call;
use railstock_proto::api::inventory_service_client::InventoryServiceClient;
use railstock_proto::v1::*;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tonic::codec::CompressionEncoding::Gzip;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;

use crate::support::railway::Day;
use crate::support::*;

/// Gives each new connection to the `target` of the moment, as a Kubernetes Service may.
async fn balancer(target: watch::Receiver<String>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let addr = listener.local_addr().unwrap().to_string();
    tokio::spawn(async move {
        while let Ok((mut caller, _)) = listener.accept().await {
            let target = target.borrow().clone();
            tokio::spawn(async move {
                let mut router = TcpStream::connect(target).await?;
                caller.set_nodelay(true).and(router.set_nodelay(true))?;
                tokio::io::copy_bidirectional(&mut caller, &mut router).await
            });
        }
    });
    addr
}

#[tokio::test(flavor = "multi_thread")]
async fn an_added_router_gets_calls_and_no_call_or_stream_fails_for_it() {
    let (cluster, api) = Cluster::selling(&["a"]).await;
    let join = &cluster.nodes[0].server.addr;
    let flags = ["router", "--join", join, "--http=127.0.0.1:0", "--connection-age=1s"];
    let [old, mut added] = [(); 2].map(|()| Server::start(&flags));
    for router in [&old, &added] {
        Api::new(&router.addr).has_timetable().await;
    }
    let ride = Day::from_today(2).ride("G1", "NOR", "SEA");
    let count =
        api::GetAvailabilityRequest { ride: Some(grown(ride.clone())), ..Default::default() };

    // These two use tonic alone, as programs for the first release do.
    let watching =
        Api::new(&old.addr).inventory().watch_bookings(WatchBookingsRequest::default()).await;
    let mut feed = watching.unwrap().into_inner();
    let mut exchange = Exchange::open(&Api::new(&old.addr), None).await.unwrap();

    let (target, balanced) = watch::channel(old.addr.clone());
    let client = Client::connect([balancer(balanced).await], Credentials::default()).await.unwrap();
    let (client, is_done) = (client.with_retries(0).with_timeout(None), Cell::new(false));
    client.call(count.clone()).await.unwrap();
    target.send_replace(added.addr.clone());
    let callers = (0..4).map(async |_| {
        while !is_done.get() {
            client.call(count.clone()).await.unwrap();
            client.call(api::ListStationsRequest::default()).await.unwrap();
        }
    });
    let web = added.web();
    let moving = async {
        for method in ["ListStations", "Exchange", "GetAvailability"] {
            let series = format!("railstock_calls_total{{method=\"{method}\",code=\"OK\"}}");
            eventually(method, async || web.metrics().remove(&series).filter(|it| *it > 0.0)).await;
        }
        is_done.set(true);
    };
    tokio::join!(join_all(callers), moving);

    exchange.call(Call::GetAvailability(count)).await.unwrap();
    let booking = api.book(sale(&ride)).await.unwrap();
    while !feed.message().await.unwrap().unwrap().bookings.contains(&booking) {}
}

#[tokio::test(flavor = "multi_thread")]
async fn gzip_is_taken_and_the_limits_hold_for_what_it_unpacks_to() {
    let desk = Desk::open();
    let (ride, mut inventory) =
        (desk.ride("G1", "NOR", "SEA"), desk.inventory().send_compressed(Gzip));
    let request = BookRequest { reference: "r".repeat(200), ..sale(&ride) };
    let booking = inventory.book(request.clone()).await.unwrap().into_inner().booking.unwrap();
    assert_eq!(booking, desk.book(request).await.unwrap());
    let mut health = HealthClient::new(desk.channel.clone()).send_compressed(Gzip);
    health.check(HealthCheckRequest::default()).await.unwrap();

    let long = |bytes| BookRequest { reference: "x".repeat(bytes), ..sale(&ride) };
    let status = assert_refused(inventory.book(long(16 << 20)).await, "LIMIT_EXCEEDED");
    assert!(status.message().contains("too large"), "{status}");
    let empty_items = BatchBookRequest { requests: vec![BookRequest::default(); 200_001] };
    let status = assert_refused(inventory.batch_book(empty_items).await, "LIMIT_EXCEEDED");
    assert!(status.message().contains("elements in all"), "{status}");
    let service = "x".repeat(5_000);
    assert_refused(health.check(HealthCheckRequest { service }).await, "LIMIT_EXCEEDED");

    let calls = [long(10), long(70_000)].map(|request| api::ExchangeRequest {
        call: Some(Call::Book(grown(request))),
        ..Default::default()
    });
    let mut streaming = InventoryServiceClient::new(desk.channel.clone()).send_compressed(Gzip);
    let mut answers = streaming.exchange(futures::stream::iter(calls)).await.unwrap().into_inner();
    let outcome = answers.message().await.unwrap().unwrap().outcome;
    assert!(matches!(outcome, Some(api::exchange_response::Outcome::Book(_))), "{outcome:?}");
    assert_refused(answers.message().await, "LIMIT_EXCEEDED");
}
