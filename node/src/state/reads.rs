//! Answering questions about runs.

use std::collections::BTreeMap;
use std::io;

use bytes::BytesMut;
use prost::Message;
use railstock_proto::internal as pb;
use railstock_proto::internal::answer::Kind as Answer;
use railstock_proto::internal::read::Kind;
use railstock_shard::Slot;
use railstock_shard::convert::{FromWire, Malformed, ToWire, each_to_wire, pack, run_ref};
use railstock_stock::{Booking, BookingNumber, Participant, Ride, Run, Stage, Stock, Time};
use railstock_timetable::RunKey;

use super::State;
use super::open_run::OpenRun;
use super::paging::{Fetched, Shelved};
use super::tiers::{Idle, Resident};
use super::writes::{
    UNKNOWN_BOOKING, answer, booking_or_refusal, error, find, with_plan, with_plan_of,
};

/// About the size of the usual answer.
const COUNTS_BYTES: usize = 24;

/// The answers to some reads, but for those that need runs from the disk.
pub(crate) struct Reading {
    response: pb::QueryResponse,
    /// Each with its reads, and their places in the response.
    shelved: BTreeMap<RunKey, (Shelved, Vec<(usize, pb::Read)>)>,
}

#[expect(clippy::large_enum_variant, reason = "nearly every one is an answer")]
enum Found {
    Answer(pb::Answer),
    Shelved(Shelved),
    TickDue,
}

impl Reading {
    pub(crate) fn needs_disk(&self) -> bool {
        !self.shelved.is_empty()
    }

    /// The answers are as of [`State::read`], whatever has changed since.
    pub(crate) fn finish(mut self, mut keep: impl FnMut(Fetched)) -> io::Result<pb::QueryResponse> {
        for (shelved, reads) in self.shelved.into_values() {
            let mut fetched = shelved.fetch()?;
            for (index, read) in reads {
                self.response.answers[index] =
                    of_run(&fetched.open, &read, Time(self.response.now)).encode_to_vec().into();
                fetched.whole |= needs_bookings(&read.kind);
            }
            keep(fetched);
        }
        Ok(self.response)
    }
}

impl State {
    /// `None` if one of the runs has a timer that is due: an expiry that a caller has seen must
    /// be in the log.
    pub(crate) fn read(&self, reads: &[pb::Read], now: Time) -> io::Result<Option<Reading>> {
        let (mut answers, mut shelved) = (Vec::with_capacity(reads.len()), BTreeMap::new());
        let mut buffer = BytesMut::with_capacity(reads.len() * COUNTS_BYTES);
        for (index, read) in reads.iter().enumerate() {
            let answer = match self.look_up(read, now)? {
                Found::Answer(answer) => answer,
                Found::Shelved(run) => {
                    let (_, reads) = shelved.entry(run.key).or_insert((run, Vec::new()));
                    reads.push((index, read.clone()));
                    pb::Answer::default()
                }
                Found::TickDue if self.paused_for.is_some() => error(pb::ShardError::Busy),
                Found::TickDue => return Ok(None),
            };
            answers.push(pack(&mut buffer, &answer));
        }
        Ok(Some(Reading { response: pb::QueryResponse { now: now.0, answers }, shelved }))
    }

    fn look_up(&self, read: &pb::Read, now: Time) -> io::Result<Found> {
        let Ok(key) = RunKey::from_wire(read.run.unwrap_or_default()) else {
            return Ok(Found::Answer(error(pb::ShardError::Malformed)));
        };
        if let Some(error) = self.slots.error(Slot::of(key)) {
            return Ok(Found::Answer(error));
        }
        let (tiers, is_due) =
            (&self.runs.tiers, |due: Option<Time>| due.is_some_and(|it| it <= now));
        Ok(match (tiers.resident(key), &read.kind) {
            (Some(Resident::Hot(hot)), _) if is_due(hot.open.run.next_due()) => Found::TickDue,
            (Some(Resident::Hot(hot)), kind) => {
                if needs_bookings(kind) {
                    hot.touch();
                }
                Found::Answer(of_run(&hot.open, read, now))
            }
            (Some(Resident::Idle(idle)), _) if is_due(idle.next_due) => Found::TickDue,
            (Some(Resident::Idle(idle)), Some(Kind::Counts(ride))) => {
                Found::Answer(of_stock(idle, read, |matches| {
                    counts(&idle.stock, matches, *ride, now)
                }))
            }
            (resident, kind) => match (tiers.head(key)?, resident, kind) {
                (None, ..) => Found::Answer(error(pb::ShardError::Untouched)),
                (Some(head), ..) if is_due(head.next_due.map(Time)) => Found::TickDue,
                (Some(head), Some(Resident::Idle(idle)), _) if !needs_bookings(kind) => {
                    let overview = answer(Answer::Overview(overview(&idle.stock, &head)));
                    Found::Answer(of_stock(idle, read, |_| Ok(overview)))
                }
                (Some(head), ..) => Found::Shelved(self.runs.shelved(key, &head)),
            },
        })
    }

