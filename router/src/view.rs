//! One version of the timetable as a router uses it: decoded, indexed, and with the hash of every
//! plan. It resolves the names in a request to a run and a range of legs.

use std::time::Duration;

use foldhash::HashSet;
use railstock_proto::internal as pb;
use railstock_shard::convert::{Malformed, decode_timetable};
use railstock_shard::{HashedPlan, PlanRef};
use railstock_stock::{Legs, Policy, Ride, Stock, Stop, StopIndex, Time, prefetch};
use railstock_timetable::{Departure, Found, RideQuery, RunKey, Scheduled, Timetable};

use crate::failure::{Failure, Outcome, Reason};

pub(crate) struct View {
    pub(crate) cluster_id: u64,
    /// Its version counts the changes to the timetable.
    pub(crate) file: pb::TimetableFile,
    pub(crate) timetable: Timetable,
    /// Each with whether it calls at some station twice.
    plans: Vec<(HashedPlan, bool)>,
}

/// A run with its plan.
#[derive(Clone, Debug)]
pub(crate) struct Planned {
    pub(crate) run: RunKey,
    pub(crate) plan: HashedPlan,
    pub(crate) day_start: Time,
    /// It is false if the plan is known to call at no station twice.
    may_loop: bool,
}

/// A ride on a run.
#[derive(Clone, Debug)]
pub(crate) struct Resolved {
    pub(crate) on: Planned,
    pub(crate) ride: Ride,
}

/// A ride as it was asked for, and as it was found. It keeps its query because an open run may have
/// a plan of its own, on which the ride must be found again.
#[derive(Clone)]
pub(crate) struct Asked<'a> {
    pub(crate) query: RideQuery<'a>,
    pub(crate) resolved: Resolved,
}

/// A cluster's file holds no timetable until the first import, or the end of a restore.
pub(crate) fn holds_timetable(file: &pb::TimetableFile) -> bool {
    file.version > 0
}

impl View {
    pub(crate) fn new(cluster_id: u64, file: pb::TimetableFile) -> Result<View, Malformed> {
        let timetable = holds_timetable(&file).then(|| decode_timetable(&file.data));
        let timetable = timetable.transpose()?.unwrap_or_default();
        let plans = timetable.plans().iter().map(|plan| {
            let stations = HashSet::from_iter(plan.stops.iter().map(|stop| &stop.station.id));
            (HashedPlan::new(plan.clone()), stations.len() < plan.stops.len())
        });
        let plans = plans.collect();
        Ok(View { cluster_id, file, timetable, plans })
    }

    pub(crate) fn has_timetable(&self) -> bool {
        holds_timetable(&self.file)
    }

    /// The fleet file gives every plan the same.
    pub(crate) fn policy(&self) -> Policy {
        self.plans.first().map(|(it, _)| it.plan.policy).unwrap_or_default()
    }

    fn planned(&self, scheduled: Scheduled) -> Planned {
        let (plan, may_loop) = self.plans[scheduled.plan.0 as usize].clone();
        Planned { run: scheduled.run, plan, day_start: scheduled.day_start, may_loop }
    }

    /// Returns `None` for a run that the timetable no longer has, whose bookings may still stand.
    pub(crate) fn run(&self, run: RunKey) -> Option<Planned> {
        self.timetable.run(run).map(|scheduled| self.planned(scheduled))
    }

    pub(crate) fn plan_of(&self, run: RunKey) -> Option<PlanRef> {
        self.run(run).map(|on| on.plan_ref())
    }

    /// [Prefetches](prefetch) the plans of these rides, and the stations at their ends.
    pub(crate) fn prefetch(&self, found: &[Found]) {
        let plan = |it: &Found| &self.plans[it.scheduled.plan.0 as usize].0.plan;
        prefetch(found.iter().map(|it| (plan(it).stops.len(), plan(it).train.len())));
        prefetch(found.iter().map(|it| {
            let (stops, legs) = (&plan(it).stops, it.ride.legs.range());
            (stops[legs.start].station.id.len(), stops[legs.end].station.id.len())
        }));
    }

    pub(crate) fn resolved(&self, found: Found) -> Resolved {
        Resolved { on: self.planned(found.scheduled), ride: found.ride }
    }

