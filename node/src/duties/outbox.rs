//! The leader carries its runs' messages to other runs: a coordinator's decision to its participants, and a
//! doubting participant's question to its coordinator. A message stays in its run until the answer is in
//! the log, so a failure of any kind only means that it is run again.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use foldhash::{HashMap, HashSet};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use prost::Message;
use railstock_net::CallError;
use railstock_proto::internal as pb;
use railstock_proto::internal::answer::Kind as Answer;
use railstock_proto::internal::command::{Kind, Writes};
use railstock_proto::internal::write::{self, Acknowledge, Query};
use railstock_shard::convert::{FromWire, Malformed, booking_ref, notify, run_ref};
use railstock_shard::{Catalog, ShardId, Slot};
use railstock_stock::{Decision, OutboxMessage, Time};
use railstock_timetable::RunKey;
use tokio::time::{Instant, MissedTickBehavior};

use super::PERIOD;
use crate::replica::Replica;
use crate::state::NO_USE_FOR_PLAN;

/// To one shard at a time.
const BATCH: usize = 1_000;
const PATIENCE: Duration = Duration::from_secs(2);

struct Trip {
    from: RunKey,
    to: RunKey,
    message: OutboxMessage,
}

/// Where slots have gone, by a shard's own word. The table lags, the more so while the first shard
/// is down.
type Redirects = Vec<(Slot, ShardId)>;

/// One batch is under way to each shard, so a shard that is down holds up no other.
pub(super) async fn run(replica: &Replica) {
    let mut looks = tokio::time::interval(PERIOD);
    looks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let (mut under_way, mut busy) = (FuturesUnordered::new(), HashSet::default());
    let mut redirects = HashMap::default();
    loop {
        tokio::select! {
            _ = looks.tick() => {}
            Some((shard, result)) = under_way.next() => {
                busy.remove(&shard);
                match result {
                    Ok::<Redirects, CallError>(found) => redirects.extend(found),
                    Err(status) => {
                        tracing::debug!(duty = "messages", cause = status.to_string(), "will try again");
                        // The shard may have left the ring since it was named.
                        redirects.retain(|_, to| *to != shard);
                    }
                }
                continue;
            }
        }
        for (shard, trips) in due(replica, &busy, &redirects) {
            busy.insert(shard);
            under_way.push(async move { (shard, make(replica, shard, trips).await) });
        }
    }
}

fn due(
    replica: &Replica,
    busy: &HashSet<ShardId>,
    redirects: &HashMap<Slot, ShardId>,
) -> BTreeMap<ShardId, Vec<Trip>> {
    let mut batches = BTreeMap::<_, Vec<_>>::new();
    // A restore puts the timetable in last. Until then a run that is absent may be yet to come.
    let Catalog { topology, timetable } = replica.cluster.catalog.get();
    let topology = topology.filter(|_| {
        timetable.version > 0 && !railstock_net::Env::default().is_planted("deliver-no-messages")
    });
    let Some(topology) = topology else { return batches };
    let now = replica.now();
    for (from, message) in replica.state().outbox(now) {
        let Ok(to) = RunKey::from_wire(message.destination()) else { continue };
        let slot = Slot::of(to);
        let redirected = redirects.get(&slot).filter(|shard| topology.shard(**shard).is_some());
        let shard = redirected.copied().unwrap_or_else(|| topology.owner(slot));
        if !busy.contains(&shard) {
            let batch = batches.entry(shard).or_default();
            batch.extend((batch.len() < BATCH).then_some(Trip { from, to, message }));
        }
    }
    batches
}

async fn make(replica: &Replica, shard: ShardId, trips: Vec<Trip>) -> Result<Redirects, CallError> {
    railstock_net::Env::default().crash_point("message-due");
    let writes = trips.iter().map(|trip| write_to(trip.to, question(&trip.message))).collect();
    let command = Kind::Writes(Writes { writes });
    let outcome = replica.cluster.propose(shard, command, Instant::now() + PATIENCE).await?;
    railstock_net::Env::default().crash_point("message-answered");

    let (mut writes, mut redirects) = (Vec::new(), Vec::new());
    for (trip, answer) in trips.iter().zip(outcome.answers) {
        let answer = pb::Answer::decode(answer).map_err(Malformed::from)?;
        match answer.kind {
            Some(Answer::Error(error)) if error == pb::ShardError::NotOwned as i32 => {
                redirects.push((Slot::of(trip.to), ShardId(answer.owner)));
            }
            Some(Answer::Error(_)) | None => {}
            Some(answer) => {
                let sequel = sequel(&trip.message, answer, Time(outcome.now))?;
                writes.extend(sequel.map(|kind| write_to(trip.from, kind)));
            }
        }
    }
    if !writes.is_empty() {
        replica.propose(Kind::Writes(Writes { writes })).await?;
    }
    Ok(redirects)
}

fn question(message: &OutboxMessage) -> write::Kind {
    match message {
        OutboxMessage::Notify { participant, decision, .. } => notify(participant, decision),
        OutboxMessage::Query { participant, lost } => write::Kind::Query(Query {
            coordinator: Some(booking_ref(participant.coordinator)),
            lost: *lost,
        }),
    }
}

/// What the answer means for the run that asked. A participant that is not there counts as told: if it
/// comes later, it will ask.
fn sequel(
    message: &OutboxMessage,
    answer: Answer,
    now: Time,
) -> Result<Option<write::Kind>, Malformed> {
    Ok(match message {
        OutboxMessage::Notify { participant, decision, .. } => {
            Some(write::Kind::Acknowledge(Acknowledge {
                coordinator: Some(booking_ref(participant.coordinator)),
                index: participant.index.into(),
                step: decision.step,
            }))
        }
        OutboxMessage::Query { participant, .. } => {
            let coordinator = match answer {
                Answer::Booking(booking) => booking.links.and_then(|links| links.coordinator),
                _ => None,
            };
            let decision =
                coordinator.map(|coordinator| Decision::from_field(coordinator.decision));
            let decision = decision.transpose()?.unwrap_or(Decision::orphaned(now));
            (decision.step > 0).then(|| notify(participant, &decision))
        }
    })
}

/// It cannot come too late, as it changes nothing that a later step has changed.
fn write_to(run: RunKey, kind: write::Kind) -> Bytes {
    let run = Some(run_ref(run, 0, Time(NO_USE_FOR_PLAN)));
    pb::Write { run, deadline: i64::MAX, kind: Some(kind), ..Default::default() }
        .encode_to_vec()
        .into()
}
