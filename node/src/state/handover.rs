//! Slots changing shards: freeze at the source, install at the target, release at the source.
//!
//! Each slot remembers the number of the last move that brought it or took it, so a step that is
//! repeated, or that arrives after later moves, changes nothing. From freeze to install nobody
//! serves the slot, so it never has two owners.

use prost::Message;
use railstock_cluster::Slot;
use railstock_proto::internal as pb;
use railstock_proto::internal::Tenure;
use railstock_proto::internal::command::Install;
use railstock_stock::Time;
use railstock_timetable::RunKey;

use super::runs::OpenRun;
use super::slots::slots_of;
use super::{Declined, Image, Loader, State, refused};
use railstock_cluster::faults::crash_point;

impl State {
    /// Done only once the move has been released.
    pub(super) fn freeze(&mut self, r#move: pb::Move) -> Result<(), Declined> {
        let slots = slots_of(&r#move)?;
        if self.slots.have_seen(&slots, r#move.number) {
            return Ok(());
        }
        if self.outgoing.is_none() {
            if !slots.iter().all(|slot| self.slots.tenure(*slot) == Tenure::Owned) {
                return Err(refused("the shard does not own those slots"));
            }
            for slot in slots {
                self.slots.freeze(slot);
                self.runs.stop_timers(slot);
            }
            self.outgoing = Some(r#move);
        }
        Err(Declined::Busy)
    }

    /// The move for which slots are frozen, their runs, and the time.
    pub(crate) fn outgoing(&self) -> Option<(pb::Move, Image, Time)> {
        let r#move = self.outgoing.clone()?;
        let image = self.image_of_slots(slots_of(&r#move).ok()?);
        Some((r#move, image, self.clock))
    }

    pub(super) fn install(&mut self, install: Install) -> Result<(), Declined> {
        let r#move = install.r#move.unwrap_or_default();
        let slots = slots_of(&r#move)?;
        let parcel = install.runs.unwrap_or_default();
        if self.slots.have_seen(&slots, r#move.number) {
            self.parcels.discard(parcel.id);
            return Ok(());
        }
        crash_point("handover-installing");
        let runs = self.unpack(parcel)?;
        if !runs.iter().all(|(key, _)| slots.contains(&Slot::of(*key))) {
            return Err(refused("a run is not in the slots that are moving"));
        }
        for (key, open) in runs {
            self.runs.insert(key, open);
        }
        for slot in slots {
            self.slots.settle(slot, Tenure::Owned, &r#move);
        }
        self.clock = self.clock.max(Time(install.clock));
        Ok(())
    }

    pub(super) fn release(&mut self, number: u64) -> Result<(), Declined> {
        let Some(r#move) = self.outgoing.take_if(|r#move| r#move.number == number) else {
            return Ok(());
        };
        for slot in slots_of(&r#move)? {
            self.slots.settle(slot, Tenure::Elsewhere, &r#move);
            self.runs.take_slot(slot);
        }
        Ok(())
    }

    pub(super) fn unpack(
        &mut self,
        parcel: pb::Parcel,
    ) -> Result<Vec<(RunKey, OpenRun)>, Declined> {
        let records = pb::Records::decode(self.parcels.take(parcel)?);
        let mut loaded =
            Loader::load(records.map_err(|error| refused(&error.to_string()))?.records)?;
        Ok(Slot::all().flat_map(|slot| loaded.runs.take_slot(slot)).collect())
    }

    /// For each slot, about how much a hand-over would send.
    pub(crate) fn slot_weights(&self) -> Vec<u64> {
        let weight = |open: &OpenRun| {
            2_000 + 150 * open.run.booking_count() as u64 + 60 * open.run.refusal_count() as u64
        };
        Slot::all()
            .map(|slot| self.runs.in_slot(slot).map(|(_, open)| weight(open)).sum())
            .collect()
    }
}
