//! Sending something large to a shard, in log entries small enough not to delay its sales.

use bytes::Bytes;
use railstock_proto::internal as pb;
use tokio::time::Instant;
use tonic::Status;
use xxhash_rust::xxh3::xxh3_64;

use crate::{Cluster, ShardId};

/// The most that one log entry may hold.
pub const ENTRY_BYTES: usize = 1 << 20;

/// Leaves room for the command around a piece.
const PIECE_BYTES: usize = ENTRY_BYTES - (64 << 10);

impl Cluster {
    /// Stages all but the last piece of `data`. The upload goes in the command that is to use it.
    /// Each piece has as long as `deadline` gives the first, so that no size is too slow to send.
    pub async fn stage(
        &self,
        shard: ShardId,
        mut data: Bytes,
        deadline: Instant,
    ) -> Result<pb::Upload, Status> {
        let id = xxh3_64(&data);
        let patience = deadline.saturating_duration_since(Instant::now());
        let mut staged = 0;
        while data.len() > PIECE_BYTES {
            let piece = data.split_to(PIECE_BYTES);
            let stage = pb::command::Stage { upload: id, index: staged, piece };
            self.commit(shard, pb::command::Kind::Stage(stage), Instant::now() + patience).await?;
            staged += 1;
        }
        Ok(pb::Upload { id, staged, rest: data })
    }
}
