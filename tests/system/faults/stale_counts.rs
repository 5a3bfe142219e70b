//! A router's copies of stocks, through failovers, moves and partitions.

use super::*;
use crate::support::railway::Files;

const LONG: Duration = Duration::from_secs(600);

#[tokio::test(flavor = "multi_thread")]
async fn a_run_is_fetched_once_and_then_follows_sales_and_expiries() {
    let mut server = Server::dev(&Files::new());
    let (api, web) = (Api::new(&server.addr), server.web());
    let ride = Day::from_today(2).ride("G5", "NOR", "SEA");
    let first = api.book(sale(&ride)).await.unwrap();
    api.has_copy_with(&ride, 1).await;
    let reads = || web.metrics()[r#"railstock_operations_total{traffic="reads"}"#];
    let before = reads();

    api.cancel(&first.id).await.unwrap();
    api.has_copy_with(&ride, 2).await;
    let brief =
        railstock_proto::v1::BookRequest { hold_duration: duration(2 * BRIEF), ..hold(&ride) };
    api.book(brief).await.unwrap();
    api.has_copy_with(&ride, 1).await;
    api.has_copy_with(&ride, 2).await;
    assert_eq!(reads(), before);
    let metrics = web.metrics();
    assert!(metrics["railstock_cache_bytes"] > 0.);
    assert!(metrics.keys().any(|series| series.starts_with("railstock_cache_lag_seconds{shard=")));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_router_that_is_cut_off_answers_only_callers_who_allow_for_that() {
    let bed = Testbed::selling(&[("a", 3)]).await;
    let (apis, ride) = (bed.apis(), Day::from_today(2).ride("G5", "NOR", "SEA"));
    apis[0].has_copy_with(&ride, 2).await;

    // It stays with the old leader, which goes on believing that nothing has changed.
    let minority = [bed.leader("a").await, bed.routers()[0]];
    bed.partition(&minority, &bed.all_but(&minority));
    let request = sale(&ride);
    until_decided(async || apis[1].book(request.clone()).await).await.unwrap();
    tokio::time::sleep(BRIEF / 5).await;
    assert_eq!(apis[0].left_within(&ride, LONG).await, Some(2));
    assert_eq!(apis[0].left_within(&ride, BRIEF / 5).await, None);

    bed.heal();
    apis[0].has_copy_with(&ride, 1).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_copy_of_a_run_that_has_moved_grows_old() {
    let mut bed = Testbed::selling(&[("a", 1)]).await;
    let (api, days) = (bed.apis().remove(0), 2..26);
    let rides = Vec::from_iter(days.map(|day| Day::from_today(day).ride("G5", "NOR", "SEA")));
    for ride in &rides {
        api.has_copy_with(ride, 2).await;
    }
    bed.add_shard("b", 1);
    bed.settle().await;
    assert!(
        api.batch_book(rides.iter().map(sale).collect()).await.unwrap().iter().all(Result::is_ok)
    );
    tokio::time::sleep(BRIEF / 2).await;
    for ride in &rides {
        let left = eventually("it counts", async || api.left_within(ride, BRIEF / 2).await).await;
        assert_eq!(left, 1);
    }
}
