//! How the agent gets an answer, and what it does about a wrong one.

use std::fmt::Debug;
use std::time::Duration;

use rand::rng;
use rand::seq::IndexedRandom;
use tokio::time::{sleep, timeout};
use tonic::{Code, Status};
use tonic_types::StatusExt;

use crate::simulator::report::note_operation;
use crate::support::{PATIENCE, outcome_is_unknown};

/// Calls random routers until one gives an answer that need not be retried. A failure is its reason.
pub(super) async fn ask<R, T>(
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

pub(super) fn must_retry(status: &Status) -> bool {
    // tonic reports its own timeouts as CANCELLED.
    outcome_is_unknown(status) || matches!(status.code(), Code::Cancelled | Code::ResourceExhausted)
}

fn reason(status: &Status) -> String {
    let info = status.get_details_error_info().filter(|_| status.code() != Code::Internal);
    info.unwrap_or_else(|| panic!("an answer that no caller should get: {status}")).reason
}

pub(super) fn breach(promise: &str, evidence: impl Debug) -> ! {
    let (now, elapsed) = (jiff::Timestamp::now(), turmoil::elapsed());
    panic!("a promise is broken: {promise}, at {now} ({elapsed:.3?}): {evidence:?}");
}
