//! What a run has to say to other runs. It keeps saying it until it is answered, so whoever carries
//! the messages may fail at any point.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::Run;
use crate::{Address, Booking, BookingNumber, BookingState, Decision, Follower, RunAddress, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Errand {
    /// [`Run::tell`] on that run, and then [`Run::told`] here.
    Tell { to: RunAddress, follower: Follower, decision: Decision },
    /// Read the primary, after [`Run::lose_part`] if `lost`, and then [`Run::tell`] here.
    Ask { follower: Follower, lost: bool },
}

impl Errand {
    pub fn destination(&self) -> RunAddress {
        match self {
            Errand::Tell { to, .. } => *to,
            Errand::Ask { follower, .. } => follower.primary.run,
        }
    }
}

/// An index of the bookings that have links.
#[derive(Clone, Debug, Default)]
pub(super) struct Linked {
    pub(super) parts: HashMap<Follower, BookingNumber>,
    /// Those that have an errand, or will have as time passes.
    pub(super) unsettled: BTreeSet<BookingNumber>,
}

impl Run {
    /// Whether [`Run::errands`] has any, or will have with no other change.
    pub fn has_errands(&self) -> bool {
        self.unsettled() > 0
    }

    /// Oldest first. `own` is this run's address.
    pub fn errands(&self, own: RunAddress, now: Time) -> impl Iterator<Item = Errand> {
        let numbers = self.linked.iter().flat_map(|linked| &linked.unsettled);
        numbers
            .filter_map(|number| self.ledger.get(*number))
            .flat_map(move |it| errands(it, own, now))
    }

    pub(super) fn unsettled(&self) -> usize {
        self.linked.as_ref().map_or(0, |linked| linked.unsettled.len())
    }

    /// Brings the index up to date with a booking whose links are new or have changed.
    pub(super) fn note_errands(&mut self, number: BookingNumber) {
        let Some(booking) = self.ledger.get(number) else { return };
        let linked = self.linked.get_or_insert_default();
        linked.parts.extend(booking.part().map(|tie| (tie.follower, number)));
        let anywhere = RunAddress { train: 0, date: 0 };
        if errands(booking, anywhere, Time(i64::MAX)).is_empty() {
            linked.unsettled.remove(&number);
        } else {
            linked.unsettled.insert(number);
        }
    }
}

fn errands(booking: &Booking, run: RunAddress, now: Time) -> Vec<Errand> {
    let mut errands = Vec::new();
    if let Some(primary) = booking.primary().filter(|primary| primary.untold != 0) {
        let own = Address { run, number: booking.number, tag: booking.tag };
        for (to, follower) in primary.each_follower(own) {
            if primary.untold.unbounded_shr(follower.index.into()) & 1 == 1 {
                errands.push(Errand::Tell { to, follower, decision: primary.decision });
            }
        }
    }
    if let Some(tie) = booking.links.as_ref().and_then(|links| links.undecided()) {
        let lost = tie.follower.replaced.is_none() && booking.state == BookingState::Displaced;
        if lost || tie.doubts_from().is_some_and(|from| from <= now) {
            errands.push(Errand::Ask { follower: tie.follower, lost });
        }
    }
    errands
}
