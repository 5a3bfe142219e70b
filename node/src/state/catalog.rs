//! Changes to the catalog, which only the first shard holds.

use std::sync::Arc;

use railstock_proto::internal as pb;
use railstock_proto::internal::ShardState;
use railstock_proto::internal::command::{AddShard, EndMove, PutTimetable, SetMembers};
use railstock_shard::{ShardId, Topology, check_shard_name, new_shard};
use xxhash_rust::xxh3::xxh3_64;

use super::slots::slots_of;
use super::{Declined, State, refused};

/// Shards that are not drained.
const SHARDS: usize = 256;

fn shard_mut(topology: &mut pb::Topology, id: u32) -> Result<&mut pb::Shard, Declined> {
    topology.shards.iter_mut().find(|shard| shard.id == id).ok_or(refused("there is no such shard"))
}

impl State {
    pub(super) fn topology(&self) -> Result<&Arc<Topology>, Declined> {
        self.catalog.topology.as_ref().ok_or(refused("only the first shard holds the catalog"))
    }

    /// Makes a new version, unless the edit fails or changes nothing.
    fn edit_topology(
        &mut self,
        edit: impl FnOnce(&mut pb::Topology) -> Result<(), Declined>,
    ) -> Result<(), Declined> {
        let old = self.topology()?;
        let mut new = old.to_wire();
        edit(&mut new)?;
        for shard in new.shards.iter_mut().filter(|shard| shard.state() == ShardState::Draining) {
            if !new.owners.contains(&shard.id) && !new.moves.iter().any(|m| m.target == shard.id) {
                shard.set_state(ShardState::Drained);
            }
        }
        if new != ***old {
            new.version += 1;
            self.catalog.topology = Some(Arc::new(new.try_into()?));
        }
        Ok(())
    }

    pub(super) fn put_timetable(&mut self, put: PutTimetable) -> Result<(), Declined> {
        let upload = put.timetable.unwrap_or_default();
        let (current, restoring) = (&self.catalog.timetable, self.topology()?.restoring);
        if restoring == 0 && xxh3_64(&current.data) == upload.id {
            self.uploads.discard(upload.id);
            return Ok(());
        }
        if restoring != put.restored {
            return Err(refused("a restore has begun; run it again to finish it"));
        }
        // Train ids were chosen against the version that the import began from.
        if current.version != put.replaces {
            self.uploads.discard(upload.id);
            return Err(refused("another import came first; import again"));
        }
        let data = self.uploads.take(upload)?;
        if !data.is_empty() {
            self.catalog.timetable = pb::TimetableFile { version: put.replaces + 1, data };
            self.timetable_changed = true;
        }
        self.edit_topology(|topology| {
            topology.restoring = 0;
            Ok(())
        })
    }

    pub(super) fn begin_restore(&mut self, backup: u64) -> Result<(), Declined> {
        if self.catalog.timetable.version > 0 {
            return Err(refused("this cluster has a timetable; restore into a newly founded one"));
        }
        self.edit_topology(|topology| match std::mem::replace(&mut topology.restoring, backup) {
            earlier if earlier == 0 || earlier == backup => Ok(()),
            _ => {
                Err(refused("the restore of another backup has begun; finish that, or start anew"))
            }
        })?;
        self.wait_for_moves()
    }

    pub(super) fn wait_for_moves(&self) -> Result<(), Declined> {
        let moving = self.catalog.topology.as_ref().is_some_and(|t| !t.moves.is_empty());
        if moving { Err(Declined::Busy) } else { Ok(()) }
    }

    pub(super) fn set_members(&mut self, set: SetMembers) -> Result<(), Declined> {
        self.edit_topology(|topology| {
            shard_mut(topology, set.shard)?.members = set.members;
            Ok(())
        })
    }

    pub(super) fn add_shard(
        &mut self,
        AddShard { name, founders }: AddShard,
    ) -> Result<(), Declined> {
        check_shard_name(&name)?;
        let topology = self.topology()?;
        let mut known = topology.shards.iter().flat_map(|shard| &shard.founders);
        if topology.shard_named(&name).is_some()
            || known.any(|k| founders.iter().any(|f| f.id == k.id))
        {
            return Ok(());
        }
        if topology.serving().count() >= SHARDS || ![1, 3, 5].contains(&founders.len()) {
            return Err(refused("a cluster has at most 256 shards, of 1, 3 or 5 nodes"));
        }
        self.edit_topology(|topology| {
            let id = topology.shards.iter().map(|shard| shard.id).max().unwrap_or(0) + 1;
            topology.shards.push(new_shard(ShardId(id), &name, founders));
            Ok(())
        })
    }

    pub(super) fn drain(&mut self, shard: u32) -> Result<(), Declined> {
        if ShardId(shard) == ShardId::FIRST {
            return Err(refused("the first shard holds the catalog, and cannot be drained"));
        }
        self.edit_topology(|topology| {
            let shard = shard_mut(topology, shard)?;
            if shard.state() == ShardState::Active {
                shard.set_state(ShardState::Draining);
            }
            Ok(())
        })
    }

    /// Gives the move its number. A shard takes part in one move at a time.
    pub(super) fn begin_move(&mut self, r#move: pb::Move) -> Result<(), Declined> {
        let topology = self.topology()?;
        let (source, target) = (ShardId(r#move.source), ShardId(r#move.target));
        let involved = |id| [source.0, target.0].contains(&id);
        let busy = topology.moves.iter().any(|m| involved(m.source) || involved(m.target));
        if busy || self.paused_for.is_some() || topology.restoring != 0 {
            return Err(Declined::Busy);
        }
        let wanted =
            topology.shard(target).is_some_and(|shard| shard.state() == ShardState::Active);
        let owned = slots_of(&r#move)?.iter().all(|slot| topology.owner(*slot) == source);
        if !wanted || !owned || source == target {
            return Err(refused("the move was planned from an old table"));
        }
        self.edit_topology(|topology| {
            topology.last_move += 1;
            topology.moves.push(pb::Move { number: topology.last_move, ..r#move });
            Ok(())
        })
    }

    pub(super) fn end_move(&mut self, end: EndMove) -> Result<(), Declined> {
        self.edit_topology(|topology| {
            let ended = topology.moves.extract_if(.., |it| it.number == end.number).next();
            if let Some(ended) = ended {
                shard_mut(topology, ended.source)?.feed_end = end.feed_end;
                for slot in slots_of(&ended)? {
                    topology.owners[slot.index()] = ended.target;
                }
            }
            Ok(())
        })
    }
}
