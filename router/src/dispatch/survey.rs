//! Puts one question to the leader of every shard, until the answers cover every slot.

use futures::future::join_all;
use railstock_net::{CallError, NodeClient, Retry, ShardClient};
use railstock_proto::internal as pb;
use railstock_shard::{SLOTS, ShardId, Slot};
use tokio::time::Instant;
use tonic::{Response, Status};

use crate::failure::{Outcome, Reason};

/// What one answer is complete for.
pub(super) struct Coverage {
    pub(super) slots: Vec<u32>,
    /// The shard owns further slots, for which it cannot answer yet.
    pub(super) is_indexing: bool,
}

/// `take` is given each answer. A shard may be asked several times, since a move hides its slots
/// from both of its shards for a moment.
pub(super) async fn survey<T, F>(
    client: &ShardClient,
    deadline: Instant,
    ask: impl Fn(NodeClient, Option<pb::Recipient>) -> F,
    mut take: impl FnMut(T) -> Outcome<Coverage>,
) -> Outcome<()>
where
    F: Future<Output = Result<Response<T>, Status>>,
{
    let mut retry = Retry::until(&client.env, deadline);
    let (mut covered, mut indexing) = (vec![false; SLOTS], None);
    while covered.contains(&false) {
        if !retry.pause().await {
            return Err(Reason::Unavailable.because(match indexing {
                Some(shard) => format!("shard {shard} is still indexing its bookings"),
                None => "some runs are moving between shards".to_owned(),
            }));
        }
        let topology = client.topology();
        let shards: Vec<_> = topology.iter().flat_map(|topology| topology.serving()).collect();
        let answers: Vec<_> =
            shards.iter().map(|it| client.on_leader(ShardId(it.id), deadline, &ask)).collect();
        let (mut silent, mut cause) = (Vec::new(), None);
        indexing = None;
        for (shard, answer) in shards.iter().zip(join_all(answers).await) {
            match answer {
                Ok(answer) => {
                    let Coverage { slots, is_indexing } = take(answer)?;
                    slots
                        .into_iter()
                        .filter_map(Slot::new)
                        .for_each(|it| covered[it.index()] = true);
                    indexing = indexing.or(is_indexing.then(|| shard.name.clone()));
                }
                Err(CallError::Unsupported(_)) => {
                    let name = &shard.name;
                    return Err(Reason::UpgradePending.because(format_args!(
                        "shard {name} is led by a release that lacks this call; upgrade every node"
                    )));
                }
                Err(error) => {
                    silent.push(shard.name.as_str());
                    cause = Some(error);
                }
            }
        }
        if let Some(cause) = cause {
            let shards = silent.join(", shard ");
            return Err(Reason::Unavailable
                .because(format_args!("shard {shards} did not answer ({cause})")));
        }
    }
    Ok(())
}
