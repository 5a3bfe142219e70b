//! Both sides of the two-phase commit of journeys and changes of ticket. The recorder sometimes
//! stops half-way, as a router or a leader that fails would.

use pb::BookingState::{Confirmed, Held};
use pb::Stage;
use pb::role::Kind as Role;
use pb::write::{Acknowledge, CancelJourney, Decide, Notify, Query};
use railstock_proto::internal as pb;

use super::sales::reference_to;
use super::{Answer, HOUR, MINUTE, Recorder, Write};
use crate::tests::fixtures::book;
use crate::tests::scene::booking_in;

fn with_role(request: pb::Request, role: Role) -> Write {
    book(pb::Request { role: Some(pb::Role { kind: Some(role) }), ..request })
}

fn coordinator_of(booking: &pb::Booking) -> Option<&pb::Coordinator> {
    booking.links.as_ref()?.coordinator.as_ref()
}

impl Recorder {
    pub(super) fn address(&self, run: usize, booking: &pb::Booking) -> pb::Address {
        pb::Address { run: Some(self.runs[run].address), number: booking.number, tag: booking.tag }
    }

    /// Lists a coordinator's participants, each with its run.
    fn participants(&self, run: usize, booking: &pb::Booking) -> Vec<(usize, pb::Participant)> {
        let listed = coordinator_of(booking).and_then(|it| it.participants.clone());
        let pb::Participants { parts, replaced, options, tickets, .. } = listed.unwrap_or_default();
        let is_option = !options.is_empty();
        let coordinator = Some(self.address(run, booking));
        let runs = parts.into_iter().chain(options).chain(replaced.and_then(|it| it.run));
        let runs = runs.filter_map(|address| self.runs.iter().position(|it| it.address == address));
        runs.zip(1..)
            .map(|(run, index)| {
                (
                    run,
                    pb::Participant {
                        coordinator,
                        index,
                        replaced,
                        is_option,
                        tickets: tickets.clone(),
                    },
                )
            })
            .collect()
    }

    pub(super) fn book_a_journey(&mut self) {
        let run = self.some_run();
        let mut request = self.request(run);
        request.passengers.truncate(2);
        request.wait_until = None;
        request.hold_millis = (!self.one_in(4)).then_some(90 * MINUTE as u64);
        let others: Vec<_> = (0..self.rng.u8(1..3)).map(|_| self.some_run()).collect();
        let parts = others.into_iter().map(|other| self.runs[other].address).collect();
        let participants = pb::Participants { parts, ..Default::default() };
        self.prepare(run, request.clone(), participants.clone());
        if self.one_in(6) {
            self.now += self.rng.i64(0..2) * MINUTE;
            self.prepare(run, request, participants);
        }
    }

    pub(super) fn change_a_ticket(&mut self) {
        let (any, linked) = (self.one_in(8), self.one_in(3));
        let is_wanted =
            |it: &pb::Booking| (any || it.state() == Confirmed) && (!linked || it.links.is_some());
        let Some((old_run, old)) = self.some_booking(is_wanted) else { return };
        let run = if self.rng.bool() { old_run } else { self.some_run() };
        let mut request = self.request(run);
        for (passenger, ticket) in request.passengers.iter_mut().zip(&old.tickets) {
            passenger.id.clone_from(&ticket.passenger);
        }
        let (replaced, on_same_run) = (Some(self.address(old_run, &old)), run == old_run);
        let tickets = if self.one_in(4) { vec![1].into() } else { Default::default() };
        self.prepare(
            run,
            request,
            pb::Participants { replaced, on_same_run, tickets, ..Default::default() },
        );
    }

    /// Books the coordinator, holds or locks each participant, and decides.
    pub(super) fn prepare(
        &mut self,
        run: usize,
        request: pb::Request,
        participants: pb::Participants,
    ) {
        let (id, wait_until) = (request.id.clone(), request.wait_until);
        let answer = self.send(run, with_role(request, Role::Coordinator(participants)));
        let Some(booking) = booking_in(&answer) else { return };
        let mut refusal = None;
        for (other, participant) in self.participants(run, &booking) {
            let write = if participant.replaced.is_some() {
                Write::Lock(participant.clone())
            } else {
                let wait_until = wait_until.filter(|_| participant.is_option);
                let mut part = pb::Request { id: id.clone(), wait_until, ..self.request(other) };
                part.passengers.truncate(booking.tickets.len());
                with_role(part, Role::Part(participant.clone()))
            };
            let refused = match self.send(other, write) {
                _ if self.one_in(12) => return,
                Answer::Booking(_) => continue,
                Answer::Refusal(refusal) => refusal,
                _ => pb::Refusal { reason: pb::Reason::Overloaded.into(), subject: 0, rule: None },
            };
            refusal =
                Some(pb::ParticipantRefusal { index: participant.index, refusal: Some(refused) });
            break;
        }
        self.send(
            run,
            Write::Decide(Decide {
                coordinator: Some(reference_to(&booking)),
                refusal,
                findings: None,
            }),
        );
        if self.rng.bool() {
            self.deliver(run, &booking);
        }
    }

    pub(super) fn end_a_journey(&mut self) {
        let any = self.one_in(6);
        let is_wanted = |it: &pb::Booking| {
            let Some(coordinator) = coordinator_of(it) else { return false };
            let is_journey = coordinator.participants.as_ref().unwrap().replaced.is_none();
            any || is_journey && matches!(it.state(), Held | Confirmed) && it.version > 0
        };
        let Some((run, booking)) = self.some_booking(is_wanted) else { return };
        let (named, unless_confirmed) = (reference_to(&booking), self.one_in(4));
        let write = match self.rng.u8(..8) {
            0..4 => Write::ConfirmJourney(named),
            4 => Write::Query(Query { coordinator: Some(named), lost: true, ready: 0 }),
            _ => Write::CancelJourney(CancelJourney { coordinator: Some(named), unless_confirmed }),
        };
        self.send(run, write);
    }

    pub(super) fn deliver_a_decision(&mut self) {
        if let Some((run, booking)) = self.some_booking(is_unsettled) {
            self.deliver(run, &booking);
        }
    }

    /// A run cannot be deleted while it has messages in its outbox.
    pub(super) fn deliver_every_decision(&mut self) {
        self.now += 2 * HOUR;
        for run in self.todays_runs() {
            for booking in self.runs[run].bookings.clone().into_values().filter(is_unsettled) {
                self.deliver(run, &booking);
            }
        }
    }

    /// Reads a coordinator's decision, notifies its participants, and acknowledges for them.
    fn deliver(&mut self, run: usize, booking: &pb::Booking) {
        let coordinator = Some(reference_to(booking));
        let answer = self.send(run, Write::Query(Query { coordinator, lost: false, ready: 0 }));
        let Some(booking) = booking_in(&answer) else { return };
        let Some(decision) = coordinator_of(&booking).and_then(|it| it.decision) else { return };
        for (other, participant) in self.participants(run, &booking) {
            let (index, step) = (participant.index, decision.step);
            let notify = Notify { participant: Some(participant), decision: Some(decision) };
            self.send(other, Write::Notify(notify));
            if !self.one_in(30) {
                self.send(run, Write::Acknowledge(Acknowledge { coordinator, index, step }));
            }
        }
    }
}

fn is_unsettled(booking: &pb::Booking) -> bool {
    coordinator_of(booking).is_some_and(|it| {
        it.unacknowledged != 0
            || matches!(it.decision.unwrap().stage(), Stage::Preparing | Stage::Held)
    })
}
