//! The leader delivers its runs' outbox messages: a coordinator's decision to its participants, and
//! the query of a participant that is in doubt to its coordinator. A message stays in its run until
//! the answer is in the log, so a failure of any kind only means that it is sent again.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use foldhash::HashSet;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use prost::Message;
use railstock_net::{CallError, Redirects};
use railstock_proto::internal as pb;
use railstock_proto::internal::answer::Kind as Answer;
use railstock_proto::internal::command::{Kind, Writes};
use railstock_proto::internal::write::{self, Acknowledge, Query};
use railstock_shard::convert::{FromWire, Malformed, ToWire, booking_ref, notify};
use railstock_shard::{NamedRun, ShardId, Slot};
use railstock_stock::{Booking, Decision, OutboxMessage, Time};
use railstock_timetable::RunKey;
use railstock_wire::Record;
use tokio::time::{Instant, MissedTickBehavior};

use crate::replica::Replica;

const PERIOD: Duration = Duration::from_millis(50);
/// How many messages go to one shard at a time.
const BATCH: usize = 1_000;
const TIMEOUT: Duration = Duration::from_secs(2);

struct Delivery {
    from: RunKey,
    to: RunKey,
    message: OutboxMessage,
}

/// Slots that have moved, with the shard that each went to.
type Moved = Vec<(Slot, ShardId)>;

/// One batch is under way to each shard, so a shard that is down holds up no other.
pub(super) async fn run(replica: &Replica) {
    let mut looks = tokio::time::interval(PERIOD);
    looks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let (mut under_way, mut busy) = (FuturesUnordered::new(), HashSet::default());
    let mut redirects = Redirects::default();
    loop {
        tokio::select! {
            _ = looks.tick() => {}
            Some((shard, result)) = under_way.next() => {
                busy.remove(&shard);
                match result {
                    Ok::<Moved, CallError>(moved) => moved.into_iter().for_each(|(slot, to)| redirects.learn(slot, to)),
                    Err(error) => {
                        tracing::debug!(task = "outbox", cause = error.to_string(), "will try again");
                        redirects.forget(shard);
                    }
                }
                continue;
            }
        }
        for (shard, deliveries) in due(replica, &busy, &redirects) {
            busy.insert(shard);
            under_way.push(async move { (shard, deliver(replica, shard, deliveries).await) });
        }
    }
}

fn due(
    replica: &Replica,
    busy: &HashSet<ShardId>,
    redirects: &Redirects,
) -> BTreeMap<ShardId, Vec<Delivery>> {
    let mut batches = BTreeMap::<_, Vec<_>>::new();
    // A restore puts the timetable in last. Until then a run that is absent may be yet to come.
    let catalog = replica.cluster.catalog.get();
    let may_send = catalog.has_timetable() && !replica.env.is_planted("deliver-no-messages");
    let Some(topology) = catalog.topology.filter(|_| may_send) else { return batches };
    let (now, state) = (replica.now(), replica.machine.read());
    for (from, message) in state.shard.outbox(&state.cache, now) {
        let Ok(to) = RunKey::from_wire(message.destination()) else { continue };
        let shard = redirects.owner(&topology, Slot::of(to));
        if !busy.contains(&shard) {
            let batch = batches.entry(shard).or_default();
            batch.extend((batch.len() < BATCH).then_some(Delivery { from, to, message }));
        }
    }
    batches
}

async fn deliver(
    replica: &Replica,
    shard: ShardId,
    deliveries: Vec<Delivery>,
) -> Result<Moved, CallError> {
    replica.env.crash_point("message-due");
    let writes = deliveries
        .iter()
        .map(|delivery| write_to(delivery.to, question(&delivery.message)))
        .collect();
    let command = Kind::Writes(Writes { writes });
    let outcome = replica.cluster.propose(shard, command, Instant::now() + TIMEOUT).await?;
    replica.env.crash_point("message-answered");

    let (mut writes, mut redirects) = (Vec::new(), Vec::new());
    for (delivery, answer) in deliveries.iter().zip(outcome.answers) {
        let answer = pb::Answer::decode(answer).map_err(Malformed::from)?;
        match answer.kind {
            Some(Answer::Error(error)) if error == pb::ShardError::NotOwned as i32 => {
                redirects.push((Slot::of(delivery.to), ShardId(answer.owner)));
            }
            Some(Answer::Error(_)) | None => {}
            Some(answer) => {
                let sequel = sequel(&delivery.message, answer, Time(outcome.now))?;
                writes.extend(sequel.map(|kind| write_to(delivery.from, kind)));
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
        OutboxMessage::Query { participant, lost, ready } => write::Kind::Query(Query {
            coordinator: Some(booking_ref(participant.coordinator)),
            lost: *lost,
            ready: if *ready { participant.index.into() } else { 0 },
        }),
    }
}

/// What the answer means for the run that asked. A participant that is not there counts as
/// notified, since it will query if it comes later.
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
            let decision = match answer {
                Answer::Booking(record) => {
                    Booking::read(&record)?.coordinator().map(|it| it.decision)
                }
                _ => None,
            };
            let decision = decision.unwrap_or(Decision::orphaned(now));
            (decision.step > 0).then(|| notify(participant, &decision))
        }
    })
}

/// Such a write has no deadline, as it changes nothing that a later step has changed.
fn write_to(run: RunKey, kind: write::Kind) -> Bytes {
    let run = Some(NamedRun::by_key(run).to_wire());
    pb::Write { run, deadline: i64::MAX, kind: Some(kind), ..Default::default() }
        .encode_to_vec()
        .into()
}
