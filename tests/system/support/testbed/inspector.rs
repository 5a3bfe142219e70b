//! A look at runs from inside the cluster. A router that meets a booking which is behind its
//! coordinator puts it right, so only this can tell whether the shards would have done so alone.

// Some of it is for the tests of crash points, which an optimised build lacks.
#![cfg_attr(not(debug_assertions), expect(dead_code))]

use prost::Message;
use railstock_net::{Env, ShardClient};
use railstock_proto::internal::{self as pb, Stage, answer, read};
use railstock_proto::v1::RunId;
use railstock_shard::convert::run_ref;
use railstock_shard::{Slot, Topology};
use railstock_timetable::{RunKey, TrainId};
use tokio::time::Instant;

use crate::support::PATIENCE;

/// It knows the slot table as it was when it was made.
pub(crate) struct Inspector {
    cluster: ShardClient,
    topology: Topology,
}

impl Inspector {
    pub(crate) fn new(env: Env, topology: Topology) -> Inspector {
        let cluster = ShardClient::new(env, Vec::new(), Default::default());
        cluster.catalog.offer(topology.clone().into());
        Inspector { cluster, topology }
    }

    pub(crate) fn shard_of(&self, run: &RunId) -> &str {
        &self.topology.shard(self.topology.owner(Slot::of(key(run)))).unwrap().name
    }

    /// With the hidden ones, unless they have been aborted.
    pub(crate) async fn bookings(&self, run: &RunId) -> Vec<pb::Booking> {
        let every = read::Bookings { limit: u32::MAX, ..Default::default() };
        match self.read(run, read::Kind::Bookings(every)).await {
            answer::Kind::Bookings(page) => page.bookings.into_iter().map(decoded).collect(),
            answer::Kind::Error(error) if error == pb::ShardError::Untouched as i32 => Vec::new(),
            other => panic!("{run:?}: {other:?}"),
        }
    }

    /// Whether nothing on the run is being prepared, or has a decision to pass on.
    pub(crate) async fn is_settled(&self, run: &RunId) -> bool {
        self.bookings(run).await.iter().all(is_settled)
    }

    /// The same for one booking, which may have been aborted.
    pub(crate) async fn has_settled(&self, run: &RunId, booking: &pb::Booking) -> bool {
        let wanted = pb::BookingRef { number: booking.number, tag: booking.tag };
        let answer = self.read(run, read::Kind::Booking(wanted)).await;
        matches!(answer, answer::Kind::Booking(booking) if is_settled(&decoded(booking.clone())))
    }

    async fn read(&self, run: &RunId, kind: read::Kind) -> answer::Kind {
        let shard = self.topology.owner(Slot::of(key(run)));
        let read = pb::Read {
            run: Some(run_ref(key(run), 0, Default::default())),
            kind: Some(kind),
            ..Default::default()
        };
        let call =
            self.cluster.on_leader(shard, Instant::now() + PATIENCE, |mut node, recipient| {
                let reads = vec![read.encode_to_vec().into()];
                async move { node.query(pb::QueryRequest { recipient, reads }).await }
            });
        pb::Answer::decode(call.await.unwrap().answers.remove(0)).unwrap().kind.unwrap()
    }
}

fn decoded(record: bytes::Bytes) -> pb::Booking {
    pb::Booking::decode(record).unwrap()
}

fn key(run: &RunId) -> RunKey {
    let train = TrainId(run.train_id.trim_start_matches('t').parse().unwrap());
    RunKey { train, date: run.service_date.parse().unwrap() }
}

fn is_settled(booking: &pb::Booking) -> bool {
    let Some(pb::Links { coordinator, part, successor, .. }) = &booking.links else {
        return true;
    };
    let heard = part.iter().chain(successor).map(|participation| &participation.heard);
    let mut decisions = coordinator.iter().map(|it| &it.decision).chain(heard).flatten();
    coordinator.iter().all(|it| it.unacknowledged == 0)
        && decisions.all(|it| it.stage() != Stage::Preparing)
}
