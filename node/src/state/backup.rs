//! A shard's part in a backup and in a restore.
//!
//! A backup pauses writes on every shard before it exports any, so there is one instant at which
//! all of them are as they were exported.

use std::collections::BTreeSet;

use railstock_cluster::Slot;
use railstock_proto::internal as pb;
use railstock_proto::internal::Tenure;
use railstock_proto::internal::command::Adopt;
use railstock_proto::internal::export_response::{Head, Part};
use railstock_stock::Time;

use super::key::Key;
use super::{Declined, State, refused};

/// Far more backups than can run while one of them has a message in flight.
const RESUMED_KEPT: usize = 256;

impl State {
    pub(super) fn pause_writes(&mut self, backup: u64) -> Result<(), Declined> {
        // A late duplicate would hide the writes that came in between.
        if self.resumed.contains(&backup) {
            return Err(refused("that backup's pause has ended"));
        }
        if *self.paused_for.get_or_insert(backup) != backup {
            return Err(Declined::Busy);
        }
        self.wait_for_moves()
    }

    pub(super) fn resume_writes(&mut self, backup: u64) {
        self.paused_for.take_if(|paused_for| *paused_for == backup);
        if !self.resumed.contains(&backup) {
            self.resumed.push(backup);
            self.resumed.drain(..self.resumed.len().saturating_sub(RESUMED_KEPT));
        }
    }

    pub(crate) fn paused_for(&self) -> Option<u64> {
        self.paused_for
    }

    /// The state as it is now, encoded as it is read. `None` unless it is paused for `backup`.
    pub(crate) fn export(&self, backup: u64) -> Option<impl Iterator<Item = Part> + use<>> {
        self.paused_for().filter(|paused_for| *paused_for == backup && self.outgoing.is_none())?;
        let owned: Vec<_> = self.slots.owned().collect();
        let head = Head {
            clock: self.clock.0,
            slots: owned.iter().map(|slot| slot.number().into()).collect(),
            timetable: self.catalog.topology.is_some().then(|| self.catalog.timetable.clone()),
        };

        let (mut all_plans, mut slots) = (BTreeSet::new(), Vec::new());
        for slot in owned {
            let runs = || self.runs.in_slot(slot);
            let plans: BTreeSet<_> = runs().map(|(_, open)| open.plan_hash).collect();
            let export = pb::SlotExport {
                slot: slot.number().into(),
                plan_hashes: plans.iter().copied().collect(),
                records: Vec::new(),
                runs: runs().count() as u64,
                bookings: runs().map(|(_, open)| open.run.booking_count() as u64).sum(),
            };
            if export.runs > 0 {
                slots.push((export, self.image_of(runs().flat_map(|(key, open)| open.keys(key)))));
                all_plans.extend(plans);
            }
        }
        // A plan's key sorts as its hash does.
        let records = self.image_of(all_plans.iter().copied().map(Key::Plan)).into_records();
        let plans = all_plans.into_iter().zip(records);
        let plans =
            plans.map(|(hash, record)| Part::Plan(pb::PlanExport { hash, record: Some(record) }));
        let slots = slots.into_iter().map(|(export, image)| {
            Part::Slot(pb::SlotExport { records: image.into_records().collect(), ..export })
        });
        Some([Part::Head(head)].into_iter().chain(plans).chain(slots))
    }

    pub(super) fn adopt(&mut self, adopt: Adopt) -> Result<(), Declined> {
        let runs = self.unpack(adopt.runs.unwrap_or_default())?;
        if runs.iter().any(|(key, _)| self.slots.tenure(Slot::of(*key)) != Tenure::Owned) {
            return Err(refused("the shard does not own the slot of a run"));
        }
        for (key, open) in runs {
            // A late duplicate must not undo what has been sold since.
            if self.runs.get(key).is_none() {
                self.runs.insert(key, open);
            }
        }
        self.clock = self.clock.max(Time(adopt.clock));
        Ok(())
    }
}
