//! Backups on a schedule, and checking them. `.ci/object-store.sh` does the same with a bucket.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use jiff::{SignedDuration, Timestamp};
use tempfile::TempDir;

use crate::support::railway::Files;
use crate::support::{Cluster, DeadAddress, Server, Signal, Web, eventually, railstock, run};

const LAST: &str = "railstock_backup_last_success_timestamp_seconds";
const FAILURES: &str = "railstock_backup_failures_total";

fn name(hours_ago: i64) -> String {
    let time = Timestamp::now() - SignedDuration::from_hours(hours_ago);
    name_at(time.as_second() as f64)
}

fn name_at(second: f64) -> String {
    let time = Timestamp::from_second(second as i64).unwrap();
    time.strftime("railstock-%Y%m%dT%H%M%SZ.backup").to_string()
}

fn names(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let mut names =
        Vec::from_iter(entries.map(|it| it.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

fn schedule(addr: &str, folder: &Path, flags: &[&str]) -> (Server, Web) {
    let args = ["backup", text(folder), "--addr", addr, "--http=127.0.0.1:0"];
    let mut process = Server::spawn(&[&args, flags].concat());
    let web = process.web();
    (process, web)
}

/// Waits for a metric to pass `value`, and returns it.
async fn above(web: &Web, metric: &str, value: f64) -> f64 {
    eventually(metric, async || Some(web.metrics()[metric]).filter(|it| *it > value)).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_schedule_waits_for_a_timetable_and_then_keeps_its_period() {
    let (mut cluster, root) = (Cluster::of(&["a"]), TempDir::new().unwrap());
    cluster.init().success();
    let (api, folder) = (cluster.add_router(), root.path().join("new/folder"));
    api.serving().await;
    let (mut process, web) = schedule(&cluster.routers[0].addr, &folder, &["--every=1s"]);
    above(&web, FAILURES, 0.0).await;
    assert_eq!((web.metrics()[LAST], web.metrics()["railstock_backup_period_seconds"]), (0.0, 1.0));
    assert!(!folder.exists());
    assert_eq!(web.status("/readyz"), 200);

    api.import(&Files::new()).await.unwrap();
    let first = above(&web, LAST, 0.0).await;
    let second = above(&web, LAST, first).await;
    assert!(process.stop(Signal::TERM).success());
    assert!(process.log().contains("no timetable"), "{}", process.log());
    let names = names(&folder);
    assert!(names.contains(&name_at(first)) && names.contains(&name_at(second)), "{names:?}");
    for name in names {
        let file = folder.join(name);
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        run(&mut railstock(&["verify", text(&file)])).success();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_schedule_goes_by_what_is_stored_and_deletes_only_its_own() {
    let ((cluster, _api), root) = (Cluster::selling(&["a"]).await, TempDir::new().unwrap());
    let (folder, flags) = (root.path(), ["--every=10h", "--keep=2"]);
    let [oldest, older, damaged] = [40, 30, 1].map(name);
    cluster.command(&["backup", text(&folder.join("by-hand.backup"))]).await.success();
    for copy in [&oldest, &older, "railstock-monday.backup"] {
        fs::copy(folder.join("by-hand.backup"), folder.join(copy)).unwrap();
    }
    fs::write(folder.join(&damaged), "RAILSTOCK BACK").unwrap();
    let before = names(folder);

    // With no cluster, it reports the newest sound one and deletes nothing.
    let nobody = DeadAddress::new();
    let (mut process, web) = schedule(&nobody.addr, folder, &flags);
    assert_eq!(name_at(above(&web, LAST, 0.0).await), older);
    above(&web, FAILURES, 1.0).await;
    assert!(process.stop(Signal::TERM).success());
    assert_eq!(names(folder), before);

    let (mut process, web) = schedule(&cluster.routers[0].addr, folder, &flags);
    let taken = above(&web, LAST, Timestamp::now().as_second() as f64 - 3_600.0).await;
    let expected = ["by-hand.backup", &older, &name_at(taken), "railstock-monday.backup"];
    eventually("old ones are gone", async || (names(folder) == expected).then_some(())).await;
    assert!(process.stop(Signal::TERM).success());

    // The next is not due, so a restart does not even look for a router.
    let (mut process, web) = schedule(&nobody.addr, folder, &["--every=10h", "--keep=1"]);
    assert_eq!(above(&web, LAST, 0.0).await, taken);
    assert_eq!(web.metrics()[FAILURES], 0.0);
    assert!(process.stop(Signal::TERM).success());
    assert_eq!(names(folder), expected);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_folder_means_its_newest_backup() {
    let ((cluster, _api), root) = (Cluster::selling(&["a"]).await, TempDir::new().unwrap());
    let folder = text(root.path());
    let verify = || run(&mut railstock(&["verify", folder, "--json"]));
    assert!(verify().failure().contains("holds none"));
    assert!(cluster.command(&["backup", folder]).await.failure().contains("never overwrites"));

    // The names of this second and the next are taken, as they are after backups in quick succession.
    let now = Timestamp::now().as_second();
    for second in [now - 3_600, now, now + 1] {
        fs::write(root.path().join(name_at(second as f64)), "damaged").unwrap();
    }
    let taken = cluster.command(&["backup", &format!("{folder}/"), "--json"]).await.json();
    cluster.command(&["backup", &format!("{folder}/"), "--partial"]).await.success();
    assert!(names(root.path()).iter().any(|name| name.starts_with("partial-railstock-")));
    assert_eq!(verify().json(), taken);
    let mut new = Cluster::of(&["x"]);
    new.init().success();
    new.add_router().serving().await;
    assert_eq!(new.command(&["restore", folder, "--json"]).await.json(), taken);

    let newest = name(-1);
    fs::write(root.path().join(&newest), "damaged").unwrap();
    let refused = verify();
    assert_eq!(refused.json()["code"], 2);
    let message = refused.failure();
    assert!(message.contains(&newest) && message.contains("not a Railstock backup"), "{message}");
}

#[test]
fn bad_settings_are_named() {
    let nobody = DeadAddress::new();
    let plain = format!("http://{}", nobody.addr);
    let cases = [
        ("backup gs://bucket/key", &plain, "gs:// is not supported"),
        ("backup s3:///key", &plain, "not the name of a bucket"),
        ("backup s3://bucket/a//b", &plain, "empty path segment"),
        ("backup folder --keep 3", &plain, "--every"),
        ("backup folder --every 1h --keep 0", &plain, "--keep"),
        ("backup folder --every 0s", &plain, "at least 1s"),
        ("verify s3://bucket/key", &plain, "AWS_ALLOW_HTTP=true"),
        ("verify s3://bucket/key", &format!("{plain}\n"), "AWS_ENDPOINT_URL ends with"),
        ("verify s3://bucket/key", &nobody.addr, "must begin with https://"),
    ];
    for (line, endpoint, cause) in cases {
        let mut command = railstock(&Vec::from_iter(line.split(' ')));
        command.envs([("AWS_ACCESS_KEY_ID", "id"), ("AWS_SECRET_ACCESS_KEY", "secret")]);
        command.env("AWS_ENDPOINT_URL", endpoint).env("RAILSTOCK_ADDR", &nobody.addr);
        let message = run(&mut command).failure();
        assert!(message.contains(cause), "{line}: {message}");
    }
}
