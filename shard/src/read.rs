//! Answering questions about runs.
//!
//! [`look_up`] answers what it can from the shard alone. The rest is a [`Question`], which the node
//! puts to the run's stock or to the whole run, once it has that.

use std::borrow::Borrow;

use bytes::Bytes;
use railstock_proto::internal as pb;
use railstock_proto::internal::answer::Kind as Answer;
use railstock_proto::internal::read::Kind;
use railstock_stock::{
    Access, Audience, Booking, BookingNumber, Legs, Name, Participant, RequestKey, Ride, Run,
    Stage, Stock, Time,
};

use crate::answer::{
    answer, booking_or_refusal, error, find, overview, record, refused, shown, with_plan,
};
use crate::convert::{FromWire, Malformed, ToWire};
use crate::find::matching;
use crate::head::Head;
use crate::named_run::NamedRun;
use crate::ring::Slot;
use crate::state::Shard;

/// A read of demand looks at no more bookings than this, so that it holds up no sale for long.
const SCANNED_BOOKINGS: usize = 10_000;
/// A page of a run's history ends with the entry that takes it past this.
const REVISIONS_BYTES: usize = 1 << 20;

pub enum Lookup<'a> {
    Answer(pb::Answer),
    Question(Question<&'a pb::Read>),
    /// The run has a timer that is due. An expiry that a caller has seen must be in the log, so the
    /// answer is that the run is busy, until there has been a tick.
    TickDue(pb::Answer),
}

pub fn look_up<'a>(shard: &Shard, read: &'a pb::Read, now: Time) -> Lookup<'a> {
    let fail = |why| Lookup::Answer(error(why));
    let Ok(run) = NamedRun::from_wire(read.run.unwrap_or_default()) else {
        return fail(pb::ShardError::Malformed);
    };
    if let Some(error) = shard.slots.error(Slot::of(run.key)) {
        return Lookup::Answer(error);
    }
    // A booking that is missing may yet be replayed. An operator must still see the run to change it.
    if shard.is_suspended() && !matches!(read.kind, Some(Kind::Overview(_) | Kind::Revisions(_))) {
        return fail(pb::ShardError::Suspended);
    }
    if matches!(&read.kind, Some(Kind::Bookings(wanted)) if wanted.needs_fence)
        && shard.version.fences_timetables()
        && run.timetable_version.is_some_and(|it| it.get() > shard.timetable_fence())
    {
        return fail(pb::ShardError::Busy);
    }
    let Some(head) = shard.head(run.key) else {
        return shard
            .table
            .fence_error(&run)
            .map_or(fail(pb::ShardError::Untouched), Lookup::Answer);
    };
    match head.next_due.is_some_and(|due| due <= now && !shard.is_suspended()) {
        true if shard.pause.is_on() => fail(pb::ShardError::Busy),
        true => Lookup::TickDue(error(pb::ShardError::Busy)),
        false => Lookup::Question(Question { run, head: *head, read, now }),
    }
}

/// A read of an open run. It must be put to the run as that was when it was looked up.
pub struct Question<R = pb::Read> {
    pub run: NamedRun,
    head: Head,
    read: R,
    now: Time,
}

impl Question<&pb::Read> {
    /// For one that must wait for the disk.
    pub fn into_owned(self) -> Question {
        Question { run: self.run, head: self.head, read: self.read.clone(), now: self.now }
    }
}

