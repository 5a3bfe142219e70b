//! What the tests stand on: processes, clusters of them, a small railway, and a client.

mod api;
mod audit;
pub(crate) mod change;
mod cluster;
mod desk;
mod exchange;
mod http;
mod journeys;
mod operations;
mod outcome;
mod process;
mod proxy;
pub(crate) mod railway;
mod secured;
mod testbed;

use std::time::{Duration, Instant};

pub(crate) use api::{Api, duration, hold, party, place, places, sale, seat};
pub(crate) use audit::audit;
pub(crate) use cluster::Cluster;
pub(crate) use desk::Desk;
pub(crate) use exchange::{Exchange, grown};
pub(crate) use http::Web;
pub(crate) use journeys::{change_of, journey};
pub(crate) use operations::{update, waiter};
pub(crate) use outcome::{
    assert_failure, assert_invalid, assert_refused, outcome_is_unknown, until_decided,
};
pub(crate) use process::{BINARY, Outcome, Server, Signal, command, railstock, run};
pub(crate) use proxy::{DeadAddress, Proxy};
pub(crate) use secured::{Secrets, Secured, bearing, tls_channel};
pub(crate) use testbed::{Id, Inspector, Loss, Testbed};

/// Only ever used up by a test that fails, so it is generous.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Asks until `check` gives a value.
pub(crate) async fn eventually<T>(what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(value) = check().await {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}
