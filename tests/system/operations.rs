//! The operator's commands: status, drain, check, backup and restore.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::fs;

use futures::future::join_all;
use railstock_proto::v1::cluster_service_client::ClusterServiceClient;
use railstock_proto::v1::{BookRequest, Booking, RestoreRequest, Ride};
use serde_json::Value;
use tempfile::TempDir;
use tonic::Status;

use crate::support::railway::{Day, Files, G11_SEATS};
use crate::support::*;

async fn status_once(cluster: &Cluster, health: &str) -> Value {
    eventually(health, async || {
        let outcome = cluster.command(&["cluster", "status", "--json"]).await;
        assert!(outcome.status.success(), "{outcome:#?}");
        Some(outcome.json()).filter(|status| status["health"] == health)
    })
    .await
}

/// Founded, with a router and no timetable.
fn new_cluster(shards: &[&str]) -> (Cluster, Api) {
    let mut cluster = Cluster::of(shards);
    cluster.init().success();
    let api = cluster.add_router();
    (cluster, api)
}

fn path(folder: &TempDir, name: &str) -> String {
    folder.path().join(name).to_str().unwrap().to_owned()
}

/// Enough runs that every shard has some.
fn rides() -> Vec<Ride> {
    (2..18).map(|days| Day::from_today(days).ride("G11", "VI1", "VI2")).collect()
}

async fn all_bookings(api: &Api) -> Vec<Booking> {
    let mut bookings = Vec::new();
    for ride in rides() {
        bookings.extend(api.bookings(&ride).await);
    }
    bookings
}

/// What each of a few buyers was sold, in order. Each goes round the runs, one sale after another.
#[derive(Default)]
struct Sales([RefCell<Vec<(BookRequest, Booking)>>; 4]);

impl Sales {
    /// Sells from before `work` begins until after it ends.
    async fn around<T>(&self, api: &Api, work: impl Future<Output = T>) -> T {
        let stopped = Cell::new(false);
        let buyers = self.0.iter().map(async |sold| {
            for ride in rides().iter().cycle().take_while(|_| !stopped.get()) {
                let request = sale(ride);
                let booking = until_decided(async || api.book(request.clone()).await).await;
                sold.borrow_mut().push((request, booking.unwrap()));
            }
        });
        let work = async {
            self.another_round().await;
            let outcome = work.await;
            self.another_round().await;
            stopped.set(true);
            outcome
        };
        tokio::join!(join_all(buyers), work).1
    }

    fn counts(&self) -> Vec<usize> {
        self.0.iter().map(|sold| sold.borrow().len()).collect()
    }

