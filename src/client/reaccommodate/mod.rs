//! `railstock reaccommodate`: has a router move the passengers of disrupted runs to later trains.

mod report;

use std::pin::pin;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use clap::builder::BoolishValueParser;
use jiff::SignedDuration;
use railstock_client::{Client, Error};
use railstock_proto::api::ReaccommodateRequest;
use railstock_proto::api::operations_service_client::OperationsServiceClient;
use railstock_proto::api::reaccommodate_response::Result as PartyResult;

use self::report::Report;
use super::failure::{Shown, drop_details};
use super::output::{self, counted, progress_bar};
use super::selection::Selection;
use super::{Connection, clock, parse, resend};

const HELP: &str = "It moves those whom these runs have displaced, and those who miss a connection because of them.
It exits 1 if anybody is left over. Repeating it is safe, and moves only those who still need a train.

Examples:
  railstock reaccommodate X1 2026-12-27 --dry-run
  railstock reaccommodate 'X*,N91' --other-class first --use-suspended";

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub(crate) struct Args {
    #[command(flatten)]
    selection: Selection,
    /// A class that a party may be moved into if its own is full; repeat it for more, best first
    #[arg(long = "other-class", env = "RAILSTOCK_OTHER_CLASS", value_name = "CLASS")]
    #[arg(value_delimiter = ',')]
    other_classes: Vec<String>,
    /// How much later than planned a party may arrive, at most 72h [default: 24h]
    #[arg(long, env = "RAILSTOCK_MAX_DELAY", value_name = "DURATION", value_parser = parse::duration)]
    max_delay: Option<SignedDuration>,
    /// How long to hold the new places of a party that had not paid [default: 30m]
    #[arg(long, env = "RAILSTOCK_HOLD", value_name = "DURATION", value_parser = parse::duration)]
    hold: Option<SignedDuration>,
    /// Use runs whose sale is suspended too
    #[arg(long, env = "RAILSTOCK_USE_SUSPENDED", value_parser = BoolishValueParser::new())]
    use_suspended: bool,
    /// Show what would happen, and move nobody
    #[arg(long, env = "RAILSTOCK_DRY_RUN", value_parser = BoolishValueParser::new())]
    dry_run: bool,
    /// The new bookings' request ids are made from this [default: random]
    #[arg(long, env = "RAILSTOCK_REQUEST_ID", value_name = "ID")]
    request_id: Option<String>,
}

pub(super) async fn run(mut args: Args, connection: &Connection) -> Result<()> {
    args.selection.include_withdrawn = true;
    let client = connection.client().await?;
    let today = args.selection.today(&client).await?;
    let runs = args.selection.runs(today, &client, |_, _, error| Err(error)).await?;
    ensure!(!runs.is_empty(), args.selection.why_empty());
    let request = ReaccommodateRequest {
        request_id: args.request_id.unwrap_or_else(resend::random_id),
        runs: runs.into_iter().map(|run| run.id).collect(),
        other_classes: args.other_classes,
        max_delay: args.max_delay.map(clock::wire_duration),
        hold_duration: args.hold.map(clock::wire_duration),
        use_suspended: args.use_suspended,
        validate_only: args.dry_run,
    };

    let start = Instant::now();
    let report = Report::new(call(&client, request).await?, start.elapsed(), args.dry_run);
    output::print(&if connection.json { report.json()? } else { report.text()? })?;
    let left = report.parties_left();
    ensure!(
        left == 0,
        Shown(format!("{} left without a train", counted(left, "party", "parties")))
    );
    Ok(())
}

/// Collects every party's result, and shows the progress.
async fn call(client: &Client, request: ReaccommodateRequest) -> Result<Vec<PartyResult>> {
    let advice = match request.validate_only {
        true => "the dry run did not finish".to_owned(),
        false => format!(
            "some parties may have been moved; to finish, repeat this with --request-id {}",
            request.request_id
        ),
    };
    let bar = progress_bar("Parties placed: {pos}, in {elapsed}", 0)?;
    let mut operations = OperationsServiceClient::new(client.channel());
    let mut responses = operations.reaccommodate(request).await.map_err(Error::from)?.into_inner();
    let (mut results, mut interrupted) = (Vec::new(), pin!(tokio::signal::ctrl_c()));
    while let Some(page) = tokio::select! {
        page = responses.message() => page.map_err(Error::from).context(advice.clone())?,
        _ = &mut interrupted => bail!(advice),
    } {
        bar.inc(page.results.iter().filter(|it| it.failure.is_none()).count() as u64);
        results.extend(page.results);
    }
    results.iter_mut().for_each(|result| drop_details(&mut result.failure));
    Ok(results)
}
