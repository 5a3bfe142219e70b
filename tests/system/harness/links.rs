//! A cut that let everything through would make every trial pass, so cuts are tested too.

use std::time::Duration;

use railstock_proto::v1::BookRequest;
use tokio::time::timeout;

use crate::support::railway::Day;
use crate::support::*;

#[tokio::test]
async fn a_cut_holds_back_one_half_of_one_callers_calls() {
    let bed = Testbed::selling(&[("a", 1)]).await;
    let (apis, routers) = (bed.apis(), bed.routers());
    let (cut_off, spared) = (&apis[0], &apis[1]);

    for (day, loss, left) in [(2, Loss::Replies, 1), (3, Loss::Requests, 2)] {
        let ride = Day::from_today(day).ride("G1", "NOR", "SEA");
        // This opens the run, so that the next sale takes the router just one call.
        let most = BookRequest { count: 18, ..sale(&ride) };
        until_decided(async || cut_off.book(most.clone()).await).await.unwrap();

        bed.cut(&routers[..1], &bed.nodes(), loss);
        let request = sale(&ride);
        let unanswered = timeout(Duration::from_secs(1), cut_off.book(request.clone())).await;
        assert!(unanswered.is_err(), "{loss:?}: {unanswered:?}");
        eventually("the count is right", async || (spared.left(&ride).await == left).then_some(()))
            .await;

        bed.heal();
        until_decided(async || cut_off.book(request.clone()).await).await.unwrap();
        assert_eq!(spared.left(&ride).await, 1);
    }
}
