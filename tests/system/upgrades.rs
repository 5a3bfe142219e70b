//! A cluster's version rises only once every node supports it, and an upgrade loses nothing.
//!
//! The ignored tests need the last release's binary in `RELEASED_BINARY`, as `.ci/upgrades.sh` gives
//! it. The others stand a node with `--max-version 1` in for that release.

use std::{env, fs};

use railstock_proto::v1::Booking;

use crate::harness::Clients;
use crate::one_train::{SoldApart, with_copies_and_halves};
use crate::passengers::selling_with;
use crate::support::railway::{Day, FLEET, Files};
use crate::support::*;

const MAX_VERSION: &str = "RAILSTOCK_MAX_VERSION";
const TWO_SHARDS_OF_THREE: &[(&str, usize)] = &[("a", 3), ("b", 3)];

fn released() -> String {
    env::var("RELEASED_BINARY").expect("RELEASED_BINARY, which .ci/upgrades.sh sets")
}

/// Nodes that stay at version 1, and are not started yet.
fn at_version_1(shards: &[(&str, usize)]) -> Testbed {
    let mut bed = Testbed::of(shards);
    bed.set_env(&bed.nodes(), MAX_VERSION, "1");
    bed
}

/// Restarts nodes with the version that they may rise to.
async fn allow_version(bed: &mut Testbed, nodes: &[Id], version: u32) {
    bed.set_env(nodes, MAX_VERSION, &version.to_string());
    nodes.iter().for_each(|node| bed.restart_as(*node, BINARY));
    bed.recover().await;
}

/// The version that a node's folder asks of the binary that opens it.
fn folder_version(bed: &Testbed, node: Id) -> u32 {
    let format = fs::read_to_string(bed.data(node).join("FORMAT")).unwrap();
    format.trim().strip_prefix("railstock data folder ").unwrap().parse().unwrap()
}

fn all_have_version(bed: &Testbed, version: u32) -> bool {
    bed.nodes().into_iter().all(|node| folder_version(bed, node) == version)
}

async fn await_version(bed: &Testbed, version: u32) {
    eventually("every node has the version", async || all_have_version(bed, version).then_some(()))
        .await;
}

async fn await_status(bed: &Testbed, line: &str) {
    let shown = || bed.command(&["cluster", "status"]).success().lines().any(|it| it == line);
    eventually(&format!("the status says {line:?}"), async || shown().then_some(())).await;
}

/// Sells a seat on enough days that every shard has some.
async fn sell(bed: &Testbed) -> Vec<Booking> {
    let rides = (2..26).map(|day| Day::from_today(day).ride("G1", "NOR", "SEA"));
    let (api, requests) = (&bed.apis()[0], Vec::from_iter(rides.map(|ride| sale(&ride))));
    let mut bookings = Vec::new();
    for request in requests {
        bookings.push(until_decided(async || api.book(request.clone()).await).await.unwrap());
    }
    bookings
}

async fn assert_unchanged(bed: &Testbed, bookings: &[Booking]) {
    for (api, booking) in bed.apis().iter().cycle().zip(bookings) {
        assert_eq!(&until_decided(async || api.booking(&booking.id).await).await.unwrap(), booking);
    }
}

fn back_up(bed: &Testbed) -> String {
    let file = bed.folder().join("backup").to_str().unwrap().to_owned();
    bed.command(&["backup", &file]).success();
    file
}

async fn assert_restores(bed: &Testbed, backup: &str, bookings: &[Booking]) {
    bed.command(&["restore", backup]).success();
    for api in bed.apis() {
        api.has_timetable().await;
    }
    assert_unchanged(bed, bookings).await;
    bed.check();
}

