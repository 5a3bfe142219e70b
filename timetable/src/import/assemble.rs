//! Gathers trips into a timetable's contents, sharing equal plans and calendars.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use foldhash::HashMap;
use jiff::civil::Date;
use railstock_stock::{Plan, Rule, Stop};

use super::fleet::mentions;
use super::identity::{Old, RetiredRuns};
use super::{overlap, report};
use crate::calendar::DAY_SECONDS;
use crate::directory::Directory;
use crate::merged::{self, MergedRun};
use crate::rides::Call;
use crate::{
    Calendar, Contents, Listing, MergedInto, Openings, PlanIndex, RunKey, TrainId, Trip, limits,
};

/// How much has been made of the feed. Frequencies, consists and rules multiply what it lists.
#[derive(Default)]
pub(super) struct Size {
    trips: usize,
    calls: usize,
    series: usize,
    mentions: usize,
}

impl Size {
    pub(super) fn add(
        &mut self,
        stops: usize,
        rules: &[Rule],
        dates: &Calendar,
    ) -> Result<(), String> {
        self.trips += 1;
        self.calls += stops;
        self.series += dates.series().len();
        self.mentions += rules.iter().map(mentions::count).sum::<usize>();
        report::limit(stops, railstock_stock::limits::STOPS, "stops in a train")?;
        report::limit(self.trips, limits::TRIPS, "trips, with their repeats")?;
        report::limit(self.calls, limits::CALLS, "stop times, with their repeats")?;
        report::limit(self.series, limits::SERIES, "weekly series of dates in all trips")?;
        report::limit(self.mentions, limits::RULE_MENTIONS, "names in the rules of all trips")
    }
}

/// A departure with its plan, on some dates.
#[derive(Clone)]
pub(super) struct Draft {
    pub(super) listing: Listing,
    pub(super) plan: Arc<Plan>,
    pub(super) openings: Openings,
    pub(super) dates: Calendar,
}

impl Draft {
    /// A trip of `contents`, on no dates yet.
    pub(super) fn of(trip: &Trip, contents: &Contents) -> Draft {
        let (listing, openings) = (trip.listing.clone(), trip.openings.clone());
        let plan = contents.plans[trip.plan.0 as usize].clone();
        Draft { listing, plan, openings, dates: Calendar::default() }
    }

    pub(super) fn on(&self, dates: Calendar) -> Draft {
        let (listing, openings) = (self.listing.clone(), self.openings.clone());
        Draft { listing, plan: self.plan.clone(), openings, dates }
    }
}

type Drafts = BTreeMap<TrainId, Vec<Draft>>;

#[derive(Default)]
pub(super) struct Assembly {
    runs: Drafts,
    /// What kept edits stand in place of.
    aside: Drafts,
}

#[derive(PartialEq, Eq)]
struct SharedPlan(Arc<Plan>);

impl Hash for SharedPlan {
    /// Leaves out the consist, which is large and seldom the only difference.
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.0.train, &self.0.stops, &self.0.rules).hash(state);
    }
}

impl Assembly {
    pub(super) fn add(&mut self, train: TrainId, draft: &Draft, dates: Calendar) {
        if !dates.is_empty() {
            self.runs.entry(train).or_default().push(draft.on(dates));
        }
    }

    pub(super) fn set_aside(&mut self, train: TrainId, draft: &Draft, dates: Calendar) {
        if !dates.is_empty() {
            self.aside.entry(train).or_default().push(draft.on(dates));
        }
    }

    pub(super) fn runs_of(&self, train: TrainId) -> &[Draft] {
        self.runs.get(&train).map_or(&[], Vec::as_slice)
    }

    pub(super) fn aside_of(&self, train: TrainId) -> &[Draft] {
        self.aside.get(&train).map_or(&[], Vec::as_slice)
    }

    fn draft_of(&mut self, run: RunKey) -> Option<&mut Draft> {
        self.runs.get_mut(&run.train)?.iter_mut().find(|it| it.dates.contains(run.date.into()))
    }

    /// Gives one run a plan of its own.
    pub(super) fn amend(&mut self, run: RunKey, change: impl FnOnce(&mut Plan)) {
        let Some(draft) = self.draft_of(run) else { return };
        let mut own = draft.on(Calendar::of_dates(&[run.date]));
        draft.dates = draft.dates.without(&own.dates);
        change(Arc::make_mut(&mut own.plan));
        self.runs.entry(run.train).or_default().push(own);
    }

