//! `cluster init`, run when it should not be.

use super::*;

/// The id in "Cluster 0123… is founded".
fn cluster_id(outcome: Outcome) -> String {
    outcome.success().split(' ').nth(1).unwrap().to_owned()
}

#[tokio::test(flavor = "multi_thread")]
async fn founding_on_both_sides_of_a_partition_makes_one_cluster() {
    let mut bed = Testbed::of(&[("a", 3)]);
    bed.start_all();
    let nodes = bed.nodes();
    bed.partition(&nodes[..1], &nodes[1..]);

    // The side with two cannot found a cluster of its own.
    let init = |order: &[usize]| {
        let join: Vec<_> = order.iter().map(|index| bed.address(nodes[*index])).collect();
        run(&mut railstock(&["cluster", "init", "--join", &join.join(",")]))
    };
    assert!(init(&[1, 2]).failure().contains("1, 3 or 5"));

    let ids = std::thread::scope(|scope| {
        let both = [&[0, 1, 2], &[2, 1, 0]].map(|order| scope.spawn(move || init(order)));
        both.map(|operator| cluster_id(operator.join().unwrap()))
    });
    assert_eq!(ids[0], ids[1]);
    assert_eq!(cluster_id(init(&[0])), ids[0]);
    bed.heal();
    bed.recover().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn founding_after_a_disk_is_wiped_keeps_the_cluster_and_its_bookings() {
    let mut bed = Testbed::selling(&[("a", 3)]).await;
    let (api, id) = (bed.apis().remove(0), cluster_id(bed.init()));
    let booking = api.book(sale(&rides()[0])).await.unwrap();
    let wiped = bed.leader("a").await;
    bed.kill(&[wiped]);
    bed.wipe(wiped);
    bed.start(wiped);

    assert_eq!(cluster_id(bed.init()), id);
    make_leader(&mut bed, "a", wiped).await;
    assert_eq!(api.booking(&booking.id).await.unwrap(), booking);
}
