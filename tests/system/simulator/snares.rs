//! Kills a host at one step after another of the protocols between runs, and restarts it at once.
//!
//! `Traps` keep a host down for the rest of a round, so a seed meets few of them.

use std::sync::Arc;
use std::time::Duration;

use railstock_net::CRASH_POINTS;
use rand::seq::IndexedRandom;
use rand::{random_range, rng};
use tokio::time::{Instant, sleep};

use super::cluster::MOMENT;
use super::host::Host;
use super::report::REPORT;

const PROTOCOLS: [&str; 5] = ["change-", "journey-", "message-", "passengers-", "wait-"];
/// A snare that nobody has reached by then gives way to another.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

pub(super) fn crash_points() -> Vec<&'static str> {
    let is_of_protocol = |name: &&str| PROTOCOLS.iter().any(|it| name.starts_with(it));
    CRASH_POINTS.iter().copied().filter(is_of_protocol).collect()
}

pub(super) async fn set_one(hosts: &[Arc<Host>]) {
    let is_new = |name: &str| REPORT.with_borrow(|report| !report.crashes.contains_key(name));
    let weight = |name: &&str| if is_new(name) { 10 } else { 1 };
    let snare = crash_points().choose_weighted(&mut rng(), weight).ok().copied();
    hosts.iter().for_each(|host| host.state().snare = snare);
    let deadline = Instant::now() + LONGEST_WAIT;
    while hosts.iter().all(|host| host.state().snare.is_some()) && Instant::now() < deadline {
        sleep(MOMENT).await;
    }
    let caught = Vec::from_iter(hosts.iter().filter(|host| host.state().snare.take().is_none()));
    sleep(MOMENT).await;
    caught.iter().for_each(|host| host.state().is_off = false);
    sleep(Duration::from_millis(random_range(0..400))).await;
}