    /// Adds an old run as a [merged] one, unless each of `candidates` is missing, or no longer makes
    /// two of its calls. It follows the first.
    pub(super) fn merge(
        &mut self,
        old: &Old,
        date: Date,
        candidates: impl Iterator<Item = MergedInto>,
        directory: &Directory,
    ) -> bool {
        let (run, mut merged_into) = (RunKey { train: old.train, date }, Vec::<MergedInto>::new());
        let mut own = None;
        for into in candidates {
            let selling = self.draft_of(into.run(run)).filter(|it| !it.listing.is_merged());
            let Some(plan) = selling.map(|draft| draft.plan.clone()) else { continue };
            let stops = stretch(&plan, old, into, directory);
            if stops.len() < 2 || merged_into.iter().any(|it| it.run(run) == into.run(run)) {
                continue;
            }
            let stations = Vec::from_iter(stops.iter().map(|stop| &stop.station.id));
            let hold = MergedRun { run, into: into.run(run) }.hold((
                into.after,
                stations,
                plan.consist.cars(),
            ));
            if !plan.rules.contains(&hold) {
                self.amend(into.run(run), |plan| plan.rules.push(hold));
            }
            merged_into.push(into);
            let was = old.trip.map_or(&*plan, |(_, plan)| plan);
            own.get_or_insert_with(|| Plan {
                stops,
                rules: vec![merged::closure()],
                ..was.clone()
            });
        }
        let Some(plan) = own.map(Arc::new) else { return false };
        let id = old.trip.map_or(&plan.train, |(listing, _)| &listing.id).clone();
        let listing = Listing { id, merged_into, ..Listing::default() };
        let draft = Draft {
            listing,
            plan,
            openings: Openings::default(),
            dates: Calendar::of_dates(&[date]),
        };
        self.runs.entry(run.train).or_default().push(draft);
        true
    }

    /// Contents that have only their plans, calendars, trips and retired runs. Fails at a limit.
    pub(super) fn finish(self, retired: RetiredRuns) -> Result<Contents, String> {
        let mut tables = Tables::default();
        let trips = tables.trips(self.runs)?;
        let retired = retired.latest(|dates| tables.calendar(dates));
        let set_aside = tables.trips(self.aside)?;
        let Tables { plans, calendars, .. } = tables;
        Ok(Contents { plans, calendars, trips, retired, set_aside, ..Contents::default() })
    }
}

/// Each plan and each calendar once, in order of first use.
#[derive(Default)]
struct Tables {
    plans: Vec<Arc<Plan>>,
    plan_indexes: HashMap<SharedPlan, PlanIndex>,
    calendars: Vec<Calendar>,
    calendar_positions: HashMap<Calendar, u32>,
    size: Size,
}

impl Tables {
    fn plan(&mut self, plan: &Arc<Plan>) -> PlanIndex {
        *self.plan_indexes.entry(SharedPlan(plan.clone())).or_insert_with(|| {
            self.plans.push(plan.clone());
            PlanIndex(self.plans.len() as u32 - 1)
        })
    }

    fn calendar(&mut self, dates: Calendar) -> u32 {
        *self.calendar_positions.entry(dates).or_insert_with_key(|dates| {
            self.calendars.push(dates.clone());
            self.calendars.len() as u32 - 1
        })
    }

    /// Drafts of one train that differ only in their dates make one trip.
    fn trips(&mut self, all: Drafts) -> Result<Vec<Trip>, String> {
        let mut trips = Vec::<(Trip, Calendar)>::new();
        for (train, mut drafts) in all {
            drafts.retain(|draft| !draft.dates.is_empty());
            drafts.sort_by_cached_key(|draft| draft.dates.first());
            let mut positions = HashMap::<_, usize>::default();
            for Draft { listing, plan, openings, dates } in drafts {
                let index = self.plan(&plan);
                match positions.entry((index, listing.clone(), openings.clone())) {
                    Entry::Occupied(known) => trips[*known.get()].1.add(&dates),
                    Entry::Vacant(new) => {
                        self.size.add(plan.stops.len(), &plan.rules, &dates)?;
                        new.insert(trips.len());
                        let trip = Trip { train, listing, plan: index, calendar: 0, openings };
                        trips.push((trip, dates));
                    }
                }
            }
        }
        let dated = |(trip, dates)| Trip { calendar: self.calendar(dates), ..trip };
        Ok(trips.into_iter().map(dated).collect())
    }
}

/// The stops of `plan` from the first to the last that `old` makes, by the service date of `old`.
fn stretch(plan: &Plan, old: &Old, into: MergedInto, directory: &Directory) -> Vec<Stop> {
    let (calls, shift) = (directory.calls(plan), i64::from(into.days) * DAY_SECONDS);
    let mut kept = old.calls().iter().filter_map(|call| overlap::nearest(&calls, call, -shift));
    let stop = |at: usize| {
        let Call { arrival_seconds, departure_seconds, .. } = calls[at].later(shift);
        Stop { arrival_seconds, departure_seconds, ..plan.stops[at].clone() }
    };
    let ends = kept.next().zip(kept.next_back());
    ends.into_iter().flat_map(|(from, to)| from..=to).map(stop).collect()
}
