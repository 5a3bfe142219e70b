//! How the agent gets an answer, and what it does about a wrong one.

use std::fmt::Debug;
use std::time::Duration;

use railstock_client::{Client, Error};
use rand::seq::IndexedRandom;
use rand::{random, rng};
use tokio::time::{sleep, timeout};
use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

use crate::simulator::report::note_operation;
use crate::support::{PATIENCE, outcome_is_unknown};

/// Calls random routers until one gives an answer that need not be retried. A failure is its reason.
pub(crate) async fn ask<R, T>(
    routers: &[R],
    call: impl AsyncFn(&R) -> Result<T, Status>,
) -> Result<T, String> {
    let mut last = None;
    let asking = async {
        loop {
            match call(routers.choose(&mut rng()).unwrap()).await {
                Err(status) if must_retry(&status) => last = Some(status),
                decided => return decided,
            }
            sleep(Duration::from_millis(50)).await;
        }
    };
    let answer = timeout(2 * PATIENCE, asking).await;
    let answer = answer.unwrap_or_else(|_| panic!("the agent had no answer: {last:?}"));
    let answer = answer.map_err(|status| reason(&status));
    note_operation(answer.as_ref().map_or_else(String::as_str, |_| "OK"));
    answer
}

/// The same with the client library. Half of the attempts that `Exchange` can carry go on it.
pub(crate) async fn ask_clients<T>(
    routers: &[Client],
    call: impl AsyncFn(&Client) -> Result<T, Error>,
) -> Result<T, String> {
    let attempt = async |it: &Client| call(&it.clone().with_stream(random())).await.map_err(status);
    ask(routers, attempt).await
}

pub(crate) fn status(error: Error) -> Status {
    let info = |reason| ErrorDetails::with_error_info(reason, "railstock", []);
    let details = error.reason().map(info).unwrap_or_default();
    Status::with_error_details(error.code(), error.to_string(), details)
}

pub(crate) fn must_retry(status: &Status) -> bool {
    // tonic reports its own timeouts as CANCELLED.
    outcome_is_unknown(status) || matches!(status.code(), Code::Cancelled | Code::ResourceExhausted)
}

fn reason(status: &Status) -> String {
    let info = status.get_details_error_info().filter(|_| status.code() != Code::Internal);
    info.unwrap_or_else(|| panic!("an answer that no caller should get: {status}")).reason
}

pub(crate) fn breach(promise: &str, evidence: impl Debug) -> ! {
    let (now, elapsed) = (jiff::Timestamp::now(), turmoil::elapsed());
    panic!("a promise is broken: {promise}, at {now} ({elapsed:.3?}): {evidence:?}");
}
