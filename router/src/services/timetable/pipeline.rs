//! The one way in which the timetable changes, for an import and for an edit.
//!
//! 1. Make the new timetable from the one in force.
//! 2. Try it on the open runs, changing nothing. A dry run ends here, and so does a refusal.
//! 3. Store it in the catalog.
//! 4. Have every shard take it, which fences out the old one: no run is opened by that any more.
//! 5. Replan the runs that are open.
//!
//! A change that is sent again finds nothing to store, and so finishes the last two steps.

use std::ops::RangeInclusive;
use std::sync::Arc;

use railstock_net::Env;
use railstock_proto::{api, internal as pb};
use railstock_stock::Time;
use railstock_timetable::{Imported, Timetable, TrainChange, TrainDates};
use tokio::sync::Semaphore;

use super::catalog::{self, StoredTimetable};
use super::listing::{self, Effects};
use super::lookup::summary;
use super::open_runs::{OpenRuns, Options, StaleRun};
use crate::failure::{Failure, Outcome, Reason};
use crate::render::explain_rejection;
use crate::view::View;

/// How often to start over because another router's change came first.
const ATTEMPTS: usize = 8;

/// What every change to the timetable works with.
pub(super) struct Publisher {
    pub(super) env: Env,
    /// Whoever changes the timetable, or restores one, holds its one permit.
    pub(super) turn: Arc<Semaphore>,
    pub(super) stored: StoredTimetable,
    pub(super) open_runs: OpenRuns,
}

/// One change on its way.
pub(super) struct Pipeline<'a> {
    pub(super) publisher: &'a Publisher,
    pub(super) options: Options,
    /// An edit leaves the other open runs alone.
    pub(super) only: Option<&'a TrainDates>,
    /// It is told of each step, in words for people.
    pub(super) progress: &'a (dyn Fn(&str) + Sync),
}

pub(super) struct Report {
    pub(super) timetable: Option<api::TimetableSummary>,
    pub(super) warnings: Vec<String>,
    pub(super) changes: Option<api::TimetableChanges>,
}

/// A new timetable, beside the one that it was made from.
struct Changeset {
    old: Arc<View>,
    new: Arc<View>,
    trains: Vec<TrainChange>,
    warnings: Vec<String>,
}