    /// Adds a slot, if the shard owns it, and its open runs that have not yet arrived.
    pub(crate) fn list_runs_to_come(
        &self,
        slot: Slot,
        now: Time,
        list: &mut pb::ListOpenRunsResponse,
    ) -> io::Result<()> {
        if self.slots.ownership(slot) != pb::Ownership::Owned {
            return Ok(());
        }
        let heads = self.runs.tiers.heads(slot)?.into_iter();
        list.runs.extend(heads.filter(|(_, head)| Time(head.arrival) > now).map(|(key, head)| {
            let scheduled_hash = head.scheduled_hash.unwrap_or(head.plan_hash);
            pb::list_open_runs_response::OpenRun {
                run: Some(run_ref(key, scheduled_hash, Time(head.day_start))),
                train: self
                    .plan(head.plan_hash)
                    .map(|it| it.plan.train.to_string())
                    .unwrap_or_default(),
                bookings: head.bookings,
            }
        }));
        list.slots.push(slot.number().into());
        Ok(())
    }
}

fn needs_bookings(kind: &Option<Kind>) -> bool {
    !matches!(
        kind,
        Some(Kind::Counts(_) | Kind::Overview(pb::read::Overview { with_holds: false }))
    )
}

fn of_run(open: &OpenRun, read: &pb::Read, now: Time) -> pb::Answer {
    let (run, named) = (&open.run, read.run.unwrap_or_default());
    let found = match &read.kind {
        Some(Kind::Counts(ride)) => counts(run.stock(), open.matches(&named), *ride, now),
        Some(Kind::Overview(wanted)) => {
            let held =
                if wanted.with_holds { each_to_wire(run.held_seatings()) } else { Vec::new() };
            let overview = pb::answer::Overview { held, ..overview(run.stock(), &open.head()) };
            Ok(answer(Answer::Overview(overview)))
        }
        Some(Kind::Booking(wanted)) => Ok(booking_or_refusal(find(run, *wanted))),
        Some(Kind::Participant(wanted)) => Participant::from_wire(*wanted)
            .map(|wanted| booking_or_refusal(run.participant(&wanted).ok_or(UNKNOWN_BOOKING))),
        Some(Kind::Bookings(wanted)) => Ok(answer(Answer::Bookings(bookings(run, wanted)))),
        None => Err(Malformed::new("an unknown read")),
    };
    found.map_or_else(|_| error(pb::ShardError::Malformed), |found| with_plan(found, open, &named))
}

/// `find` is told whether the run has the plan that the read names.
fn of_stock(
    idle: &Idle,
    read: &pb::Read,
    find: impl FnOnce(bool) -> Result<pb::Answer, Malformed>,
) -> pb::Answer {
    let named = read.run.unwrap_or_default();
    let matches = (idle.plan_hash, idle.stock.day_start().0) == (named.plan_hash, named.day_start);
    let found = find(matches).map(|found| with_plan_of(found, &idle.stock, matches, &named));
    found.unwrap_or_else(|_| error(pb::ShardError::Malformed))
}

pub(super) fn overview(stock: &Stock, head: &pb::RunRecord) -> pb::answer::Overview {
    let pb::RunRecord { revision, waitlisted, refused_passengers, .. } = *head;
    let stock = Some(stock.image().to_wire());
    pb::answer::Overview { stock, revision, waitlisted, refused_passengers, held: Vec::new() }
}

fn counts(
    stock: &Stock,
    matches: bool,
    ride: pb::Ride,
    now: Time,
) -> Result<pb::Answer, Malformed> {
    if !matches {
        return Ok(error(pb::ShardError::OtherPlan));
    }
    Ok(answer(match stock.availability(Ride::from_wire(ride)?, now) {
        Ok(left) => Answer::Counts(pb::answer::Counts {
            sale: left.sale.to_wire(),
            counts: left.counts.to_vec(),
        }),
        Err(refusal) => Answer::Refusal(refusal.to_wire()),
    }))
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
