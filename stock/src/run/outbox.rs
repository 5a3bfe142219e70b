//! The transactional outbox of the two-phase commit that [`crate::link`] describes.
//!
//! A run's messages to other runs are derived from its bookings, so they are stored and moved with
//! them. Each stays until its answer has been applied, so whoever delivers it may fail at any time.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::Run;
use crate::{
    Address, Booking, BookingNumber, BookingState, Decision, Name, Participant, Participation,
    RunAddress, Stage, Time,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutboxMessage {
    /// The sender calls [`Run::notify`] on that run, and then [`Run::acknowledge`] here.
    Notify { to: RunAddress, participant: Participant, decision: Decision },
    /// The sender reads the coordinator's decision, after [`Run::lose_part`] if `lost` or
    /// [`Run::serve_option`] if `ready`, and then calls [`Run::notify`] here.
    Query { participant: Participant, lost: bool, ready: bool },
}

impl OutboxMessage {
    pub fn destination(&self) -> RunAddress {
        match self {
            OutboxMessage::Notify { to, .. } => *to,
            OutboxMessage::Query { participant, .. } => participant.coordinator.run,
        }
    }
}

/// An index of the bookings that have links.
#[derive(Clone, Debug, Default)]
pub(super) struct Linked {
    pub(super) parts: HashMap<Participant, BookingNumber>,
    /// The bookings that have a message, or will have one as time passes, with their request ids.
    pub(super) unsettled: BTreeMap<BookingNumber, Name>,
}

impl Run {
    /// Whether [`Run::outbox`] has a message, or will have one as time passes.
    pub fn has_messages(&self) -> bool {
        self.unsettled() > 0
    }

    /// Lists the messages that are due, oldest first. `own` is this run's address.
    pub fn outbox(&self, own: RunAddress, now: Time) -> impl Iterator<Item = OutboxMessage> {
        let numbers = self.linked.iter().flat_map(|linked| linked.unsettled.keys());
        numbers
            .filter_map(|number| self.ledger.get(*number))
            .flat_map(move |it| outbox(&it, own, now))
    }

    pub(super) fn unsettled(&self) -> usize {
        self.linked.as_ref().map_or(0, |linked| linked.unsettled.len())
    }

    /// Brings the index up to date with a booking whose links are new or have changed.
    pub(super) fn index_outbox(&mut self, booking: &Booking) {
        let (number, linked) = (booking.number, self.linked.get_or_insert_default());
        linked
            .parts
            .extend(booking.part().map(|participation| (participation.participant, number)));
        let anywhere = RunAddress { train: 0, date: 0 };
        if outbox(booking, anywhere, Time(i64::MAX)).is_empty() {
            linked.unsettled.remove(&number);
        } else {
            linked.unsettled.insert(number, booking.request_id.clone());
        }
    }
}

fn outbox(booking: &Booking, run: RunAddress, now: Time) -> Vec<OutboxMessage> {
    let mut messages = Vec::new();
    if let Some(coordinator) =
        booking.coordinator().filter(|coordinator| coordinator.unacknowledged != 0)
    {
        let own = Address { run, number: booking.number, tag: booking.tag };
        for (to, participant) in coordinator.each_participant(own) {
            if coordinator.unacknowledged.unbounded_shr(participant.index.into()) & 1 == 1 {
                messages.push(OutboxMessage::Notify {
                    to,
                    participant,
                    decision: coordinator.decision,
                });
            }
        }
    }
    if let Some(participation) = booking.links.as_ref().and_then(|links| links.undecided()) {
        let Participation { participant, heard } = *participation;
        let is_part = participant.replaced.is_none() && !participant.is_option;
        let lost = is_part && booking.state == BookingState::Displaced;
        let ready = booking.is_ready_option() && heard.stage == Stage::Held;
        if lost || ready || participation.doubts_from().is_some_and(|from| from <= now) {
            messages.push(OutboxMessage::Query { participant, lost, ready });
        }
    }
    messages
}