impl Pipeline<'_> {
    pub(super) async fn run(
        &self,
        make: impl Fn(&Timetable) -> Outcome<Imported> + Send + Sync + 'static,
    ) -> Outcome<Report> {
        let make = Arc::new(make);
        for _ in 0..ATTEMPTS {
            (self.progress)("Reading the timetable");
            let ((old, shards), make) = (self.publisher.stored.latest().await?, make.clone());
            // The router's time may be from before a leap, and the shard's from a false one.
            let routers = self.publisher.stored.views.now().unwrap_or(shards);
            let now = routers.min(shards)..=routers.max(shards);
            let change =
                self.publisher.env.blocking(move || Changeset::new(old, &*make, now)).await??;
            if self.options.validate_only {
                return self.preview(change).await;
            }
            if !change.is_new() || self.put_in_force(&change).await? {
                return self.follow_up(change).await;
            }
        }
        Err(kept_waiting())
    }

    async fn preview(&self, mut change: Changeset) -> Outcome<Report> {
        let mut effects = self.trial(&change).await?;
        if let Some(refusal) = refusal(&effects) {
            change.warnings.push(format!("this would be refused: {}", refusal.message));
            let refused = effects.rejected().map(|(run, _)| run.clone()).collect();
            let allowed = Options { validate_only: true, allow_displacement: true };
            self.replan(refused, &change.new, allowed, &mut effects).await?;
        }
        Ok(change.report(&effects))
    }

    /// Returns false if another change came first.
    async fn put_in_force(&self, change: &Changeset) -> Outcome<bool> {
        if let Some(refusal) = refusal(&self.trial(change).await?) {
            return Err(refusal
                .reason
                .because(format_args!("nothing was changed: {}", refusal.message)));
        }
        (self.progress)("Storing the timetable");
        self.publisher.stored.replace(&change.old, &change.new).await
    }

    async fn trial(&self, Changeset { old, new, .. }: &Changeset) -> Outcome<Effects> {
        (self.progress)("Checking the runs that are on sale");
        let (mut effects, options) =
            (Effects::default(), Options { validate_only: true, ..self.options });
        self.replan(self.stale_runs(new, old).await?, new, options, &mut effects).await?;
        Ok(effects)
    }

    async fn follow_up(&self, mut change: Changeset) -> Outcome<Report> {
        (self.progress)("Updating the runs that are on sale");
        let mut effects = Effects::default();
        self.update_open_runs(&change.new, &mut effects).await.map_err(unfinished)?;
        if let Some(refusal) = refusal(&effects) {
            let warning = "runs that were booked or changed meanwhile keep their old plans";
            change.warnings.push(format!("{warning}: {}", refusal.message));
        }
        Ok(change.report(&effects))
    }

    async fn update_open_runs(&self, new: &View, effects: &mut Effects) -> Outcome<()> {
        for _ in 0..ATTEMPTS {
            let (latest, _) = self.publisher.stored.latest().await?;
            let mut runs = self.stale_runs(new, &latest).await?;
            // A run that a later timetable has changed again is that timetable's to update.
            runs.retain(|stale| latest.plan_of(stale.run) == new.plan_of(stale.run));
            self.replan(runs, &latest, self.options, effects).await?;
            if !effects.forget_overtaken() {
                return Ok(());
            }
        }
        Err(kept_waiting())
    }

    async fn stale_runs(&self, new: &View, in_force: &View) -> Outcome<Vec<StaleRun>> {
        let mut runs = self.publisher.open_runs.stale(new, in_force.file.version).await?;
        runs.retain(|stale| self.only.is_none_or(|only| only.contains(stale.run, &stale.train)));
        Ok(runs)
    }

    async fn replan(
        &self,
        runs: Vec<StaleRun>,
        view: &View,
        options: Options,
        effects: &mut Effects,
    ) -> Outcome<()> {
        let results = self.publisher.open_runs.replan(&runs, view, options).await?;
        effects.extend(runs, results);
        Ok(())
    }
}

impl Changeset {
    fn new(
        old: Arc<View>,
        make: impl Fn(&Timetable) -> Outcome<Imported>,
        now: RangeInclusive<Time>,
    ) -> Outcome<Changeset> {
        let Imported { mut timetable, warnings } = make(&old.timetable)?;
        let trains = timetable.changes_since(&old.timetable);
        timetable.remember(&old.timetable, &trains, now);
        Ok(Changeset { new: catalog::successor(&old, &timetable)?, old, trains, warnings })
    }

    fn is_new(&self) -> bool {
        self.new.file.version != self.old.file.version
    }

    fn report(self, effects: &Effects) -> Report {
        Report {
            timetable: Some(summary(&self.new)),
            changes: Some(listing::changes(&self.trains, effects)),
            warnings: self.warnings,
        }
    }
}

/// Why some runs cannot take their new plans. What no flag would allow comes first.
fn refusal(effects: &Effects) -> Option<Failure> {
    let mut rejections = effects.rejected();
    if let Some((stale, rejection)) =
        rejections.find(|(_, it)| it.reason() != pb::Reason::WouldDisplace)
    {
        let Failure { reason, message, .. } = explain_rejection(rejection.clone());
        return Some(reason.because(format_args!("{}: {message}", listing::name(stale))));
    }
    let runs = listing::names(effects.rejected().map(|(stale, _)| stale))?;
    Some(Reason::WouldDisplace.because(format_args!(
        "it would displace bookings on {runs}; allow_displacement (--allow-displacement) permits that"
    )))
}

fn kept_waiting() -> Failure {
    Reason::Overloaded.because("other changes to the timetable kept coming first")
}

/// Once the timetable is stored, no failure may read as a refusal.
fn unfinished(failure: Failure) -> Failure {
    let cause = "the timetable is stored, but is not yet in force everywhere";
    Failure::unknown_outcome(format_args!("{cause}: {}", failure.message))
}
