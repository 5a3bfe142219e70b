//! A run's head: all that a shard must know of an open run while its bookings are on the disk.

use std::time::Duration;

use railstock_proto::internal as pb;
use railstock_stock::{RefusalMemory, Run, Time};

use crate::convert::ToWire;
use crate::named_run::PlanRef;

/// A run with more takes longer to load than a log entry should.
pub(crate) const LARGE_RUN_BOOKINGS: u32 = 200_000;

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

/// Enough of a run's remembered refusals to weigh them, check them and remove their records.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct RefusalSummary {
    pub(crate) listed: u32,
    pub(crate) paged: u32,
    /// Every page has a number below this.
    pub(crate) pages_end: u32,
    /// When a page is next forgotten.
    next_forgetting: Option<Time>,
}

impl RefusalSummary {
    fn new(RefusalMemory { pages, list }: &RefusalMemory) -> RefusalSummary {
        RefusalSummary {
            listed: list.count() as u32,
            paged: pages.count() as u32,
            pages_end: pages.end(),
            next_forgetting: pages.next_due(),
        }
    }

    pub(crate) fn count(&self) -> u64 {
        (self.listed + self.paged).into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Head {
    pub plan: PlanRef,
    pub(crate) schedule: Schedule,
    pub bookings: u32,
    pub(crate) refusals: RefusalSummary,
    pub(crate) waitlisted: u32,
    pub(crate) revision: u64,
    /// How many entries its history has, and of how many bytes.
    pub(crate) revisions: u32,
    revision_bytes: u64,
    pub(crate) refused_passengers: u64,
    pub(crate) waiters_tried: Time,
    /// When it reaches its last stop.
    pub arrival: Time,
    /// See [`Run::next_due`]. A read waits for it, and it keeps the run from being deleted.
    pub(crate) next_due: Option<Time>,
    /// Whether its outbox has messages for other runs.
    pub(crate) has_messages: bool,
}

impl Head {
    pub(crate) fn new(run: &Run, plan_hash: u64, schedule: Schedule) -> Head {
        let (stock, day_start) = (run.stock(), run.stock().day_start());
        let seconds = stock.plan().stops.last().map_or(0, |stop| stop.expected_arrival_seconds());
        let arrival = day_start + Duration::from_secs(seconds.into());
        Head::of(run, PlanRef { hash: plan_hash, day_start }, schedule, arrival)
    }

    fn of(run: &Run, plan: PlanRef, schedule: Schedule, arrival: Time) -> Head {
        let history = run.history();
        Head {
            plan,
            schedule,
            bookings: run.booking_count() as u32,
            refusals: RefusalSummary::new(run.refusals()),
            waitlisted: run.waitlisted() as u32,
            revision: history.revision,
            revisions: history.revisions.records().len() as u32,
            revision_bytes: history.revisions.bytes() as u64,
            refused_passengers: history.refused_passengers,
            waiters_tried: history.waiters_tried,
            arrival,
            next_due: run.next_due(),
            has_messages: run.has_messages(),
        }
    }

    /// The head that `run` should have, with only the plan's hash and the schedule taken on trust.
    pub fn recounted(&self, run: &Run) -> Head {
        Head::new(run, self.plan.hash, self.schedule)
    }

    /// The head after a change that has kept the plan.
    pub(crate) fn after_change(&self, run: &Run) -> Head {
        Head::of(run, self.plan, self.schedule, self.arrival)
    }

    /// When a tick would next change the run.
    pub(crate) fn timer(&self) -> Option<Time> {
        self.next_due.into_iter().chain(self.refusals.next_forgetting).min()
    }

    /// About how many bytes the run's records take.
    pub(crate) fn stored_bytes(&self) -> u64 {
        let RefusalSummary { listed, paged, .. } = self.refusals;
        let refusals = 60 * u64::from(listed) + 14 * u64::from(paged);
        2_000 + 150 * u64::from(self.bookings) + refusals + self.revision_bytes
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
            revisions: self.revisions,
            revision_bytes: self.revision_bytes,
            refused_passengers: self.refused_passengers,
            waiters_tried: self.waiters_tried.0,
            arrival: self.arrival.0,
            next_due: self.next_due.map(|due| due.0),
            listed_refusals: self.refusals.listed,
            paged_refusals: self.refusals.paged,
            refusal_pages_end: self.refusals.pages_end,
            next_forgetting: self.refusals.next_forgetting.map(|due| due.0),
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
            refusals: RefusalSummary {
                listed: wire.listed_refusals,
                paged: wire.paged_refusals,
                pages_end: wire.refusal_pages_end,
                next_forgetting: wire.next_forgetting.map(Time),
            },
            waitlisted: wire.waitlisted,
            revision: wire.revision,
            revisions: wire.revisions,
            revision_bytes: wire.revision_bytes,
            refused_passengers: wire.refused_passengers,
            waiters_tried: Time(wire.waiters_tried),
            arrival: Time(wire.arrival),
            next_due: wire.next_due.map(Time),
            has_messages: wire.has_messages,
        }
    }
}
