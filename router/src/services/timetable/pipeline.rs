//! The one way in which the timetable changes, for an import and for an edit.
//!
//! 1. Make the new timetable from the one in force.
//! 2. Try it on the open runs, changing nothing. A dry run ends here, and so does a refusal.
//! 3. Store it in the catalog.
//! 4. Have every shard take it, which fences out the old one: no run is opened by that any more.
//! 5. Replan the runs that are open, and mark the connections that their new times break or mend.
//! 6. Block the places that merged runs have sold, and lift the holds on their trains.
//! 7. If it begins to keep records of passengers, enter the bookings that there are.
//!
//! A change that is sent again finds nothing to store, and so finishes the last four steps.

use std::ops::RangeInclusive;
use std::sync::Arc;

use railstock_net::Env;
use railstock_proto::{api, internal as pb};
use railstock_stock::{Fittings, Policy, Rule, Time};
use railstock_timetable::{ImportOptions, Imported, RunKey, Timetable, TrainChange, TrainDates};
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::catalog::{self, StoredTimetable};
use super::listing::{self, Effects};
use super::lookup::summary;
use super::merged::Keeper;
use super::open_runs::{OpenRuns, Options, StaleRun};
use crate::failure::{Failure, Outcome, Reason};
use crate::limits::MAX_TIMEOUT;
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
    /// For the history of the runs that it changes.
    pub(super) note: pb::Note,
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
    lost_on_version_1: Option<&'static str>,
    warnings: Vec<String>,
}

