//! Answering questions about runs.

use std::time::Duration;

use railstock_cluster::Slot;
use railstock_cluster::convert::{FromWire, Malformed, ToWire, each_to_wire, run_ref};
use railstock_proto::internal as pb;
use railstock_proto::internal::answer::Kind as Answer;
use railstock_proto::internal::read::Kind;
use railstock_stock::{Booking, BookingNumber, Follower, Ride, Run, Stage, Time};
use railstock_timetable::RunKey;

use super::State;
use super::writes::{UNKNOWN_BOOKING, answer, booking_or_refusal, detour, find, with_plan};

impl State {
    /// `None` if one of the runs has a timer that is due: an expiry that a caller has seen must
    /// be in the log.
    pub(crate) fn read(&self, reads: &[pb::Read], now: Time) -> Option<pb::QueryResponse> {
        let malformed = |_| Some(detour(pb::Detour::Malformed));
        let answers = reads.iter().map(|read| self.try_read(read, now).unwrap_or_else(malformed));
        Some(pb::QueryResponse { now: now.0, answers: answers.collect::<Option<_>>()? })
    }

    fn try_read(&self, read: &pb::Read, now: Time) -> Result<Option<pb::Answer>, Malformed> {
        let named = read.run.unwrap_or_default();
        let key = RunKey::from_wire(named)?;
        if let Some(detour) = self.slots.detour(Slot::of(key)) {
            return Ok(Some(detour));
        }
        let Some(open) = self.runs.get(key) else {
            return Ok(Some(detour(pb::Detour::Untouched)));
        };
        let run = &open.run;
        if run.next_due().is_some_and(|due| due <= now) {
            return Ok(self.paused_for.map(|_| detour(pb::Detour::Busy)));
        }
        let found = match read.kind.as_ref().ok_or_else(|| Malformed::new("an unknown read"))? {
            Kind::Counts(_) if !open.matches(&named) => detour(pb::Detour::OtherPlan),
            Kind::Counts(ride) => answer(counts(run, Ride::from_wire(*ride)?, now)),
            Kind::Overview(_) => answer(Answer::Overview(overview(run))),
            Kind::Booking(wanted) => booking_or_refusal(find(run, *wanted)),
            Kind::Follower(wanted) => booking_or_refusal(
                run.follower(&Follower::from_wire(*wanted)?).ok_or(UNKNOWN_BOOKING),
            ),
            Kind::Bookings(wanted) => answer(Answer::Bookings(bookings(run, wanted))),
        };
        Ok(Some(with_plan(found, open, &named)))
    }

    /// The open runs that have not yet arrived.
    pub(crate) fn runs_to_come(&self, now: Time) -> pb::ListOpenRunsResponse {
        let runs = self.slots.owned().flat_map(|slot| self.runs.in_slot(slot));
        let runs = runs.filter_map(|(key, open)| {
            let (plan, day_start) = (open.run.stock().plan(), open.run.stock().day_start());
            let arrival =
                day_start + Duration::from_secs(plan.stops.last()?.arrival_seconds.into());
            (arrival > now).then(|| pb::list_open_runs_response::OpenRun {
                run: Some(run_ref(key, open.scheduled_hash, day_start)),
                train: plan.train.to_string(),
                bookings: open.run.booking_count() as u32,
            })
        });
        let slots = self.slots.owned().map(|slot| slot.number().into()).collect();
        pb::ListOpenRunsResponse { runs: runs.collect(), slots }
    }
}

pub(super) fn overview(run: &Run) -> pb::answer::Overview {
    pb::answer::Overview {
        stock: Some(run.stock().image().to_wire()),
        revision: run.history().revision,
        waitlisted: run.waitlisted() as u32,
        refused_passengers: run.history().refused_passengers,
    }
}

fn counts(run: &Run, ride: Ride, now: Time) -> Answer {
    match run.stock().availability(ride, now) {
        Ok(left) => Answer::Counts(pb::answer::Counts {
            sale: left.sale.to_wire(),
            counts: left.counts.to_vec(),
        }),
        Err(refusal) => Answer::Refusal(refusal.to_wire()),
    }
}

fn bookings(run: &Run, wanted: &pb::read::Bookings) -> pb::answer::Bookings {
    if !wanted.request_id.is_empty() {
        let bookings = each_to_wire(run.booking_by_request(&wanted.request_id));
        return pb::answer::Bookings { bookings, more: false };
    }
    let aborted =
        |it: &Booking| it.links.as_ref().and_then(|it| it.stage()) == Some(Stage::Aborted);
    let mut rest = run.bookings_from(BookingNumber(wanted.first)).filter(|it| !aborted(it));
    let bookings = each_to_wire(rest.by_ref().take(wanted.limit as usize));
    pb::answer::Bookings { bookings, more: rest.next().is_some() }
}
