//! `--every`: plans again and again, and says only what it changes.

use std::time::Duration;

use anyhow::Result;
use railstock_client::{Code, Error};
use tokio::signal::unix::{SignalKind, signal};

use super::report::Report;
use super::{Args, pass, text};
use crate::client::Connection;
use crate::client::output::{self, counted};

/// After an outage it does not wait for the next turn, which may be a day away.
const RETRY_PAUSE: Duration = Duration::from_secs(10);

pub(super) async fn keep_current(
    args: &Args,
    interval: Duration,
    connection: &Connection,
) -> Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    tokio::select! {
        outcome = repeat(args, interval, connection) => outcome,
        interrupted = tokio::signal::ctrl_c() => Ok(interrupted?),
        _ = terminate.recv() => Ok(()),
    }
}

/// A mistake in the flags ends it at the first pass. Once one has worked, nothing does.
async fn repeat(args: &Args, interval: Duration, connection: &Connection) -> Result<()> {
    let (mut has_worked, mut warned) = (false, None);
    loop {
        let pause = match pass::run(args, connection).await {
            Ok(report) => {
                if warned.take().is_some() || !has_worked {
                    let runs = counted(report.runs() as u64, "run", "runs");
                    output::note(&format!("Keeping the rules of {runs} current."));
                }
                has_worked = true;
                show(report, connection.json)?;
                interval
            }
            Err(error) if has_worked || is_outage(&error) => {
                let warning = format!("warning: {error:#}\nTrying again until it works.");
                if warned.as_ref() != Some(&warning) {
                    output::note(warned.insert(warning));
                }
                if is_outage(&error) { interval.min(RETRY_PAUSE) } else { interval }
            }
            Err(error) => return Err(error),
        };
        tokio::time::sleep(pause).await;
    }
}

fn is_outage(error: &anyhow::Error) -> bool {
    let code = error.downcast_ref().map(Error::code);
    matches!(code, Some(Code::Unavailable | Code::DeadlineExceeded | Code::ResourceExhausted))
}

fn show(mut report: Report, json: bool) -> Result<()> {
    report.plans.retain(|plan| plan.is_applied);
    if json && report.runs() > 0 {
        return output::print(&output::to_json(&report)?);
    }
    for failure in &report.failures {
        output::note(&format!("warning: {}", text::failure(failure)));
    }
    report.plans.iter().try_for_each(|plan| output::print(&text::line(&plan.proposal)))
}
