//! `railstock run`: shows one run, after making whatever changes its flags ask for as one update.

pub(super) mod batch;
mod changes;
mod disruption;
mod fields;
mod history;
mod rules;
mod text;

use anyhow::{Result, ensure};
use clap::builder::BoolishValueParser;
use railstock_proto::api::{GetRunRequest, UpdateRunRequest};

use self::changes::Changes;
use super::operations::RunArgs;
use super::{Connection, resend};

#[derive(clap::Args)]
#[command(after_help = changes::help("run X1 2026-12-26"))]
pub(crate) struct Args {
    #[command(flatten)]
    run: RunArgs,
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
    let run = args.run.find(&client).await?;
    let changes = args.changes.in_order();
    let Terms { reason, dry_run, allow_displacement, request_id } = args.terms;
    if args.history {
        ensure!(changes.is_empty(), "--history only shows the run; make changes without it");
        return history::show(run, &client, connection).await;
    }
    if changes.is_empty() {
        let response = client.call(GetRunRequest { run: run.id }).await?;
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
