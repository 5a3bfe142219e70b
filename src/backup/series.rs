//! A folder or prefix of backups that are named by the second at which each was begun.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use tokio::time::sleep;

use super::Location;

const NAME: &str = "railstock-%Y%m%dT%H%M%SZ.backup";

pub(super) struct Series(pub(super) Location);

impl Series {
    pub(super) fn at(&self, time: Timestamp) -> Location {
        self.0.child(&name(time))
    }

    /// The time and place of a new one. If this second has a backup, it waits for the next. One that
    /// may be `partial` is not of the series, where it would displace a whole one.
    pub(super) async fn next(&self, partial: bool) -> Result<(Timestamp, Location)> {
        self.0.make_folder()?;
        loop {
            let now = Timestamp::now();
            let second = Timestamp::from_second(now.as_second())?;
            let prefix = if partial { "partial-" } else { "" };
            let location = self.0.child(&format!("{prefix}{}", name(second)));
            if !location.exists().await? {
                return Ok((second, location));
            }
            sleep(Duration::from_secs(1) - now.duration_since(second).unsigned_abs()).await;
        }
    }

    /// Oldest first. Whatever has another kind of name is not of the series.
    pub(super) async fn times(&self) -> Result<Vec<Timestamp>> {
        let mut times = Vec::from_iter(self.0.list().await?.iter().filter_map(|it| time(it)));
        times.sort_unstable();
        Ok(times)
    }
}

fn name(time: Timestamp) -> String {
    time.strftime(NAME).to_string()
}

fn time(text: &str) -> Option<Timestamp> {
    let time = Offset::UTC.to_timestamp(DateTime::strptime(NAME, text).ok()?).ok()?;
    (name(time) == text).then_some(time)
}
