//! Nodes and routers as separate processes: founding, health and shutdown.

use tonic_health::pb::health_check_response::ServingStatus;

use crate::support::railway::{Day, Files};
use crate::support::*;

#[tokio::test]
async fn a_router_serves_once_it_has_a_cluster_and_follows_imports() {
    let mut cluster = Cluster::of(&["a", "b"]);
    let early = cluster.add_router();
    assert_eq!(early.health().await.unwrap(), ServingStatus::NotServing);

    cluster.init().success();
    early.serving().await;
    assert_eq!(early.summary().await.unwrap().version, 0);

    let late = cluster.add_router();
    late.import(&Files::new()).await.unwrap();
    let has_it = async || early.summary().await.ok().filter(|summary| summary.version == 1);
    eventually("the other router has the timetable", has_it).await;
    let booking = early.book(hold(&Day::from_today(2).ride("G1", "NOR", "SEA"))).await.unwrap();
    assert_eq!(late.booking(&booking.id).await.unwrap(), booking);
}

#[tokio::test]
async fn founding_again_is_harmless() {
    let (cluster, api) = Cluster::selling(&["a", "b"]).await;
    let ride = Day::from_today(2).ride("G1", "NOR", "SEA");
    let before = api.book(sale(&ride)).await.unwrap();

    cluster.init().success();
    let after = api.book(sale(&ride)).await.unwrap();
    assert_eq!(audit(&api, &ride).await, [before, after]);
}

#[tokio::test]
async fn founding_needs_every_listed_node() {
    let cluster = Cluster::of(&["a"]);
    let absent = DeadAddress::new();
    let join = format!("{},{}", cluster.nodes[0].server.addr, absent.addr);

    let message = run(&mut railstock(&["cluster", "init", "--join", &join])).failure();
    assert!(message.contains(&absent.addr), "{message}");
    cluster.init().success();
}

#[tokio::test]
async fn servers_stop_cleanly_on_either_signal() {
    let (mut cluster, _idle_client) = Cluster::selling(&["a", "b"]).await;
    cluster.add_router().serving().await;

    for (index, signal) in [Signal::TERM, Signal::INT].into_iter().enumerate() {
        assert_eq!(cluster.routers[index].stop(signal).code(), Some(0), "{signal:?}");
        assert_eq!(cluster.nodes[index].server.stop(signal).code(), Some(0), "{signal:?}");
    }
}

async fn drain_all_but(cluster: &Cluster, kept: &str) -> Outcome {
    cluster.command(&["cluster", "drain", "--all-but", kept]).await
}

#[tokio::test]
async fn all_but_drains_the_shards_that_are_not_named() {
    let (cluster, api) = Cluster::selling(&["a", "b", "c", "d"]).await;
    let ride = Day::from_today(2).ride("G1", "NOR", "SEA");
    let sold = api.book(sale(&ride)).await.unwrap();

    assert!(drain_all_but(&cluster, "b,c").await.failure().contains("must name a"));
    assert!(drain_all_but(&cluster, "a,bb").await.failure().contains("nothing was drained"));
    let drained = drain_all_but(&cluster, "a,c").await.success();
    let names: Vec<_> = drained.lines().map(|line| line.split(". ").next().unwrap()).collect();
    assert_eq!(names, ["Shard b is drained", "Shard d is drained"]);
    assert_eq!(
        drain_all_but(&cluster, "a,c,e").await.success().trim(),
        "There is no shard to drain."
    );
    assert_eq!(audit(&api, &ride).await, [sold]);
}

#[tokio::test]
async fn all_but_is_refused_while_a_shard_that_is_not_named_waits_to_join() {
    let (mut cluster, _api) = Cluster::selling(&["a", "a", "a"]).await;
    cluster.add_node("b");
    let waits = async |cluster: &Cluster| {
        cluster.command(&["cluster", "status", "--json"]).await.json()["waiting"][0]["shard"] == "b"
    };

    eventually("b waits", async || waits(&cluster).await.then_some(())).await;
    assert!(drain_all_but(&cluster, "a").await.failure().contains("shard \"b\" is about to join"));
    assert_eq!(
        drain_all_but(&cluster, "a,b").await.success().trim(),
        "There is no shard to drain."
    );

    cluster.nodes[3].server.stop(Signal::TERM);
    eventually("b is forgotten", async || (!waits(&cluster).await).then_some(())).await;
    assert_eq!(drain_all_but(&cluster, "a").await.success().trim(), "There is no shard to drain.");
}

#[tokio::test]
async fn the_demo_is_imported_only_into_an_empty_cluster_if_asked() {
    let mut cluster = Cluster::of(&["a"]);
    cluster.init().success();
    let api = cluster.add_router();
    api.serving().await;
    let import = ["import", "--demo", "--if-empty"];
    cluster.command(&["health"]).await.success();
    cluster.command(&import).await.success();
    assert!(cluster.command(&["stations"]).await.success().contains("Amberley"));

    api.import(&crate::support::railway::Files::new()).await.unwrap();
    cluster.command(&import).await.success();
    assert!(cluster.command(&["stations"]).await.success().contains("Lakeside"));
}
