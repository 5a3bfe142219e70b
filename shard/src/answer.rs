//! Building the answers that reads and writes share.

use bytes::Bytes;
use railstock_proto::internal as pb;
use railstock_proto::internal::answer::Kind;
use railstock_stock::{Booking, BookingNumber, Reason, Refusal, Run, Stock};

use crate::convert::ToWire;
use crate::head::Head;
use crate::named_run::NamedRun;

pub(crate) const UNKNOWN_BOOKING: Refusal = Refusal { reason: Reason::UnknownBooking, subject: 0 };

pub(crate) fn answer(kind: Kind) -> pb::Answer {
    pb::Answer { kind: Some(kind), ..Default::default() }
}

pub fn error(error: pb::ShardError) -> pb::Answer {
    answer(Kind::Error(error.into()))
}

/// Adds the run's plan, if the sender named another.
pub(crate) fn with_plan(
    answer: pb::Answer,
    head: &Head,
    stock: &Stock,
    named: &NamedRun,
) -> pb::Answer {
    let plan = (named.wants_plan && named.plan != Some(head.plan)).then(|| {
        Box::new(pb::DatedPlan {
            plan: Some(stock.plan().to_wire()),
            day_start: stock.day_start().0,
        })
    });
    pb::Answer { plan, ..answer }
}

pub(crate) fn find(
    run: &Run,
    wanted: pb::BookingRef,
    seller: &str,
) -> Result<BookingNumber, Refusal> {
    let booking = run.booking(BookingNumber(wanted.number)).filter(|it| it.tag == wanted.tag);
    shown(booking, seller)
}

/// Another seller's booking cannot be told from one that does not exist.
pub(crate) fn shown(booking: Option<Booking>, seller: &str) -> Result<BookingNumber, Refusal> {
    booking.filter(|it| it.is_shown_to(seller)).map(|it| it.number).ok_or(UNKNOWN_BOOKING)
}

pub(crate) fn record(run: &Run, number: BookingNumber) -> Option<Bytes> {
    run.answer(number).map(|record| record.into_owned().into())
}

pub(crate) fn booking_or_refusal(run: &Run, result: Result<BookingNumber, Refusal>) -> pb::Answer {
    let record = result.and_then(|number| record(run, number).ok_or(UNKNOWN_BOOKING));
    record.map_or_else(refused, |record| answer(Kind::Booking(record)))
}

pub(crate) fn refused(refusal: Refusal) -> pb::Answer {
    answer(Kind::Refusal(refusal.to_wire()))
}

pub(crate) fn overview(head: &Head, stock: &Stock) -> pb::answer::Overview {
    let Head { revision, waitlisted, refused_passengers, .. } = *head;
    let stock = Some(stock.image().to_wire());
    pb::answer::Overview { stock, revision, waitlisted, refused_passengers, held: Vec::new() }
}
