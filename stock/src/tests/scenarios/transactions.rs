//! Changes of ticket and waits, with the steps that a router and the outbox would take.

use super::*;
use crate::{
    Address, Findings, OutboxMessage, Participant, Participants, Role, RunAddress, TicketSet,
};

const HERE: RunAddress = RunAddress { train: 0, date: 0 };

impl Story {
    pub(super) fn change(
        &mut self,
        old: BookingNumber,
        ride: Ride,
        words: &Words,
    ) -> Result<String, Refusal> {
        let positions =
            words.list("tickets").into_iter().map(|it| it.parse::<usize>().unwrap() - 1);
        let tickets = TicketSet::from_iter(positions);
        let replaced = Participants::Replaced { booking: address(old), on_same_run: true, tickets };
        let request = self.request(ride, words);
        let (number, old) = self.prepare(request, replaced)?;
        let vote = self.run.lock(old[0], self.now);
        self.run.decide(number, vote.err().map(|it| (1, it)), Findings::default(), self.now)?;
        vote.map(|_| self.describe(number))
    }

    /// Each option is a ride, as in `A-C`. It answers with them all.
    pub(super) fn wait(&mut self, options: &[&str], words: &Words) -> Result<String, Refusal> {
        let rides = Vec::from_iter(
            options
                .iter()
                .filter_map(|it| it.split_once('-'))
                .map(|(from, to)| self.ride(from, to)),
        );
        let request = self.request(rides[0], words);
        let (number, roles) =
            self.prepare(request.clone(), Participants::Options(vec![HERE; rides.len()]))?;
        let mut options = Vec::new();
        for (role, ride) in roles.into_iter().zip(rides) {
            let option =
                Request { ride, role: Some(Box::new(Role::Part(role))), ..request.clone() };
            options.push(self.run.book(option, self.now, true)?);
        }
        self.run.decide(number, None, Findings::default(), self.now)?;
        self.deliver_messages();
        Ok(Vec::from_iter(options.into_iter().map(|it| self.describe(it))).join(", "))
    }

    fn prepare(
        &mut self,
        request: Request,
        participants: Participants,
    ) -> Result<(BookingNumber, Vec<Participant>), Refusal> {
        let role = Some(Box::new(Role::Coordinator(participants)));
        let number = self.run.book(Request { role, ..request }, self.now, true)?;
        let all = self
            .run
            .booking(number)
            .unwrap()
            .coordinator()
            .unwrap()
            .each_participant(address(number));
        Ok((number, all.into_iter().map(|(_, participant)| participant).collect()))
    }

    pub(super) fn deliver_messages(&mut self) {
        let (run, now) = (&mut self.run, self.now);
        let next = |run: &Run| run.outbox(HERE, now).next();
        while let Some(message) = next(run) {
            match message {
                OutboxMessage::Notify { participant, decision, .. } => {
                    run.notify(&participant, decision, now).unwrap();
                    run.acknowledge(
                        participant.coordinator.number,
                        participant.index,
                        decision.step,
                    )
                }
                OutboxMessage::Query { participant, ready, .. } => {
                    assert!(ready, "a story leaves nobody in doubt");
                    run.serve_option(participant.coordinator.number, participant.index, now)
                }
            }
            .unwrap();
        }
    }
}

fn address(number: BookingNumber) -> Address {
    Address { run: HERE, number, tag: 0 }
}