impl<R: Borrow<pb::Read>> Question<R> {
    /// `None` if the stock is enough.
    pub fn access(&self) -> Option<Access<'static>> {
        match self.read.borrow().kind {
            Some(Kind::Counts(_) | Kind::Overview(pb::read::Overview { with_holds: false })) => {
                None
            }
            Some(Kind::Booking(wanted)) => Some(Access::Booking(BookingNumber(wanted.number))),
            _ => Some(Access::Everything),
        }
    }

    /// Those of the ride, if it asks for a count.
    pub fn legs(&self) -> Option<Legs> {
        let Some(Kind::Counts(ride)) = self.read.borrow().kind else { return None };
        Ride::from_wire(ride).ok().map(|ride| ride.legs)
    }

    /// For a question that does not need the bookings.
    pub fn of_stock(&self, stock: &Stock) -> pb::Answer {
        let found = match &self.read.borrow().kind {
            Some(Kind::Counts(ride)) => self.counts(stock, *ride),
            Some(Kind::Overview(_)) => {
                Ok(answer(Answer::Overview(overview(&self.head, stock).into())))
            }
            _ => Err(Malformed::new("an unknown read")),
        };
        self.complete(found, stock)
    }

    pub fn of_run(&self, run: &Run) -> pb::Answer {
        let seller = &self.read.borrow().seller;
        let found = match &self.read.borrow().kind {
            Some(Kind::Overview(wanted)) if wanted.with_holds => {
                let held = run.held_seatings().map(|it| it.to_wire()).collect();
                let overview = pb::answer::Overview { held, ..overview(&self.head, run.stock()) };
                Ok(answer(Answer::Overview(overview.into())))
            }
            Some(Kind::Booking(wanted)) => Ok(booking_or_refusal(run, find(run, *wanted, seller))),
            Some(Kind::Participant(wanted)) => Participant::from_wire(wanted.clone())
                .map(|wanted| booking_or_refusal(run, shown(run.participant(&wanted), seller))),
            Some(Kind::Bookings(wanted)) => {
                Ok(answer(Answer::Bookings(bookings(run, wanted, seller))))
            }
            Some(Kind::Find(wanted)) => {
                matching(run, wanted, seller).map(|found| answer(Answer::Found(found)))
            }
            Some(Kind::Revisions(wanted)) => Ok(answer(Answer::Revisions(revisions(run, *wanted)))),
            Some(Kind::Demand(first)) => Ok(answer(Answer::Demand(demand(run, *first)))),
            _ => return self.of_stock(run.stock()),
        };
        self.complete(found, run.stock())
    }

    fn complete(&self, found: Result<pb::Answer, Malformed>, stock: &Stock) -> pb::Answer {
        match found {
            Ok(found) => with_plan(found, &self.head, stock, &self.run),
            Err(_) => error(pb::ShardError::Malformed),
        }
    }

    fn counts(&self, stock: &Stock, ride: pb::Ride) -> Result<pb::Answer, Malformed> {
        if self.run.plan != Some(self.head.plan) {
            return Ok(error(pb::ShardError::OtherPlan));
        }
        let products = Vec::from_iter(self.read.borrow().products.iter().map(Name::from));
        let audience = Audience { seller: &self.read.borrow().seller, products: &products };
        let left = stock.availability(Ride::from_wire(ride)?, audience, self.now);
        Ok(left.map_or_else(refused, |left| {
            let (sale, counts) = (left.sale.to_wire(), left.counts.to_vec());
            answer(Answer::Counts(pb::answer::Counts { sale, counts }))
        }))
    }
}

fn bookings(run: &Run, wanted: &pb::read::Bookings, seller: &str) -> pb::answer::Bookings {
    let record = |booking: Booking| record(run, booking.number);
    if !wanted.request_id.is_empty() {
        let key = RequestKey { seller, id: &wanted.request_id };
        let bookings = Vec::from_iter(run.booking_by_request(key).and_then(record));
        return pb::answer::Bookings { bookings, more: false };
    }
    let first = BookingNumber(wanted.first);
    let rest: &mut dyn Iterator<Item = Booking> = match seller {
        "" => &mut run.bookings_from(first),
        _ => &mut run.bookings_of(seller, first),
    };
    let mut rest =
        rest.filter(|it| it.links.as_ref().and_then(|it| it.stage()) != Some(Stage::Aborted));
    let bookings = rest.by_ref().take(wanted.limit as usize).filter_map(record).collect();
    pb::answer::Bookings { bookings, more: rest.next().is_some() }
}

fn revisions(run: &Run, wanted: pb::read::Revisions) -> pb::answer::Revisions {
    let rest = run.history().revisions.records().get(wanted.first as usize..).unwrap_or_default();
    let (mut revisions, mut bytes) = (Vec::new(), 0);
    for record in rest.iter().take(wanted.limit as usize) {
        revisions.push(Bytes::from_owner(record.clone()));
        bytes += record.len();
        if bytes > REVISIONS_BYTES {
            break;
        }
    }
    pb::answer::Revisions { more: revisions.len() < rest.len(), revisions }
}

fn demand(run: &Run, first: u32) -> pb::answer::DemandPage {
    let demand = Some(run.demand(BookingNumber(first), SCANNED_BOOKINGS).to_wire());
    let next = first.saturating_add(SCANNED_BOOKINGS as u32);
    pb::answer::DemandPage {
        demand,
        next: Some(next).filter(|it| (*it as usize) < run.booking_count()),
    }
}
