//! A run that is whole in memory, and how one is built from its records. Stock is never stored: it
//! is recounted from the bookings, so a place that was sold twice cannot be loaded.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use prost::Message;
use railstock_proto::internal as pb;
use railstock_shard::HashedPlan;
use railstock_shard::convert::{FromWire, Malformed};
use railstock_stock::{
    Booking, BookingNumber, History, Page, PastUpdate, RememberedRefusal, Run, Ticket, Time,
};

use super::key::Part;

/// Estimates of what lies beside the values themselves: indexes, and the allocator's own.
const RUN_BYTES: usize = 800;
const BOOKING_BYTES: usize = size_of::<Booking>() - size_of::<Ticket>() + 48;
const TICKET_BYTES: usize = size_of::<Ticket>() + 48;
const REFUSAL_BYTES: usize = size_of::<RememberedRefusal>() + 48;

#[derive(Clone)]
pub(super) struct OpenRun {
    pub(super) run: Run,
    pub(super) plan_hash: u64,
    /// Of the plan that a timetable last gave it, before operators' changes. 0 once withdrawn.
    pub(super) scheduled_hash: u64,
    /// Of the last import that changed it.
    pub(super) timetable_version: u64,
}

impl OpenRun {
    pub(super) fn new(HashedPlan { hash, plan }: HashedPlan, day_start: Time) -> OpenRun {
        let run = Run::new(plan, day_start);
        OpenRun { run, plan_hash: hash, scheduled_hash: hash, timetable_version: 0 }
    }

    /// Whether the run has the plan that a router believes it to have.
    pub(super) fn matches(&self, named: &pb::RunRef) -> bool {
        self.plan_hash == named.plan_hash && self.run.stock().day_start().0 == named.day_start
    }

    pub(super) fn arrival(&self) -> Time {
        let stock = self.run.stock();
        let seconds = stock.plan().stops.last().map_or(0, |stop| stop.arrival_seconds);
        stock.day_start() + Duration::from_secs(seconds.into())
    }

    pub(super) fn head(&self) -> pb::RunRecord {
        let run = &self.run;
        pb::RunRecord {
            plan_hash: self.plan_hash,
            day_start: run.stock().day_start().0,
            bookings: run.booking_count() as u32,
            scheduled_hash: Some(self.scheduled_hash).filter(|hash| *hash != self.plan_hash),
            timetable_version: self.timetable_version,
            revision: run.history().revision,
            refused_passengers: run.history().refused_passengers,
            arrival: self.arrival().0,
            next_due: run.next_due().map(|due| due.0),
            refusals: run.refusal_count() as u32,
            waitlisted: run.waitlisted() as u32,
            has_messages: run.has_messages(),
        }
    }
}

/// About how much memory a run takes beside its stock. Each booking is looked at once.
#[derive(Clone, Copy, Default)]
pub(super) struct Weight {
    bookings: u32,
    booking_bytes: usize,
    refusals: usize,
}

impl Weight {
    pub(super) fn update(&mut self, run: &Run) {
        for booking in run.bookings_from(BookingNumber(self.bookings)) {
            let tickets = booking.tickets.iter().map(|it| TICKET_BYTES + it.passenger.len());
            let text = booking.request_id.len() + booking.details.text_bytes();
            self.booking_bytes += BOOKING_BYTES + text + tickets.sum::<usize>();
            self.bookings += 1;
        }
        self.refusals = run.refusal_count();
    }

    pub(super) fn bytes(self) -> u64 {
        (RUN_BYTES + self.booking_bytes + self.refusals * REFUSAL_BYTES) as u64
    }
}

/// A run whose records are arriving, in key order.
#[derive(Default)]
pub(super) struct Assembly {
    head: Option<pb::RunRecord>,
    pages: Vec<Page>,
    refusals: Vec<RememberedRefusal>,
    updates: Vec<PastUpdate>,
}

impl Assembly {
    pub(super) fn add(&mut self, part: Part, value: Bytes) -> Result<(), Malformed> {
        match part {
            Part::Head => self.head = Some(Message::decode(value)?),
            Part::Refusals => {
                let refusals = pb::RefusalsRecord::decode(value)?.refusals;
                self.refusals = RememberedRefusal::from_each(refusals)?;
            }
            Part::Page(_) => {
                let wire = pb::BookingsRecord::decode(value)?.bookings;
                let mut bookings = Vec::with_capacity(wire.len());
                for booking in wire {
                    bookings.push(Booking::from_wire(booking)?);
                }
                self.pages.push(Arc::new(bookings));
            }
            Part::Updates => {
                self.updates = PastUpdate::from_each(pb::UpdatesRecord::decode(value)?.updates)?;
            }
        }
        Ok(())
    }

    pub(super) fn finish(
        self,
        plan: impl FnOnce(u64) -> Option<HashedPlan>,
    ) -> Result<OpenRun, Malformed> {
        let Assembly { head, pages, refusals, updates } = self;
        let head = head.ok_or_else(|| Malformed::new("a run has no head"))?;
        let pb::RunRecord { plan_hash, timetable_version, revision, refused_passengers, .. } = head;
        let plan = plan(plan_hash).ok_or_else(|| Malformed::new("a run's plan is missing"))?.plan;
        let damaged = |cause: &dyn Display| Malformed::new(format_args!("{}: {cause}", plan.train));

        let history = History { revision, refused_passengers, updates };
        let run = Run::restore(plan.clone(), Time(head.day_start), pages, refusals, history);
        let run = run.map_err(|damage| damaged(&damage))?;
        if [run.booking_count(), run.refusal_count()]
            != [head.bookings, head.refusals].map(|n| n as usize)
        {
            return Err(damaged(&"some of its bookings or refusals are missing"));
        }
        let scheduled_hash = head.scheduled_hash.unwrap_or(plan_hash);
        Ok(OpenRun { run, plan_hash, scheduled_hash, timetable_version })
    }
}
