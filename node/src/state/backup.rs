//! A shard's part in a backup and in a restore.
//!
//! A backup pauses writes on every shard before it exports any, so there is one instant at which
//! all of them are as they were exported.

use std::io;
use std::iter::Peekable;

use prost::Message;
use railstock_proto::internal as pb;
use railstock_proto::internal::Ownership;
use railstock_proto::internal::command::Adopt;
use railstock_proto::internal::export_response::{Head, Part};
use railstock_stock::Time;

use super::key::{self, Key};
use super::{Declined, State, refused};
use crate::error::corrupt;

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
    pub(crate) fn export(
        &self,
        backup: u64,
    ) -> Option<impl Iterator<Item = io::Result<Part>> + use<>> {
        self.paused_for().filter(|paused_for| *paused_for == backup && self.outgoing.is_none())?;
        let owned: Vec<_> = self.slots.owned().collect();
        let head = Head {
            clock: self.clock.0,
            version: self.version.to_wire(),
            slots: owned.iter().map(|slot| slot.number().into()).collect(),
            timetable: self.catalog.topology.is_some().then(|| self.catalog.timetable.clone()),
        };
        let mut records = self.image_of_runs().into_records().peekable();
        let version = self.version_record();
        let parts = std::iter::from_fn(move || next_part(&mut records, &version).transpose());
        Some([Ok(Part::Head(head))].into_iter().chain(parts))
    }

    pub(super) fn adopt(&mut self, adopt: Adopt) -> Result<(), Declined> {
        let unpacked = self.unpack(adopt.runs.unwrap_or_default())?;
        if unpacked.slots().any(|slot| self.slots.ownership(slot) != Ownership::Owned) {
            return Err(refused("the shard does not own the slot of a run"));
        }
        for (key, open) in unpacked.runs {
            // A late duplicate must not undo what has been sold or deleted since.
            if self.runs.tiers.head(key)?.is_none() && !self.runs.was_deleted(key) {
                self.runs.insert(key, open);
            }
        }
        for (slot, deleted) in unpacked.deleted {
            self.runs.note_deleted(slot, deleted, Time(adopt.clock));
        }
        self.clock = self.clock.max(Time(adopt.clock));
        Ok(())
    }
}

/// Takes a plan's record, or all those of a slot.
fn next_part(
    records: &mut Peekable<impl Iterator<Item = io::Result<pb::Record>>>,
    version: &Option<pb::Record>,
) -> io::Result<Option<Part>> {
    let Some(first) = records.next().transpose()? else { return Ok(None) };
    let slot = match Key::decode(&first.key).map_err(corrupt)? {
        Key::Plan(hash) => {
            return Ok(Some(Part::Plan(pb::PlanExport { hash, record: Some(first) })));
        }
        key => key.slot().ok_or_else(|| corrupt("a record is of no slot"))?,
    };
    let last = *Key::of_slot(slot).end();
    let rest =
        std::iter::from_fn(|| records.next_if(|it| !matches!(it, Ok(it) if *it.key > last[..])));
    let mut export = pb::SlotExport { slot: slot.number().into(), ..Default::default() };
    export.records.extend(version.clone());
    for record in [Ok(first)].into_iter().chain(rest) {
        let record = record?;
        if let Ok(Key::Run(_, key::Part::Head)) = Key::decode(&record.key) {
            let head = pb::RunRecord::decode(&*record.value).map_err(corrupt)?;
            export.plan_hashes.push(head.plan_hash);
            export.runs += 1;
            export.bookings += u64::from(head.bookings);
        }
        export.records.push(record);
    }
    export.plan_hashes.sort_unstable();
    export.plan_hashes.dedup();
    Ok(Some(Part::Slot(export)))
}
