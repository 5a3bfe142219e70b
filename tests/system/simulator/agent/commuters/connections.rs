//! Once a delay is acknowledged, the journeys on that run are marked by their expected times.
//!
//! The marks are taken from the runs' lists, since reading a journey would put them right.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use railstock_proto::api::{Booking, Call};

use super::diary::Diary;
use super::promises::{Verdict, require};
use super::snapshot::{Snapshot, active, is_live, planned};
use crate::simulator::agent::checks::time;
use crate::simulator::report::note_outcome;

/// A connection needs this long, unless the timetable gave it less.
const CONNECTION: Duration = Duration::from_mins(15);

/// `before` and `after` are from either side of a step in which `train` was delayed.
pub(super) fn check(train: &str, before: &Snapshot, after: &Snapshot, diary: &Diary) -> Verdict {
    let delayed = after.all().filter(|it| it.train == train && is_travelled(it));
    for id in BTreeSet::from_iter(delayed.map(|it| &it.journey_id).filter(|it| !it.is_empty())) {
        let [was, is] = [before, after].map(|snapshot| {
            Vec::from_iter(snapshot.all().filter(|it| it.journey_id == *id && is_travelled(it)))
        });
        // A refund or a new name may leave a mark for the next read of the journey to put right.
        let is_unchanged = was.iter().map(outline).eq(is.iter().map(outline));
        let is_new = was.is_empty() && diary.answers.values().flatten().any(|it| it == id);
        for booking in is.iter().filter(|_| is_unchanged || is_new) {
            let is_missed = is.iter().any(|inbound| misses(inbound, booking, after));
            note_outcome(if is_missed { "CONNECTION_MISSED" } else { "CONNECTION_HELD" });
            require(booking.misconnected == is_missed, "a missed connection is marked", &is)?;
        }
    }
    Ok(())
}

/// A change joins its journey only once it is confirmed.
fn is_travelled(booking: &Booking) -> bool {
    is_live(booking) && (booking.replaces.is_empty() || booking.confirm_time.is_some())
}

fn outline<'a>(booking: &&'a Booking) -> (&'a String, Vec<&'a String>) {
    (&booking.id, active(booking).map(|it| &it.passenger_id).collect())
}

/// Both are in one journey of two parts.
fn misses(inbound: &Booking, onward: &Booking, snapshot: &Snapshot) -> bool {
    let [first, second] = [inbound, onward].map(|it| planned(original(it, snapshot)));
    let may_be_same =
        |one: &String, other: &String| one == other || one.is_empty() || other.is_empty();
    let shares_passengers = active(inbound)
        .any(|one| active(onward).any(|other| may_be_same(&one.passenger_id, &other.passenger_id)));
    let given = planned(onward).start.duration_since(planned(inbound).end);
    let needed = given.map_or(CONNECTION, |it| it.min(CONNECTION));
    first.start < second.start
        && shares_passengers
        && expected(&onward.origin) < expected(&inbound.destination) + needed
}

/// The part of its journey that a booking is, or has taken the place of.
fn original<'a>(booking: &'a Booking, snapshot: &'a Snapshot) -> &'a Booking {
    snapshot.0.get(&booking.replaces).map_or(booking, |old| original(old, snapshot))
}

pub(super) fn expected(call: &Option<Call>) -> SystemTime {
    let call = call.as_ref().unwrap();
    time(call.expected_time.or(call.time))
}