    async fn another_round(&self) {
        let goals: Vec<_> = self.counts().iter().map(|count| count + rides().len()).collect();
        let reached = || self.counts().iter().zip(&goals).all(|(count, goal)| count >= goal);
        eventually("sales go on", async || reached().then_some(())).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backup_under_load_is_one_cut_and_restores_into_other_shards() {
    let (old, old_api) = Cluster::selling(&["a", "b"]).await;
    let (sales, folder) = (Sales::default(), TempDir::new().unwrap());
    let file = path(&folder, "monday");
    let backup = async { (sales.counts(), old.command(&["backup", &file, "--json"]).await) };
    let (sold_before, backup) = sales.around(&old_api, backup).await;
    assert!(backup.status.success(), "{backup:#?}");
    assert!(old.command(&["backup", &file]).await.failure().contains("never overwrites"));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);

    let (new, api) = new_cluster(&["x", "y", "z"]);
    assert_eq!(new.command(&["restore", &file, "--json"]).await.json(), backup.json());
    new.command(&["cluster", "check"]).await.success();
    let restored = all_bookings(&api).await;
    assert_eq!(backup.json()["summary"]["bookings"], restored.len().to_string());

    let mut kept_in_all = 0;
    let old_ids: HashSet<_> = all_bookings(&old_api).await.into_iter().map(|it| it.id).collect();
    for (sold, before) in sales.0.iter().map(RefCell::take).zip(sold_before) {
        // A cut that had a sale but not an earlier one, on any shard, would break this prefix.
        let kept = sold.iter().take_while(|(_, booking)| restored.contains(booking)).count();
        assert!((before..sold.len()).contains(&kept), "{before}, {kept}, {}", sold.len());
        kept_in_all += kept;

        let (request, booking) = &sold[kept - 1];
        assert_eq!(api.booking(&booking.id).await.unwrap(), *booking);
        assert_eq!(api.book(request.clone()).await.unwrap(), *booking);
        let (missed, booking) = &sold[kept];
        assert!(!old_ids.contains(&api.book(missed.clone()).await.unwrap().id));
        assert_refused(api.booking(&booking.id).await, "UNKNOWN_BOOKING");
    }
    assert_eq!(kept_in_all, restored.len());
    audit(&api, &rides()[0]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn runs_larger_than_a_log_entry_are_restored() {
    let (old, old_api) = Cluster::selling(&["a"]).await;
    let (rides, mut sold) = (&rides()[..2], Vec::new());
    for ride in rides.iter().cycle().take(8) {
        let bulky = |_| BookRequest { reference: "x".repeat(256), ..sale(ride) };
        sold = old_api.batch_book((0..1_000).map(bulky).collect()).await.unwrap();
    }
    let folder = TempDir::new().unwrap();
    let file = path(&folder, "large");
    old.command(&["backup", &file]).await.success();
    assert!(fs::metadata(&file).unwrap().len() > 2 << 20);

    let (new, api) = new_cluster(&["x"]);
    new.command(&["restore", &file]).await.success();
    for ride in rides {
        assert_eq!(api.left(ride).await, G11_SEATS - 4_000);
    }
    let last = sold.pop().unwrap().unwrap();
    assert_eq!(api.booking(&last.id).await.unwrap(), last);
    // The refusal comes while the command is still sending.
    assert!(new.command(&["restore", &file]).await.failure().contains("newly founded"));
}

/// As a gRPC client that checks nothing would.
async fn send(api: &Api, file: &[u8]) -> Result<(), Status> {
    let pieces: Vec<_> = file.chunks(999).map(|it| RestoreRequest { data: it.into() }).collect();
    let mut client = ClusterServiceClient::new(api.channel.clone());
    client.restore(futures::stream::iter(pieces)).await.map(drop)
}

#[tokio::test(flavor = "multi_thread")]
async fn only_a_sound_file_is_restored_and_only_into_a_new_cluster() {
    let (old, old_api) = Cluster::selling(&["a"]).await;
    let booking = old_api.book(hold(&rides()[0])).await.unwrap();
    let folder = TempDir::new().unwrap();
    let (file, bad_file) = (path(&folder, "sound"), path(&folder, "bad"));
    old.command(&["backup", &file]).await.success();
    assert!(old.command(&["restore", &file]).await.failure().contains("newly founded"));
    old_api.cancel(&booking.id).await.unwrap();

    let sound = fs::read(&file).unwrap();
    let changed = |index: usize, bits: u8| {
        let mut bytes = sound.clone();
        bytes[index] ^= bits;
        bytes
    };
    let bad_files = [
        (b"agency_id,agency_name".to_vec(), "not a Railstock backup"),
        (changed(19, 64), "format version 66"),
        (changed(sound.len() - 40, 1), "damaged"),
        (sound[..sound.len() - 1].to_vec(), "truncated"),
    ];
    let (new, api) = new_cluster(&["x"]);
    for (bytes, cause) in &bad_files {
        fs::write(&bad_file, bytes).unwrap();
        let message = new.command(&["restore", &bad_file]).await.failure();
        assert!(message.contains(cause), "{message}");
    }
    status_once(&new, "HEALTH_HEALTHY").await;

    // The router finds the same, though by then the restore may have begun.
    for (bytes, cause) in &bad_files {
        let status = assert_refused(send(&api, bytes).await, "INVALID_FIELD");
        assert!(status.message().contains(cause), "{status}");
    }
    assert_eq!(api.summary().await.unwrap().version, 0);
    let status = status_once(&new, "HEALTH_UNAVAILABLE").await;
    assert!(status["verdict"].to_string().contains("restore is unfinished"), "{status}");
    assert_refused(api.import(&Files::new()).await, "WRONG_STATE");

    new.command(&["restore", &file]).await.success();
    assert_eq!(api.booking(&booking.id).await.unwrap(), booking);
    api.confirm(&booking.id).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cluster_with_no_timetable_can_be_backed_up_and_restored() {
    let ((cluster, api), folder) = (new_cluster(&["a"]), TempDir::new().unwrap());
    let file = path(&folder, "empty");
    assert!(cluster.command(&["backup", &file]).await.success().contains("no timetable"));
    cluster.command(&["restore", &file]).await.success();
    api.import(&Files::new()).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn status_and_check_name_what_is_down() {
    let (mut cluster, _api) = Cluster::selling(&["a", "b", "b", "b"]).await;
    let status = status_once(&cluster, "HEALTH_HEALTHY").await;
    let nodes = status["shards"][1]["nodes"].as_array().unwrap();
    let mut roles: Vec<_> = nodes.iter().map(|node| node["role"].as_str().unwrap()).collect();
    roles.sort_unstable();
    assert_eq!(roles, ["ROLE_FOLLOWER", "ROLE_FOLLOWER", "ROLE_LEADER"]);
    assert!(cluster.command(&["cluster", "check"]).await.success().contains("3 of 3"));

    let lost = cluster.nodes[3].server.addr.clone();
    cluster.nodes[3].server.stop(Signal::TERM);
    let status = status_once(&cluster, "HEALTH_DEGRADED").await;
    assert_eq!(status["verdict"], format!("Degraded: {lost} of shard b is down."));
    let check = cluster.command(&["cluster", "check", "--json"]).await;
    assert!(check.json()["problems"][0].to_string().contains(&format!("{lost} could not be")));
    assert!(check.failure().contains("1 problem"));

    cluster.nodes[0].server.stop(Signal::KILL);
    status_once(&cluster, "HEALTH_UNAVAILABLE").await;
    let table = cluster.command(&["cluster", "status"]).await.success();
    assert!(table.contains("Unavailable: shard a has no leader"), "{table}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_shard_drains_under_load_while_every_check_passes() {
    let (mut cluster, api) = Cluster::selling(&["a", "b", "c"]).await;
    let drain = async |name| cluster.command(&["cluster", "drain", name]).await;
    assert!(drain("a").await.failure().contains("cannot be drained"));
    assert!(drain("d").await.failure().contains("shards: a, b, c"));

    let (sales, drained) = (Sales::default(), Cell::new(false));
    let draining = async {
        assert!(drain("b").await.success().contains("is drained"));
        drained.set(true);
    };
    let checking = async {
        while !drained.get() {
            cluster.command(&["cluster", "check"]).await.success();
        }
    };
    sales.around(&api, async { tokio::join!(draining, checking) }).await;

    cluster.nodes[1].server.stop(Signal::TERM);
    cluster.command(&["cluster", "drain", "b"]).await.success();
    let status = status_once(&cluster, "HEALTH_HEALTHY").await;
    assert_eq!(status["shards"][1]["state"], "SHARD_STATE_DRAINED");
    cluster.command(&["cluster", "check"]).await.success();
    assert_eq!(all_bookings(&api).await.len(), sales.counts().iter().sum::<usize>());
}