    /// Names a ride as a caller would, so that it can be found on its run's own plan.
    pub(crate) fn asked(&self, found: Found) -> Asked<'_> {
        let (resolved, legs) = (self.resolved(found), found.ride.legs.range());
        let stops = &self.timetable.plans()[found.scheduled.plan.0 as usize].stops;
        let (origin, destination) = (&stops[legs.start], &stops[legs.end]);
        let departure = resolved.on.other_visits(found.ride.legs.from()).next().map(|_| {
            let leaves = resolved.on.time(origin.departure_seconds);
            let (local, offset) = self.timetable.local_time(&origin.station, leaves);
            Departure { time: local.time(), offset: Some(offset) }
        });
        let query = RideQuery {
            train: "",
            date: None,
            origin: &origin.station.id,
            destination: &destination.station.id,
            departure,
            run: Some(found.scheduled.run),
        };
        Asked { query, resolved }
    }

    pub(crate) fn resolve<'a>(&self, query: RideQuery<'a>) -> Outcome<Asked<'a>> {
        let found = self.timetable.resolve(&query).map_err(|error| self.not_found(error))?;
        Ok(Asked { query, resolved: self.resolved(found) })
    }

    /// Finds a ride on a run that is already decided, by the plan that it has.
    pub(crate) fn resolve_on<'a>(&self, query: RideQuery<'a>, on: Planned) -> Outcome<Asked<'a>> {
        let ride = self.timetable.resolve_on(on.run, &on.plan.plan, on.day_start, &query)?;
        Ok(Asked { query, resolved: Resolved { on, ride } })
    }

    /// Moves a ride to the plan that its open run has kept. A failure leaves the ride as it was.
    pub(crate) fn resolve_again(&self, asked: &mut Asked, on: Planned) -> Outcome<()> {
        self.resolve_on(asked.query, on).map(|again| *asked = again)
    }

    pub(crate) fn unknown_run(&self) -> Failure {
        self.not_found(Reason::UnknownTrain.because("no train of that id runs on that date"))
    }

    pub(crate) fn not_found(&self, error: impl Into<Failure>) -> Failure {
        let failure = error.into();
        match self.has_timetable() {
            true => failure,
            false => failure.reason.because("there is no timetable yet; run `railstock import`"),
        }
    }
}

impl Planned {
    pub(crate) fn new(run: RunKey, plan: HashedPlan, day_start: Time) -> Planned {
        Planned { run, plan, day_start, may_loop: true }
    }

    /// Two runs with the same value have the same stops, times, cars and rules.
    pub(crate) fn plan_ref(&self) -> PlanRef {
        PlanRef { hash: self.plan.hash, day_start: self.day_start }
    }

    pub(crate) fn stop(&self, index: StopIndex) -> Outcome<&Stop> {
        let stop = self.plan.plan.stops.get(usize::from(index));
        stop.ok_or_else(|| Reason::Internal.because("a booking names a stop that its run lacks"))
    }

    /// The run's other stops at the station of this one, each with its position.
    pub(crate) fn other_visits(&self, index: StopIndex) -> impl Iterator<Item = (usize, &Stop)> {
        let (stops, own) = (&self.plan.plan.stops, usize::from(index));
        let station = stops.get(own).filter(|_| self.may_loop).map(|stop| &stop.station.id);
        station.into_iter().flat_map(move |station| {
            stops.iter().enumerate().filter(move |(at, it)| *at != own && it.station.id == *station)
        })
    }

    /// The stops where some legs begin and end.
    pub(crate) fn ends(&self, legs: Legs) -> Outcome<[&Stop; 2]> {
        Ok([self.stop(legs.from())?, self.stop(legs.to())?])
    }

    pub(crate) fn time(&self, seconds: u32) -> Time {
        self.day_start + Duration::from_secs(seconds.into())
    }

    pub(crate) fn places(&self) -> usize {
        self.plan.plan.consist.places()
    }

    /// About how much memory its stock takes.
    pub(crate) fn stock_bytes(&self) -> usize {
        self.plan.plan.stops.len() * (self.places() / 8 + 64)
    }

    /// The stock of the run while nobody has written to it.
    pub(crate) fn untouched_stock(&self) -> Stock {
        Stock::new(self.plan.plan.clone(), self.day_start)
    }
}
