//! Which frames a backup file may have, and in what order.

use foldhash::HashSet;
use prost::Message;
use railstock_proto::api::{BackupSource, BackupSummary};
use railstock_proto::internal::backup_frame::{End, Head, Part, Source};
use railstock_proto::internal::{PlanExport, SlotExport};
use railstock_shard::{SLOTS, Slot};
use railstock_stock::Time;

use crate::ids::hex;
use crate::limits::{BACKUP_PLAN_BYTES, TIMETABLE_BYTES};
use crate::render;
use crate::view::holds_timetable;

/// What a plan takes in memory, beyond its own bytes.
const PLAN_OVERHEAD_BYTES: usize = 128;

/// What the frames so far have held.
#[derive(Default)]
pub(super) struct Contents {
    pub(super) summary: BackupSummary,
    pub(super) plans: HashSet<u64>,
    pub(super) ended: bool,
    begun: bool,
    plan_bytes: usize,
    slots: HashSet<Slot>,
}

type Checked = Result<(), &'static str>;

fn require(condition: bool, otherwise: &'static str) -> Checked {
    if condition { Ok(()) } else { Err(otherwise) }
}

fn source(Source { shard, node, led, clock }: &Source) -> BackupSource {
    let time = (!node.is_empty()).then(|| render::timestamp(Time(*clock)));
    BackupSource { shard: shard.clone(), node: node.clone(), led: *led, time }
}

impl Contents {
    pub(super) fn accept(&mut self, part: &Part) -> Checked {
        require(self.begun != matches!(part, Part::Head(_)), "a file has one head, at its start")?;
        match part {
            Part::Head(head) => self.accept_head(head),
            Part::Plan(plan) => self.accept_plan(plan),
            Part::Slot(slot) => self.accept_slot(slot),
            Part::End(end) => {
                self.ended = true;
                require(*end == self.sums(), "its sums are not those of the slots")
            }
        }
    }

    pub(super) fn sums(&self) -> End {
        End { runs: self.summary.runs, bookings: self.summary.bookings }
    }

    fn accept_head(&mut self, head: &Head) -> Checked {
        let timetable = head.timetable.clone().unwrap_or_default();
        require(head.backup != 0, "it has no id")?;
        require(jiff::Timestamp::from_millisecond(head.clock).is_ok(), "its time is impossible")?;
        require(head.missing_slots.len() <= SLOTS, "it lacks more slots than there are")?;
        require(timetable.data.len() <= TIMETABLE_BYTES, "its timetable is too large")?;
        require(
            holds_timetable(&timetable) || timetable.data.is_empty(),
            "its timetable has no version",
        )?;
        self.begun = true;
        self.summary = BackupSummary {
            id: hex(head.backup),
            cluster_id: hex(head.cluster_id),
            time: Some(render::timestamp(Time(head.clock))),
            timetable_version: timetable.version,
            sources: head.sources.iter().map(source).collect(),
            missing_slots: head.missing_slots.len() as u32,
            ..BackupSummary::default()
        };
        Ok(())
    }

    fn accept_plan(&mut self, plan: &PlanExport) -> Checked {
        self.plan_bytes += plan.encoded_len() + PLAN_OVERHEAD_BYTES;
        require(self.plan_bytes <= BACKUP_PLAN_BYTES, "the plans are over 1 GiB")?;
        require(plan.record.is_some(), "its plan is empty")?;
        require(self.plans.insert(plan.hash), "its plan came before")
    }

    fn accept_slot(&mut self, export: &SlotExport) -> Checked {
        let slot = Slot::new(export.slot).ok_or("there is no such slot")?;
        require(self.slots.insert(slot), "its slot came before")?;
        self.summary.runs = self.summary.runs.saturating_add(export.runs);
        self.summary.bookings = self.summary.bookings.saturating_add(export.bookings);
        let planned = export.plan_hashes.iter().all(|hash| self.plans.contains(hash));
        require(planned, "a plan that it names is missing")
    }
}
