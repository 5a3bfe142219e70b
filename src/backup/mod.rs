//! `railstock backup` and `railstock restore`. The router makes and reads the file's bytes; these
//! commands carry them to and from the disk, and check them on the way.

pub(crate) mod restore;
pub(crate) mod take;

use anyhow::{Context, Result};
use indicatif::HumanBytes;
use jiff::Timestamp;
use railstock_proto::api::BackupSummary;

use crate::client::output::counted;

/// "12 bookings on 3 runs as of 2016-03-01T08:00:00Z (4.10 KiB)".
fn describe(summary: Option<&BackupSummary>) -> Result<String> {
    let summary = summary.context("the router sent no summary")?;
    Ok(format!(
        "{} on {}{} as of {} ({})",
        counted(summary.bookings, "booking", "bookings"),
        counted(summary.runs, "run", "runs"),
        if summary.timetable_version == 0 { ", and no timetable," } else { "" },
        Timestamp::from_second(summary.time.unwrap_or_default().seconds)?,
        HumanBytes(summary.size_bytes),
    ))
}
