//! Callers who ask too much, or never listen.

use std::collections::HashSet;

use futures::future::join_all;
use railstock_proto::v1::BackupRequest;
use railstock_proto::v1::cluster_service_client::ClusterServiceClient;

use super::*;
use crate::support::railway::G11_SEATS;

#[tokio::test(flavor = "multi_thread")]
async fn a_storm_of_retries_on_one_hot_train_sells_each_seat_once() {
    let bed = Testbed::selling(&[("a", 3)]).await;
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
    super::storage::outgrow_the_log(&api).await;

    let narrow = tonic::transport::Endpoint::from_shared(format!(
        "http://{}",
        bed.address(bed.routers()[0])
    ));
    let narrow = narrow.unwrap().initial_stream_window_size(1_024).connect().await.unwrap();
    let _never_read = ClusterServiceClient::new(narrow).backup(BackupRequest {}).await.unwrap();
    for outcome in api.batch_book(rides().iter().map(sale).collect()).await.unwrap() {
        outcome.unwrap();
    }
    bed.check();
}
