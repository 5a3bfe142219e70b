//! A tiny run, and commands for it. The node's tests use this file too.

use std::sync::Arc;

use jiff::civil::date;
use prost::Message;
use railstock_proto::internal as pb;
use railstock_proto::internal::command::Kind;
use railstock_shard::convert::{ToWire, run_ref};
use railstock_shard::{Command, HashedPlan, SLOTS, ShardId, new_shard};
use railstock_stock::{Car, Consist, Plan, Row, Section, Station, Stop, Time};
use railstock_timetable::{RunKey, TrainId};

pub(super) const ARRIVAL: i64 = 81_000_000;
pub(super) const RUN: RunKey = RunKey { train: TrainId(1), date: date(1970, 1, 1) };
pub(super) const HOLD_MILLIS: i64 = 1_000;

/// Two stops, late in the day, and two seats.
pub(super) fn plan() -> HashedPlan {
    let stop = |id: &str, seconds| Stop {
        station: Arc::new(Station { id: id.into(), name: id.into(), zone: "UTC".into() }),
        arrival_seconds: seconds,
        departure_seconds: seconds,
        boarding: true,
        alighting: true,
        disruption: Default::default(),
    };
    let seats = Section {
        class: "second".into(),
        rows: 1,
        row: Row::Seats("AB".into()),
        places: None,
        fittings: Default::default(),
    };
    let car = Car {
        label: "1".into(),
        kind: "pair".into(),
        sections: vec![seats],
        origin: None,
        destination: None,
    };
    let consist = Arc::new(Consist::new(vec![car], 0).unwrap());
    let stops = vec![stop("A", 80_000), stop("B", 81_000)];
    HashedPlan::new(Arc::new(Plan {
        train: "G1".into(),
        stops,
        consist,
        close_before_seconds: 0,
        rules: vec![],
        amendments: Default::default(),
        policy: Default::default(),
    }))
}

pub(super) fn named() -> Option<pb::RunRef> {
    Some(run_ref(RUN, plan().hash, Time(0)))
}

pub(super) fn batch_of(write: &pb::Write) -> Kind {
    Kind::Writes(pb::command::Writes { writes: vec![write.encode_to_vec().into()] })
}

pub(super) fn ride() -> pb::Ride {
    pb::Ride { legs: Some(pb::Legs { from: 0, to: 1 }), opens: 0 }
}

pub(super) fn book(request: pb::Request) -> pb::write::Kind {
    pb::write::Kind::Book(request.encode_to_vec().into())
}

pub(super) fn hold(id: &str) -> pb::write::Kind {
    book(request(id))
}

pub(super) fn request(id: &str) -> pb::Request {
    pb::Request {
        id: id.into(),
        ride: Some(ride()),
        passengers: vec![pb::Passenger { class: "second".into(), ..Default::default() }],
        hold_millis: Some(HOLD_MILLIS as u64),
        ..Default::default()
    }
}

pub(super) fn confirm(number: u32) -> pb::write::Kind {
    pb::write::Kind::Confirm(pb::BookingRef { number, tag: 0 })
}

pub(super) fn write(run: Option<pb::RunRef>, kind: pb::write::Kind) -> Kind {
    let (plan, kind) = (Some(plan().plan.to_wire().into()), Some(kind));
    batch_of(&pb::Write { run, plan, deadline: i64::MAX, kind, ..Default::default() })
}

/// Shard 1 owns every slot, and shard 2 none.
pub(super) fn founding(shard: u32) -> Kind {
    let shards = vec![new_shard(ShardId(1), "a", vec![]), new_shard(ShardId(2), "b", vec![])];
    let owners = vec![1; SLOTS];
    let topology = pb::Topology { cluster_id: 1, version: 1, shards, owners, ..Default::default() };
    Kind::Found(pb::command::Found { shard, topology: Some(topology) })
}

pub(super) fn command(kind: Kind) -> Command {
    Command::decode(pb::Command { kind: Some(kind) }.encode_to_vec().into()).unwrap()
}
