//! Goes once through the chosen runs, and plans each or removes its rules.

use std::time::Duration;

use anyhow::{Context, Result};
use jiff::civil::Date;
use railstock_client::{Client, Code, Error};
use railstock_planner::Options;
use railstock_proto::api::update_run_request::Change;
use railstock_proto::api::{GetDemandRequest, GetRunRequest, Run, RunId, UpdateRunRequest};

use super::earlier::Earlier;
use super::report::{Failure, Plan, Removal, Report};
use super::{Args, text, values};
use crate::client::selection::Chosen;
use crate::client::{Connection, output, resend};

/// A router that hangs must not stop `--every` for good.
const CALL_TIMEOUT: Duration = Duration::from_secs(60);
/// How often a run is planned if somebody else keeps changing it first.
const ATTEMPTS: usize = 3;

pub(super) async fn run(args: &Args, connection: &Connection) -> Result<Report> {
    let client = connection.client().await?.with_timeout(Some(CALL_TIMEOUT));
    let mut options = Options::default();
    options.release_before = args.release.unwrap_or(options.release_before);
    if let Some(file) = args.values.as_ref().filter(|_| !args.remove) {
        options.values = values::read(file, &client).await?;
    }
    let today = args.selection.today(&client).await?;
    let mut report = Report::default();
    let on_unknown = |train: &str, date: Date, error| {
        report.failures.push(Failure::new(train.to_owned(), date.to_string(), &error));
        Ok(())
    };
    let runs = args.selection.runs(today, &client, on_unknown).await?;
    let mut pass = Pass { client, options, today, earlier: Earlier::default() };

    let is_alone = runs.len() == 1 && report.failures.is_empty();
    let bar = output::progress_bar("{pos} of {len} runs", runs.len() as u64)?;
    for Chosen { id, train } in runs {
        let (service_date, mut attempts) = (id.service_date.clone(), 1..ATTEMPTS);
        let outcome = loop {
            let outcome = match args.remove {
                true => pass.remove(&id).await.map(|it| report.removals.push(it)),
                false => pass.plan(&id, args.apply).await.map(|it| report.plans.push(it)),
            };
            let reason = outcome.as_ref().err().and_then(|it| it.downcast_ref::<Error>()?.reason());
            if reason != Some("WRONG_STATE") || attempts.next().is_none() {
                break outcome;
            }
        };
        match outcome {
            Err(error) if is_alone || is_general(&error) => return Err(error),
            Err(error) => report.failures.push(Failure::new(train, service_date, &error)),
            Ok(()) => {}
        }
        bar.inc(1);
    }
    drop(bar);
    if args.every.is_none() {
        values::warn_of_unused_classes(&pass.options.values, &report.plans);
    }
    Ok(report)
}

/// Whether every other run would fail in the same way.
fn is_general(error: &anyhow::Error) -> bool {
    error.downcast_ref::<Error>().is_some_and(|error| match error.code() {
        Code::Unauthenticated | Code::PermissionDenied => true,
        // A router that gives a reason is there, and may only have lost one shard.
        Code::Unavailable | Code::DeadlineExceeded => error.reason().is_none(),
        _ => false,
    })
}

struct Pass {
    client: Client,
    options: Options,
    today: Date,
    earlier: Earlier,
}

impl Pass {
    async fn plan(&mut self, id: &RunId, apply: bool) -> Result<Plan> {
        let current = self.client.call(GetDemandRequest { run: Some(id.clone()) }).await?;
        let run = current.run.as_ref().context("the router returned no run")?;
        let earlier = self.earlier.of(run, self.today, &self.client).await?;
        let proposal = railstock_planner::propose(&current, &earlier, &self.options)?;
        let changes = if apply { proposal.changes() } else { Vec::new() };
        let is_applied = !changes.is_empty();
        self.update(run, changes, format!("planner: {}", text::outlook(&proposal))).await?;
        Ok(Plan { proposal, is_applied })
    }

    async fn remove(&self, id: &RunId) -> Result<Removal> {
        let run = self.client.call(GetRunRequest { run: Some(id.clone()) }).await?.run;
        let run = run.context("the router returned no run")?;
        let changes = railstock_planner::removal(&run);
        let deleted = changes.len();
        self.update(&run, changes, "planner: its rules were removed on request".to_owned()).await?;
        Ok(Removal { train: run.train, service_date: id.service_date.clone(), deleted })
    }

    async fn update(&self, run: &Run, changes: Vec<Change>, reason: String) -> Result<()> {
        if !changes.is_empty() {
            let request = UpdateRunRequest {
                request_id: resend::random_id(),
                run: run.id.clone(),
                expected_revision: Some(run.revision),
                changes,
                reason,
                ..UpdateRunRequest::default()
            };
            let advice = "the rules may have changed; it is safe to repeat this".to_owned();
            resend::until_decided(self.client.clone(), request, advice).await?;
        }
        Ok(())
    }
}
