//! What must hold of every snapshot.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;

use railstock_proto::api::{Booking, BookingState};

use super::diary::Diary;
use super::snapshot::{
    Snapshot, active, is_live, is_open, is_pending_change, planned, transaction,
};
use super::trains::Policy;
use super::{counts, succession};
use crate::simulator::agent::calls::breach;
use crate::simulator::agent::legs::overlap;

#[derive(Debug)]
pub(super) struct Breach {
    pub(super) promise: &'static str,
    evidence: String,
}

pub(super) type Verdict = Result<(), Breach>;

impl Breach {
    pub(super) fn raise(self) -> ! {
        breach(self.promise, format_args!("{}", self.evidence))
    }
}

pub(super) fn require(is_kept: bool, promise: &'static str, evidence: impl Debug) -> Verdict {
    if is_kept { Ok(()) } else { Err(Breach { promise, evidence: format!("{evidence:?}") }) }
}

/// `diary` has only what was known before the snapshot.
pub(super) fn check(snapshot: &Snapshot, diary: &Diary, policy: Policy) -> Verdict {
    check_answers(snapshot, diary)?;
    let open = Vec::from_iter(snapshot.all().filter(|it| is_open(it)));
    for (at, one) in open.iter().enumerate() {
        open[..at].iter().try_for_each(|other| check_pair(one, other))?;
    }
    check_holds(snapshot, policy.holds_per_passenger)?;
    succession::check(snapshot, diary)
}

fn check_answers(snapshot: &Snapshot, diary: &Diary) -> Verdict {
    for seen in diary.latest.values() {
        let listed = snapshot.0.get(&seen.id);
        let stands = listed.is_some_and(|it| {
            it.version >= seen.version && it.confirm_time.is_some() >= seen.confirm_time.is_some()
        });
        require(stands, "a write is never lost", (seen, listed))?;
    }
    for booking in snapshot.all() {
        let answer = diary.answers.get(&booking.request_id);
        let agrees = answer.is_none_or(|it| it.as_deref() == Some(transaction(booking)));
        require(agrees, "a request has one outcome", (answer, booking))?;
    }
    Ok(())
}

/// For two bookings that have places or wait for them. A waiter counts, as it may be served at any time.
fn check_pair(one: &Booking, other: &Booking) -> Verdict {
    if !one.wait_id.is_empty() && one.wait_id == other.wait_id {
        let is_served = is_live(one) || is_live(other);
        return require(!is_served, "a wait that is served has no other option", (one, other));
    }
    if is_pending_change(one, other) || is_pending_change(other, one) {
        return Ok(());
    }
    let is_in_both = |id: &String| !id.is_empty() && active(other).any(|it| it.passenger_id == *id);
    let is_twice = overlap(&planned(one), &planned(other))
        && active(one).any(|it| is_in_both(&it.passenger_id));
    require(!is_twice, "a passenger has no overlapping tickets", (one, other))?;
    let shares_a_seat =
        one.train == other.train && !counts::places(one).is_disjoint(&counts::places(other));
    require(!shares_a_seat, "no seat is sold twice", (one, other))
}

/// A journey is one hold.
fn check_holds(snapshot: &Snapshot, most: usize) -> Verdict {
    let mut holds = BTreeMap::<&str, BTreeSet<&str>>::new();
    for booking in snapshot.all().filter(|it| it.state() == BookingState::Held) {
        for ticket in active(booking).filter(|it| !it.passenger_id.is_empty()) {
            holds.entry(&ticket.passenger_id).or_default().insert(transaction(booking));
        }
    }
    let over = holds.iter().find(|(_, it)| it.len() > most);
    require(over.is_none(), "a passenger has no more holds than the cap", over)
}
