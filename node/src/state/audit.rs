//! Checking a replica: its hash against the other replicas', and its stock against a recount from
//! its bookings. The hash is of an image, at one log entry. The recount takes a slot at a time, as
//! it is then, so that neither holds up sales.

use std::hash::{Hash, Hasher};
use std::io;
use std::ops::Deref;
use std::sync::Arc;

use prost::Message;
use railstock_proto::internal as pb;
use railstock_proto::internal::Ownership;
use railstock_shard::{Head, Key, Part, Slot, records};
use railstock_stock::{History, Page, Plan, Run, Stock, StoredRefusals};
use railstock_store::corrupt;
use railstock_timetable::RunKey;
use xxhash_rust::xxh3::Xxh3;

use super::cache::Resident;
use super::image::Image;
use super::local::State;
use super::stored::StoredRun;

/// The most problems that a report lists.
const PROBLEMS: usize = 100;

pub(crate) struct Audit {
    pub(crate) id: u64,
    image: Image,
    report: pb::GetAuditResponse,
}

impl Audit {
    pub(crate) fn new(id: u64, state: &State) -> Audit {
        let pb::Condition { applied_index: index, runs, bookings, .. } = state.shard.condition();
        let slots = state.shard.slots().to_vec();
        let report = pb::GetAuditResponse { index, slots, runs, bookings, ..Default::default() };
        Audit { id, image: Image::of_everything(state), report }
    }

    /// `lock` gives the state as it is now. This blocks, in proportion to all that is stored.
    pub(crate) fn finish<S: Deref<Target = State>>(
        self,
        lock: impl Fn() -> S,
    ) -> io::Result<pb::GetAuditResponse> {
        let Audit { image, mut report, .. } = self;
        let (mut runs, mut bookings, mut problems) = (0, 0, Vec::new());
        for record in image.into_records() {
            let record = record?;
            report.hash = report.hash.wrapping_add(records::hash(&record));
            if let Ok(Key::Run(key, Part::Head)) = Key::decode(&record.key) {
                runs += 1;
                bookings +=
                    u64::from(pb::RunRecord::decode(record.value).map_err(corrupt)?.bookings);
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
            let samples = Sample::of_slot(&lock(), slot);
            for sample in samples {
                problems.extend(sample.problem()?);
            }
            problems.truncate(PROBLEMS);
        }
        Ok(pb::GetAuditResponse { problems, ..report })
    }
}

pub(super) enum Bookings {
    Pages(Arc<Plan>, Vec<Arc<Page>>),
    Stored(StoredRun),
}

/// What is needed to recount one run without the lock.
pub(super) struct Sample {
    key: RunKey,
    head: Head,
    pub(super) bookings: Bookings,
    /// `None` for a cold run.
    stock_hash: Option<u64>,
    lacks_timer: bool,
}

fn stock_hash(stock: &Stock) -> u64 {
    let (image, mut hasher) = (stock.image(), Xxh3::new());
    (image.free, image.standing, image.quota_used).hash(&mut hasher);
    hasher.finish()
}

impl Sample {
    pub(super) fn of_slot(state: &State, slot: Slot) -> Vec<Sample> {
        let sample = |(key, head): (RunKey, &Head)| {
            let resident = state.cache.resident(key);
            let bookings = match resident {
                Some(Resident::Hot(hot)) if hot.run.is_whole() => {
                    Bookings::Pages(hot.run.stock().plan().clone(), hot.run.pages().to_vec())
                }
                _ => Bookings::Stored(state.stored(key)),
            };
            let stock_hash = resident.map(|it| stock_hash(&it.stock()));
            let lacks_timer = state.shard.lacks_timer(key, head);
            Sample { key, head: *head, bookings, stock_hash, lacks_timer }
        };
        state.shard.heads(slot).into_iter().map(sample).collect()
    }

    pub(super) fn problem(self) -> io::Result<Option<String>> {
        let (plan, recounted) = match self.bookings {
            Bookings::Pages(plan, pages) => {
                let (day_start, history) = (self.head.plan.day_start, History::default());
                let refusals = StoredRefusals::default();
                let run = Run::restore(plan.clone(), day_start, pages, refusals, history);
                (plan, run.map_err(|damage| damage.to_string()))
            }
            Bookings::Stored(stored) => {
                let run = stored.load()?.run;
                let (plan, is_sound) =
                    (run.stock().plan().clone(), self.head.recounted(&run) == self.head);
                (plan, is_sound.then_some(run).ok_or("its head differs from its bookings".into()))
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
