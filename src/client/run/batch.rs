//! `railstock runs`: the same changes to every run that matches.

use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;

use anyhow::{Context, Result, ensure};
use jiff::civil::{Date, Weekday};
use railstock_client::Error;
use railstock_proto::api::batch_update_runs_response::Result as RunResult;
use railstock_proto::api::operations_service_client::OperationsServiceClient;
use railstock_proto::api::{BatchUpdateRunsRequest, BatchUpdateRunsResponse};

use super::Terms;
use super::changes::{self, Changes};
use crate::client::failure::{Shown, drop_details};
use crate::client::output::{Table, counted, progress_bar};
use crate::client::{Connection, parse, resend};

/// Causes of failure to spell out. `--json` has every run.
const CAUSES_SHOWN: usize = 20;

#[derive(clap::Args)]
#[command(after_help = changes::help("runs 'G1*,D3*' --from 2027-01-04 --to 2027-03-04 --weekdays fri,sun"))]
pub(crate) struct Args {
    /// Printed numbers, with commas; * stands for any text and ? for one character
    #[arg(required = true, value_delimiter = ',')]
    trains: Vec<String>,
    /// The first service date, YYYY-MM-DD
    #[arg(long, env = "RAILSTOCK_FROM", value_name = "DATE", value_parser = parse::date)]
    from: Date,
    /// The last service date [default: the first]
    #[arg(long, env = "RAILSTOCK_TO", value_name = "DATE", value_parser = parse::date)]
    to: Option<Date>,
    /// Only these days of the week, such as fri,sun [default: all]
    #[arg(long, env = "RAILSTOCK_WEEKDAYS", value_name = "DAYS", value_delimiter = ',')]
    #[arg(value_parser = parse::weekday)]
    weekdays: Vec<Weekday>,
    #[command(flatten)]
    changes: Changes,
    #[command(flatten)]
    terms: Terms,
}

pub(in crate::client) async fn run(args: Args, connection: &Connection) -> Result<()> {
    let Terms { reason, dry_run, allow_displacement, request_id } = args.terms;
    let request = BatchUpdateRunsRequest {
        request_id: request_id.unwrap_or_else(resend::random_id),
        trains: args.trains,
        from_date: args.from.to_string(),
        to_date: args.to.unwrap_or(args.from).to_string(),
        weekdays: args.weekdays.iter().map(|day| day.to_monday_one_offset() as u32).collect(),
        changes: args.changes.in_order(),
        allow_displacement,
        validate_only: dry_run,
        reason: reason.unwrap_or_default(),
    };
    ensure!(!request.changes.is_empty(), "give a change to make, such as --quota or --suspend");
    let advice = match dry_run {
        true => "the dry run did not finish".to_owned(),
        false => format!(
            "some runs may have changed; to finish, repeat this with --request-id {}",
            request.request_id
        ),
    };

    let mut operations = OperationsServiceClient::new(connection.client().await?.channel());
    let mut responses =
        operations.batch_update_runs(request).await.map_err(Error::from)?.into_inner();
    let (mut all, bar) =
        (BatchUpdateRunsResponse::default(), progress_bar("{pos} of {len} runs", 0)?);
    let mut interrupted = pin!(tokio::signal::ctrl_c());
    while let Some(page) = tokio::select! {
        page = responses.message() => page.map_err(Error::from).context(advice.clone())?,
        _ = &mut interrupted => None,
    } {
        all.total = page.total;
        all.results.extend(page.results);
        bar.set_length(all.total.into());
        bar.set_position(all.results.len() as u64);
    }
    drop(bar);
    ensure!(all.total > 0 && all.results.len() == all.total as usize, advice);

    all.results.sort_by_cached_key(|result| (date(result).to_owned(), result.train.clone()));
    all.results.iter_mut().for_each(|result| drop_details(&mut result.failure));
    connection.show("BatchUpdateRunsResponse", &all, |all| Ok(text(&all.results, dry_run)))?;
    let failures = Vec::from_iter(all.results.iter().flat_map(|result| &result.failure));
    let mut summary = format!("{} of {} runs failed", failures.len(), all.total);
    if failures.iter().any(|it| ["UNAVAILABLE", "OVERLOADED"].contains(&it.reason.as_str())) {
        summary += &format!("; {advice}");
    }
    ensure!(failures.is_empty(), Shown(summary));
    Ok(())
}

fn date(result: &RunResult) -> &str {
    result.run.as_ref().map_or("", |run| &run.service_date)
}

fn text(results: &[RunResult], dry_run: bool) -> String {
    let (failed, done): (Vec<_>, Vec<_>) = results.iter().partition(|it| it.failure.is_some());
    let trains = BTreeSet::from_iter(done.iter().map(|result| &result.train));
    let total =
        |count: fn(&RunResult) -> u32| done.iter().map(|it| u64::from(count(it))).sum::<u64>();
    let mut blocks = vec![format!(
        "{} of {} {} the changes: {} reseated, {} displaced.",
        counted(done.len() as u64, "run", "runs"),
        counted(trains.len() as u64, "train", "trains"),
        if dry_run { "would take" } else { "took" },
        counted(total(|it| it.reseated), "booking", "bookings"),
        total(|it| it.displaced),
    )];
    let mut by_cause = BTreeMap::<_, Vec<_>>::new();
    for result in failed {
        by_cause
            .entry(result.failure.as_ref().map_or("", |it| &it.message))
            .or_default()
            .push(result);
    }
    if !by_cause.is_empty() {
        let mut table = Table::new(["Failed", "First", "Because"]);
        for (cause, runs) in by_cause.iter().take(CAUSES_SHOWN) {
            let first = format!("{} on {}", runs[0].train, date(runs[0]));
            table.row([&counted(runs.len() as u64, "run", "runs"), &first, *cause]);
        }
        blocks.push(table.to_string());
    }
    if by_cause.len() > CAUSES_SHOWN {
        blocks.push("There are more causes, which --json lists.".to_owned());
    }
    if dry_run {
        blocks.push("This was a dry run: nothing has changed.".to_owned());
    }
    blocks.join("\n\n")
}
