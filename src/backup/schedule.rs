//! `railstock backup --every`: a process that keeps a series of backups up to date. The stored
//! backups are its only state, so a restart neither skips one nor adds one.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Error, Result, ensure};
use jiff::Timestamp;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use railstock_proto::api::BackupRequest;
use railstock_router::BackupError;
use tokio_util::sync::CancellationToken;

use super::series::Series;
use super::take::take;
use super::verify::verify;
use crate::client::{Connection, import};
use crate::security::Exposure;
use crate::server::{Http, Logging, Watched, address, period, stop_on_signal};

/// It doubles with each failure in a row.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
/// No sleep is longer either, so a step of the clock or a deleted backup is soon noticed.
const LONGEST_PAUSE: Duration = Duration::from_secs(5 * 60);

// Only --keep requires --every. A server's environment sets the others, and a single backup may be
// taken in it. The variables differ from the rule because RAILSTOCK_EVERY may be set for `plan`.
#[derive(clap::Args)]
pub(super) struct Flags {
    /// Keep running, and take a backup this often, as in 15m or 1d. Each is named by its time
    #[arg(long, env = "RAILSTOCK_BACKUP_EVERY", value_name = "DURATION", value_parser = period)]
    pub(super) every: Option<Duration>,
    /// With --every, delete all but this many once a new one is verified [default: delete none]
    #[arg(long, env = "RAILSTOCK_BACKUP_KEEP", value_name = "N", requires = "every")]
    keep: Option<NonZeroUsize>,
    /// With --every, serve /metrics, /livez and /readyz here
    #[arg(long, env = "RAILSTOCK_HTTP", value_name = "HOST:PORT", value_parser = address)]
    http: Option<String>,
    #[command(flatten)]
    exposure: Exposure,
    #[command(flatten)]
    logging: Logging,
}

pub(super) async fn run(
    flags: Flags,
    period: Duration,
    series: Series,
    request: BackupRequest,
    connection: &Connection,
) -> Result<()> {
    flags.logging.start("info", None)?;
    let stop = stop_on_signal()?;
    let remedy = "it has only metrics and probes, and takes no credentials. Listen on loopback";
    let http = Http::listen(flags.http.as_deref(), &flags.exposure, Some(remedy)).await?;
    http.announce("metrics")?;
    let metrics = Arc::new(Metrics::default());
    metrics.period.set(period.as_secs().try_into()?);
    // A task of its own answers the probes while this one waits for a disk.
    let serving = tokio::spawn(http.serve(vec![metrics.clone()]));

    let (keep, damaged) = (flags.keep, BTreeSet::new());
    let mut schedule =
        Schedule { series, period, keep, request, connection, metrics, verified: None, damaged };
    tokio::select! {
        () = schedule.follow(&stop) => Ok(()),
        failed = serving => failed?.map(|never: Infallible| match never {}),
    }
}

struct Schedule<'a> {
    series: Series,
    period: Duration,
    keep: Option<NonZeroUsize>,
    request: BackupRequest,
    connection: &'a Connection,
    metrics: Arc<Metrics>,
    verified: Option<Timestamp>,
    /// These neither put off the next backup nor count as kept.
    damaged: BTreeSet<Timestamp>,
}

