//! Pinning a replica's state for a backup.

use std::collections::BTreeMap;
use std::io;

use railstock_net::{CallError, Env};
use railstock_proto::internal as pb;
use railstock_proto::internal::command::Kind;
use railstock_shard::records::Export;
use railstock_shard::{Command, Version};
use railstock_store::Checkpoint;

use crate::raft::Log;
use crate::replica::Replica;
use crate::state::{Image, State, needs_later_release};

pub(super) async fn pin(
    replica: &Replica,
    pb::ExportRequest { recipient, backup, supported_version }: pb::ExportRequest,
) -> Result<(Export, Image), CallError> {
    replica.identity.check(recipient)?;
    let pin = |state: &State| {
        let version = state.shard.version();
        if Version::from_wire(supported_version) < version {
            let why = format!("it has version {version}; upgrade this router to back it up");
            return Err(CallError::Refused(why));
        }
        let (export, selection) = Export::new(&state.shard, &state.cache);
        Ok((export, Image::new(state, selection)))
    };
    if backup == 0 {
        let (env, log) = (replica.env.clone(), replica.log.clone());
        let checkpoint = replica.machine.read().checkpoint.clone();
        return pin(&replica.blocking(move || at_end_of_log(&env, checkpoint, &log)).await?);
    }
    replica.read_index().await?;
    let pinned = {
        let state = replica.machine.read();
        if !state.shard.is_cut_for(backup) {
            return Err(CallError::Refused("writes are no longer paused".into()));
        }
        pin(&state)?
    };
    // The cut is taken, and stands even if this fails. The leader's own timer would resume them.
    replica.propose(Kind::ResumeWrites(backup)).await.ok();
    Ok(pinned)
}

/// Applies the whole log to a state of its own. Without a leader a replica cannot tell which entries
/// were committed, and its last ones may be acknowledged sales. It blocks, and writes nothing.
fn at_end_of_log(env: &Env, checkpoint: Checkpoint, log: &Log) -> io::Result<State> {
    let mut state = State::open(env, checkpoint)?;
    let commands = log.commands_after(state.shard.position.applied.map(|id| id.index));
    for stamped in commands.ok_or_else(|| io::Error::other("a checkpoint has just been taken"))? {
        let command = Command::decode(stamped.command).map_err(needs_later_release)?;
        let missing = state.missing(stamped.time, &command, &BTreeMap::new()).into_iter();
        let loaded = missing.map(|stored| stored.load().map(|it| (it.from.key, it.run)));
        state.apply(stamped.time, command, loaded.collect::<io::Result<_>>()?)?;
    }
    Ok(state)
}
