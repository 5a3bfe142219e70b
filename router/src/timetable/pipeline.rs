//! The one way in which the timetable changes, for an import and for an edit.
//!
//! 1. Make the new timetable from the one in force.
//! 2. Try it on the open runs, changing nothing. A dry run ends here, and so does a refusal.
//! 3. Put it in force. Untouched runs follow it at once.
//! 4. Replan the open runs, and again for those that a lagging router opened meanwhile.
//!
//! A change that is sent again finds nothing to put in force, and so finishes step 4.

use std::sync::Arc;
use std::time::Duration;

use railstock_net::CallError;
use railstock_proto::{api, internal as pb};
use railstock_timetable::{Imported, Timetable, TrainChange, TrainDates};

use super::catalog;
use super::listing::{self, Effects};
use super::open_runs::{self, Options, StaleRun};
use crate::failure::{Failure, Outcome, Reason};
use crate::operations::rejected;
use crate::router::Router;
use crate::view::View;

/// Time for the other routers to stop opening runs from the old timetable.
const SETTLING: Duration = Duration::from_millis(500);
/// How often to start over because another router's change came first.
const ATTEMPTS: usize = 8;

pub(super) struct Pipeline<'a> {
    pub(super) router: &'a Router,
    pub(super) options: Options,
    /// An edit leaves the other open runs alone.
    pub(super) only: Option<&'a TrainDates>,
    /// Told of each step, in words for people.
    pub(super) progress: &'a (dyn Fn(&str) + Sync),
}

pub(super) struct Report {
    pub(super) timetable: Option<api::TimetableSummary>,
    pub(super) warnings: Vec<String>,
    pub(super) changes: Option<api::TimetableChanges>,
}

struct Draft {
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
            let (old, make) = (catalog::latest(self.router).await?, make.clone());
            let draft = tokio::task::spawn_blocking(move || Draft::new(old, &*make)).await;
            let draft = draft.map_err(|error| Reason::Internal.because(error))??;
            if self.options.validate_only {
                return self.preview(draft).await;
            }
            if !draft.is_new() || self.put_in_force(&draft).await? {
                return self.follow_up(draft).await;
            }
        }
        Err(Reason::Overloaded.because("other changes to the timetable kept coming first"))
    }

    async fn preview(&self, mut draft: Draft) -> Outcome<Report> {
        let mut effects = self.trial(&draft.new).await?;
        if let Some(refusal) = refusal(&effects) {
            draft.warnings.push(format!("this would be refused: {}", refusal.message));
            let refused = effects.rejected().map(|(run, _)| run.clone()).collect();
            let allowed = Options { validate_only: true, allow_displacement: true };
            self.replan(refused, &draft.new, allowed, &mut effects).await?;
        }
        Ok(draft.report(&effects))
    }

    /// Returns false if another change came first.
    async fn put_in_force(&self, draft: &Draft) -> Outcome<bool> {
        if let Some(refusal) = refusal(&self.trial(&draft.new).await?) {
            return Err(refusal
                .reason
                .because(format_args!("nothing was changed: {}", refusal.message)));
        }
        (self.progress)("Storing the timetable");
        catalog::replace(self.router, &draft.old, &draft.new).await
    }

    async fn trial(&self, new: &View) -> Outcome<Effects> {
        (self.progress)("Checking the runs that are on sale");
        let (mut effects, options) =
            (Effects::default(), Options { validate_only: true, ..self.options });
        self.replan(self.stale_runs(new).await?, new, options, &mut effects).await?;
        Ok(effects)
    }

    async fn follow_up(&self, mut draft: Draft) -> Outcome<Report> {
        (self.progress)("Updating the runs that are on sale");
        let mut effects = Effects::default();
        self.update_open_runs(&draft.new, &mut effects).await.map_err(unfinished)?;
        if draft.is_new() && draft.old.file.version > 0 && !draft.trains.is_empty() {
            tokio::time::sleep(SETTLING).await;
            self.update_open_runs(&draft.new, &mut effects).await.map_err(unfinished)?;
        }
        if let Some(refusal) = refusal(&effects) {
            let warning = "runs that were booked or changed meanwhile keep their old plans";
            draft.warnings.push(format!("{warning}: {}", refusal.message));
        }
        Ok(draft.report(&effects))
    }

    async fn update_open_runs(&self, new: &View, effects: &mut Effects) -> Outcome<()> {
        let mut runs = self.stale_runs(new).await?;
        // A run that a later timetable has changed again is that timetable's to update.
        let latest = catalog::latest(self.router).await?;
        let named = |view: &View, stale: &StaleRun| view.run(stale.run).map(|it| it.run_ref());
        runs.retain(|stale| named(&latest, stale) == named(new, stale));
        self.replan(runs, &latest, self.options, effects).await
    }

    async fn stale_runs(&self, new: &View) -> Outcome<Vec<StaleRun>> {
        let mut runs = open_runs::stale(self.router, new).await?;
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
        let verdicts = open_runs::replan(self.router, &runs, view.file.version, options).await?;
        effects.extend(runs, verdicts);
        Ok(())
    }
}

impl Draft {
    fn new(old: Arc<View>, make: impl Fn(&Timetable) -> Outcome<Imported>) -> Outcome<Draft> {
        let Imported { timetable, warnings } = make(&old.timetable)?;
        let new = catalog::successor(&old, &timetable)?;
        Ok(Draft { trains: timetable.changes_since(&old.timetable), old, new, warnings })
    }

    fn is_new(&self) -> bool {
        self.new.file.version != self.old.file.version
    }

    fn report(self, effects: &Effects) -> Report {
        Report {
            timetable: Some(super::summary(&self.new)),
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
        let Failure { reason, message, .. } = rejected(rejection.clone());
        return Some(reason.because(format_args!("{}: {message}", listing::name(stale))));
    }
    let runs = listing::names(effects.rejected().map(|(stale, _)| stale))?;
    Some(Reason::WouldDisplace.because(format_args!(
        "it would displace bookings on {runs}; allow_displacement (--allow-displacement) permits that"
    )))
}

/// Once the timetable is in force, no failure may read as a refusal.
fn unfinished(failure: Failure) -> Failure {
    let cause = "the timetable is in force, but some runs may still have their old plans";
    CallError::unavailable(format!("{cause}: {}", failure.message)).into()
}
