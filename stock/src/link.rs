//! The records of the two-phase commit by which a journey, a change of ticket or a wait for several
//! rides takes effect on all of its runs or on none.
//!
//! One booking is the *coordinator*: a journey's first part, the new ticket, or the record of a wait.
//! It is the transaction record, and holds the only [`Decision`]. The others are its *participants*:
//! the journey's later parts, the booking that it replaces, or the wait's options. Passengers' records
//! may be prepared too, but are never notified, since whoever reads one asks the booking.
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
//! `run/outbox.rs`. What is particular to a change is in `run/replace.rs` and `run/loan.rs`,
//! and to a wait in `run/wait.rs`.

use std::time::Duration;

use crate::{Booking, BookingNumber, BookingState, Refusal, TicketSet, Time, limits};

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
    /// It awaits confirmation. A wait is also at this stage, and so is a change of ticket that is waitlisted.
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

    /// Whether the transaction has not committed, so that callers cannot see it.
    pub fn is_hidden(self) -> bool {
        matches!(self, Stage::Preparing | Stage::Aborted)
    }

    /// Whether the parts give up their places.
    pub fn releases(self) -> bool {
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
    /// For a wait that is confirmed, the index of the option that is served.
    pub served: u8,
}

/// What a router has learnt from the participants that it has prepared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Findings {
    /// The journey of the booking that is replaced.
    pub journey: Option<Address>,
    /// The index of the first option that has places, if any has.
    pub served: u8,
    /// When the sale of the last option closes.
    pub closes: Option<Time>,
}

impl Decision {
    pub(crate) fn preparing(at: Time) -> Decision {
        Decision { at, ..Decision::default() }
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
        /// Empty for all of them.
        tickets: TicketSet,
    },
    /// The runs of a wait's options.
    Options(Vec<RunAddress>),
    /// There are none but passengers' records. Once they consent, it is an ordinary booking.
    Passengers,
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
    /// The booking that is to be replaced. It is `None` for a part or an option.
    pub replaced: Option<Address>,
    /// Those of its tickets that are to be replaced. Empty for all of them.
    pub tickets: TicketSet,
    pub is_option: bool,
}

/// The role that a request asks for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    Coordinator(Participants),
    Part(Participant),
}

impl Role {
    /// Whether a replica of version 1 would drop a part of it.
    pub(crate) fn has_new_fields(&self) -> bool {
        match self {
            Role::Coordinator(Participants::Parts(_)) => false,
            Role::Coordinator(Participants::Replaced { tickets, .. }) => !tickets.is_empty(),
            Role::Coordinator(Participants::Options(_) | Participants::Passengers) => true,
            Role::Part(participant) => participant.is_option,
        }
    }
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
    pub unacknowledged: u32,
    /// The hold and the wait that the request asked for. They begin when the preparation ends.
    pub hold: Option<Duration>,
    pub wait_until: Option<Time>,
    /// The participant that refused, and why. An abort without one was abandoned, and a retry of
    /// its request starts afresh.
    pub refusal: Option<(u8, Refusal)>,
    /// It may share places with the tickets that it replaces. See `run/loan.rs`.
    pub borrows: bool,
}

impl Coordinator {
    /// Lists the participants, each with its run. `own` is this booking's address.
    pub fn each_participant(&self, own: Address) -> Vec<(RunAddress, Participant)> {
        let first = Participant { coordinator: own, index: 1, ..Participant::default() };
        match self.participants {
            Participants::Parts(ref runs) | Participants::Options(ref runs) => {
                let nth = |index| Participant { index, is_option: self.is_wait(), ..first };
                runs.iter().copied().zip((1..=u8::MAX).map(nth)).collect()
            }
            Participants::Replaced { booking, tickets, .. } => {
                vec![(booking.run, Participant { replaced: Some(booking), tickets, ..first })]
            }
            Participants::Passengers => Vec::new(),
        }
    }

    pub fn is_wait(&self) -> bool {
        matches!(self.participants, Participants::Options(_))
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

/// A booking's roles in transactions. It can have several.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Links {
    pub coordinator: Option<Coordinator>,
    /// Its role as a later part of a journey, or as an option of a wait.
    pub part: Option<Participation>,
    /// Its role in the change of ticket that has locked it, has replaced it, or last let it go.
    pub successor: Option<Participation>,
    /// The journey of the booking that it replaces.
    pub journey: Option<Address>,
    /// The part of its journey before it is expected too late for it.
    pub misconnected: bool,
    /// The tickets that were cancelled after it was displaced, and so need no other train.
    pub declined: TicketSet,
    /// Its ride's times when it was booked, which say what connections a journey was sold with.
    pub booked_departure: Option<Time>,
    pub booked_arrival: Option<Time>,
}

impl Links {
    /// Callers never see a booking that is being prepared, or that got no further, or the record of a wait.
    pub fn is_hidden(&self) -> bool {
        self.stage().is_some_and(Stage::is_hidden)
            || self.coordinator.as_ref().is_some_and(Coordinator::is_wait)
    }