impl Schedule<'_> {
    async fn follow(&mut self, stop: &CancellationToken) {
        let mut pause = FIRST_PAUSE;
        loop {
            let wait = match self.turn(stop).await {
                _ if stop.is_cancelled() => return,
                Ok(wait) => {
                    pause = FIRST_PAUSE;
                    wait.min(LONGEST_PAUSE)
                }
                Err(error) => {
                    self.report(&error);
                    let next = (2 * pause).min(LONGEST_PAUSE).min(self.period);
                    std::mem::replace(&mut pause, next)
                }
            };
            stop.run_until_cancelled(tokio::time::sleep(wait)).await;
        }
    }

    /// Takes a backup if one is due, and returns how long it is until the next.
    async fn turn(&mut self, stop: &CancellationToken) -> Result<Duration> {
        let wait = stop.run_until_cancelled(self.until_due()).await.transpose()?;
        if wait != Some(Duration::ZERO) {
            return Ok(wait.unwrap_or_default());
        }
        let (time, location) =
            stop.run_until_cancelled(self.series.next(false)).await.context("interrupted")??;
        // Only this is not simply dropped at a stop, since it has a draft to remove.
        take(self.connection, self.request.clone(), &location, stop).await?;
        let settling = async {
            self.verify(time).await?;
            self.prune(time).await
        };
        stop.run_until_cancelled(settling).await.transpose()?;
        Ok(self.left_after(time))
    }

    async fn until_due(&mut self) -> Result<Duration> {
        let (times, now) = (self.series.times().await?, Timestamp::now());
        if let Some(ahead) = times.last().filter(|time| **time > now) {
            let backup = self.series.at(*ahead);
            tracing::warn!(%backup, "a name is ahead of this clock, and `restore` takes it for the newest");
        }
        let counts = |time: &Timestamp| *time <= now && !self.damaged.contains(time);
        if let Some(newest) = times.into_iter().rfind(counts) {
            match (self.verify(newest).await, self.left_after(newest)) {
                (Ok(()), Duration::ZERO) => {}
                // One that cannot be read must not hold up its successor.
                (Err(error), Duration::ZERO) => self.report(&error),
                (verified, wait) => return verified.map(|()| wait),
            }
        }
        // A cluster that waits for its restore must not bury the backup that it needs.
        let timetable = import::in_force(&self.connection.client().await?).await?;
        ensure!(timetable.is_some(), "the cluster has no timetable, and so nothing to back up");
        Ok(Duration::ZERO)
    }

    fn left_after(&self, time: Timestamp) -> Duration {
        let age = Timestamp::now().duration_since(time).try_into().unwrap_or_default();
        self.period.saturating_sub(age)
    }

    /// Reads it back from where it is stored, unless that has been done.
    async fn verify(&mut self, time: Timestamp) -> Result<()> {
        if self.verified == Some(time) {
            return Ok(());
        }
        let found = verify(&self.series.at(time)).await.inspect_err(|error| {
            if error.downcast_ref().is_some_and(|it| !matches!(it, BackupError::UnknownVersion(_)))
            {
                self.damaged.insert(time);
            }
        })?;
        self.verified = Some(time);
        self.metrics.last_success.set(time.as_second());
        self.metrics.size.set(found.summary.size_bytes.try_into()?);
        let (backup, bookings) = (&found.location, found.summary.bookings);
        tracing::info!(%backup, bookings, "verified a backup");
        Ok(())
    }

    async fn prune(&mut self, newest: Timestamp) -> Result<()> {
        let Some(keep) = self.keep else { return Ok(()) };
        let older = self.series.times().await?.into_iter().filter(|time| *time < newest);
        let (damaged, mut surplus): (Vec<_>, Vec<_>) =
            older.partition(|time| self.damaged.contains(time));
        surplus.truncate(surplus.len().saturating_sub(keep.get() - 1));
        for time in surplus.into_iter().chain(damaged) {
            let backup = self.series.at(time);
            match backup.delete().await {
                Ok(()) => tracing::info!(%backup, "deleted an old backup"),
                Err(error) => self.report(&error),
            }
        }
        Ok(())
    }

    fn report(&self, error: &Error) {
        self.metrics.failures.inc();
        tracing::error!(cause = format!("{error:#}"), "a step of the backups failed");
    }
}

#[derive(Default)]
struct Metrics {
    last_success: Gauge,
    size: Gauge,
    period: Gauge,
    failures: Counter,
}

impl Watched for Metrics {
    fn measure(&self, registry: &mut Registry) {
        let registry = registry.sub_registry_with_prefix("railstock_backup");
        for (name, help, gauge) in [
            ("last_success_timestamp_seconds", "When the last good one began", &self.last_success),
            ("size_bytes", "The size of the last good one", &self.size),
            ("period_seconds", "How often one is due", &self.period),
        ] {
            registry.register(name, help, gauge.clone());
        }
        registry.register("failures", "Steps that failed", self.failures.clone());
    }
}