#[tokio::test(flavor = "multi_thread")]
async fn the_version_waits_for_the_last_node_and_then_rises_on_every_shard() {
    let mut bed = at_version_1(&[("a", 1), ("b", 3)]);
    bed.open().await;
    let bookings = sell(&bed).await;
    await_status(&bed, "Version 1.").await;

    let (last, others) = (bed.nodes()[3], &bed.nodes()[..3]);
    allow_version(&mut bed, others, 2).await;
    await_status(&bed, &format!("Version 1. Version 2 waits for {}.", bed.address(last))).await;
    // A node that is down might be an old one.
    bed.kill(&[last]);
    sell(&bed).await;
    bed.start(last);
    bed.recover().await;
    bed.check();
    assert!(all_have_version(&bed, 1));

    allow_version(&mut bed, &[last], 2).await;
    await_version(&bed, 2).await;
    await_status(&bed, "Version 2.").await;
    let status = bed.command(&["cluster", "status", "--json"]).json();
    for shard in [&status["shards"][0], &status["shards"][1]] {
        assert!(shard["version"] == 2 && shard["nodes"][0]["version"] == 2, "{status}");
    }
    assert_unchanged(&bed, &bookings).await;
    bed.check();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backup_of_version_2_waits_for_the_upgrade() {
    let newer = Testbed::selling(&[("a", 1)]).await;
    let (bookings, backup) = (sell(&newer).await, back_up(&newer));

    let mut bed = at_version_1(&[("x", 1), ("y", 1)]);
    bed.found().await;
    let message = bed.command(&["restore", &backup]).failure();
    assert!(message.contains("UPGRADE_PENDING") && message.contains("version 2"), "{message}");
    await_status(&bed, "Version 1.").await;

    let nodes = bed.nodes();
    allow_version(&mut bed, &nodes, 2).await;
    await_version(&bed, 2).await;
    assert_restores(&bed, &backup, &bookings).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backup_of_version_1_is_restored_into_version_2() {
    let mut older = at_version_1(&[("a", 1)]);
    older.open().await;
    let (bookings, backup) = (sell(&older).await, back_up(&older));

    let mut bed = Testbed::of(&[("x", 1), ("y", 1)]);
    bed.found().await;
    assert!(all_have_version(&bed, 2), "a new cluster starts at the newest version");
    assert_restores(&bed, &backup, &bookings).await;
    await_status(&bed, "Version 2.").await;
}

#[cfg(debug_assertions)]
#[tokio::test(flavor = "multi_thread")]
async fn a_new_shard_has_the_version_before_its_first_slots() {
    let mut bed = Testbed::selling(&[("a", 1)]).await;
    let bookings = sell(&bed).await;
    let added = bed.place_shard("b", 1);
    bed.set_env(&added, "RAILSTOCK_FAULT", "handover-installing");
    bed.start_all();
    assert_eq!(bed.await_exit(added[0]).code(), Some(137));
    assert_eq!(folder_version(&bed, added[0]), 2);

    bed.set_env(&added, "RAILSTOCK_FAULT", "");
    bed.start_all();
    bed.settle().await;
    assert_unchanged(&bed, &bookings).await;
    bed.check();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_node_that_is_too_old_is_turned_away() {
    let mut bed = Testbed::selling(&[("a", 3)]).await;
    let node = bed.nodes()[2];
    bed.set_env(&[node], MAX_VERSION, "1");
    assert_turned_away(&mut bed, node, BINARY).await;
    allow_version(&mut bed, &[node], 2).await;
    await_version(&bed, 2).await;
    bed.check();
}

#[tokio::test(flavor = "multi_thread")]
async fn what_is_new_waits_for_the_upgrade() {
    let mut bed = at_version_1(&[("a", 1)]);
    bed.open().await;
    let files = Files::new().replace(
        FLEET,
        r#"letters = "AB" }"#,
        r#"letters = "AB", numbers = [45, 46] }"#,
    );
    let lines = [
        "book G5 NOR SEA DAY --require=window",
        "book G1 NOR SEA DAY --product=saver",
        "run G1 DAY --quota saver,max=1,product=saver",
        "run G1 DAY --quota late,max=1,start=1h",
        "run G1 DAY --block crew,count=1,class=first",
        "run G1 DAY --block door,seat=2:4F --reason=broken",
        "find ann",
        "wait join G1 NOR SEA DAY or G5 NOR SEA --wait=1h",
        "run G3 DAY --delay=10m",
        "run G3 DAY --skip-stop=LAK",
        "reaccommodate G3 DAY",
        "run G1 DAY --history",
    ];
    let day = Day::from_today(2).to_string();
    let command = |bed: &Testbed, line: &str| {
        bed.command(&Vec::from_iter(line.replace("DAY", &day).split(' ')))
    };
    command(&bed, "book G1 NOR SEA DAY --passenger=ann").success();
    for key in
        ["passenger_conflicts = 'all-runs'", "holds_per_passenger = 2", "waitlist = 'protect'"]
    {
        assert_refused(bed.apis()[0].import(&selling_with(key)).await, "UPGRADE_PENDING");
    }
    assert_refused(bed.apis()[0].import(&files).await, "UPGRADE_PENDING");
    for line in lines {
        assert!(command(&bed, line).failure().contains("UPGRADE_PENDING"), "{line}");
    }
    assert!(command(&bed, "search NOR SEA DAY --product=saver").success().contains("  saver "));

    let nodes = bed.nodes();
    allow_version(&mut bed, &nodes, 2).await;
    await_version(&bed, 2).await;
    until_decided(async || bed.apis()[0].import(&files).await).await.unwrap();
    let [booked, .., history] = lines.map(|line| command(&bed, line).success());
    assert!(booked.contains("45") && history.contains("broken"), "{booked}{history}");
    bed.check();
}

/// Gives a node of a cluster at version 2 an empty disk, and a binary that supports only version 1.
async fn assert_turned_away(bed: &mut Testbed, node: Id, binary: &str) {
    bed.kill(&[node]);
    bed.wipe(node);
    bed.set_binary(node, binary);
    bed.start(node);
    let reason = "the cluster has version 2, and this node supports only 1";
    eventually("it is told why", async || bed.log(node).contains(reason).then_some(())).await;
    sell(bed).await;
    let status = bed.command(&["cluster", "status", "--json"]).json();
    let shards = status["shards"].as_array().unwrap();
    let nodes = shards.iter().flat_map(|shard| shard["nodes"].as_array().unwrap());
    let there: Vec<_> = nodes.filter(|it| it["address"] == bed.address(node)).collect();
    assert!(there.len() == 1 && there[0]["role"] == "ROLE_DOWN", "{status}");
    assert_eq!(folder_version(bed, node), 1);
}

/// A cluster of the last release, under load.
struct Upgrade {
    bed: Testbed,
    clients: Clients,
    /// Confirmed sales, which must read back the same in every field.
    bookings: Vec<Booking>,
}

impl Upgrade {
    async fn begin() -> Upgrade {
        let mut bed = Testbed::of_binary(&released(), TWO_SHARDS_OF_THREE);
        bed.open().await;
        Upgrade { bookings: sell(&bed).await, clients: Clients::light(&bed).await, bed }
    }

    /// Restarts processes one at a time, and compares the replicas after each.
    async fn roll(&mut self, hosts: Vec<Id>, binary: &str) {
        for host in hosts {
            self.bed.restart_as(host, binary);
            self.bed.recover().await;
            for api in self.bed.apis() {
                api.serving().await;
            }
            self.clients.load.progress().await;
            // Under load, an unoptimised release may not answer a check in time.
            let check = || self.bed.command(&["cluster", "check"]);
            let mut outcomes = std::iter::repeat_with(check).take(3);
            let answered = outcomes.find(|it| !it.stdout.contains("did not answer in time"));
            answered.unwrap_or_else(check).success();
        }
        assert_unchanged(&self.bed, &self.bookings).await;
    }

    async fn finish(self) -> Testbed {
        self.clients.load.progress().await;
        self.clients.assert_sound(&self.bed).await;
        assert_unchanged(&self.bed, &self.bookings).await;
        self.bed
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the last release's binary"]
async fn the_release_is_upgraded_routers_first() {
    let mut upgrade = Upgrade::begin().await;
    let mut nodes = upgrade.bed.nodes();
    let last = nodes.split_off(nodes.len() - 1);
    upgrade.roll(upgrade.bed.routers(), BINARY).await;
    assert!(upgrade.bed.command(&["find", "ann"]).failure().contains("UPGRADE_PENDING"));
    upgrade.roll(nodes, BINARY).await;
    assert!(all_have_version(&upgrade.bed, 1));
    upgrade.roll(last, BINARY).await;
    await_version(&upgrade.bed, 2).await;
    let mut bed = upgrade.finish().await;

    // There is no way back now, with the folder or without it.
    let node = bed.nodes()[0];
    bed.terminate(node);
    let data = format!("--data={}", bed.data(node).display());
    let start = ["node", "--listen=127.0.0.1:0", "--shard=a", &data];
    let message = run(&mut command(&released(), &start)).failure();
    assert!(message.contains("folder 2") && message.contains("use the release that"), "{message}");
    bed.start(node);
    bed.recover().await;
    bed.check();
    assert_turned_away(&mut bed, node, &released()).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the last release's binary"]
async fn the_release_is_upgraded_nodes_first() {
    let mut upgrade = Upgrade::begin().await;
    // In the other test, the first shard goes first.
    upgrade.roll(upgrade.bed.nodes().into_iter().rev().collect(), BINARY).await;
    await_version(&upgrade.bed, 2).await;
    // An old router would label the file as version 1.
    let file = upgrade.bed.folder().join("mislabelled");
    let message = upgrade.bed.command(&["backup", file.to_str().unwrap()]).failure();
    assert!(message.contains("upgrade this router"), "{message}");
    for router in upgrade.bed.routers() {
        upgrade.clients.change_tickets().await;
        upgrade.roll(vec![router], BINARY).await;
    }
    upgrade.finish().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the last release's binary"]
async fn an_upgrade_is_undone_until_the_version_rises() {
    let mut upgrade = Upgrade::begin().await;
    let (nodes, hosts) = (upgrade.bed.nodes(), upgrade.bed.all_but(&[]));
    // One old node holds the version back, so a new one needs no flag to go back.
    upgrade.roll(nodes[..1].to_vec(), BINARY).await;
    upgrade.roll(nodes[..1].to_vec(), &released()).await;

    upgrade.bed.set_env(&nodes, MAX_VERSION, "1");
    upgrade.roll(hosts.clone(), BINARY).await;
    let (backup, backed_up) = (back_up(&upgrade.bed), upgrade.bookings.clone());

    upgrade.roll(hosts, &released()).await;
    let mut bed = upgrade.finish().await;
    bed.kill(&bed.all_but(&[]));

    let mut older = Testbed::of_binary(&released(), &[("x", 1)]);
    older.found().await;
    assert_restores(&older, &backup, &backed_up).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the last release's binary"]
async fn trains_that_the_release_sold_apart_are_merged() {
    let mut bed = Testbed::of_binary(&released(), &[("a", 1), ("b", 1)]);
    bed.found().await;
    bed.apis()[0].import(&with_copies_and_halves()).await.unwrap();
    let sold = SoldApart::sell(&bed.apis()[0]).await;
    for host in bed.all_but(&[]) {
        bed.restart_as(host, BINARY);
    }
    bed.recover().await;
    await_version(&bed, 2).await;
    bed.apis()[0].has_timetable().await;
    sold.assert_are_merged(&bed.apis()[0]).await;
    bed.check();
}
