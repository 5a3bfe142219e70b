//! A shard's part of a backup: a head, then each plan, then the records of each slot together, so
//! that a restore can send a slot to whichever shard then owns it.

use std::iter::Peekable;

use prost::Message;
use railstock_proto::internal as pb;
use railstock_proto::internal::Ownership::{Frozen, Owned};
use railstock_proto::internal::export_response::{Head, Part};
use railstock_stock::Version;

use super::save::{Selection, version_value};
use crate::convert::Malformed;
use crate::key::{self, Key};
use crate::state::{Runs, Shard};

pub struct Export(Head);

impl Export {
    /// Also gives the records to read for it.
    pub fn new(shard: &Shard, runs: &dyn Runs) -> (Export, Selection) {
        let is_here = |it: &pb::SlotRecord| matches!(it.ownership(), Owned | Frozen);
        let here = (0..).zip(shard.slots()).filter(|(_, record)| is_here(record));
        let (slots, last_moves) = here.map(|(slot, record)| (slot, record.last_move)).unzip();
        let catalog = shard.catalog();
        let head = Head {
            clock: shard.runs_time(shard.clock.now).0,
            leapt_millis: shard.clock.leapt_millis,
            version: shard.version.to_wire(),
            slots,
            last_moves,
            timetable: catalog.topology.is_some().then(|| catalog.timetable.clone()),
        };
        (Export(head), Selection::all_runs(shard, runs))
    }

    /// `records` are those of the selection, in key order.
    pub fn into_parts<E: From<Malformed>>(
        self,
        records: impl Iterator<Item = Result<pb::Record, E>>,
    ) -> impl Iterator<Item = Result<Part, E>> {
        let (version, mut records) = (Version::from_wire(self.0.version), records.peekable());
        let parts = std::iter::from_fn(move || next_part(&mut records, version).transpose());
        [Ok(Part::Head(self.0))].into_iter().chain(parts)
    }
}

/// Takes a plan's record, or all those of a slot.
fn next_part<E: From<Malformed>>(
    records: &mut Peekable<impl Iterator<Item = Result<pb::Record, E>>>,
    version: Version,
) -> Result<Option<Part>, E> {
    let Some(first) = records.next().transpose()? else { return Ok(None) };
    let slot = match Key::decode(&first.key)? {
        Key::Plan(hash) => {
            return Ok(Some(Part::Plan(pb::PlanExport { hash, record: Some(first) })));
        }
        key => key.slot().ok_or_else(|| Malformed::new("a record is of no slot"))?,
    };
    let last = *Key::of_slot(slot).end();
    let rest =
        std::iter::from_fn(|| records.next_if(|it| !matches!(it, Ok(it) if *it.key > last[..])));
    let mut export = pb::SlotExport { slot: slot.number().into(), ..Default::default() };
    let key = Key::Version.encode().to_vec().into();
    export.records.extend(version_value(version).map(|value| pb::Record { key, value }));
    for record in [Ok(first)].into_iter().chain(rest) {
        let record = record?;
        if let Ok(Key::Run(_, key::Part::Head)) = Key::decode(&record.key) {
            let head = pb::RunRecord::decode(&*record.value).map_err(Malformed::from)?;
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
