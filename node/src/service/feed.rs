//! Serving the shard's feed. A reader asks for each piece, so a slow one costs the node nothing.

use std::time::Duration;

use prost::Message;
use railstock_net::CallError;
use railstock_proto::internal as pb;
use railstock_shard::ENTRY_BYTES;
use railstock_shard::convert::ToWire;

use crate::replica::Replica;

/// How long a reader that is at the end is kept waiting for news.
const FEED_WAIT: Duration = Duration::from_secs(1);

fn forgotten() -> CallError {
    CallError::Expired("the shard no longer has the events that follow it".into())
}

pub(super) async fn read_feed(
    replica: &Replica,
    request: pb::ReadFeedRequest,
) -> Result<pb::ReadFeedResponse, CallError> {
    replica.identity.check(request.recipient)?;
    replica.read_index().await?;
    let now = replica.now();
    let position = replica.shard().feed().position(request.from, now).ok_or_else(forgotten)?;
    let mut response = pb::ReadFeedResponse { position, ..Default::default() };
    if let Some(pb::read_feed_request::From::Position(_)) = request.from {
        let mut ends = replica.machine.watch_feed();
        drop(tokio::time::timeout(FEED_WAIT, ends.wait_for(|end| *end > position)).await);
        let (excerpt, checkpoint) = {
            let state = replica.machine.read();
            (state.shard.feed().excerpt(position), state.checkpoint.clone())
        };
        if let Some(excerpt) = excerpt {
            let read = move || excerpt.read(|key| checkpoint.read(&key.encode()));
            response.events = replica.blocking(read).await?;
        }
    }
    Ok(response)
}

pub(super) async fn get_plans(
    replica: &Replica,
    request: pb::GetPlansRequest,
) -> Result<pb::GetPlansResponse, CallError> {
    replica.identity.check(request.recipient)?;
    replica.read_index().await?;
    let (mut plans, mut bytes) = (Vec::new(), 0);
    for hash in request.hashes {
        let plan = replica.shard().plan(hash).ok_or_else(forgotten)?.plan.to_wire();
        bytes += plan.encoded_len();
        plans.push(plan);
        if bytes >= ENTRY_BYTES {
            break;
        }
    }
    Ok(pb::GetPlansResponse { plans })
}
