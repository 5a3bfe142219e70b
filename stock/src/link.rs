//! The records of the two-phase commit by which a journey, or a change of ticket, takes effect on
//! all of its runs or on none.
//!
//! One booking is the *coordinator*: a journey's first part, or the new ticket. It is the
//! transaction record, and holds the only [`Decision`]. The others are its *participants*: the
//! journey's later parts, or the booking that it replaces.
//!
//! 1. **Prepare.** A router books the coordinator, and then holds or locks each participant.
//!    Callers cannot see the new bookings yet.
//! 2. **Decide.** The router writes the result to the coordinator. If it fails to within
//!    [`limits::PREPARATION`], the coordinator aborts by itself. A later confirmation, cancellation
//!    or expiry is a further decision.
//! 3. **Notify.** The write that makes a decision also puts a message for each participant in the
//!    run's transactional outbox. The shard's leader sends it until it is acknowledged.
//!
//! A participant never decides alone. One that is left in doubt queries its coordinator, and
//! presumes an abort if there is none. Every step is idempotent, so anyone may repeat it.
//!
//! The two sides are in `run/coordinator.rs` and `run/participant.rs`, and the messages are in
//! `run/outbox.rs`.

use std::time::Duration;

use crate::{Booking, BookingNumber, BookingState, Refusal, Time, limits};

/// Names a run. The stock only keeps and compares it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct RunAddress {
    pub train: u32,
    pub date: i32,
}

/// Names a booking on any run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Address {
    pub run: RunAddress,
    pub number: BookingNumber,
    pub tag: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stage {
    /// Its participants are being prepared.
    #[default]
    Preparing,
    /// It awaits confirmation. A change of ticket that is waitlisted is also at this stage.
    Held,
    Confirmed,
    Cancelled,
    Expired,
    /// It never got beyond preparing.
    Aborted,
}

impl Stage {
    pub fn is_undecided(self) -> bool {
        matches!(self, Stage::Preparing | Stage::Held)
    }

    fn is_hidden(self) -> bool {
        matches!(self, Stage::Preparing | Stage::Aborted)
    }

    /// Whether the parts give up their places.
    pub(crate) fn releases(self) -> bool {
        matches!(self, Stage::Cancelled | Stage::Expired | Stage::Aborted)
    }
}

/// A coordinator's decision. Each supersedes the earlier ones, so a participant may miss some.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Decision {
    pub stage: Stage,
    /// How many decisions there have been: 0 while preparing.
    pub step: u32,
    pub at: Time,
    pub expires: Option<Time>,
    pub confirmed: Option<Time>,
}

impl Decision {
    pub(crate) fn preparing(at: Time) -> Decision {
        Decision { stage: Stage::Preparing, step: 0, at, expires: None, confirmed: None }
    }

    /// The abort that a participant presumes when its coordinator does not exist.
    pub fn orphaned(at: Time) -> Decision {
        Decision { stage: Stage::Aborted, step: 1, ..Decision::preparing(at) }
    }

    /// What follows this undecided one if its coordinator has been deleted, or never existed.
    pub fn without_coordinator(self) -> Decision {
        let stage = if self.stage == Stage::Held { Stage::Cancelled } else { Stage::Aborted };
        Decision { stage, step: self.step + 1, ..Decision::preparing(self.at) }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Participants {
    /// The runs of a journey's parts, from the second on.
    Parts(Vec<RunAddress>),
    Replaced {
        booking: Address,
        on_same_run: bool,
    },
}

impl Default for Participants {
    fn default() -> Participants {
        Participants::Parts(Vec::new())
    }
}

/// Identifies one participant of one transaction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Participant {
    pub coordinator: Address,
    /// Participants count from 1, as the coordinator is part 0.
    pub index: u8,
    /// The booking that is to be replaced. It is `None` for a part of a journey.
    pub replaced: Option<Address>,
}

/// The role that a request asks for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    Coordinator(Participants),
    Part(Participant),
}

impl Default for Role {
    fn default() -> Role {
        Role::Part(Participant::default())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Coordinator {
    pub participants: Participants,
    pub decision: Decision,
    /// A bit, by index, for each participant that has not acknowledged the decision.
    pub unacknowledged: u8,
    /// The hold and the wait that the request asked for. They begin when the preparation ends.
    pub hold: Option<Duration>,
    pub wait_until: Option<Time>,
    /// The participant that refused, and why. An abort without one was abandoned, and a retry of
    /// its request starts afresh.
    pub refusal: Option<(u8, Refusal)>,
}

impl Coordinator {
    /// Lists the participants, each with its run. `own` is this booking's address.
    pub fn each_participant(&self, own: Address) -> Vec<(RunAddress, Participant)> {
        let participant = |index, replaced| Participant { coordinator: own, index, replaced };
        match &self.participants {
            Participants::Parts(runs) => {
                runs.iter().zip(1..=u8::MAX).map(|(run, n)| (*run, participant(n, None))).collect()
            }
            Participants::Replaced { booking, .. } => {
                vec![(booking.run, participant(1, Some(*booking)))]
            }
        }
    }

    pub fn is_journey(&self) -> bool {
        matches!(self.participants, Participants::Parts(_))
    }

    pub fn is_abandoned(&self) -> bool {
        self.decision.stage == Stage::Aborted && self.refusal.is_none()
    }
}

/// A participant's record of a transaction, with the last decision that has reached it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Participation {
    pub participant: Participant,
    pub heard: Decision,
}

impl Participation {
    /// When the participant is in doubt, and queries its coordinator. A hold or a lock that arrives
    /// after its abort has been acknowledged would otherwise never be notified.
    pub(crate) fn doubts_from(&self) -> Option<Time> {
        (self.heard.stage == Stage::Preparing).then(|| self.heard.at + limits::PREPARATION)
    }
}

/// A booking's roles in transactions. It can have all three.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Links {
    pub coordinator: Option<Coordinator>,
    /// Its role as a later part of a journey.
    pub part: Option<Participation>,
    /// Its role in the change of ticket that has locked it, or has replaced it.
    pub successor: Option<Participation>,
}

