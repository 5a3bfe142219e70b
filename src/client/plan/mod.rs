//! `railstock plan`: shows the quotas that would fill some runs best, sets them, or removes them.

mod earlier;
mod every;
mod pass;
mod report;
mod text;
mod values;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::builder::BoolishValueParser;

use super::failure::Shown;
use super::selection::Selection;
use super::{Connection, output, parse};

const HELP: &str = "The planner's rules are quotas whose names begin with \"planner-\". It leaves all other rules as they are,
and caps no ride that a quota named \"manual\", or \"manual-\" and more, is for.

Examples:
  railstock plan X1 2027-01-29
  railstock plan 'X*,N91' --days 30 --apply --every 1h";

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub(crate) struct Args {
    #[command(flatten)]
    selection: Selection,
    /// A CSV file of what tickets are worth: origin,destination,value[,class] [default: their running time]
    #[arg(long, env = "RAILSTOCK_VALUES", value_name = "FILE")]
    values: Option<PathBuf>,
    /// The quotas lapse this long before a ride departs [default: 1h]
    #[arg(long, env = "RAILSTOCK_RELEASE", value_name = "DURATION", value_parser = duration)]
    release: Option<Duration>,
    /// Set the rules, and delete those of the planner that are no longer wanted
    #[arg(long, env = "RAILSTOCK_APPLY", value_parser = BoolishValueParser::new())]
    apply: bool,
    /// With --apply, plan again this often, until interrupted
    #[arg(long, env = "RAILSTOCK_EVERY", value_name = "DURATION", value_parser = duration)]
    every: Option<Duration>,
    /// Delete all the planner's rules, and plan nothing
    #[arg(long, env = "RAILSTOCK_REMOVE", value_parser = BoolishValueParser::new())]
    remove: bool,
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let duration = Duration::try_from(parse::duration(text)?).ok();
    let allowed = Duration::from_secs(1)..=Duration::from_hours(366 * 24);
    duration.filter(|it| allowed.contains(it)).ok_or("give a duration from 1s to 366d")
}

pub(super) async fn run(args: Args, connection: &Connection) -> Result<()> {
    ensure!(!(args.apply && args.remove), "give --apply or --remove, not both");
    if let Some(interval) = args.every {
        ensure!(args.apply, "--every keeps the rules current, so it needs --apply");
        return every::keep_current(&args, interval, connection).await;
    }
    let report = pass::run(&args, connection).await?;
    ensure!(report.runs() > 0, "{}", args.selection.why_empty());
    output::print(&if connection.json {
        output::to_json(&report)?
    } else {
        text::report(&report)
    })?;
    let failed = report.failures.len();
    ensure!(failed == 0, Shown(format!("{failed} of {} runs failed", report.runs())));
    Ok(())
}
