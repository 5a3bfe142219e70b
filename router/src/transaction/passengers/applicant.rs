//! Decides whether one passenger may have one more ticket, from their record and the bookings in it.

use std::ops::Range;
use std::time::Duration;

use foldhash::HashSet;
use railstock_proto::internal::{Claim, answer, write};
use railstock_shard::convert::{FromWire, ToWire};
use railstock_shard::{CLAIMS, passenger_hash};
use railstock_stock::{
    Address, BookingState, Claimed, Name, Policy, Reason as Stock, Refusal, Time,
};

use crate::failure::{Outcome, Reason};
use crate::transaction::record::{Record, Votes};

/// How long a sale waits for a rival that is undecided.
const PATIENCE: Duration = Duration::from_secs(1);
/// Two may be waiting for each other, so the one with the higher address gives up sooner.
const SHORT_PATIENCE: Duration = Duration::from_millis(200);
/// A claim has its ride's times as they were. It is read if a retiming by this much would matter.
const RETIMING_MINUTES: u32 = 12 * 60;
/// A read may show a time that is this far ahead of its shard's log.
const UNLOGGED: Duration = Duration::from_secs(1);

pub(super) type ClaimWrite = fn(Claim) -> write::Kind;

/// The bookings of one transaction.
pub(crate) struct Application<'a> {
    /// By their index in it.
    pub(crate) bookings: Vec<&'a Record>,
    pub(crate) is_hold: bool,
    /// For tickets that do not have these names yet.
    pub(crate) renaming: Option<Claimed>,
}

impl Application<'_> {
    /// For a booking that callers can see already.
    pub(crate) fn of(record: &Record) -> Application<'_> {
        Application {
            bookings: vec![record],
            is_hold: record.booking.unpaid_places() > 0,
            renaming: None,
        }
    }
}

/// One named ticket of an application.
pub(super) struct Applicant<'a> {
    whole: &'a Application<'a>,
    /// That of its booking in the transaction.
    index: u8,
    record: &'a Record,
    position: usize,
    id: &'a Name,
    pub(super) claim: Claim,
}

/// Another claim of the passenger's, with what its booking says.
pub(super) enum Rival<'a> {
    /// The passenger has no such ticket, and never will by this claim.
    Stale(Claim),
    /// A ticket may be about to get the passenger's name.
    Renaming(Claim, &'a Record),
    /// The passenger has the ticket at this position.
    Ticket(Claim, &'a Record, usize),
}

impl<'a> Rival<'a> {
    pub(super) fn new(
        applicant: &Applicant,
        claim: Claim,
        booking: Option<&'a Record>,
    ) -> Rival<'a> {
        let Some(record) = booking.filter(|it| !it.booking.state.has_ended()) else {
            return Rival::Stale(claim);
        };
        let may_be_renamed = record.booking.version <= claim.version
            && record.read_at <= Time(claim.until) + UNLOGGED;
        match record.booking.active_tickets().find(|(_, it)| it.passenger == *applicant.id) {
            Some((position, _)) => Rival::Ticket(claim, record, position),
            None if may_be_renamed => Rival::Renaming(claim, record),
            None => Rival::Stale(claim),
        }
    }

    /// The write that spares later sales from reading its booking for nothing.
    pub(super) fn correction(&self) -> Option<(Claim, ClaimWrite)> {
        match *self {
            Rival::Stale(claim) => Some((claim, write::Kind::DropClaim)),
            Rival::Ticket(claim, record, _) if claim.is_hold && is_paid(record) => {
                Some((Claim { is_hold: false, ..claim }, write::Kind::Claim))
            }
            _ => None,
        }
    }
}

fn is_paid(record: &Record) -> bool {
    record.booking.state == BookingState::Confirmed
}

