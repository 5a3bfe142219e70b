//! `railstock run`: shows one run, after making whatever changes its flags ask for as one update.

pub(super) mod batch;
mod changes;
mod fields;
mod history;
mod rules;
mod text;

use anyhow::{Result, bail, ensure};
use clap::builder::BoolishValueParser;
use jiff::civil::Date;
use railstock_client::Client;
use railstock_proto::api::{GetRunResponse, Run, UpdateRunRequest};

use self::changes::Changes;
use super::{Connection, clock, operations, parse, resend};

#[derive(clap::Args)]
#[command(after_help = changes::help("run X1 2026-12-26"))]
pub(crate) struct Args {
    /// Any of the train's printed numbers
    train: String,
    /// The service date, YYYY-MM-DD [default: today where the train starts]
    #[arg(value_parser = parse::date)]
    date: Option<Date>,
    /// The time at its first stop, where the number leaves more than once that day
    #[arg(long, env = "RAILSTOCK_DEPARTURE", value_name = "HH:MM")]
    departure: Option<String>,
    /// Show who has changed the run, when, why and how
    #[arg(long, env = "RAILSTOCK_HISTORY", value_parser = BoolishValueParser::new())]
    history: bool,
    #[command(flatten)]
    changes: Changes,
    #[command(flatten)]
    terms: Terms,
    /// Make the changes only if the run is still at this revision
    #[arg(long, env = "RAILSTOCK_EXPECTED_REVISION", value_name = "N")]
    expected_revision: Option<u64>,
}

/// How changes are made, to one run or to many.
#[derive(clap::Args)]
struct Terms {
    /// Why the changes are made, for the run's history
    #[arg(long, env = "RAILSTOCK_REASON", value_name = "TEXT")]
    reason: Option<String>,
    /// Show what the changes would do, and make none
    #[arg(long, env = "RAILSTOCK_DRY_RUN", value_parser = BoolishValueParser::new())]
    dry_run: bool,
    /// Make the changes even if some passengers lose their places
    #[arg(long, env = "RAILSTOCK_ALLOW_DISPLACEMENT", value_parser = BoolishValueParser::new())]
    allow_displacement: bool,
    /// The same id with the same changes never makes them twice [default: random]
    #[arg(long, env = "RAILSTOCK_REQUEST_ID", value_name = "ID")]
    request_id: Option<String>,
}

pub(super) async fn run(args: Args, connection: &Connection) -> Result<()> {
    let client = connection.client().await?;
    let run = find(&args, &client).await?;
    let changes = args.changes.in_order();
    let Terms { reason, dry_run, allow_displacement, request_id } = args.terms;
    if args.history {
        ensure!(changes.is_empty(), "--history only shows the run; make changes without it");
        return history::show(run, &client, connection).await;
    }
    if changes.is_empty() {
        let response = GetRunResponse { run: Some(run) };
        return connection.show("GetRunResponse", &response, |response| text::run(&response.run));
    }

    let request = UpdateRunRequest {
        request_id: request_id.unwrap_or_else(resend::random_id),
        run: run.id,
        changes,
        allow_displacement,
        reason: reason.unwrap_or_default(),
        validate_only: dry_run,
        expected_revision: args.expected_revision,
    };
    let advice = if dry_run {
        "the dry run got no answer".to_owned()
    } else {
        let id = &request.request_id;
        format!("the changes may have been made; to find out, repeat this with --request-id {id}")
    };
    let response = resend::until_decided(client, request, advice).await?;
    connection.show("UpdateRunResponse", &response, |response| text::update(response, dry_run))
}

async fn find(Args { train, date, departure, .. }: &Args, client: &Client) -> Result<Run> {
    let date = match date {
        Some(date) => *date,
        None => clock::service_date_today(Some(train), client).await?,
    };
    let (mut found, mut times) = (Vec::new(), Vec::new());
    operations::each_run(client, date, Some(train), |run| {
        let leaves = operations::departure(&run)?;
        // An offset tells apart two departures in the hour that clocks repeat.
        let spellings = ["%H:%M", "%H:%M%:z"].map(|format| leaves.strftime(format).to_string());
        if departure.as_ref().is_none_or(|wanted| spellings.contains(wanted)) {
            found.push(run);
        }
        times.push(spellings[0].clone());
        Ok(())
    })
    .await?;

    match <[Run; 1]>::try_from(found) {
        Ok([run]) => Ok(run),
        Err(_) if times.is_empty() => bail!("{train} does not run on {date}"),
        Err(_) => {
            bail!("on {date}, {train} leaves at {}; choose one with --departure", times.join(", "))
        }
    }
}
