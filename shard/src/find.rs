//! Finding the bookings of one run that have some passenger id, reference or place.

use std::cmp::Reverse;

use railstock_proto::internal as pb;
use railstock_proto::internal::criterion::Kind;
use railstock_stock::{Booking, BookingNumber, Run, SearchKey, Stage};
use railstock_timetable::RunKey;

use crate::answer::record;
use crate::convert::Malformed;

/// One read looks at no more bookings than this, so that it holds up no sale for long.
const SCANNED_BOOKINGS: usize = 2_000;

/// The order in which runs are searched: the latest service date first, and then by train.
pub fn search_order(run: &RunKey) -> impl Ord + use<> {
    (Reverse(run.date), run.train)
}

/// `None` for a place, which means something only on one run.
pub fn search_key(criterion: &Kind) -> Option<SearchKey<'_>> {
    match criterion {
        Kind::PassengerId(id) => Some(SearchKey::PassengerId(id)),
        Kind::Reference(reference) => Some(SearchKey::Reference(reference)),
        Kind::Place(_) => None,
    }
}

pub(crate) fn matching(
    run: &Run,
    wanted: &pb::read::Find,
    seller: &str,
) -> Result<pb::answer::Found, Malformed> {
    let criterion = wanted.criterion.as_ref().and_then(|it| it.kind.as_ref());
    let criterion = criterion.ok_or_else(|| Malformed::new("an unknown criterion"))?;
    let first = BookingNumber(wanted.first);
    let rest: &mut dyn Iterator<Item = Booking> = match seller {
        "" => &mut run.bookings_from(first),
        _ => &mut run.bookings_of(seller, first),
    };
    let bookings = (&mut *rest)
        .take(SCANNED_BOOKINGS)
        .filter(|it| meets(it, criterion))
        .filter(|it| it.links.as_ref().and_then(|it| it.stage()) != Some(Stage::Aborted))
        .take(wanted.limit as usize)
        .filter_map(|it| record(run, it.number))
        .collect();
    Ok(pb::answer::Found { bookings, next: rest.next().map(|it| it.number.0) })
}

fn meets(booking: &Booking, criterion: &Kind) -> bool {
    match criterion {
        Kind::Place(place) => takes(booking, place),
        _ => booking.search_keys().any(|key| Some(key) == search_key(criterion)),
    }
}

fn takes(booking: &Booking, place: &pb::Place) -> bool {
    let tickets = booking.tickets.iter().filter(|ticket| !ticket.cancelled);
    let mut places = tickets.flat_map(|ticket| &ticket.seatings).flat_map(|it| &it.place);
    booking.state.is_live()
        && !booking.detached
        && places.any(|it| {
            it.car.eq_ignore_ascii_case(&place.car) && it.seat.eq_ignore_ascii_case(&place.seat)
        })
}
