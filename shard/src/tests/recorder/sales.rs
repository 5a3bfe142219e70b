//! What callers do on one run: they book, amend, retry and make mistakes.

use pb::BookingState::{Held, Waitlisted};
use pb::write::{Cancel, ExtendHold};
use prost::Message;
use railstock_proto::internal as pb;

use super::{DAY, HOUR, MINUTE, Recorder, SECOND, Write, fleet};
use crate::tests::fixtures::book;

const PREFERENCES: [&str; 8] = ["window", "aisle", "middle", "A", "f", "lower", "upper", "table"];

pub(super) fn reference_to(booking: &pb::Booking) -> pb::BookingRef {
    pb::BookingRef { number: booking.number, tag: booking.tag }
}

impl Recorder {
    pub(super) fn request(&mut self, run: usize) -> pb::Request {
        let (id, stops) = (self.new_id(), self.runs[run].plan.stops.len() as u32);
        let from = self.rng.u32(..stops - 1);
        // Short rides scatter the free places, so that long ones need a change of seat.
        let (from, to) = match self.rng.u8(..5) {
            0 => (from / 4, stops - 1),
            1 | 2 => (from, from + 1),
            _ => (from, self.rng.u32(from + 1..stops)),
        };
        let legs = Some(pb::Legs { from, to });
        let opens = if self.one_in(80) { self.now + MINUTE } else { 0 };
        let size = match self.rng.u8(..40) {
            0 => self.rng.usize(6..if stops > 16 { 60 } else { 12 }),
            1..14 => self.rng.usize(2..6),
            _ => 1,
        };
        let class = fleet::class(&mut self.rng, &self.runs[run].plan);
        pb::Request {
            id: format!("r{id}"),
            fingerprint: id,
            tag: self.rng.u32(..256),
            ride: Some(pb::Ride { legs, opens }),
            passengers: (0..size).map(|_| self.passenger(run, &class)).collect(),
            hold_millis: self.rng.bool().then(|| (self.rng.i64(1..60) * MINUTE) as u64),
            reference: if self.one_in(4) { format!("order {id}") } else { String::new() },
            max_seat_changes: if self.rng.bool() { self.rng.u32(1..12) } else { 0 },
            wait_until: self.one_in(3).then(|| self.now + self.rng.i64(-10..300) * MINUTE),
            seller: if self.one_in(5) { "alpha".into() } else { String::new() },
            max_unpaid: self.one_in(5).then(|| self.rng.u32(..8)),
            has_priority: self.one_in(40),
            ..Default::default()
        }
    }

    fn passenger(&mut self, run: usize, class: &str) -> pb::Passenger {
        let (rng, plan) = (&mut self.rng, &self.runs[run].plan);
        let mut passenger = pb::Passenger { class: class.into(), ..Default::default() };
        if rng.bool() {
            passenger.id = format!("p{}", rng.u32(..600));
        }
        match rng.u8(..60) {
            0 if rng.bool() => passenger.place = Some(fleet::place(rng, plan)),
            1 | 2 => {
                (passenger.class, passenger.place) = ("".into(), Some(fleet::place(rng, plan)))
            }
            3 | 4 => passenger.class = fleet::class(rng, plan),
            5..20 => passenger.prefer = rng.choice(PREFERENCES).unwrap().into(),
            20 => passenger.require = vec![rng.choice(PREFERENCES).unwrap().into()],
            21 => passenger.near = Some(fleet::place(rng, plan)),
            22..30 => passenger.product = "saver".into(),
            _ => {}
        }
        passenger
    }

    pub(super) fn book(&mut self) {
        let run = self.some_run();
        let request = self.request(run);
        self.send(run, book(request));
    }

