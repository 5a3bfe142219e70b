//! Checking a replica: its hash against the other replicas', and its stock against a recount from
//! its bookings. The hash is of an image, at one log entry. The recount takes a slot at a time, as
//! it is then, so that neither holds up sales.

use std::hash::{Hash, Hasher};
use std::io;
use std::sync::Arc;

use parking_lot::RwLock;
use prost::Message;
use railstock_proto::internal as pb;
use railstock_proto::internal::Ownership;
use railstock_shard::Slot;
use railstock_stock::{History, Page, Plan, Run, Stock, Time};
use railstock_timetable::RunKey;
use xxhash_rust::xxh3::Xxh3;

use super::key::{Key, Part};
use super::paging::Shelved;
use super::tiers::Resident;
use super::{Image, State};
use crate::disk::checksum;
use crate::error::corrupt;

const PROBLEMS: usize = 100;

pub(super) enum Bookings {
    Pages(Arc<Plan>, Vec<Page>),
    Shelved(Shelved),
}

pub(super) struct Sample {
    key: RunKey,
    head: pb::RunRecord,
    pub(super) bookings: Bookings,
    /// `None` for a cold run.
    stock_hash: Option<u64>,
    lacks_timer: bool,
}

pub(crate) struct Audit {
    pub(crate) id: u64,
    image: Image,
    report: pb::GetAuditResponse,
}

fn stock_hash(stock: &Stock) -> u64 {
    let (image, mut hasher) = (stock.image(), Xxh3::new());
    (image.free, image.standing, image.quota_used).hash(&mut hasher);
    hasher.finish()
}

impl State {
    pub(crate) fn audit(&self, id: u64) -> Audit {
        let report = pb::GetAuditResponse {
            index: self.position.applied.map_or(0, |applied| applied.index),
            slots: self.slots.records().to_vec(),
            runs: self.runs.index.runs(),
            bookings: self.runs.index.bookings,
            ..Default::default()
        };
        Audit { id, image: self.image(), report }
    }

    pub(super) fn samples(&self, slot: Slot) -> io::Result<Vec<Sample>> {
        let (runs, is_owned) = (&self.runs, self.slots.ownership(slot) == Ownership::Owned);
        let sample = |(key, head): (RunKey, pb::RunRecord)| {
            let shelved = || Bookings::Shelved(runs.shelved(key, &head));
            let (bookings, stock) = match runs.tiers.resident(key) {
                Some(Resident::Hot(hot)) => {
                    let (stock, pages) = (hot.open.run.stock(), hot.open.run.pages().to_vec());
                    (Bookings::Pages(stock.plan().clone(), pages), Some(stock))
                }
                Some(Resident::Idle(idle)) => (shelved(), Some(&idle.stock)),
                _ => (shelved(), None),
            };
            let has_timer = |due| runs.index.timers.contains(&(Time(due), key));
            let lacks_timer = is_owned && !head.next_due.is_none_or(has_timer);
            Sample { key, head, bookings, stock_hash: stock.map(stock_hash), lacks_timer }
        };
        Ok(runs.tiers.heads(slot)?.into_iter().map(sample).collect())
    }
}

impl Sample {
    pub(super) fn problem(self) -> io::Result<Option<String>> {
        let (plan, recounted) = match self.bookings {
            Bookings::Pages(plan, pages) => {
                let (day_start, history) = (Time(self.head.day_start), History::default());
                let run = Run::restore(plan.clone(), day_start, pages, Vec::new(), history);
                (plan, run.map_err(|damage| damage.to_string()))
            }
            Bookings::Shelved(shelved) => {
                let open = shelved.fetch()?.open;
                let (plan, is_sound) = (open.run.stock().plan().clone(), open.head() == self.head);
                (
                    plan,
                    is_sound.then_some(open.run).ok_or("its head differs from its bookings".into()),
                )
            }
        };
        let problem = match recounted {
            Err(problem) => problem,
            Ok(run) if self.stock_hash.is_some_and(|hash| hash != stock_hash(run.stock())) => {
                "its stock differs from a recount of its bookings".into()
            }
            Ok(_) if self.lacks_timer => "it has a hold that would never expire".into(),
            Ok(_) => return Ok(None),
        };
        Ok(Some(format!("{} on {}: {problem}", plan.train, self.key.date)))
    }
}

impl Audit {
    /// It blocks, for a time in proportion to all that is stored.
    pub(crate) fn finish(self, state: &RwLock<State>) -> io::Result<pb::GetAuditResponse> {
        let Audit { image, mut report, .. } = self;
        let (mut runs, mut bookings, mut problems) = (0, 0, Vec::new());
        for record in image.into_records() {
            let pb::Record { key, value } = record?;
            report.hash = report.hash.wrapping_add(checksum(&key, &value));
            if let Ok(Key::Run(key, Part::Head)) = Key::decode(&key) {
                runs += 1;
                bookings += u64::from(pb::RunRecord::decode(value).map_err(corrupt)?.bookings);
                let ownership = report.slots[Slot::of(key).index()].ownership();
                if !matches!(ownership, Ownership::Owned | Ownership::Frozen) {
                    problems.push(format!("{key:?} is in a slot that is not the shard's"));
                }
            }
        }
        if (runs, bookings) != (report.runs, report.bookings) {
            problems.push("its totals differ from its runs".into());
        }
        for slot in Slot::all() {
            let samples = state.read().samples(slot)?;
            for sample in samples {
                problems.extend(sample.problem()?);
            }
            problems.truncate(PROBLEMS);
        }
        Ok(pb::GetAuditResponse { problems, ..report })
    }
}
