//! Requests and connections that would take a router's memory or its files, if it let them.

use std::convert::Infallible;

use axum::body::Body;
use bytes::Bytes;
use futures::future::try_join_all;
use futures::{StreamExt, stream};
use railstock_proto::v1::*;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tonic::codegen::http;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;
use tower::ServiceExt;

use super::*;
use crate::support::railway::Files;

const MIB: usize = 1 << 20;
const BATCH_BOOK: &str = "railstock.v1.InventoryService/BatchBook";

/// Calls with a body that announces a message of `length`, has `message`, and ends only if whole.
async fn call(api: Api, path: &str, length: usize, message: Vec<u8>) -> Result<(), Status> {
    let never_ends = stream::pending().take(usize::from(message.len() < length));
    let pieces = [[&[0][..], &(length as u32).to_be_bytes()].concat(), message];
    let pieces = stream::iter(pieces.map(|it| Ok::<_, Infallible>(Bytes::from(it))));
    let request =
        http::Request::post(format!("/{path}")).header("content-type", "application/grpc");
    let body = tonic::body::Body::new(Body::from_stream(pieces.chain(never_ends)));
    let response = api.channel.oneshot(request.body(body).unwrap()).await.unwrap();
    Status::from_header_map(response.headers()).map_or(Ok(()), Err)
}

#[tokio::test(flavor = "multi_thread")]
async fn millions_of_empty_items_are_refused_before_they_are_decoded() {
    let desk = Desk::open();
    // Each of these lists is in the field with that number.
    let lists = [("BatchGetAvailability", 1), ("BatchBook", 1), ("Book", 5), ("BookJourney", 2)];
    for (method, field) in lists {
        let path = format!("railstock.v1.InventoryService/{method}");
        let items = [field << 3 | 2, 0].repeat(8 * MIB);
        let status =
            assert_refused(call((*desk).clone(), &path, 16 * MIB, items).await, "LIMIT_EXCEEDED");
        assert!(status.message().contains("elements in all"), "{status}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_full_batch_of_the_largest_parties_is_still_taken() {
    let desk = Desk::open();
    let crowd = party(&desk.ride("G0", "NOR", "SEA"), &vec![Passenger::default(); 100]);
    let outcomes = desk.batch_book(vec![crowd; 1_000]).await.unwrap();
    assert_failure(&outcomes[999], "UNKNOWN_TRAIN");
}

#[tokio::test(flavor = "multi_thread")]
async fn unfinished_requests_share_a_budget_and_keep_no_sale_out() {
    let server = Server::dev(&Files::new());
    let (api, flooder, ride) = (Api::new(&server.addr), Api::new(&server.addr), rides().remove(0));
    let health = call(flooder.clone(), "grpc.health.v1.Health/Check", 4 * MIB, vec![0; MIB]);
    assert_refused(health.await, "LIMIT_EXCEEDED");

    let mut flood = JoinSet::new();
    for _ in 0..8 {
        flood.spawn(call(flooder.clone(), BATCH_BOOK, 16 * MIB, vec![0; 15 * MIB]));
    }
    assert_refused(flood.join_next().await.unwrap().unwrap(), "OVERLOADED");
    api.book(sale(&ride)).await.unwrap();

    flood.shutdown().await;
    let large = || vec![BookRequest { reference: "x".repeat(8 * MIB), ..sale(&ride) }];
    eventually("the budget is free again", async || api.batch_book(large()).await.ok()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn health_checks_that_stall_are_limited_and_keep_no_batch_out() {
    let server = Server::dev(&Files::new());
    let (api, flooder) = (Api::new(&server.addr), Api::new(&server.addr));
    let stalled = |_| call(flooder.clone(), "grpc.health.v1.Health/Check", 100, vec![0; 10]);
    let mut flood = JoinSet::from_iter((0..3_200).map(stalled));
    assert_refused(flood.join_next().await.unwrap().unwrap(), "OVERLOADED");
    let batch = Vec::from_iter((0..200).map(|_| sale(&rides()[0])));
    assert!(api.batch_book(batch).await.unwrap()[0].is_ok());
}

#[tokio::test(flavor = "multi_thread")]
async fn silent_connections_neither_use_up_the_files_nor_stay() {
    let script = r#"ulimit -n 400 && exec "$0" "$@""#;
    let mut server = Server::start_binary("sh", &["-c", script, BINARY, "dev"], &[]);
    let api = Api::new(&server.addr);
    api.serving().await;
    let mut silent = Vec::new();
    for _ in 0..450 {
        silent.push(TcpStream::connect(&server.addr).await.unwrap());
    }
    let has_warned = async || server.log().contains("cannot take a connection").then_some(());
    eventually("the router warns", has_warned).await;
    assert_eq!(server.web().get("/livez").0, 200);
    api.summary().await.unwrap();

    for mut connection in silent {
        let mut said = Vec::new();
        let closed = tokio::time::timeout(PATIENCE, connection.read_to_end(&mut said)).await;
        closed.expect("it is still open").ok();
    }
    Api::new(&server.addr).serving().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_http_port_closes_connections_past_its_limit() {
    let script = r#"ulimit -n 400 && exec "$0" "$@""#;
    let mut server = Server::start_binary("sh", &["-c", script, BINARY, "dev"], &[]);
    let (web, mut silent) = (server.web(), Vec::new());
    for _ in 0..60 {
        silent.push(TcpStream::connect(web.url.trim_start_matches("http://")).await.unwrap());
    }
    let (mut last, mut said) = (silent.pop().unwrap(), Vec::new());
    // The port's own timeout would close it only later.
    let closed = tokio::time::timeout(Duration::from_secs(20), last.read_to_end(&mut said)).await;
    closed.expect("it is still open").ok();
    Api::new(&server.addr).serving().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn only_so_many_health_watches_are_open_at_once() {
    let server = Server::dev(&Files::new());
    let watch = async |api: &Api| {
        HealthClient::new(api.channel.clone()).watch(HealthCheckRequest::default()).await
    };
    let (apis, mut open) = ([(); 4].map(|()| Api::new(&server.addr)), Vec::new());
    for api in apis.iter().cycle().take(64) {
        open.extend(try_join_all((0..128).map(|_| watch(api))).await.unwrap());
    }
    assert_refused(watch(&apis[0]).await, "OVERLOADED");
    open.pop();
    eventually("there is room again", async || watch(&apis[0]).await.ok()).await;
}