    /// The shard may not own every run of the batch, or know its plan.
    pub(super) fn book_a_batch(&mut self) {
        let (shard, mut writes) = (self.rng.u32(1..=2), Vec::new());
        for _ in 0..self.rng.u8(..12) {
            let run = self.some_run();
            if self.owner(run) == shard || self.one_in(5) {
                let request = self.request(run);
                writes.push((run, self.write(run, book(request))));
            }
        }
        self.commit_writes(shard, &writes);
    }

    /// Picks one of the latest bookings on some run that are wanted.
    pub(super) fn some_booking(
        &mut self,
        is_wanted: impl Fn(&pb::Booking) -> bool,
    ) -> Option<(usize, pb::Booking)> {
        let (run, latest) = (self.some_run(), 1 << self.rng.u8(..8));
        let wanted = self.runs[run].bookings.values().rev().filter(|it| is_wanted(it));
        Some((run, self.rng.choice(wanted.take(latest).collect::<Vec<_>>())?.clone()))
    }

    pub(super) fn amend(&mut self) {
        let any = self.one_in(3);
        let is_wanted = |it: &pb::Booking| any || matches!(it.state(), Held | Waitlisted);
        let Some((run, found)) = self.some_booking(is_wanted) else { return };
        let mut named = reference_to(&found);
        named.tag += u32::from(self.one_in(40));
        let booking = Some(named);
        let kind = match self.rng.u8(..10) {
            0..4 => Write::Confirm(named),
            4 | 5 => {
                let longer = if self.one_in(8) { DAY } else { self.rng.i64(-5..60) * MINUTE };
                Write::ExtendHold(ExtendHold { booking, until: self.now + longer })
            }
            _ => {
                let last = found.tickets.len() as u32 + u32::from(self.one_in(5));
                let count = self.rng.u8(..4).saturating_sub(1);
                let tickets = (0..count).map(|_| self.rng.u32(1..=last)).collect();
                Write::Cancel(Cancel { booking, tickets, unless_confirmed: self.one_in(5) })
            }
        };
        self.send(run, kind);
    }

    /// Repeats an earlier write of any kind, or uses its request id for something else.
    pub(super) fn retry(&mut self) {
        let latest = self.sent.iter().rev().take(1 << self.rng.u8(..10));
        let Some((run, mut kind)) = self.rng.choice(latest).cloned() else { return };
        match &mut kind {
            Write::Book(bytes) if self.one_in(6) => {
                let request = pb::Request::decode(&**bytes).unwrap();
                kind = book(pb::Request { fingerprint: request.fingerprint + 1, ..request });
            }
            Write::Update(update) if self.one_in(6) => update.fingerprint += 1,
            _ => {}
        }
        self.send(run, kind);
    }

    pub(super) fn send_a_bad_write(&mut self) {
        let run = self.some_run();
        let mut request = self.request(run);
        let mut write = self.write(run, book(request.clone()));
        let (named, ride) = (write.run.as_mut().unwrap(), request.ride.as_mut().unwrap());
        match self.rng.u8(..if self.version.skips_malformed_writes() { 12 } else { 7 }) {
            0 => write.deadline = self.now - 3 * SECOND,
            1 => named.day_start += HOUR,
            // The sender has no use for the run's own plan.
            2 => named.day_start = if self.runs[run].bookings.is_empty() { 0 } else { i64::MIN },
            3 => ride.legs = Some(pb::Legs { from: 0, to: 200 }),
            4 => request.passengers.clear(),
            5 => request.passengers.resize(101, Default::default()),
            6 => request.hold_millis = Some(2 * DAY as u64),
            // The rest are malformed.
            7 => named.date = i32::MAX,
            8 => ride.legs = Some(pb::Legs { from: 1, to: 1 }),
            9 => request.role = Some(Default::default()),
            10 => request.max_seat_changes = 1_000,
            _ => {
                (named.train, named.plan_hash) = (self.rng.u32(100..200), 1);
                write.plan = Some(self.runs[run].plan.clone().into());
            }
        }
        self.send_write(run, pb::Write { kind: Some(book(request)), ..write });
    }
}
