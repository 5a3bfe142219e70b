//! The writes and other commands that a log entry may hold.

use bytes::Bytes;
use prost::Message;
use railstock_proto::internal as pb;
use railstock_proto::internal::BookingRef;
use railstock_proto::internal::command::Kind;
use railstock_stock::{
    Booking, Cancellation, Decision, Findings, Participant, Refusal, Request, TicketUpdates, Time,
    Update, Version,
};
use railstock_wire::Record;

use crate::convert::{FromWire, Malformed, narrow};
use crate::named_run::NamedRun;
use crate::plan::HashedPlan;

/// One change to one run. A part that is malformed counts only once `apply` needs it, because
/// version 1 answers such a write in that order. See [`Version::skips_malformed_writes`].
pub(crate) struct Write {
    pub(crate) run: NamedRun,
    /// The plan that `run` names, if the sender was asked for it.
    pub(crate) plan: Result<Option<HashedPlan>, Malformed>,
    pub(crate) deadline: Time,
    /// `None` from a sender that knows of no epochs.
    pub(crate) clock_epoch: Option<u32>,
    pub(crate) validate_only: bool,
    /// If it is not empty, only this seller's bookings are found.
    pub(crate) seller: String,
    pub(crate) action: Result<Action, Malformed>,
}

pub(crate) enum Action {
    Book(Request),
    Reshape(Reshape),
    Amend(BookingRef, Amendment),
    Lock(Participant),
    Notify(Participant, Decision),
    /// These two are for a passenger's record, and not for a run.
    Claim(pb::Claim),
    DropClaim(pb::Claim),
    Replay(Vec<Booking>),
}

/// A change to a run's plan.
pub(crate) enum Reshape {
    Update(Box<Update>, Option<pb::Note>),
    Replan(pb::write::Replan),
}

/// A change to one booking that the write names. All but the first five are for a coordinator.
pub(crate) enum Amendment {
    Confirm,
    ExtendHold(Time),
    Cancel(Cancellation),
    UpdateTickets(TicketUpdates),
    MarkConnection {
        misconnected: bool,
    },
    /// With the index and the refusal of a participant, if one refused.
    Decide(Option<(u8, Refusal)>, Findings),
    CancelWait,
    ConfirmJourney,
    CancelJourney {
        unless_confirmed: bool,
    },
    Acknowledge {
        index: u8,
        step: u32,
    },
    Query {
        lost: bool,
        /// The index of an option that is ready, or 0.
        ready: u8,
    },
}

/// The version that a command takes a shard to, unless the shard's is higher.
pub(crate) fn version_of(command: &Kind) -> Version {
    let field = match command {
        Kind::RaiseVersion(number) => Some(*number),
        Kind::Found(found) => {
            let mut shards = found.topology.iter().flat_map(|topology| &topology.shards);
            shards.find(|shard| shard.id == found.shard).map(|shard| shard.first_version)
        }
        _ => None,
    };
    field.map_or(Version::FIRST, Version::from_wire)
}

pub(crate) fn known(kind: Option<Kind>) -> Result<Kind, Malformed> {
    let kind = kind.ok_or_else(|| Malformed::new("an unknown command"))?;
    match version_of(&kind) {
        later if later > Version::NEWEST => Err(Malformed::new(format_args!("version {later}"))),
        _ => Ok(kind),
    }
}

impl Write {
    pub(crate) fn is_dry_run(&self) -> bool {
        self.validate_only && matches!(self.action, Ok(Action::Reshape(_)))
    }

    /// The outer error is for a write that this release does not know at all.
    pub(crate) fn decode(bytes: &Bytes) -> Result<Result<Write, Malformed>, Malformed> {
        let pb::Write { run, plan, deadline, clock_epoch, validate_only, seller, kind } =
            pb::Write::decode(bytes.clone())?;
        let kind = kind.ok_or_else(|| Malformed::new("an unknown write"))?;
        Ok(NamedRun::from_wire(run.unwrap_or_default()).map(|run| Write {
            run,
            plan: plan.map(|plan| plan_of(&run, *plan)).transpose(),
            deadline: Time(deadline),
            clock_epoch,
            seller,
            validate_only,
            action: Action::from_wire(kind),
        }))
    }
}

fn plan_of(run: &NamedRun, sent: pb::Plan) -> Result<HashedPlan, Malformed> {
    let sent = HashedPlan::from_wire(sent)?;
    let is_named = run.plan.is_some_and(|named| named.hash == sent.hash);
    is_named.then_some(sent).ok_or_else(|| Malformed::new("the plan is not the one named"))
}

impl FromWire<pb::write::Kind> for Action {
    fn from_wire(wire: pb::write::Kind) -> Result<Action, Malformed> {
        use pb::write::Kind;
        let (booking, amendment) = match wire {
            Kind::Book(request) => return Ok(Action::Book(Request::read(&request)?)),
            Kind::Update(mut update) => {
                let note = update.note.take();
                return Ok(Action::Reshape(Reshape::Update(
                    Update::from_wire(*update)?.into(),
                    note,
                )));
            }
            Kind::Replan(replan) => return Ok(Action::Reshape(Reshape::Replan(replan))),
            Kind::Lock(participant) => return FromWire::from_wire(participant).map(Action::Lock),
            Kind::Notify(it) => {
                let participant = Participant::from_field(it.participant)?;
                return Ok(Action::Notify(participant, Decision::from_field(it.decision)?));
            }
            Kind::Confirm(booking) => (Some(booking), Amendment::Confirm),
            Kind::ExtendHold(it) => (it.booking, Amendment::ExtendHold(Time(it.until))),
            Kind::Cancel(pb::write::Cancel { booking, tickets, unless_confirmed }) => {
                let tickets = Some(tickets).filter(|tickets| !tickets.is_empty());
                (booking, Amendment::Cancel(Cancellation { tickets, unless_confirmed }))
            }
            Kind::Decide(it) => {
                let refusal = it.refusal.map(FromWire::from_wire).transpose()?;
                let findings = Findings::from_wire(it.findings.unwrap_or_default())?;
                (it.coordinator, Amendment::Decide(refusal, findings))
            }
            Kind::ConfirmJourney(coordinator) => (Some(coordinator), Amendment::ConfirmJourney),
            Kind::CancelJourney(pb::write::CancelJourney { coordinator, unless_confirmed }) => {
                (coordinator, Amendment::CancelJourney { unless_confirmed })
            }
            Kind::Acknowledge(it) => {
                // No journey has that many parts, so such an index acknowledges nothing.
                let index = it.index.try_into().unwrap_or(u8::MAX);
                (it.coordinator, Amendment::Acknowledge { index, step: it.step })
            }
            Kind::Query(it) => {
                (it.coordinator, Amendment::Query { lost: it.lost, ready: narrow(it.ready)? })
            }
            Kind::CancelWait(coordinator) => (Some(coordinator), Amendment::CancelWait),
            Kind::UpdateTickets(it) => {
                (it.booking, Amendment::UpdateTickets(TicketUpdates::from_field(it.updates)?))
            }
            Kind::MarkConnection(pb::write::MarkConnection { booking, misconnected }) => {
                (booking, Amendment::MarkConnection { misconnected })
            }
            Kind::Claim(claim) => return Ok(Action::Claim(claim)),
            Kind::DropClaim(claim) => return Ok(Action::DropClaim(claim)),
            Kind::Replay(it) => {
                let bookings = it.bookings.iter().map(|record| Booking::read(record));
                return Ok(Action::Replay(bookings.collect::<Result<_, _>>()?));
            }
        };
        Ok(Action::Amend(booking.unwrap_or_default(), amendment))
    }
}