    /// The stage of the transaction that made the booking.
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

    /// Whether the transaction that made it has ended without it, or has been refunded.
    pub fn is_undone(&self) -> bool {
        self.links.as_ref().and_then(|links| links.stage()).is_some_and(Stage::releases)
    }

    pub fn coordinator(&self) -> Option<&Coordinator> {
        self.links.as_ref()?.coordinator.as_ref()
    }

    pub fn part(&self) -> Option<&Participation> {
        self.links.as_ref()?.part.as_ref()
    }

    /// Its role as an option of a wait.
    #[inline]
    pub fn option(&self) -> Option<&Participation> {
        self.part().filter(|it| it.participant.is_option)
    }

    /// Whether it is an option that has places, and has not heard if it is the one to be served.
    #[inline]
    pub fn is_ready_option(&self) -> bool {
        self.state == BookingState::Held
            && self.option().is_some_and(|it| it.heard.stage.is_undecided())
    }

    /// The coordinator of the journey that it is in. `own` is its address.
    pub fn journey(&self, own: Address) -> Option<Address> {
        let first = self.coordinator().filter(|it| it.is_journey()).map(|_| own);
        let later = self.part().map(|it| it.participant).filter(|it| !it.is_option);
        first.or(later.map(|it| it.coordinator)).or(self.links.as_ref()?.journey)
    }

    /// The booking that it was made to replace, and which of its tickets.
    pub fn replaces(&self) -> Option<(Address, TicketSet)> {
        match self.coordinator()?.participants {
            Participants::Replaced { booking, tickets, .. } => Some((booking, tickets.or_all())),
            _ => None,
        }
    }

    /// The booking that has taken its place.
    pub fn replacement(&self) -> Option<Address> {
        let successor = self.successor().filter(|it| it.heard.stage == Stage::Confirmed);
        successor.map(|it| it.participant.coordinator)
    }

    pub fn successor(&self) -> Option<&Participation> {
        self.links.as_ref()?.successor.as_ref()
    }

    pub fn is_locked(&self) -> bool {
        self.successor().is_some_and(|participation| participation.heard.stage.is_undecided())
    }

    /// Whether only its journey or wait, or the end of its preparation, can change it.
    pub(crate) fn is_bound(&self) -> bool {
        let binds = |it: &Coordinator| match it.decision.stage {
            Stage::Held => it.is_journey() || it.is_wait(),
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

    /// When the run ends it. A part never expires alone, and nor does an option that awaits a decision.
    #[inline]
    pub(crate) fn deadline(&self) -> Option<Time> {
        let is_alone = |it: &Participation| {
            it.participant.is_option && it.heard.step > 0 && !self.is_ready_option()
        };
        self.expires.filter(|_| self.part().is_none_or(is_alone))
    }

    /// The booking on the same run that it replaces, and the tickets whose passengers it may share.
    pub(crate) fn predecessor(&self) -> Option<(BookingNumber, TicketSet)> {
        let (old, tickets) = self.replaces()?;
        self.coordinator()?.participants.on_same_run().map(|_| (old.number, tickets))
    }

    /// Applies a decision to a part or an option. The caller must free its places if it ends.
    pub fn follow(&mut self, decision: Decision) {
        let Some(participation) = self.links.as_mut().and_then(|links| links.part.as_mut()) else {
            return;
        };
        let Some(steps @ 1..) = decision.step.checked_sub(participation.heard.step) else { return };
        participation.heard = decision;
        let Participant { index, is_option, .. } = participation.participant;
        // A missed decision counts too, as a caller may have been shown its version.
        self.version = self.version.saturating_add(steps);
        self.updated = self.updated.max(decision.at);
        // A refund waits for a change of ticket that got here first.
        if self.state.has_ended() || self.is_locked() {
            return;
        }
        if is_option {
            return self.follow_wait(index, decision);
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
            Participants::Replaced { booking, on_same_run: true, .. } => Some(*booking),
            _ => None,
        }
    }

    /// A mask with the bit of each participant's index.
    pub(crate) fn all(&self) -> u32 {
        let count = match self {
            Participants::Parts(runs) => runs.len().min(limits::PARTS - 1),
            Participants::Replaced { .. } => 1,
            Participants::Options(runs) => runs.len().min(limits::OPTIONS),
            Participants::Passengers => 0,
        };
        ((1 << count) - 1) << 1
    }
}
