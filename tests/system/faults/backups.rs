//! A backup whose router dies during its cut.

use railstock_net::ShardClient;
use railstock_proto::internal::command::Kind;
use railstock_shard::ShardId;

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn an_abandoned_pause_ends_by_itself_and_does_not_spoil_the_next_backup() {
    let bed = Testbed::selling(&[("a", 1)]).await;
    let node = bed.address(bed.nodes()[0]).to_owned();
    let dying_router = ShardClient::new(Default::default(), Vec::new(), Default::default());
    dying_router.catalog.offer(
        railstock_net::found(
            Default::default(),
            &[node],
            Default::default(),
            crate::support::PATIENCE,
        )
        .await
        .unwrap()
        .topology
        .into(),
    );
    let deadline = tokio::time::Instant::now() + PATIENCE;
    dying_router.commit(ShardId::FIRST, Kind::PauseWrites(7), deadline).await.unwrap();

    bed.command(&["backup", bed.folder().join("backup").to_str().unwrap()]).success();
    assert!(bed.log(bed.nodes()[0]).contains("a backup did not finish its cut"));
    bed.apis()[0].book(sale(&rides()[0])).await.unwrap();
}
