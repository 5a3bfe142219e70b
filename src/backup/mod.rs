//! `railstock backup`, `verify` and `restore`. The router makes and reads a backup's bytes; these
//! commands carry them to and from a disk or a bucket, and check them on the way.

mod bucket;
mod disk;
mod location;
pub(crate) mod restore;
mod schedule;
mod series;
pub(crate) mod take;
pub(crate) mod verify;

use anyhow::{Context, Result};
use indicatif::HumanBytes;
use jiff::Timestamp;
use railstock_proto::api::{BackupRequest, BackupResponse, BackupSource, BackupSummary};

pub(crate) use self::location::Location;
use self::series::Series;
use crate::client::Connection;
use crate::client::output::{counted, printable};
use crate::server::stop_on_signal;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A file or s3://BUCKET/KEY, which must not exist. With --every, or a final /, a folder or prefix
    #[arg(value_name = "DEST", value_parser = Location::parser())]
    location: Location,
    /// If a shard is down, save what answers, and say what is lacking
    #[arg(long, env = "RAILSTOCK_BACKUP_PARTIAL", conflicts_with = "every")]
    #[arg(value_parser = clap::builder::BoolishValueParser::new())]
    partial: bool,
    #[command(flatten)]
    schedule: schedule::Flags,
}

pub(crate) async fn run(
    Args { location, partial, schedule }: Args,
    connection: &Connection,
) -> Result<()> {
    let request = BackupRequest { partial, ..Default::default() };
    if let Some(period) = schedule.every {
        return schedule::run(schedule, period, Series(location), request, connection).await;
    }
    let location = match location.ends_with_slash() {
        true => Series(location).next(partial).await?.1,
        false => location,
    };
    let summary = take::take(connection, request, &location, &stop_on_signal()?).await?;
    let response = BackupResponse { data: Vec::new(), summary: Some(summary) };
    connection.show("BackupResponse", &response, |response| {
        describe(&format!("Wrote {location}"), response.summary.as_ref())
    })
}

/// "`heading`: 12 bookings on 3 runs as of 2016-03-01T08:00:00Z (4.10 KiB).", and what it lacks.
pub(crate) fn describe(heading: &str, summary: Option<&BackupSummary>) -> Result<String> {
    let summary = summary.context("the router sent no summary")?;
    let mut lines = vec![format!(
        "{heading}: {} on {}{} as of {} ({}).",
        counted(summary.bookings, "booking", "bookings"),
        counted(summary.runs, "run", "runs"),
        if summary.timetable_version == 0 { ", and no timetable," } else { "" },
        instant(summary.time)?,
        HumanBytes(summary.size_bytes),
    )];
    if !summary.sources.is_empty() {
        let missing = counted(summary.missing_slots, "slot", "slots");
        lines.push(format!("It is partial, and lacks {missing} of 4096."));
    }
    for BackupSource { shard, node, led, time } in &summary.sources {
        lines.push(match time {
            None => format!("Shard {shard} is missing: no node that has its runs answered."),
            Some(_) if *led => format!("Shard {shard} is from its leader, {node}."),
            Some(_) => format!(
                "Shard {shard} is from {node} as of {}, and may lack sales.",
                instant(*time)?
            ),
        });
    }
    Ok(Vec::from_iter(lines.iter().map(|line| printable(line))).join("\n"))
}

pub(crate) fn instant(time: Option<prost_types::Timestamp>) -> Result<Timestamp> {
    Ok(Timestamp::from_second(time.unwrap_or_default().seconds)?)
}