impl Pipeline<'_> {
    /// `make` is told the time, and for an import of the open runs too.
    pub(super) async fn run(
        &self,
        make: impl Fn(&Timetable, ImportOptions) -> Outcome<Imported> + Send + Sync + 'static,
    ) -> Outcome<Report> {
        let make = Arc::new(make);
        for _ in 0..ATTEMPTS {
            (self.progress)("Reading the timetable");
            let ((old, shards), make) = (self.publisher.stored.latest().await?, make.clone());
            // The router's time may be from before a leap, and the shard's from a false one.
            let routers = self.publisher.stored.views.now().unwrap_or(shards);
            let now = routers.min(shards)..=routers.max(shards);
            let surveyed = match self.only {
                None => self.publisher.open_runs.survey(&old).await?,
                Some(_) => ImportOptions::default(),
            };
            self.publisher.stored.check_no_rescue()?;
            let surveyed = ImportOptions { now: *now.start(), ..surveyed };
            let make = move || Changeset::new(old, |previous| make(previous, surveyed), now);
            let change = self.publisher.env.blocking(make).await??;
            self.check_version(&change).await?;
            if self.options.validate_only {
                return self.preview(change).await;
            }
            if !change.is_new() || self.put_in_force(&change).await? {
                return self.follow_up(change).await;
            }
        }
        Err(kept_waiting())
    }

    async fn check_version(&self, change: &Changeset) -> Outcome<()> {
        let reason = (!self.note.reason.is_empty()).then_some("reasons");
        let Some(what) = change.lost_on_version_1.or(reason) else { return Ok(()) };
        let deadline = Instant::now() + MAX_TIMEOUT;
        self.publisher.open_runs.dispatcher.check_version(what, None, deadline).await
    }

    async fn preview(&self, mut change: Changeset) -> Outcome<Report> {
        let mut effects = self.trial(&change).await?;
        if let Some(refusal) = change.refusal(&effects) {
            change.warnings.push(format!("this would be refused: {}", refusal.message));
            let refused = effects.rejected().map(|(run, _)| run.clone()).collect();
            let allowed = Options { validate_only: true, allow_displacement: true };
            self.replan(refused, &change.new, allowed, &mut effects).await?;
        }
        self.keep_merged_places(&mut change).await?;
        Ok(change.report(&effects))
    }

    /// Returns false if another change came first.
    async fn put_in_force(&self, change: &Changeset) -> Outcome<bool> {
        if let Some(refusal) = change.refusal(&self.trial(change).await?) {
            return Err(refusal
                .reason
                .because(format_args!("nothing was changed: {}", refusal.message)));
        }
        (self.progress)("Storing the timetable");
        self.publisher.stored.replace(&change.old, &change.new).await
    }

    async fn trial(&self, change: &Changeset) -> Outcome<Effects> {
        (self.progress)("Checking the runs that are on sale");
        let (mut effects, options) =
            (Effects::default(), Options { validate_only: true, ..self.options });
        self.replan(
            self.stale_runs(change, &change.old).await?,
            &change.new,
            options,
            &mut effects,
        )
        .await?;
        Ok(effects)
    }

    async fn follow_up(&self, mut change: Changeset) -> Outcome<Report> {
        (self.progress)("Updating the runs that are on sale");
        let mut effects = Effects::default();
        self.update_open_runs(&change, &mut effects).await.map_err(unfinished)?;
        if let Some(refusal) = change.refusal(&effects) {
            let warning = "runs that were booked or changed meanwhile keep their old plans";
            change.warnings.push(format!("{warning}: {}", refusal.message));
        }
        self.keep_merged_places(&mut change).await.map_err(unfinished)?;
        // An import that changes nothing may be finishing the one that began the records.
        let may_have_begun =
            !change.old.policy().keeps_records() || (!change.is_new() && self.only.is_none());
        if change.new.policy().keeps_records() && may_have_begun {
            (self.progress)("Entering the bookings in their passengers' records");
            let entered = self.publisher.open_runs.enter_passengers(&change.new).await;
            if let left_out @ 1.. = entered.map_err(unfinished)? {
                let warning = "some passengers' records are full, so other sales will not know of";
                change.warnings.push(format!("{warning} {left_out} of their tickets"));
            }
        }
        Ok(change.report(&effects))
    }

    /// What it has to say comes first among the warnings.
    async fn keep_merged_places(&self, change: &mut Changeset) -> Outcome<()> {
        let (Publisher { stored, open_runs, .. }, Changeset { old, new, .. }) =
            (self.publisher, &*change);
        let merging = new.timetable.merged_runs().map(|it| it.into);
        let selling =
            open_runs.keepers(old).await?.into_iter().chain(merging).filter_map(|it| new.run(it));
        let selling =
            Vec::from_iter(selling.filter(|it| self.touches(change, it.run, &it.plan.plan.train)));
        let keeper = Keeper {
            stored,
            dispatcher: &open_runs.dispatcher,
            view: new,
            is_dry_run: self.options.validate_only,
        };
        let warnings = keeper.keep_places(selling).await?;
        change.warnings.splice(..0, warnings);
        Ok(())
    }

    async fn update_open_runs(&self, change: &Changeset, effects: &mut Effects) -> Outcome<()> {
        let mut retimed = Vec::new();
        for _ in 0..ATTEMPTS {
            let (latest, _) = self.publisher.stored.latest().await?;
            let (mut runs, new) = (self.stale_runs(change, &latest).await?, &change.new);
            // A run that a later timetable has changed again is that timetable's to update.
            runs.retain(|stale| latest.plan_of(stale.run) == new.plan_of(stale.run));
            let is_retimed = |run: &RunKey| times(&change.old, *run) != times(new, *run);
            retimed.extend(
                runs.iter().filter(|it| it.wanted.is_some()).map(|it| it.run).filter(is_retimed),
            );
            self.replan(runs, &latest, self.options, effects).await?;
            if !effects.forget_overtaken() {
                return self.publisher.open_runs.mark_connections(&latest, retimed).await;
            }
        }
        Err(kept_waiting())
    }

    async fn stale_runs(&self, change: &Changeset, in_force: &View) -> Outcome<Vec<StaleRun>> {
        let mut runs = self.publisher.open_runs.stale(&change.new, in_force.file.version).await?;
        // A merged run follows the run that sells its train, whatever its own number and date.
        let is_merged = |run| change.new.timetable.merged_into(run).next().is_some();
        runs.retain(|stale| self.touches(change, stale.run, &stale.train) || is_merged(stale.run));
        Ok(runs)
    }

    /// An edit that is sent again changes no plan, but still names its runs.
    fn touches(&self, Changeset { old, new, .. }: &Changeset, run: RunKey, numbers: &str) -> bool {
        self.only.is_none_or(|it| it.contains(run, numbers) || old.plan_of(run) != new.plan_of(run))
    }

    async fn replan(
        &self,
        runs: Vec<StaleRun>,
        view: &View,
        options: Options,
        effects: &mut Effects,
    ) -> Outcome<()> {
        let results = self.publisher.open_runs.replan(&runs, view, options, &self.note).await?;
        effects.extend(runs, results);
        Ok(())
    }
}

