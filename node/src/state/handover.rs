//! Slots changing shards: freeze at the source, install at the target, release at the source.
//!
//! Each slot remembers the number of the last move that brought it or took it, so a step that is
//! repeated, or that arrives after later moves, changes nothing. From freeze to install nobody
//! serves the slot, so it never has two owners.

use std::io;

use railstock_proto::internal as pb;
use railstock_proto::internal::Ownership;
use railstock_proto::internal::command::Install;
use railstock_stock::Time;

use super::slots::slots_of;
use super::{Declined, Image, State, refused};

impl State {
    /// Done only once the move has been released.
    pub(super) fn freeze(&mut self, r#move: pb::Move) -> Result<(), Declined> {
        let slots = slots_of(&r#move)?;
        if self.slots.have_seen(&slots, r#move.number) {
            return Ok(());
        }
        if self.outgoing.is_none() {
            if !slots.iter().all(|slot| self.slots.ownership(*slot) == Ownership::Owned) {
                return Err(refused("the shard does not own those slots"));
            }
            for slot in slots {
                self.slots.freeze(slot);
                self.runs.stop_timers(slot)?;
            }
            self.outgoing = Some(r#move);
        }
        Err(Declined::Busy)
    }

    /// The move for which slots are frozen, their runs, and the time.
    pub(crate) fn outgoing(&self) -> Option<(pb::Move, io::Result<Image>, Time)> {
        let r#move = self.outgoing.clone()?;
        let image = self.image_of_slots(slots_of(&r#move).ok()?);
        Some((r#move, image, self.clock))
    }

    pub(super) fn install(&mut self, install: Install) -> Result<(), Declined> {
        let r#move = install.r#move.unwrap_or_default();
        let slots = slots_of(&r#move)?;
        let upload = install.runs.unwrap_or_default();
        if self.slots.have_seen(&slots, r#move.number) {
            self.uploads.discard(upload.id);
            return Ok(());
        }
        railstock_net::Env::default().crash_point("handover-installing");
        let unpacked = self.unpack(upload)?;
        if !unpacked.slots().all(|slot| slots.contains(&slot)) {
            return Err(refused("a run is not in the slots that are moving"));
        }
        for (key, open) in unpacked.runs {
            self.runs.remove(key)?;
            self.runs.insert(key, open);
        }
        for (slot, deleted) in unpacked.deleted {
            self.runs.note_deleted(slot, deleted, Time(install.clock));
        }
        for slot in slots {
            self.slots.settle(slot, Ownership::Owned, &r#move);
        }
        self.clock = self.clock.max(Time(install.clock));
        Ok(())
    }

    pub(super) fn release(&mut self, number: u64) -> Result<(), Declined> {
        let Some(r#move) = self.outgoing.take_if(|r#move| r#move.number == number) else {
            return Ok(());
        };
        for slot in slots_of(&r#move)? {
            self.slots.settle(slot, Ownership::Elsewhere, &r#move);
            self.runs.clear_slot(slot)?;
        }
        Ok(())
    }

    /// For each slot, about how much a hand-over would send.
    pub(crate) fn slot_weights(&self) -> Vec<u64> {
        self.runs.index.slot_bytes.clone()
    }
}
