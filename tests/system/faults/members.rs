//! Nodes that lose their disk, start from a copy of it, change their address, or do not belong.

use std::path::Path;
use std::process::Command;

use super::*;
use crate::harness::Traffic;

#[tokio::test(flavor = "multi_thread")]
async fn a_shard_of_five_outlives_two_lost_disks_and_new_addresses() {
    let mut bed = Testbed::selling(&[("a", 5)]).await;
    let load = Load::start(&bed, Traffic::LIGHT);
    load.progress().await;
    let nodes = bed.nodes();
    bed.kill(&nodes[..2]);
    nodes[..2].iter().for_each(|node| bed.wipe(*node));
    bed.readdress(nodes[1]);
    load.progress().await;
    bed.start_all();
    bed.recover().await;

    // The newcomers must now be able to make a majority.
    bed.kill(&nodes[3..]);
    load.progress().await;
    nodes[3..].iter().for_each(|node| bed.readdress(*node));
    bed.start_all();
    judge(&bed, load).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_node_is_reached_again_after_its_name_has_led_to_another() {
    let mut bed = Testbed::selling(&[("a", 3), ("b", 1)]).await;
    let load = Load::start(&bed, Traffic::LIGHT);
    let (fellow, stranger) = (bed.replicas("a")[0], bed.replicas("b")[0]);
    for (meant, reached) in [(bed.replicas("a")[1], fellow), (stranger, fellow)] {
        bed.misdirect(meant, reached);
        bed.kill(&[meant]);
        // Its callers keep trying, so by then each has a connection to the wrong node.
        tokio::time::sleep(BRIEF).await;
        bed.heal();
        bed.start_all();
        bed.recover().await;
        load.progress().await;
    }
    judge(&bed, load).await;
}

#[cfg(debug_assertions)]
#[tokio::test(flavor = "multi_thread")]
async fn a_change_of_members_that_a_crash_cut_short_is_finished() {
    let mut bed = Testbed::selling(&[("a", 3)]).await;
    let nodes = bed.nodes();
    restart_with(&mut bed, &nodes[..1], "RAILSTOCK_FAULT", "membership-joint");
    make_leader(&mut bed, "a", nodes[0]).await;
    bed.kill(&nodes[2..]);
    bed.wipe(nodes[2]);
    bed.start_all();
    await_crash(&mut bed, nodes[0]);
    bed.start_all();
    bed.recover().await;
    bed.check();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_drained_shards_nodes_do_not_rejoin() {
    let mut bed = Testbed::selling(&[("a", 1), ("b", 1)]).await;
    bed.drain("b");
    bed.settle().await;
    let drained = bed.replicas("b");
    for lives in 1..=2 {
        let said = || bed.log(drained[0]).matches("this shard is drained").count();
        eventually("the node says that it is drained", async || (said() == lives).then_some(()))
            .await;
        bed.kill(&drained);
        bed.start_all();
    }
    let status = bed.command(&["cluster", "status", "--json"]).json();
    assert_eq!(status["shards"][0]["slots"], 4096, "{status}");
    assert_eq!(status["health"], "HEALTH_HEALTHY", "{status}");
    assert!(status["waiting"].is_null(), "{status}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_node_of_another_cluster_is_refused() {
    let ours = Testbed::selling(&[("a", 1)]).await;
    let mut theirs = Testbed::selling(&[("a", 1)]).await;
    let stranger = theirs.nodes()[0];
    theirs.kill(&[stranger]);
    let (data, join) = (theirs.data(stranger), ours.address(ours.nodes()[0]));
    let stranger =
        Server::start(&["node", "--shard", "a", "--data", data.to_str().unwrap(), "--join", join]);

    let refused = async || stranger.log().contains("belongs to another cluster").then_some(());
    eventually("the stranger is told so", refused).await;
    let both = format!("{join},{}", stranger.addr);
    let message = run(&mut railstock(&["cluster", "init", "--join", &both])).failure();
    assert!(message.contains("different clusters"), "{message}");
    let status = ours.command(&["cluster", "status", "--json"]).json();
    assert_eq!(status["shards"][0]["nodes"].as_array().unwrap().len(), 1, "{status}");
}

fn copy_folder(from: &Path, to: &Path) {
    run(Command::new("cp").arg("-a").args([from, to])).success();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_copy_of_a_folder_catches_up_alone_and_stops_beside_its_original() {
    let mut bed = Testbed::selling(&[("a", 3)]).await;
    let (api, ride, copy) = (bed.apis().remove(0), &rides()[0], bed.folder().join("copy"));
    let node = follower(&bed, "a").await;
    bed.terminate(node);
    copy_folder(&bed.data(node), &copy);
    bed.start(node);
    let request = sale(ride);
    let booking = until_decided(async || api.book(request.clone()).await).await.unwrap();
    bed.settle().await;
    bed.check();

    let join = bed.address(bed.leader("a").await);
    let twin = ["node", "--listen", "127.0.0.1:0", "--shard", "a", "--join", join, "--data"];
    let twin_data = bed.folder().join("twin");
    copy_folder(&copy, &twin_data);
    let message = run(railstock(&twin).arg(twin_data)).failure();
    assert!(message.contains("is a copy of") && message.contains(bed.address(node)), "{message}");

    bed.kill(&[node]);
    bed.wipe(node);
    copy_folder(&copy, &bed.data(node));
    bed.start(node);
    make_leader(&mut bed, "a", node).await;
    assert_eq!(until_decided(async || api.booking(&booking.id).await).await.unwrap(), booking);
    status_saying(&bed, "Healthy").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_first_shard_gains_and_loses_replicas_while_it_sells() {
    let mut bed = Testbed::selling(&[("a", 1)]).await;
    let load = Load::start(&bed, Traffic::LIGHT);
    let set =
        |bed: &Testbed, more: &[&str]| bed.command(&[&["cluster", "set-replicas"], more].concat());
    set(&bed, &["5", "--no-wait"]).success();
    status_saying(&bed, "shard a should have 5 voters, and has 1").await;
    (0..4).for_each(|_| bed.add_shard("a", 1));
    set(&bed, &["5"]).success();
    bed.recover().await;
    load.progress().await;

    let message = set(&bed, &["1", "a", "--keep", "nowhere:1"]).failure();
    assert!(message.contains("no node of shard a"), "{message}");
    // It keeps neither its founder nor its leader.
    let leader = bed.leader("a").await;
    let last = bed.nodes().into_iter().rfind(|node| *node != leader).unwrap();
    set(&bed, &["3", "--only-lower"]).success();
    set(&bed, &["5", "--only-lower"]).success();
    assert_eq!(status_saying(&bed, "Healthy").await["shards"][0]["voters"], 3);
    set(&bed, &["5"]).success();
    set(&bed, &["1", "a", "--keep", bed.address(last)]).success();
    bed.nodes().into_iter().filter(|node| *node != last).for_each(|node| bed.retire(node));
    load.progress().await;
    status_saying(&bed, "Healthy").await;
    judge(&bed, load).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_shard_sells_and_fails_over_with_150_ms_between_its_nodes() {
    let mut bed = Testbed::of(&[("a", 3)]);
    bed.set_env(&bed.nodes(), "RAILSTOCK_ROUND_TRIP", "150ms");
    bed.open().await;
    bed.set_round_trip(Duration::from_millis(150));
    let (api, ride) = (bed.apis().remove(0), &rides()[0]);
    for left in [19, 18] {
        let request = sale(ride);
        until_decided(async || api.book(request.clone()).await).await.unwrap();
        let classes = until_decided(async || api.availability(ride).await).await.unwrap().classes;
        assert!(classes.iter().any(|it| it.available == left), "{classes:?}");
        if left == 19 {
            bed.kill(&[bed.leader("a").await]);
        }
    }
}