impl Changeset {
    fn new(
        old: Arc<View>,
        make: impl FnOnce(&Timetable) -> Outcome<Imported>,
        now: RangeInclusive<Time>,
    ) -> Outcome<Changeset> {
        let Imported { mut timetable, warnings } = make(&old.timetable)?;
        let trains = timetable.changes_since(&old.timetable);
        timetable.remember(&old.timetable, &trains, now);
        let (new, lost_on_version_1) =
            (catalog::successor(&old, &timetable)?, lost_on_version_1(&timetable));
        Ok(Changeset { old, new, trains, lost_on_version_1, warnings })
    }

    fn is_new(&self) -> bool {
        self.new.file.version != self.old.file.version
    }

    fn report(self, effects: &Effects) -> Report {
        Report {
            timetable: Some(summary(&self.new)),
            changes: Some(listing::changes(&self.trains, effects, |run| self.why_displaced(run))),
            warnings: self.warnings,
        }
    }

    fn why_displaced(&self, run: RunKey) -> String {
        self.new.timetable.why_displaced(&self.old.timetable, run)
    }

    /// Why some runs cannot take their new plans. What no flag would allow comes first.
    fn refusal(&self, effects: &Effects) -> Option<Failure> {
        let mut rejections = effects.rejected();
        if let Some((stale, rejection)) =
            rejections.find(|(_, it)| it.reason() != pb::Reason::WouldDisplace)
        {
            let Failure { reason, message, .. } = explain_rejection(rejection.clone());
            return Some(reason.because(format_args!("{}: {message}", listing::name(stale))));
        }
        let runs = || effects.rejected().map(|(stale, _)| stale);
        let (names, reasons) =
            (listing::names(runs())?, listing::reasons(runs(), |it| self.why_displaced(it)));
        Some(Reason::WouldDisplace.because(format_args!(
            "it would displace bookings on {names}; allow_displacement (--allow-displacement) permits that{reasons}"
        )))
    }
}

/// Something in `timetable` that a router or a node of the first release would drop unseen,
/// or fail to read.
fn lost_on_version_1(timetable: &Timetable) -> Option<&'static str> {
    let contents = timetable.contents();
    let mut sections = contents.rolling_stock.car_types.values().flatten();
    let mut rules = contents.plans.iter().flat_map(|plan| &plan.rules);
    if sections.any(|section| section.fittings != Fittings::default()) {
        Some("a car's numbers, features and compartments")
    } else if rules.any(Rule::has_new_fields) {
        Some("a rule's products, sellers, per_leg and applies_before")
    } else if contents.trips.iter().any(|trip| !trip.openings.is_empty()) {
        Some("opening times")
    } else if contents.plans.iter().any(|plan| plan.policy != Policy::default()) {
        Some("the keys waitlist, passenger_conflicts and holds_per_passenger")
    } else if !contents.kept.is_empty() {
        Some("edits that outlast imports")
    } else {
        let what = "the keys and forms of the fleet file that the first release cannot read";
        (!timetable.first_release_reads_fleet_file()).then_some(what)
    }
}

/// When a run arrives at and leaves each of its stops.
fn times(view: &View, run: RunKey) -> Option<Vec<[Time; 2]>> {
    let on = view.run(run)?;
    let stops = on.plan.plan.stops.iter();
    Some(stops.map(|it| [it.arrival_seconds, it.departure_seconds].map(|it| on.time(it))).collect())
}

fn kept_waiting() -> Failure {
    Reason::Overloaded.because("other changes to the timetable kept coming first")
}

/// Once the timetable is stored, no failure may read as a refusal.
fn unfinished(failure: Failure) -> Failure {
    let cause = "the timetable is stored, but is not yet in force everywhere";
    Failure::unknown_outcome(format_args!("{cause}: {}", failure.message))
}
