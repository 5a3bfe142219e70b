//! The timetable as a router uses it: decoded, indexed, and with the hash of every plan.

use std::time::Duration;

use railstock_proto::internal as pb;
use railstock_shard::HashedPlan;
use railstock_shard::convert::{FromWire, Malformed, decode_timetable, run_ref};
use railstock_stock::{Ride, Stock, Stop, StopIndex, Time};
use railstock_timetable::{Found, RideQuery, RunKey, Scheduled, Timetable};

use crate::failure::{Failure, Outcome, Reason};

pub(crate) struct View {
    pub(crate) cluster_id: u64,
    pub(crate) file: pb::TimetableFile,
    pub(crate) timetable: Timetable,
    plans: Vec<HashedPlan>,
}

/// A run with its plan.
#[derive(Clone, Debug)]
pub(crate) struct Planned {
    pub(crate) run: RunKey,
    pub(crate) plan: HashedPlan,
    pub(crate) day_start: Time,
}

/// A ride on a run.
#[derive(Clone, Debug)]
pub(crate) struct Resolved {
    pub(crate) on: Planned,
    pub(crate) ride: Ride,
}

impl View {
    pub(crate) fn new(cluster_id: u64, file: pb::TimetableFile) -> Result<View, Malformed> {
        let timetable =
            if file.version == 0 { Timetable::default() } else { decode_timetable(&file.data)? };
        let plans = timetable.plans().iter().cloned().map(HashedPlan::new).collect();
        Ok(View { cluster_id, file, timetable, plans })
    }

    pub(crate) fn planned(&self, scheduled: Scheduled) -> Planned {
        let plan = self.plans[scheduled.plan.0 as usize].clone();
        Planned { run: scheduled.run, plan, day_start: scheduled.day_start }
    }

    /// `None` for a run that the timetable no longer has, whose bookings may still stand.
    pub(crate) fn run(&self, run: RunKey) -> Option<Planned> {
        self.timetable.run(run).map(|scheduled| self.planned(scheduled))
    }

    /// The same, and how to name it to its shard either way.
    pub(crate) fn named(&self, run: RunKey) -> (Option<Planned>, pb::RunRef) {
        let scheduled = self.run(run);
        let named = scheduled.as_ref().map_or_else(|| run_ref(run, 0, Time(0)), Planned::run_ref);
        (scheduled, named)
    }

    pub(crate) fn resolved(&self, found: Found) -> Resolved {
        Resolved { on: self.planned(found.scheduled), ride: found.ride }
    }

    pub(crate) fn resolve(&self, query: &RideQuery) -> Outcome<Resolved> {
        Ok(self.resolved(self.timetable.resolve(query).map_err(|error| self.not_found(error))?))
    }

    /// Resolves a ride on the plan that an open run has kept.
    pub(crate) fn resolve_on(&self, on: Planned, query: &RideQuery) -> Outcome<Resolved> {
        let ride = self.timetable.resolve_on(&on.plan.plan, on.day_start, query)?;
        Ok(Resolved { on, ride })
    }

    pub(crate) fn unknown_run(&self) -> Failure {
        self.not_found(Reason::UnknownTrain.because("no train of that id runs on that date"))
    }

    pub(crate) fn not_found(&self, error: impl Into<Failure>) -> Failure {
        let failure = error.into();
        match self.file.version {
            0 => failure.reason.because("there is no timetable yet; run `railstock import`"),
            _ => failure,
        }
    }
}

impl Planned {
    /// The plan that came with an answer, if one did.
    pub(crate) fn returned(run: RunKey, answer: &mut pb::Answer) -> Outcome<Option<Planned>> {
        let Some(dated) = answer.plan.take() else { return Ok(None) };
        let plan = HashedPlan::from_field(dated.plan)?;
        Ok(Some(Planned { run, plan, day_start: Time(dated.day_start) }))
    }

    /// Whether it has the same stops, times, cars and rules.
    pub(crate) fn is_like(&self, other: &Planned) -> bool {
        (self.plan.hash, self.day_start) == (other.plan.hash, other.day_start)
    }

    pub(crate) fn run_ref(&self) -> pb::RunRef {
        run_ref(self.run, self.plan.hash, self.day_start)
    }

    pub(crate) fn stop(&self, index: StopIndex) -> Outcome<&Stop> {
        let stop = self.plan.plan.stops.get(usize::from(index));
        stop.ok_or_else(|| Reason::Internal.because("a booking names a stop that its run lacks"))
    }

    pub(crate) fn time(&self, seconds: u32) -> Time {
        self.day_start + Duration::from_secs(seconds.into())
    }

    /// The stock of the run while nobody has written to it.
    pub(crate) fn untouched_stock(&self) -> Stock {
        Stock::new(self.plan.plan.clone(), self.day_start)
    }
}
