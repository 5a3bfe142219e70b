//! A run's head: all that a shard must know of an open run while its bookings are on the disk.

use std::time::Duration;

use railstock_proto::internal as pb;
use railstock_stock::{Run, Time};

use crate::convert::ToWire;
use crate::named_run::PlanRef;

/// The stored form of a run that the timetable no longer has.
const WITHDRAWN: u64 = 0;

/// What the timetable last said of a run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Schedule {
    /// The plan that it gave, before operators' changes. `None` once it has withdrawn the run.
    pub(crate) plan_hash: Option<u64>,
    /// The version of the last import that changed the run.
    pub(crate) version: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Head {
    pub plan: PlanRef,
    pub(crate) schedule: Schedule,
    pub bookings: u32,
    pub(crate) refusals: u32,
    pub(crate) waitlisted: u32,
    pub(crate) revision: u64,
    pub(crate) refused_passengers: u64,
    /// When it reaches its last stop.
    pub arrival: Time,
    pub(crate) next_due: Option<Time>,
    /// Whether its outbox has messages for other runs.
    pub(crate) has_messages: bool,
}

impl Head {
    pub(crate) fn new(run: &Run, plan_hash: u64, schedule: Schedule) -> Head {
        let (stock, history) = (run.stock(), run.history());
        let seconds = stock.plan().stops.last().map_or(0, |stop| stop.arrival_seconds);
        Head {
            plan: PlanRef { hash: plan_hash, day_start: stock.day_start() },
            schedule,
            bookings: run.booking_count() as u32,
            refusals: run.refusal_count() as u32,
            waitlisted: run.waitlisted() as u32,
            revision: history.revision,
            refused_passengers: history.refused_passengers,
            arrival: stock.day_start() + Duration::from_secs(seconds.into()),
            next_due: run.next_due(),
            has_messages: run.has_messages(),
        }
    }

    /// The head that `run` should have now, if its plan is the same.
    pub fn recounted(&self, run: &Run) -> Head {
        Head::new(run, self.plan.hash, self.schedule)
    }
}

impl ToWire for Head {
    type Wire = pb::RunRecord;

    fn to_wire(&self) -> pb::RunRecord {
        let scheduled_hash = self.schedule.plan_hash.unwrap_or(WITHDRAWN);
        pb::RunRecord {
            plan_hash: self.plan.hash,
            day_start: self.plan.day_start.0,
            bookings: self.bookings,
            scheduled_hash: (scheduled_hash != self.plan.hash).then_some(scheduled_hash),
            timetable_version: self.schedule.version,
            revision: self.revision,
            refused_passengers: self.refused_passengers,
            arrival: self.arrival.0,
            next_due: self.next_due.map(|due| due.0),
            refusals: self.refusals,
            waitlisted: self.waitlisted,
            has_messages: self.has_messages,
        }
    }
}

impl From<pb::RunRecord> for Head {
    fn from(wire: pb::RunRecord) -> Head {
        let scheduled_hash = wire.scheduled_hash.unwrap_or(wire.plan_hash);
        Head {
            plan: PlanRef { hash: wire.plan_hash, day_start: Time(wire.day_start) },
            schedule: Schedule {
                plan_hash: (scheduled_hash != WITHDRAWN).then_some(scheduled_hash),
                version: wire.timetable_version,
            },
            bookings: wire.bookings,
            refusals: wire.refusals,
            waitlisted: wire.waitlisted,
            revision: wire.revision,
            refused_passengers: wire.refused_passengers,
            arrival: Time(wire.arrival),
            next_due: wire.next_due.map(Time),
            has_messages: wire.has_messages,
        }
    }
}