impl<'a> Applicant<'a> {
    pub(super) fn each(whole: &'a Application) -> impl Iterator<Item = Applicant<'a>> {
        let bookings =
            whole.bookings.iter().zip(0..).filter(|(it, _)| it.on.plan.plan.policy.keeps_records());
        bookings.flat_map(move |(&record, index)| {
            let Range { start, end } = record.planned().unwrap_or_default();
            let minute = |time: Time| (time.0 / 60_000).clamp(0, u32::MAX.into()) as u32;
            let named = record.booking.active_tickets().filter(|(_, it)| !it.passenger.is_empty());
            named.map(move |(position, ticket)| {
                let claim = Claim {
                    passenger: passenger_hash(&ticket.passenger),
                    booking: Some(record.id().address().to_wire()),
                    departure_minute: minute(start),
                    arrival_minute: minute(end),
                    is_hold: whole.is_hold,
                    version: whole.renaming.unwrap_or_default().version,
                    until: whole.renaming.unwrap_or_default().until.0,
                };
                Applicant { whole, index, record, position, id: &ticket.passenger, claim }
            })
        })
    }

    /// The claims whose bookings must be read.
    pub(super) fn suspects(&self, others: &answer::Claims) -> Outcome<Vec<(Address, Claim)>> {
        let may_be_capped = self.is_capped(others.claims.iter().filter(|it| it.is_hold).count());
        let is_near = |it: &Claim| {
            it.departure_minute < self.claim.arrival_minute.saturating_add(RETIMING_MINUTES)
                && self.claim.departure_minute < it.arrival_minute.saturating_add(RETIMING_MINUTES)
        };
        let mut suspects = Vec::new();
        for claim in &others.claims {
            let address = Address::from_field(claim.booking)?;
            // Reading a claim is also how a stale one is found.
            let is_suspect = (self.policy().checks_all_runs && is_near(claim))
                || (may_be_capped && claim.is_hold)
                || others.claims.len() >= CLAIMS;
            if is_suspect && self.whole.bookings.iter().all(|it| it.id().address() != address) {
                suspects.push((address, *claim));
            }
        }
        Ok(suspects)
    }

    /// If the record `is_full`, it has not taken the claim.
    pub(super) fn vote(&self, rivals: &[Rival], is_full: bool, waited: Duration) -> Outcome<Votes> {
        if is_full {
            let may_get_room =
                waited < PATIENCE && rivals.iter().any(|it| matches!(it, Rival::Stale(_)));
            return Ok(if may_get_room {
                Votes::Pending
            } else {
                self.refused(Stock::PassengerTickets)
            });
        }
        let (mut standing, mut possible) = (Vec::new(), Vec::new());
        let mut may_wait = false;
        for rival in rivals {
            let (claim, record, is_renaming) = match *rival {
                Rival::Stale(_) => continue,
                Rival::Ticket(_, record, position) if self.replaces(record, position) => continue,
                Rival::Ticket(claim, record, _) => (claim, record, false),
                Rival::Renaming(claim, record) => (claim, record, true),
            };
            let is_waited_for =
                (is_renaming || record.booking.is_hidden()) && waited < self.patience_with(record);
            may_wait |= is_waited_for;
            possible.push((claim, record));
            standing.extend((!is_waited_for && !is_renaming).then_some((claim, record)));
        }
        Ok(match (self.obstacle(&standing)?, self.obstacle(&possible)?) {
            (Some(reason), _) => self.refused(reason),
            (None, None) => Votes::AllPrepared,
            (None, Some(_)) if may_wait => Votes::Pending,
            // This passes in seconds, so it must not be remembered as a refusal.
            (None, Some(_)) => {
                Votes::Failed(Reason::Overloaded.because(
                    "another call is giving a ticket this passenger's name; try again soon",
                ))
            }
        })
    }

    /// Why the passenger could not have this ticket beside these others.
    fn obstacle(&self, others: &[(Claim, &Record)]) -> Outcome<Option<Stock>> {
        let (ride, mut holds) = (self.record.planned()?, HashSet::default());
        for (claim, other) in others {
            let theirs = other.planned()?;
            if self.policy().checks_all_runs && theirs.start < ride.end && ride.start < theirs.end {
                return Ok(Some(Stock::PassengerElsewhere));
            }
            holds.extend((claim.is_hold && !is_paid(other)).then(|| other.transaction()));
        }
        holds.remove(&self.record.transaction());
        Ok(self.is_capped(holds.len()).then_some(Stock::PassengerHolds))
    }

    fn policy(&self) -> Policy {
        self.record.on.plan.plan.policy
    }

    /// Whether this is one hold too many, beside so many others.
    fn is_capped(&self, holds: usize) -> bool {
        let most = self.policy().holds_per_passenger as usize;
        self.claim.is_hold && most > 0 && holds >= most
    }

    fn replaces(&self, old: &Record, position: usize) -> bool {
        let replaced = self.record.booking.replaces();
        replaced.is_some_and(|(address, tickets)| {
            address == old.id().address() && tickets.has(position)
        })
    }

    fn patience_with(&self, rival: &Record) -> Duration {
        let order = |it: Address| (it.run.date, it.run.train, it.number);
        if order(rival.transaction()) < order(self.record.transaction()) {
            SHORT_PATIENCE
        } else {
            PATIENCE
        }
    }

    fn refused(&self, reason: Stock) -> Votes {
        Votes::Refused(self.index, Refusal { reason, subject: self.position as u8 })
    }
}
