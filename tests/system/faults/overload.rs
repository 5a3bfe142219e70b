//! Callers who ask too much, or never listen.

use std::collections::HashSet;

use futures::future::join_all;
use railstock_proto::v1::batch_book_response::result::Outcome;
use railstock_proto::v1::cluster_service_client::ClusterServiceClient;
use railstock_proto::v1::{BackupRequest, BatchBookRequest, BookRequest, ConfirmRequest};
use tokio::task::JoinSet;

use super::*;
use crate::support::railway::G11_SEATS;

#[tokio::test(flavor = "multi_thread")]
async fn a_storm_of_retries_on_one_hot_train_sells_each_seat_once() {
    let mut bed = Testbed::selling(&[("a", 3)]).await;
    // With the testbed's tiny budget, the whole train would be read back after every checkpoint.
    let nodes = bed.nodes();
    restart_with(&mut bed, &nodes, "RAILSTOCK_MEMORY_BUDGET", "64MiB");
    bed.recover().await;
    let (apis, ride) = (bed.apis(), Day::from_today(2).ride("G11", "VI1", "VI2"));
    let batches: Vec<Vec<_>> = (0..30).map(|_| (0..200).map(|_| sale(&ride)).collect()).collect();

    // Each batch goes four times at once, through both routers.
    let storm = batches.iter().map(async |batch| {
        let copies = apis.iter().cycle().take(4).map(|api| {
            until_decided(async || {
                let outcomes = api.batch_book(batch.clone()).await?;
                match outcomes.iter().any(|it| it.as_ref().is_err_and(|f| f.reason != "SOLD_OUT")) {
                    true => Err(Status::unavailable("some are undecided")),
                    false => Ok(outcomes),
                }
            })
        });
        let mut copies: Vec<_> = join_all(copies).await.into_iter().map(Result::unwrap).collect();
        assert!(copies.iter().all(|copy| *copy == copies[0]));
        copies.remove(0)
    });
    let outcomes = join_all(storm).await;
    let seats: HashSet<_> = outcomes.iter().flatten().flatten().flat_map(places).collect();
    assert_eq!(seats.len(), G11_SEATS as usize);
    assert_eq!(audit(&apis[0], &ride).await.len(), G11_SEATS as usize);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_caller_that_never_reads_its_backup_holds_up_no_sale() {
    let bed = Testbed::selling(&[("a", 1), ("b", 1)]).await;
    let api = bed.apis().remove(0);
    let ride = Day::from_today(2).ride("G11", "VI1", "VI2");
    for _ in 0..3 {
        api.batch_book((0..800).map(|_| hold(&ride)).collect()).await.unwrap();
    }

    let narrow = tonic::transport::Endpoint::from_shared(format!(
        "http://{}",
        bed.address(bed.routers()[0])
    ));
    let narrow = narrow.unwrap().initial_stream_window_size(1_024).connect().await.unwrap();
    let _never_read =
        ClusterServiceClient::new(narrow).backup(BackupRequest::default()).await.unwrap();
    for outcome in api.batch_book(rides().iter().map(sale).collect()).await.unwrap() {
        outcome.unwrap();
    }
    bed.check();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_flood_is_refused_past_the_limit_and_leaves_room_for_confirmations() {
    let mut bed = Testbed::selling(&[("a", 1)]).await;
    let (api, node, ride) = (bed.apis().remove(0), bed.nodes()[0], rides().remove(0));
    let held = api.book(hold(&ride)).await.unwrap();

    // Nothing is answered, so the router's queue fills however fast the machine is.
    bed.pause(node);
    let request = sale(&ride);
    let mut flood = JoinSet::new();
    for _ in 0..70 {
        let (api, batch) = (api.clone(), vec![request.clone(); 1_000]);
        flood.spawn(async move { api.batch_book(batch).await });
    }
    match flood.join_next().await.unwrap().unwrap() {
        Ok(results) => assert_failure(&results[0], "OVERLOADED"),
        refused => drop(assert_refused(refused, "OVERLOADED")),
    }
    let confirmation = ConfirmRequest { booking_id: held.id.clone() };
    assert_unanswered(api.inventory().confirm(briefly(confirmation)).await);

    flood.shutdown().await;
    bed.resume(node);
    until_decided(async || api.confirm(&held.id).await).await.unwrap();
    assert!(audit(&api, &ride).await.len() <= 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_batch_of_several_rounds_sells_beside_a_dead_shard() {
    let mut bed = Testbed::selling(&[("a", 1), ("b", 1)]).await;
    bed.kill(&bed.replicas("b"));
    let rides = Vec::from_iter((2..26).map(|day| Day::from_today(day).ride("G11", "VI1", "VI2")));
    let sold = async |requests: Vec<BookRequest>, timeout| {
        let mut request = tonic::Request::new(BatchBookRequest { requests });
        request.set_timeout(timeout);
        let results =
            bed.apis()[0].inventory().batch_book(request).await.unwrap().into_inner().results;
        Vec::from_iter(results.iter().map(|it| matches!(it.outcome, Some(Outcome::Booking(_)))))
    };
    let is_up = sold(rides.iter().map(sale).collect(), 3 * BRIEF).await;
    let [dead, live] =
        [false, true].map(|up| &rides[is_up.iter().position(|it| *it == up).unwrap()]);
    // Only four such items are sure to fit in a response, so there are two rounds.
    let large = |ride| BookRequest { count: 100, max_seat_changes: 8, ..sale(ride) };
    let requests = [dead, dead, dead, dead, live, live].map(large).into();
    assert_eq!(sold(requests, 8 * BRIEF).await, [false, false, false, false, true, true]);
}