impl Links {
    /// Callers never see a booking that is being prepared, or that got no further.
    pub fn is_hidden(&self) -> bool {
        self.stage().is_some_and(Stage::is_hidden)
    }

    /// The stage of the journey or change of ticket that made the booking.
    pub fn stage(&self) -> Option<Stage> {
        let decision = self.coordinator.as_ref().map(|it| it.decision);
        decision.or(self.part.map(|it| it.heard)).map(|it| it.stage)
    }

    /// The transaction whose coordinator may have a decision that has not yet arrived here.
    pub fn undecided(&self) -> Option<&Participation> {
        self.part
            .iter()
            .chain(&self.successor)
            .find(|participation| participation.heard.stage.is_undecided())
    }
}

impl Booking {
    pub fn is_hidden(&self) -> bool {
        self.links.as_ref().is_some_and(|links| links.is_hidden())
    }

    pub fn coordinator(&self) -> Option<&Coordinator> {
        self.links.as_ref()?.coordinator.as_ref()
    }

    pub(crate) fn part(&self) -> Option<&Participation> {
        self.links.as_ref()?.part.as_ref()
    }

    pub(crate) fn successor(&self) -> Option<&Participation> {
        self.links.as_ref()?.successor.as_ref()
    }

    pub fn is_locked(&self) -> bool {
        self.successor().is_some_and(|participation| participation.heard.stage.is_undecided())
    }

    /// Whether only its journey, or the end of its preparation, can change it.
    pub(crate) fn is_bound(&self) -> bool {
        let binds = |it: &Coordinator| match it.decision.stage {
            Stage::Held => it.is_journey(),
            stage => stage == Stage::Preparing,
        };
        self.coordinator().is_some_and(binds)
            || self.part().is_some_and(|participation| participation.heard.stage.is_undecided())
    }

    /// Whether its request id leads to it. A part is found by its coordinator, and a retry of an
    /// abandoned request starts afresh.
    #[inline]
    pub(crate) fn answers_its_request(&self) -> bool {
        self.part().is_none() && !self.coordinator().is_some_and(Coordinator::is_abandoned)
    }

    /// When the run ends it. A part never expires alone.
    #[inline]
    pub(crate) fn deadline(&self) -> Option<Time> {
        self.expires.filter(|_| self.part().is_none())
    }

    /// The booking on the same run whose passengers it may share.
    pub(crate) fn predecessor(&self) -> Option<BookingNumber> {
        self.coordinator()?.participants.on_same_run().map(|booking| booking.number)
    }

    /// Applies a decision to a part of a journey. The caller must free its places if it ends.
    pub fn follow(&mut self, decision: Decision) {
        let Some(participation) = self.links.as_mut().and_then(|links| links.part.as_mut()) else {
            return;
        };
        let Some(steps @ 1..) = decision.step.checked_sub(participation.heard.step) else { return };
        participation.heard = decision;
        // A missed decision counts too, as a caller may have been shown its version.
        self.version = self.version.saturating_add(steps);
        self.updated = self.updated.max(decision.at);
        // A refund waits for a change of ticket that got here first.
        if self.state.has_ended() || self.is_locked() {
            return;
        }
        self.confirmed = decision.confirmed;
        (self.state, self.expires) = match decision.stage {
            Stage::Preparing | Stage::Held => {
                (BookingState::Held, decision.expires.or(self.expires))
            }
            Stage::Confirmed => (BookingState::Confirmed, None),
            Stage::Expired => (BookingState::Expired, Some(decision.at)),
            Stage::Cancelled | Stage::Aborted => {
                self.tickets.iter_mut().for_each(|ticket| ticket.cancelled = true);
                (BookingState::Cancelled, None)
            }
        };
    }
}

impl Participants {
    pub(crate) fn on_same_run(&self) -> Option<Address> {
        match self {
            Participants::Replaced { booking, on_same_run: true } => Some(*booking),
            _ => None,
        }
    }

    /// A mask with the bit of each participant's index.
    pub(crate) fn all(&self) -> u8 {
        let count = match self {
            Participants::Parts(runs) => runs.len().min(limits::PARTS - 1),
            Participants::Replaced { .. } => 1,
        };
        ((1 << count) - 1) << 1
    }
}
