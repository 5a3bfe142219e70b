//! Checking a replica: its stock against a recount from its bookings, and its hash against the
//! other replicas'. The state is set aside quickly, and the work is done apart from it.

use std::hash::{Hash, Hasher};
use std::io;
use std::sync::Arc;

use railstock_cluster::Slot;
use railstock_proto::internal as pb;
use railstock_proto::internal::Tenure;
use railstock_stock::{History, Page, Plan, Run, Stock, Time};
use railstock_timetable::RunKey;
use xxhash_rust::xxh3::Xxh3;

use super::{Image, State};
use crate::disk::checksum;

const PROBLEMS: usize = 100;

pub(super) struct Sample {
    key: RunKey,
    plan: Arc<Plan>,
    day_start: Time,
    pub(super) pages: Vec<Page>,
    stock_hash: u64,
}

pub(crate) struct Audit {
    pub(crate) id: u64,
    image: Image,
    pub(super) samples: Vec<Sample>,
    report: pb::GetAuditResponse,
}

fn stock_hash(stock: &Stock) -> u64 {
    let (image, mut hasher) = (stock.image(), Xxh3::new());
    (image.free, image.standing, image.quota_used).hash(&mut hasher);
    hasher.finish()
}

impl State {
    pub(crate) fn audit(&self, id: u64) -> Audit {
        let mut report = pb::GetAuditResponse {
            index: self.position.applied.map_or(0, |applied| applied.index),
            slots: self.slots.records().to_vec(),
            ..Default::default()
        };
        let mut samples = Vec::new();
        for slot in Slot::all() {
            for (key, open) in self.runs.in_slot(slot) {
                let (run, stock) = (&open.run, open.run.stock());
                match self.slots.tenure(slot) {
                    Tenure::Owned
                        if run.next_due().is_some_and(|due| !self.runs.has_timer(due, key)) =>
                    {
                        report.problems.push(format!("{key:?} has a hold that would never expire"));
                    }
                    Tenure::Owned | Tenure::Frozen => {}
                    _ => report
                        .problems
                        .push(format!("{key:?} is in a slot that is not the shard's")),
                }
                report.runs += 1;
                report.bookings += run.booking_count() as u64;
                samples.push(Sample {
                    key,
                    plan: stock.plan().clone(),
                    day_start: stock.day_start(),
                    pages: run.pages().to_vec(),
                    stock_hash: stock_hash(stock),
                });
            }
        }
        Audit { id, image: self.image(), samples, report }
    }
}

impl Audit {
    /// It takes time in proportion to the bookings.
    pub(crate) fn finish(self) -> io::Result<pb::GetAuditResponse> {
        let mut report = self.report;
        for sample in self.samples {
            let (train, date) = (sample.plan.train.clone(), sample.key.date);
            let problem = match Run::restore(
                sample.plan,
                sample.day_start,
                sample.pages,
                Vec::new(),
                History::default(),
            ) {
                Ok(run) if stock_hash(run.stock()) == sample.stock_hash => continue,
                Ok(_) => "its stock differs from a recount of its bookings".to_owned(),
                Err(damage) => damage.to_string(),
            };
            report.problems.push(format!("{train} on {date}: {problem}"));
        }
        report.problems.truncate(PROBLEMS);
        for record in self.image.into_records() {
            let pb::Record { key, value } = record?;
            report.hash = report.hash.wrapping_add(checksum(&key, &value));
        }
        Ok(report)
    }
}
