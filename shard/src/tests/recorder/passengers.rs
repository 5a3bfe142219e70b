//! What is done for one passenger: new names and seats, claims, waits for several rides, and disruptions.

use pb::change::{Delay, Kind as Change};
use pb::write::{MarkConnection, Query, UpdateTickets};
use railstock_proto::internal as pb;
use railstock_shard::convert::ToWire;
use railstock_shard::{NamedRun, Slot, passenger_hash, passenger_key};

use super::sales::reference_to;
use super::{Command, HOUR, Recorder, Write, fleet};

impl Recorder {
    pub(super) fn update_tickets(&mut self) {
        let Some((run, found)) = self.some_booking(|_| true) else { return };
        let (booking, misconnected) = (Some(reference_to(&found)), self.rng.bool());
        let update = pb::TicketUpdate {
            number: self.rng.u32(1..3),
            passenger: self.rng.bool().then(|| format!("p{}", self.rng.u32(..600))),
            place: self.rng.bool().then(|| fleet::place(&mut self.rng, &self.runs[run].plan)),
        };
        let expected_version = self.one_in(4).then(|| found.version + self.rng.u32(..2));
        let updates =
            Some(pb::TicketUpdates { updates: vec![update], expected_version, claimed: None });
        self.send(run, Write::UpdateTickets(UpdateTickets { booking, updates }));
        self.send(run, Write::MarkConnection(MarkConnection { booking, misconnected }));
    }

    pub(super) fn claim(&mut self) {
        let Some((run, found)) = self.some_booking(|_| true) else { return };
        let (passenger, minute) =
            (passenger_hash(&format!("p{}", self.rng.u32(..9))), (self.now / 60_000) as u32);
        let claim = pb::Claim {
            passenger,
            booking: Some(self.address(run, &found)),
            departure_minute: minute + 60,
            arrival_minute: minute + self.rng.u32(61..300),
            is_hold: self.rng.bool(),
            ..Default::default()
        };
        let key = passenger_key(passenger);
        let kinds = [Write::Claim(claim), Write::DropClaim(claim)];
        let write = |kind| pb::Write {
            run: Some(NamedRun::by_key(key).to_wire()),
            kind: Some(kind),
            ..Default::default()
        };
        let writes = kinds.into_iter().take(self.rng.usize(1..=2)).map(write);
        let writes = writes.map(|write| prost::Message::encode_to_vec(&write).into()).collect();
        let shard = self.topology.owners[Slot::of(key).index()];
        self.commit(shard, Command::Writes(pb::command::Writes { writes }));
    }

    pub(super) fn join_a_wait(&mut self) {
        let runs = Vec::from_iter((0..self.rng.u8(1..4)).map(|_| self.some_run()));
        let request = pb::Request { wait_until: Some(self.now + HOUR), ..self.request(runs[0]) };
        let options = runs.iter().map(|run| self.runs[*run].address).collect();
        self.prepare(runs[0], request, pb::Participants { options, ..Default::default() });

        let is_wait = |it: &pb::Booking| {
            let coordinator = it.links.as_ref().and_then(|links| links.coordinator.as_ref());
            coordinator
                .and_then(|it| it.participants.as_ref())
                .is_some_and(|it| !it.options.is_empty())
        };
        if let Some((run, wait)) = self.some_booking(is_wait) {
            let query = Query { coordinator: Some(reference_to(&wait)), lost: false, ready: 1 };
            let write = if self.rng.bool() {
                Write::Query(query)
            } else {
                Write::CancelWait(reference_to(&wait))
            };
            self.send(run, write);
        }
    }

    pub(super) fn disrupt(&mut self) {
        let (run, id) = (self.some_run(), self.new_id());
        let (rng, plan) = (&mut self.rng, &self.runs[run].plan);
        let (origin, destination) = (fleet::station(rng, plan), fleet::station(rng, plan));
        let kind = Some(match rng.u8(..6) {
            0 | 1 => Change::Delay(Delay { origin, seconds: 300 * rng.u32(..8) }),
            2 => Change::SkipStop(origin),
            3 => Change::CancelBetween(pb::change::Stretch { origin, destination }),
            _ => Change::Reinstate(Default::default()),
        });
        let update = pb::Update {
            id: format!("u{id}"),
            changes: vec![pb::Change { kind }],
            allow_displacement: true,
            note: Some(pb::Note { actor: "control".into(), reason: "a storm".into() }),
            ..Default::default()
        };
        self.send(run, Write::Update(update.into()));
    }
}
