//! Building runs from their records. Stock is never stored. It is recounted from the bookings, so a
//! place that was sold twice cannot be loaded.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashMap;
use prost::Message;
use railstock_proto::internal as pb;
use railstock_stock::{
    Demand, History, ListedRefusal, Page, PastUpdate, Plan, RefusalPage, Run, StoredRefusals,
    Version,
};
use railstock_timetable::RunKey;

use crate::convert::{FromWire, Malformed};
use crate::head::Head;
use crate::key::{Key, Part};
use crate::plan::HashedPlan;
use crate::ring::Slot;
use crate::state::passengers::Table;

pub(super) fn plan_from(value: Bytes) -> Result<Arc<Plan>, Malformed> {
    Plan::from_wire(pb::Plan::decode(value)?).map(Arc::new)
}

/// A run whose records are arriving, in key order.
#[derive(Default)]
pub struct Assembly {
    head: Option<Head>,
    pages: Vec<Arc<Page>>,
    refusals: StoredRefusals,
    history: History,
}

impl Assembly {
    pub fn add(&mut self, part: Part, value: Bytes) -> Result<(), Malformed> {
        match part {
            Part::Head => self.head = Some(pb::RunRecord::decode(value)?.into()),
            Part::RefusalList => {
                let refusals = pb::RefusalListRecord::decode(value)?.refusals;
                self.refusals.list = ListedRefusal::from_each(refusals)?;
            }
            Part::RefusalPage(number) => {
                let page = RefusalPage::from_wire(pb::RefusalPageRecord::decode(value)?)?;
                self.refusals.pages.insert(number, Arc::new(page));
            }
            Part::Page(_) => {
                self.pages.push(Page::from_bytes(value.into()).map_err(Malformed::new)?.into());
            }
            Part::Updates => {
                self.history.updates =
                    PastUpdate::from_each(pb::UpdatesRecord::decode(value)?.updates)?;
            }
            Part::Revision(_) => self.history.revisions.push(value[..].into()),
            Part::Demand => self.history.refused = Demand::from_wire(pb::Demand::decode(value)?)?,
        }
        Ok(())
    }

    /// `plan` finds a plan by its hash.
    pub fn finish(
        self,
        plan: impl FnOnce(u64) -> Option<Arc<Plan>>,
    ) -> Result<(Head, Run), Malformed> {
        let Assembly { head, pages, refusals, history } = self;
        let head = head.ok_or_else(|| Malformed::new("a run has no head"))?;
        let plan = plan(head.plan.hash).ok_or_else(|| Malformed::new("a run's plan is missing"))?;
        let damaged = |cause: &dyn Display| Malformed::new(format_args!("{}: {cause}", plan.train));

        let Head { revision, refused_passengers, waiters_tried, .. } = head;
        let history = History { revision, refused_passengers, waiters_tried, ..history };
        let run = Run::restore(plan.clone(), head.plan.day_start, pages, refusals, history);
        let run = run.map_err(|damage| damaged(&damage))?;
        let recounted = head.recounted(&run);
        let counts = |head: Head| (head.bookings, head.refusals, head.revisions);
        if counts(recounted) != counts(head) {
            return Err(damaged(&"some of its bookings, refusals or revisions are missing"));
        }
        Ok((recounted, run))
    }
}

/// What a move or a restore brings.
#[derive(Default)]
pub(crate) struct Unpacked {
    pub(crate) runs: Vec<(RunKey, Head, Run)>,
    pub(crate) deleted: Vec<(Slot, pb::DeletedRecord)>,
    pub(crate) passengers: BTreeMap<Slot, Table>,
}

impl Unpacked {
    /// `records` is encoded `Records`. The runs share the plans that the shard has already.
    pub(crate) fn new(
        records: Bytes,
        shard_version: Version,
        shard_plan: impl Fn(u64) -> Option<HashedPlan>,
    ) -> Result<Unpacked, Malformed> {
        let (mut plans, mut runs) = (HashMap::default(), BTreeMap::<_, Assembly>::new());
        let mut unpacked = Unpacked::default();
        for pb::Record { key, value } in pb::Records::decode(records)?.records {
            match Key::decode(&key)? {
                Key::Version => {
                    let version = Version::from_wire(pb::VersionRecord::decode(value)?.version);
                    if version > shard_version {
                        return Err(Malformed::new(
                            "the runs are of a later version than the shard",
                        ));
                    }
                }
                Key::Plan(hash) => {
                    let known = shard_plan(hash).map(|known| Ok(known.plan));
                    plans.insert(hash, known.unwrap_or_else(|| plan_from(value))?);
                }
                Key::Run(key, part) => runs.entry(key).or_default().add(part, value)?,
                Key::Deleted(slot) => unpacked.deleted.push((slot, Message::decode(value)?)),
                Key::Claims(slot, _) => unpacked
                    .passengers
                    .entry(slot)
                    .or_default()
                    .add_page(Message::decode(value)?)?,
                _ => return Err(Malformed::new("a record is not of a run")),
            }
        }
        for (key, assembly) in runs {
            let (head, run) = assembly.finish(|hash| plans.get(&hash).cloned())?;
            unpacked.runs.push((key, head, run));
        }
        Ok(unpacked)
    }

    pub(crate) fn slots(&self) -> impl Iterator<Item = Slot> {
        let of_runs = self.runs.iter().map(|(key, ..)| Slot::of(*key));
        of_runs
            .chain(self.deleted.iter().map(|(slot, _)| *slot))
            .chain(self.passengers.keys().copied())
    }
}
