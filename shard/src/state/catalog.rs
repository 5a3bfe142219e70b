//! Changes to the catalog, which only the first shard holds.

use std::sync::Arc;

use railstock_proto::internal as pb;
use railstock_proto::internal::command::{
    AddShard, EndMove, PutTimetable, Rescue, SetMembers, SetReplicas,
};
use railstock_proto::internal::{RescueStage, ShardState};
use railstock_stock::Version;
use xxhash_rust::xxh3::xxh3_64;

use super::slots::slots_of;
use super::uploads::Uploads;
use crate::catalog::Catalog;
use crate::declined::{Declined, refused};
use crate::ring::ShardId;
use crate::topology::{REPLICAS, Topology, check_shard_name, new_shard, refound};

/// The most shards that a cluster has, apart from drained ones.
const SHARDS: usize = 256;

fn shard_mut(topology: &mut pb::Topology, id: u32) -> Result<&mut pb::Shard, Declined> {
    topology.shards.iter_mut().find(|shard| shard.id == id).ok_or(refused("there is no such shard"))
}

#[derive(Default)]
pub(crate) struct CatalogState {
    pub(crate) current: Catalog,
    /// Whether the next checkpoint must write the timetable.
    pub(crate) timetable_changed: bool,
}

impl CatalogState {
    fn topology(&self) -> Result<&Arc<Topology>, Declined> {
        self.current.topology.as_ref().ok_or(refused("only the first shard holds the catalog"))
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
            self.current.topology = Some(Arc::new(new.try_into()?));
        }
        Ok(())
    }

    pub(crate) fn put_timetable(
        &mut self,
        put: PutTimetable,
        uploads: &mut Uploads,
        version: Version,
    ) -> Result<(), Declined> {
        let upload = put.timetable.unwrap_or_default();
        let (current, restoring) = (&self.current.timetable, self.topology()?.restoring());
        if restoring.is_none() && xxh3_64(&current.data) == upload.id {
            uploads.discard(upload.id);
            return Ok(());
        }
        if restoring.unwrap_or_default() != put.restored {
            return Err(refused("a restore has begun; run it again to finish it"));
        }
        // Train ids were chosen against the version that the import began from.
        if current.version != put.replaces {
            uploads.discard(upload.id);
            return Err(refused("another import came first; import again"));
        }
        let data = uploads.take(upload)?;
        if !data.is_empty() {
            let restored = if version.fences_timetables() { put.restored_version } else { 0 };
            let version = restored.max(put.replaces + 1);
            self.current.timetable = pb::TimetableFile { version, data };
            self.timetable_changed = true;
        }
        self.edit_topology(|topology| {
            topology.restoring = Default::default();
            Ok(())
        })
    }

    pub(crate) fn begin_restore(&mut self, backup: u64) -> Result<(), Declined> {
        if self.current.has_timetable() {
            return Err(refused("this cluster has a timetable; restore into a newly founded one"));
        }
        if self.topology()?.restoring().is_some_and(|earlier| earlier != backup) {
            return Err(refused(
                "the restore of another backup has begun; finish that, or start anew",
            ));
        }
        self.edit_topology(|topology| {
            topology.restoring = backup;
            Ok(())
        })?;
        self.wait_for_moves()
    }

    pub(crate) fn wait_for_moves(&self) -> Result<(), Declined> {
        let moving = self.current.topology.as_ref().is_some_and(|t| !t.moves.is_empty());
        if moving { Err(Declined::Busy) } else { Ok(()) }
    }

    pub(crate) fn set_members(&mut self, set: SetMembers) -> Result<(), Declined> {
        self.edit_topology(|topology| {
            let shard = shard_mut(topology, set.shard)?;
            if shard.incarnation == set.incarnation {
                shard.members = set.members;
            }
            Ok(())
        })
    }

    pub(crate) fn set_replicas(&mut self, set: SetReplicas) -> Result<(), Declined> {
        if !REPLICAS.contains(&(set.replicas as usize)) {
            return Err(refused("a shard has 1, 3 or 5 replicas"));
        }
        self.edit_topology(|topology| {
            let shard = shard_mut(topology, set.shard)?;
            (shard.replicas, shard.preferred) = (set.replicas, set.preferred);
            Ok(())
        })
    }

    /// Only the step that is next changes anything.
    pub(crate) fn rescue(&mut self, step: Rescue, version: Version) -> Result<(), Declined> {
        self.edit_topology(|topology| {
            let shard = shard_mut(topology, step.shard)?;
            match (step.incarnation.checked_sub(shard.incarnation), shard.rescue(), step.stage()) {
                (Some(1), _, RescueStage::Loading) => {
                    refound(shard, step.founders, step.backup, version)
                }
                (Some(0), RescueStage::Loading, stage @ RescueStage::Suspended)
                | (Some(0), RescueStage::Suspended, stage @ RescueStage::Unspecified) => {
                    shard.set_rescue(stage)
                }
                _ => {}
            }
            Ok(())
        })
    }

    /// The shard starts at the cluster's `version`, so a node that is too old never joins it.
    pub(crate) fn add_shard(
        &mut self,
        AddShard { name, founders, supported_version }: AddShard,
        version: Version,
    ) -> Result<(), Declined> {
        check_shard_name(&name)?;
        let topology = self.topology()?;
        let mut known = topology.shards.iter().flat_map(|shard| &shard.founders);
        if topology.shard_named(&name).is_some()
            || known.any(|k| founders.iter().any(|f| f.id == k.id))
        {
            return Ok(());
        }
        if topology.serving().count() >= SHARDS || !REPLICAS.contains(&founders.len()) {
            return Err(refused("a cluster has at most 256 shards, of 1, 3 or 5 nodes"));
        }
        if Version::from_wire(supported_version) < version {
            return Err(refused("a node does not support the cluster's version"));
        }
        self.edit_topology(|topology| {
            let id = topology.shards.iter().map(|shard| shard.id).max().unwrap_or(0) + 1;
            let shard = new_shard(ShardId(id), &name, founders);
            topology.shards.push(pb::Shard { first_version: version.to_wire(), ..shard });
            Ok(())
        })
    }

    pub(crate) fn drain(&mut self, shard: u32) -> Result<(), Declined> {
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
    pub(crate) fn begin_move(&mut self, r#move: pb::Move, is_paused: bool) -> Result<(), Declined> {
        let topology = self.topology()?;
        let (source, target) = (ShardId(r#move.source), ShardId(r#move.target));
        let involved = |id| [source.0, target.0].contains(&id);
        let busy = topology.moves.iter().any(|m| involved(m.source) || involved(m.target));
        let is_rescuing = [source, target].into_iter().any(|id| topology.is_being_rescued(id));
        if busy || is_paused || is_rescuing || topology.restoring().is_some() {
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

    pub(crate) fn end_move(&mut self, end: EndMove) -> Result<(), Declined> {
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
