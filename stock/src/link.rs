//! The records of the two-phase commit that journeys and changes of ticket use.
//!
//! One booking is the *coordinator*. It is the transaction record, and holds the only [`Decision`].
//! The others are its *participants*: the journey's other parts, or the booking that it replaces.
//! They change only when they are notified of a decision.

use std::time::Duration;

use crate::{Booking, BookingNumber, BookingState, Refusal, Time, limits};

/// Names a run. The stock only keeps and compares it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RunAddress {
    pub train: u32,
    pub date: i32,
}

/// Names a booking on any run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub run: RunAddress,
    pub number: BookingNumber,
    pub tag: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Its participants are being prepared.
    Preparing,
    /// Also a change of ticket that is waitlisted.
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

/// Each includes all that came before it, so a participant may miss one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

    /// What a participant goes by when there is no such coordinator.
    pub fn orphaned(at: Time) -> Decision {
        Decision { stage: Stage::Aborted, step: 1, ..Decision::preparing(at) }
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

/// One participant, as a run finds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Participant {
    pub coordinator: Address,
    /// From 1: the coordinator is part 0.
    pub index: u8,
    /// `None` for a part of a journey.
    pub replaced: Option<Address>,
}

/// The role that a request asks for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    Coordinator(Participants),
    Part(Participant),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Coordinator {
    pub participants: Participants,
    pub decision: Decision,
    /// A bit, by index, for each participant that has not acknowledged the decision.
    pub unacknowledged: u8,
    /// What the request asked for, which applies once it is prepared.
    pub hold: Option<Duration>,
    pub wait_until: Option<Time>,
    /// The participant at fault, and why. An abort without one was abandoned, and answers nobody.
    pub refusal: Option<(u8, Refusal)>,
}

impl Coordinator {
    /// Each with its run. `own` is this booking's address.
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

/// A participant's side: its coordinator, and the last that it heard.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Participation {
    pub participant: Participant,
    pub heard: Decision,
}

impl Participation {
    /// When to ask the coordinator unprompted. A hold or a lock that arrives after its abort has been
    /// acknowledged would otherwise never be told.
    pub(crate) fn doubts_from(&self) -> Option<Time> {
        (self.heard.stage == Stage::Preparing).then(|| self.heard.at + limits::PREPARATION)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Links {
    pub coordinator: Option<Coordinator>,
    /// To the journey of which this is a later part.
    pub part: Option<Participation>,
    /// To the booking that has locked this one, or has replaced it.
    pub successor: Option<Participation>,
}

impl Links {
    /// Callers never see a booking that is being prepared, or that got no further.
    pub fn is_hidden(&self) -> bool {
        self.stage().is_some_and(Stage::is_hidden)
    }

    /// Of the journey or change that made the booking.
    pub fn stage(&self) -> Option<Stage> {
        let decision = self.coordinator.as_ref().map(|it| it.decision);
        decision.or(self.part.map(|it| it.heard)).map(|it| it.stage)
    }

    /// The participation by which the booking may be behind its coordinator.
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

    /// A part as it is once it has heard a decision. Its places are the run's affair.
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

    /// A bit for each, by index.
    pub(crate) fn all(&self) -> u8 {
        let count = match self {
            Participants::Parts(runs) => runs.len().min(limits::PARTS - 1),
            Participants::Replaced { .. } => 1,
        };
        ((1 << count) - 1) << 1
    }
}
