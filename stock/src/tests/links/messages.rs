//! The steps that routers and outboxes take.

use super::*;
use crate::{Findings, OutboxMessage, Participant, Refusal, Role};

#[derive(Clone)]
pub(super) enum Message {
    /// A router's three steps. It has an order for the coordinator, and one for each part or option.
    Prepare(RunAddress, Vec<Request>),
    /// It takes one participant, by its position.
    PrepareParticipant(Address, Vec<Request>, usize, Findings),
    Decide(Address, Option<(u8, Refusal)>, Findings),
    /// The steps by which a leader delivers an outbox message.
    Outbox(RunAddress, OutboxMessage),
    Acknowledge(Participant, u32),
}

impl World {
    pub(super) fn send_messages(&mut self, from: RunAddress) {
        let messages = self.write(from, |run, now| Vec::from_iter(run.outbox(from, now)));
        self.under_way.extend(messages.into_iter().map(|message| Message::Outbox(from, message)));
    }

    /// Loses, repeats or delivers any one of the messages that are under way.
    pub(super) fn deliver_any(&mut self) {
        let Some(chosen) = self.rng.choice(0..self.under_way.len()) else { return };
        let message = self.under_way.swap_remove(chosen);
        match self.rng.usize(0..20) {
            0 => return,
            1..4 => self.under_way.push(message.clone()),
            _ => {}
        }
        self.deliver(message);
    }

    pub(super) fn deliver(&mut self, message: Message) {
        let next = match message {
            Message::Prepare(run, orders) => {
                let booked = self.write(run, |run, now| run.book(orders[0].clone(), now, true));
                let Ok(number) = booked else { return };
                let coordinator = Address { run, number, tag: 0 };
                Message::PrepareParticipant(coordinator, orders, 0, Findings::default())
            }
            Message::PrepareParticipant(coordinator, orders, position, findings) => {
                self.prepare_participant(coordinator, orders, position, findings)
            }
            Message::Decide(Address { run, number, .. }, refusal, findings) => {
                return self
                    .write(run, |it, now| it.decide(number, refusal, findings, now))
                    .unwrap();
            }
            Message::Outbox(_, OutboxMessage::Notify { to, participant, decision }) => {
                self.write(to, |run, now| run.notify(&participant, decision, now)).ok();
                Message::Acknowledge(participant, decision.step)
            }
            Message::Outbox(from, OutboxMessage::Query { participant, lost, ready }) => {
                let Address { run, number, .. } = participant.coordinator;
                let query = |run: &mut Run, now| match (lost, ready) {
                    (true, _) => run.lose_part(number, now),
                    (_, true) => run.serve_option(number, participant.index, now),
                    _ => Ok(()),
                };
                self.write(run, query).unwrap();
                let decision =
                    self.booking(participant.coordinator).coordinator().unwrap().decision;
                Message::Outbox(run, OutboxMessage::Notify { to: from, participant, decision })
            }
            Message::Acknowledge(Participant { coordinator, index, .. }, step) => {
                let Address { run, number, .. } = coordinator;
                return self.write(run, |run, _| run.acknowledge(number, index, step)).unwrap();
            }
        };
        self.under_way.push(next);
    }

    fn prepare_participant(
        &mut self,
        coordinator: Address,
        orders: Vec<Request>,
        position: usize,
        mut findings: Findings,
    ) -> Message {
        let booking = self.booking(coordinator);
        let all = booking.coordinator().map(|it| it.each_participant(coordinator));
        let Some(&(run, participant)) = all.iter().flatten().nth(position) else {
            return Message::Decide(coordinator, None, findings);
        };
        let vote = self.write(run, |run, now| match participant.replaced {
            Some(_) => run.lock(participant, now),
            None => {
                let role = Some(Box::new(Role::Part(participant)));
                run.book(Request { role, ..orders[position + 1].clone() }, now, true)
            }
        });
        match vote {
            Ok(number) => {
                if findings.served == 0 && self.run(run).booking(number).unwrap().is_ready_option()
                {
                    findings.served = participant.index;
                }
                Message::PrepareParticipant(coordinator, orders, position + 1, findings)
            }
            Err(refusal) => {
                Message::Decide(coordinator, Some((participant.index, refusal)), findings)
            }
        }
    }
}
